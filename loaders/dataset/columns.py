"""Which of a dataset's columns are the id, the text and the audio, and which are kept beside them."""

import re

import pyarrow as pa

from ..core.corpus import COMMON_COLUMNS, TEXT_NAMES, columns_called
from ..core.corpus.columns import SPEAKER_NAMES, Fields, as_text, paths_called, value_at
from ..core.errors import DataError
from ..core.format import audio_field
from .files import file_name
from .rows import Rows

_ID_COLUMNS = ("id", "__key__")
_NOT_KEPT = {*COMMON_COLUMNS, "__key__", "__url__"}


def audio_columns(heads: dict[str, Rows]) -> dict[str, str]:
    """The dataset's name for each of ours. Without a column `audio`, its first audio column becomes that."""
    (first_split, first), *_ = heads.items()
    for split, head in heads.items():
        if not head.audio:
            raise DataError(
                f"The dataset's split {split} has no audio column, only: {', '.join(head.columns.column_names)}. "
                'Make one with cast_column("audio", datasets.Audio()).'
            )
        if head.audio.keys() != first.audio.keys():
            raise DataError(f"{first_split} and {split} have different audio columns. Convert them one at a time.")
    main = "audio" if "audio" in first.audio else next(iter(first.audio))
    columns = {"audio": main} | {name: name for name in first.audio if name != main}
    fields = [audio_field(name, "flac").lower() for name in columns]
    for name, field in zip(columns, fields, strict=True):
        is_taken = name in COMMON_COLUMNS or name in first.columns.column_names or fields.count(field) > 1
        if is_taken or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,29}", name, re.ASCII):
            raise DataError(f"The dataset's column {name!r} cannot be named so in a shard. Use rename_column.")
    return columns


def extra_columns(schemas: list[pa.Schema]) -> dict[str, pa.DataType]:
    kept = [pa.schema(field for field in schema if field.name not in _NOT_KEPT) for schema in schemas]
    try:
        schema = pa.unify_schemas(kept, promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"A column of the dataset changes its type ({error}). Give it one with cast_column.") from None
    if reserved := [name for name in schema.names if name.startswith("_")]:
        raise DataError(
            f"The dataset's column {reserved[0]!r} starts with _, as the index's own do. Use rename_column."
        )
    return {field.name: _without_views(getattr(field.type, "storage_type", field.type)) for field in schema}


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot sort a table that has string views, which Polars makes."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_without_views(field.type)) for field in kind)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = kind.value_field.with_type(_without_views(kind.value_type))
        return pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    return pa.string() if kind == pa.string_view() else kind


def row_ids(rows: Rows, split: str, first: int, audio_column: str, taken: set[str]) -> list[str]:
    """Without a column of ids, rows are named after their files, or else numbered."""
    ids: list[str] = []
    if column := next((name for name in _ID_COLUMNS if name in rows.columns.column_names), None):
        ids = [as_text(value, column) or "" for value in rows.columns[column].to_pylist()]
        if not all(ids):
            raise DataError(f"Row {first + ids.index('')} of {split} has no id. Give it one, or remove the column.")
        return ids
    for number, value in enumerate(rows.audio[audio_column], first):
        stem = file_name(value["path"]).rsplit(".", 1)[0] if value and value["path"] else ""
        ids.append(stem if stem and stem not in taken else f"{stem or split}-{number:08d}")
        taken.add(ids[-1])
    return ids


def text_and_speaker(row: Fields, text_column: str | None) -> tuple[str | None, str | None]:
    """They may lie inside a column, as those of a WebDataset do in `json`."""
    paths = [text_column] if text_column else list(paths_called(TEXT_NAMES, row))
    if text_column == "none" or not paths:
        text = None
    elif len(paths) > 1 and paths[0] not in row:
        raise DataError(f"The dataset's {' and '.join(paths)} could each hold the text. Choose with text_column=.")
    else:
        try:
            text = as_text(value_at(row, paths[0]), paths[0])
        except KeyError:
            raise DataError(f"The dataset has no {paths[0]} for text_column. Choose from: {', '.join(row)}.") from None
    inner = row.get("json")
    names = columns_called(SPEAKER_NAMES, list(inner)) if isinstance(inner, dict) else []
    return text, as_text(row.get("speaker_id", inner[names[0]] if inner and names else None), "speaker")
