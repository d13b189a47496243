"""Hugging Face's audiofolder. Its metadata is Parquet, since `datasets` guesses the types of CSV and JSON anew for
each split: `007` would become 7, and a column that is null in one split would keep the whole folder from loading."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ..card import default_config
from ..formats import RESERVED_BY_DATASETS
from .export import Export

_TAKEN_FOR_AUDIO = re.compile(r"(.*_)?file_names?")


def write(export: Export) -> None:
    index = export.index
    names = [f"{name}_" if _TAKEN_FOR_AUDIO.fullmatch(name) else name for name in index.columns]
    file_columns = {
        "file_name" if column == "audio" else f"{column}_file_name": column for column in index.audio_columns
    }
    for name in export.splits:
        table, split = export.tables.by_id(name), index.splits[name]
        types = [pa.string()] * len(file_columns) + [table.schema.field(each).type for each in index.columns]
        schema = pa.schema(zip((*file_columns, *names), types, strict=True))
        with (
            export.create(export.file_names(name)[0]) as file,
            pq.ParquetWriter(file, schema, store_schema=False) as writer,
        ):
            for batch in table.parts(index.columns):
                ids = batch["id"].to_pylist()
                files = [
                    [split.loose_name(each, column).rpartition("/")[2] for each in ids]
                    for column in file_columns.values()
                ]
                writer.write_table(pa.table([*files, *batch.columns], schema=schema))
    # Without these, `datasets` guesses the splits, and joins all whose names have a word such as `dev` in common.
    groups = {name: parts for name, parts in export.parts.items() if name != RESERVED_BY_DATASETS}
    data_files = [{"split": name, "path": [f"{part}/*" for part in parts]} for name, parts in groups.items()]
    card = {
        "pretty_name": index.about.title,
        "license": index.about.license or "unknown",
        "configs": [default_config(index, data_files)],
    }
    export.write("README.md", ["---", yaml.safe_dump(card, sort_keys=False).rstrip(), "---"])
