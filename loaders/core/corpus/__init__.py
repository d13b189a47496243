"""What a source is, and what it yields."""

from .about import LICENSE_SIDECAR, About
from .archive_names import ARCHIVE, TAR, unpacked
from .attribution import AttributionOptions
from .columns import TEXT_NAMES, columns_called, fold
from .corpus import Corpus
from .inventory import FileRules, Inventory, Role, is_needed, is_needed_archive, role_of
from .lines import check_text_size, read_lines
from .options import NativeRateOptions, Options, Seconds, names
from .source import COMMON_COLUMNS, SegmentFinder, Source, Workspace
from .splits import split_name
from .traits import Traits, traits_of
from .utterance import (
    DAMAGED,
    NO_AUDIO,
    NO_TEXT,
    NO_WORDS,
    TOO_LONG,
    TOO_SHORT,
    UNMENTIONED,
    Clip,
    Finding,
    Note,
    Omission,
    Utterance,
    damage,
)
