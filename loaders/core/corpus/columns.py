"""Finding a column of someone else's table by its usual names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..errors import DamageError

type Fields = dict[str, Any]  # a row of a table, or a JSON object

TEXT_NAMES = ("text", "sentence", "transcription", "transcript", "txt", "wrd")
SPEAKER_NAMES = ("speaker_id", "spk_id", "speaker", "client_id")


@lru_cache(1 << 10)
def fold(name: str) -> str:
    """`File Name` and `fileName` both mean `file_name`."""
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def columns_called(usual: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those of `names` that are among the usual ones, the likeliest first."""
    return [name for each in usual for name in sorted(names, key=each.__ne__) if fold(name) == fold(each)]


def paths_called(usual: Sequence[str], fields: Fields) -> Iterator[str]:
    """Like `columns_called`, and then those in objects at any depth, such as `json.text`."""
    yield from columns_called(usual, list(fields))
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from (f"{name}.{path}" for path in paths_called(usual, value))


def value_at(value: Any, path: str) -> Any:
    """A dot leads into an object or a list, as in `json.text.0`. Raises a KeyError where there is no such field."""
    if isinstance(value, list):
        value = {str(number): item for number, item in enumerate(value)}
    if not isinstance(value, dict):
        raise KeyError(path)
    if path in value:
        return value[path]
    name, _, rest = path.partition(".")
    return value_at(value[name], rest)


def as_text(value: Any, name: str) -> str | None:
    """A list of one text is that text. Several could be its parts or its alternatives."""
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool | bytes):
        raise DamageError(f"its {name} is {value!r:.40}, but must be one string")
    return str(value)
