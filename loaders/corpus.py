"""All that the author of a corpus needs."""

from .core.archives import File, KeptFile
from .core.audio import Segment, encode
from .core.corpus import (
    NO_AUDIO,
    NO_TEXT,
    NO_WORDS,
    UNMENTIONED,
    About,
    Clip,
    Corpus,
    Finding,
    Inventory,
    NativeRateOptions,
    Note,
    Omission,
    Options,
    Role,
    Source,
    Traits,
    Utterance,
    damage,
    names,
    read_lines,
    split_name,
)
from .core.corpus.families import calls
from .core.corpus.families.calls import TagOptions
from .core.corpus.families.librivox import LibriVoxCorpus
from .core.corpus.families.long_form import SECONDS, Excerpt, LongFormCorpus
from .core.corpus.families.multilingual import UNNAMED, MultilingualCorpus
from .core.corpus.families.stm import IGNORED, StmLine, read_stm
from .core.corpus.miniature import SENTENCES, Miniature, Truth, babble, call, librivox_speakers, miniature, pack, sphere
from .core.errors import DamageError, DataError, UsageError
from .core.storage import Download, open_folder, openslr
