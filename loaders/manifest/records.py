"""The objects of a JSON Lines file or a JSON array."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

import orjson

from ..core.corpus import Omission
from ..core.workers import in_groups
from .document import Document

type Record = tuple[str, dict[str, Any]]  # with its place
NOT_A_NUMBER = {"NaN": None}
_PIECE = 1 << 18
_CLOSERS = {"[": "]", "{": "}"}
_OPENER = re.compile(r"\s*([\[{])\s*")
_SEPARATOR = re.compile(r"\s*([,:])\s*(?=[^\s\]}])")
_scan = json.JSONDecoder().raw_decode


def first_line_record(document: Document) -> dict[str, Any] | None:
    """None unless the file is JSON Lines. One broken line does not hide that."""
    if _is_one_long_line(document):
        return None
    for _, line in islice(document.filled_lines(), 2):
        if line in ("[", "{") or line.startswith("[{"):
            break
        with suppress(orjson.JSONDecodeError):
            if isinstance(record := _parse(line), dict):
                return record
    return None


def pieces(document: Document) -> Iterator[str]:
    """A large JSON array or object as several small ones. They are all valid if, and only if, the whole is."""
    text, rest = "", 0
    for lines in in_groups(document.lines(_PIECE), len, _PIECE):
        if len(text) > 2 * rest:  # or an item of many pieces would be scanned for each
            if (opener := _OPENER.match(text)) and (comma := _last_comma(text, opener.end())):
                yield text[:comma] + _CLOSERS[opener[1]]
                text = opener[1] + text[comma + 1 :]
            rest = len(text)
        text += "".join(lines)
    yield text


def parse_pieces(document: Document) -> Iterator[Any]:
    try:
        yield from map(_parse, pieces(document))
    except orjson.JSONDecodeError:
        _parse_whole(document)  # raises, with the fault's place in the file
        raise


def items(document: Document) -> Iterator[Any]:
    """Those of an array. Any other value is the only item."""
    for piece in parse_pieces(document):
        if not isinstance(piece, list):
            yield _parse_whole(document)
            return
        yield from piece


def read_records(document: Document) -> Iterator[Record | Omission]:
    if first_line_record(document) is None:
        for number, item in enumerate(items(document), 1):
            yield _checked(document, f"item {number}", item)
        return
    for number, line in document.filled_lines():
        try:
            yield _checked(document, f"line {number}", _parse(line))
        except orjson.JSONDecodeError as error:
            yield document.damage(f"line {number}", f"it is not valid JSON ({error.msg}, at column {error.colno})")


def _is_one_long_line(document: Document) -> bool:
    """As `json.dump` writes a whole manifest."""
    parts = document.lines(_PIECE)
    length = sum(map(len, takewhile(lambda part: part[-1] not in "\r\n", parts)))
    return length >= _PIECE and all(map(str.isspace, parts))


def _last_comma(text: str, position: int) -> int | None:
    """Between the items that start at `position`, as far as they are whole."""
    comma = None
    with suppress(ValueError, RecursionError):
        while separator := _SEPARATOR.match(text, _scan(text, position)[1]):
            comma, position = separator.start(1) if separator[1] == "," else comma, separator.end()
    return comma


def _parse_whole(document: Document) -> Any:
    try:
        return _parse("".join(document.lines()))
    except orjson.JSONDecodeError as error:
        raise document.error(f"is not valid JSON: {error}. Mend it, or copy it again.") from None


def _parse(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if "NaN" in text:  # what Python writes for a value that pandas lacks
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return orjson.loads(orjson.dumps(json.loads(text, parse_constant=NOT_A_NUMBER.__getitem__)))
        raise


def _checked(document: Document, place: str, item: Any) -> Record | Omission:
    return (place, item) if isinstance(item, dict) else document.damage(place, "it is not a JSON object")
