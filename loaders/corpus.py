"""All that the author of a corpus needs."""

from .core.archives import File, KeptFile, read_lines
from .core.audio import Segment, encode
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
    Source,
    Traits,
    Utterance,
    damage,
    names,
    split_name,
)
from .core.corpus.miniature import SENTENCES, Miniature, Truth, babble
from .core.errors import DamageError, DataError, UsageError
from .core.storage import Download, open_folder, openslr
