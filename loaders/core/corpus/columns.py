"""Finding a column of someone else's table by its usual names."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

TEXT_NAMES = ("text", "sentence", "transcription", "transcript", "txt", "wrd")


@lru_cache(1 << 10)
def fold(name: str) -> str:
    """`File Name` and `fileName` both mean `file_name`."""
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def columns_called(usual: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those of `names` that are among the usual ones, the likeliest first."""
    return [name for each in usual for name in sorted(names, key=each.__ne__) if fold(name) == fold(each)]
