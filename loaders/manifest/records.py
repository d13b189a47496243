"""The objects of a JSON Lines file or a JSON array."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

from ..utterance import Omission
from .document import Document

Record = tuple[str, dict[str, Any]]  # with its place
NOT_A_NUMBER = {"NaN": None}


def first_line_record(document: Document) -> dict[str, Any] | None:
    """None unless the file is JSON Lines. One broken line does not hide that."""
    for _, line in islice(document.filled_lines(), 2):
        if line in ("[", "{") or line.startswith("[{"):
            break
        with suppress(orjson.JSONDecodeError):
            if isinstance(record := _parse(line), dict):
                return record
    return None


def parse_whole(document: Document) -> Any:
    try:
        return _parse(document.utf8.decode())
    except orjson.JSONDecodeError as error:
        raise document.error(f"is not valid JSON: {error}. Mend it, or copy it again.") from None


def read_records(document: Document) -> Iterator[Record | Omission]:
    if first_line_record(document) is None:
        whole = parse_whole(document)
        for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
            yield _checked(document, f"item {number}", item)
        return
    for number, line in document.filled_lines():
        try:
            yield _checked(document, f"line {number}", _parse(line))
        except orjson.JSONDecodeError as error:
            yield document.damage(f"line {number}", f"it is not valid JSON ({error.msg}, at column {error.colno})")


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
