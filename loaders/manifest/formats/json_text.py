"""JSON Lines, and a JSON array or object of any size."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any

import ijson
import orjson

from ...core.workers import in_groups
from ..document import Document, Fields, Record

_CHUNK = 1 << 16
_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_STRING_OR_NAN = re.compile(rf"({_STRING})|NaN")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TO_LAST_STRING = re.compile(rf'(?:[^"]*+{_STRING})*+')


def first_character(document: Document) -> str:
    return next((part.lstrip()[0] for part in document.lines(_CHUNK) if not part.isspace()), "")


def is_json_lines(document: Document) -> bool:
    """One broken line does not hide that. A lone line does not count, since it may hold a whole manifest."""
    parts = dropwhile(lambda part: part[-1] not in "\r\n", dropwhile(str.isspace, document.lines(_CHUNK)))
    if all(map(str.isspace, islice(parts, 1, None))):
        return False
    for _, line in islice(document.filled_lines(), 2):
        if line in ("[", "{") or line.startswith("[{"):
            break
        with suppress(orjson.JSONDecodeError):
            if isinstance(orjson.loads(_without_nan(line)), dict):
                return True
    return False


def line_records(document: Document) -> Iterator[Record]:
    for number, line in document.filled_lines():
        try:
            if is_object(document, place := f"line {number}", value := orjson.loads(_without_nan(line))):
                yield place, value
        except orjson.JSONDecodeError as error:
            document.report_damage(f"line {number}", f"it is not valid JSON ({error.msg}, at column {error.colno})")


def read_records(document: Document) -> Iterator[Record]:
    """The objects on its lines or in its array, or else the one that it is."""
    if is_json_lines(document):
        return line_records(document)
    items = _parse(document, ijson.items, "item" if first_character(document) == "[" else "")
    placed = ((f"item {number}", item) for number, item in enumerate(items, 1))
    return (record for record in placed if is_object(document, *record))


def read_pairs(document: Document) -> Iterator[tuple[str, Fields]]:
    """The keys and values of the object that it is, repeated keys included."""
    return _parse(document, ijson.kvitems, "")


def is_object(document: Document, place: str, value: Any) -> bool:
    if not isinstance(value, dict):
        document.report_damage(place, "it is not a JSON object")
    return isinstance(value, dict)


def _parse(document: Document, parser: Callable[..., Iterator[Any]], prefix: str) -> Iterator[Any]:
    try:
        yield from parser(ijson.from_iter(_chunks(document)), prefix, use_float=True)
    except (ijson.JSONError, ValueError) as error:
        try:  # ijson does not say where
            orjson.loads(_without_nan("".join(document.lines())))
        except orjson.JSONDecodeError as placed:
            raise document.error(f"is not valid JSON: {placed}. Mend it, or copy it again.") from None
        raise document.error(f"{str(error).splitlines()[0]}. Save it as JSON Lines.") from None


def _chunks(document: Document) -> Iterator[bytes]:
    """Each ends outside a string."""
    rest = ""
    for lines in in_groups(document.lines(_CHUNK), len, _CHUNK):
        text = rest + "".join(lines)
        end = whole.end() if (whole := _TO_LAST_STRING.match(text)) else 0
        if _SURROGATE.search(text):  # ijson would make another character of half a pair
            orjson.loads(f"[{','.join(re.findall(_STRING, text[:end]))}]")
        if end:
            yield _without_nan(text[:end]).encode()
        rest = text[end:]
    yield _without_nan(rest).encode()


def _without_nan(text: str) -> str:
    """That is what Python writes for a value that pandas lacks."""
    return _STRING_OR_NAN.sub(lambda match: match[1] or "null", text) if "NaN" in text else text
