"""Fisher's markup, in Switchboard's spelling."""

import re
from functools import lru_cache

from ..corpus import calls

_SOUNDS = dict.fromkeys(("[breath]", "[cough]", "[lipsmack]", "[mn]", "[sigh]", "[sneeze]"), calls.VOCALIZED_NOISE)
_SOUNDS |= {"[laugh]": calls.LAUGHTER, "[laughter]": calls.LAUGHTER, "[pause]": ""}
_TOKEN = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|[^\s()\[\]*]+")
_UNTRANSCRIBED = re.compile(r"\(\(\s*\)\)|\[\[?skip\]", re.IGNORECASE)


def normalize(raw_text: str, tags: bool) -> str:
    return " ".join(filter(None, (_spoken(token, tags) for token in _TOKEN.findall(raw_text.lower()))))


def has_gap(raw_text: str) -> bool:
    """Speech for which the transcriber made no guess."""
    return bool(_UNTRANSCRIBED.search(raw_text))


@lru_cache(maxsize=1 << 16)
def _spoken(token: str, tags: bool) -> str:
    if token[0] == "[":
        return _SOUNDS.get(token, calls.NOISE) if tags else ""
    return "" if token[0] == "<" else calls.whole_acronym(token)
