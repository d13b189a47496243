"""Names that callers still use. Each goes with its last caller."""

from types import SimpleNamespace as Names
from typing import Any

from ..archives import KeptFile
from .codecs import flac as _flac
from .encoded import Encoded


def sample_hash(data: bytes, samples: None = None) -> int:
    return Encoded(data).hash


def _stream_info(head: bytes) -> Any:
    info = _flac.Flac(KeptFile("", len(head), head))
    return Names(is_plain=info.frames and info.form[1:] == (1, 16), md5=head[26:42])


flac = Names(MAGIC=_flac.MAGIC, stream_info=_stream_info, check=lambda data, info: Encoded(data).check())
