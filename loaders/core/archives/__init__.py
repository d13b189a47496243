"""Files wherever they lie: loose, in zips and tars, or in slices of those."""

from . import tars, zips
from .files import CHUNK_SIZE, CompressedTarMember, Extent, File, KeptFile, LooseFile, check_size, read_ahead
from .packing import FileDict, PackedFile, Packing
from .spill import Spill
from .tars import CorruptStreamError, TarPass, TarReader
from .zip_member import TWO_NAMES, ZipMember
