"""`skipped.jsonl` in brief. With part of a large corpus, it has hundreds of thousands of lines."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...loaders.core.format import SKIPPED, damaged_skipped
from ...loaders.core.storage import Folder
from .findings import EXAMPLES

_SCHEMA = pa.schema(dict.fromkeys(("id", "split", "reason", "file", "format"), pa.string()))
_BLOCK = 1 << 20


def left_out(folder: Folder) -> list[dict[str, Any]]:
    """One entry for each reason, and for each format that alone lacks some utterances. The most frequent is first."""
    entries: dict[tuple[str, str | None], dict[str, Any]] = {}
    for lines in _parts(folder):
        formats, subjects = lines["format"].fill_null(""), pc.coalesce(lines["id"], lines["file"])
        for group in lines.group_by(["reason", "format"], use_threads=False).aggregate([]).to_pylist():
            is_member = pc.and_(pc.equal(lines["reason"], group["reason"]), pc.equal(formats, group["format"] or ""))
            blank = group | {"count": 0, "splits": {}, "examples": []}
            entry = entries.setdefault((group["reason"], group["format"]), blank)
            entry["count"] += pc.sum(is_member).as_py()
            for each in pc.value_counts(lines["split"].filter(is_member).drop_null()).to_pylist():
                entry["splits"][each["values"]] = entry["splits"].get(each["values"], 0) + each["counts"]
            entry["examples"] += subjects.filter(is_member).drop_null()[: EXAMPLES - len(entry["examples"])].to_pylist()
    return sorted(entries.values(), key=lambda entry: -entry["count"])


def _parts(folder: Folder) -> Iterator[pa.Table]:
    start = 0
    while len(data := folder.read(SKIPPED, start, _BLOCK)) == _BLOCK:
        whole_lines = data[: data.rfind(b"\n") + 1] or data
        start += len(whole_lines)
        yield _parse(folder, whole_lines)
    if data.strip():
        yield _parse(folder, data)


def _parse(folder: Folder, data: bytes) -> pa.Table:
    try:
        parsing = pyarrow.json.ParseOptions(_SCHEMA, unexpected_field_behavior="ignore")
        lines = pyarrow.json.read_json(pa.BufferReader(data), pyarrow.json.ReadOptions(use_threads=False), parsing)
    except pa.ArrowInvalid:
        raise damaged_skipped(folder) from None
    if lines["reason"].null_count:
        raise damaged_skipped(folder)
    return lines
