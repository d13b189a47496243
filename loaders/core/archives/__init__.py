"""Files wherever they lie: loose, in zips and tars, or in slices of those."""

from .files import CHUNK_SIZE, CompressedTarMember, Extent, File, KeptFile, LooseFile, check_size
from .lines import read_lines
from .packing import FileDict, PackedFile, Packing
from .prefetch import read_ahead
from .tars import CorruptStreamError, TarPass, TarReader
from .zip_member import TWO_NAMES, ZipMember
