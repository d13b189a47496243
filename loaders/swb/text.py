"""The markup of the ISIP transcripts. Words are mapped as Kaldi's recipe maps them: to what was said."""

import re
from functools import lru_cache

from ..corpus import calls

SILENCE = "[silence]"

# Forms that wrap a whole word, outermost first, with the part that was said.
_LAUGHED = re.compile(r"(-?)\[laughter-(.+)\](-?)")  # [laughter-yeah]
_MISPRONOUNCED = re.compile(r"(-?)\[(.+)/.+\](-?)")  # [bidness/business]
_COINED = re.compile(r"()\{(.+)\}()")  # {alrighty}
_UNSAID = re.compile(r"^-\[[^\[\]]*\]|\[[^\[\]]*\]-?")  # -[o]kay, y[ou]-
_VARIANT = re.compile(r"_\d")  # them_1


@lru_cache(maxsize=1 << 16)
def spoken_word(token: str, tags: bool) -> str:
    """In lower case. Empty where nothing of the token belongs in the text."""
    token = token.lower()
    if token in (SILENCE, *calls.ASIDES, *calls.TAGS):
        return token if tags and token in calls.TAGS else ""
    for form in (_LAUGHED, _MISPRONOUNCED, _COINED):
        if match := form.fullmatch(token):
            token = "".join(match.groups())
    return _VARIANT.sub("", _UNSAID.sub("-", token))


def normalize(tokens: list[str], tags: bool) -> str:
    return " ".join(filter(None, [spoken_word(token, tags) for token in tokens]))


def has_word(tokens: list[str]) -> bool:
    return any(spoken_word(token, False) for token in tokens)
