"""`skipped.jsonl` in brief. With part of a large corpus, it has hundreds of thousands of lines."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...loaders.shards.index import SKIPPED
from ...loaders.shards.skipped import damaged_skipped
from ...loaders.storage.folder import Folder
from .findings import EXAMPLES

_SCHEMA = pa.schema(dict.fromkeys(("id", "split", "reason", "file", "format"), pa.string()))


def left_out(folder: Folder) -> list[dict[str, Any]]:
    """One entry for each reason, and for each format that alone lacks some utterances. The most frequent is first."""
    if not (data := folder.read(SKIPPED)).strip():
        return []
    try:
        parsing = pyarrow.json.ParseOptions(_SCHEMA, unexpected_field_behavior="ignore")
        lines = pyarrow.json.read_json(pa.BufferReader(data), pyarrow.json.ReadOptions(use_threads=False), parsing)
    except pa.ArrowInvalid:
        raise damaged_skipped(folder) from None
    if lines["reason"].null_count:
        raise damaged_skipped(folder)
    formats, subjects, entries = lines["format"].fill_null(""), pc.coalesce(lines["id"], lines["file"]), []
    for group in lines.group_by(["reason", "format"], use_threads=False).aggregate([]).to_pylist():
        is_member = pc.and_(pc.equal(lines["reason"], group["reason"]), pc.equal(formats, group["format"] or ""))
        splits = pc.value_counts(lines["split"].filter(is_member).drop_null()).to_pylist()
        entry = {
            "count": pc.sum(is_member).as_py(),
            "splits": {each["values"]: each["counts"] for each in splits},
            "examples": subjects.filter(is_member).drop_null()[:EXAMPLES].to_pylist(),
        }
        entries.append(group | entry)
    return sorted(entries, key=lambda entry: -entry["count"])
