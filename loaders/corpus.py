"""All that the author of a corpus needs."""

from .core.archives import File
from .core.audio import Segment
from .core.corpus import (
    NO_AUDIO,
    NO_WORDS,
    UNMENTIONED,
    About,
    Clip,
    Corpus,
    Finding,
    Inventory,
    Note,
    Omission,
    Options,
    Role,
    Traits,
    Utterance,
    damage,
    split_name,
)
from .core.errors import DataError, UsageError
from .core.storage import Download, openslr
