"""A file of subtitles: whether it is one, and its cues."""

import re
from functools import partial

from ..core.archives import File, check_size
from ..core.errors import DamageError
from .captions import read_captions
from .cues import Cue
from .transcripts import is_whisper, read_stm, read_whisper

READERS = {"srt": read_captions, "vtt": read_captions, "stm": read_stm, "json": read_whisper}


def holds_subtitles(file: File, encoding: str) -> bool:
    try:
        return _extension(file) != "json" or is_whisper(_text(file, encoding))
    except DamageError:  # reported when it is read
        return True


def are_captions(file: File) -> bool:
    return READERS[_extension(file)] is read_captions


def read_cues(file: File, encoding: str) -> list[Cue]:
    return list(READERS[_extension(file)](file.refetching(partial(_text, file, encoding))))


def _extension(file: File) -> str:
    return file.path.rpartition(".")[2].lower()


def _text(file: File, encoding: str) -> str:
    check_size(file.size)
    data = file.read()
    if "utf" not in encoding.lower() and not data.isascii() and data.decode(errors="ignore").encode() == data:
        raise DamageError(f"it is UTF-8, and not {encoding}. Save all the subtitles as UTF-8, and leave out encoding=")
    try:
        if "\0" in (text := data.decode(encoding)):
            raise UnicodeError
    except UnicodeError:
        raise DamageError(
            f"it is not {encoding.upper()} text. Save it as UTF-8 or, if all the subtitles have one other encoding, "
            "name that, such as --set encoding=cp1252 or encoding=utf-16"
        ) from None
    return re.sub(r"\r+\n|\r", "\n", text.replace("\N{BYTE ORDER MARK}", ""))
