"""Curating quietly, and looking at an output folder with stock tools."""

from functools import partial

import pyarrow.parquet as pq

from speechshards import converters

from .corpora import tree

annotate = partial(converters.annotate, workers=1, progress=False)
convert = partial(converters.convert, workers=1, progress=False)


def column(out, name, split="*"):
    """By id."""
    tables = (pq.read_table(path, columns=list({"id", name})) for path in sorted(out.glob(f"{split}/index*.parquet")))
    return {row["id"]: row[name] for table in tables for row in table.to_pylist()}


def tars(out):
    return {name: data for name, data in tree(out).items() if name.endswith(".tar")}
