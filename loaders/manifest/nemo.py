"""NeMo's manifests, over loose files or tars."""

import re
from collections.abc import Iterable, Iterator

from ..core.corpus import Omission
from .columns import Columns, Dialect, Row
from .document import Document
from .entry import BESIDE_OR_HERE, Entry, seconds, span
from .table import read_table

_CONSUMED = ("offset", "shard_id", "_skipme", "sampling_rate", "orig_sample_rate")
_NEMO = Dialect("audio_filepath", "text", False, _CONSUMED, BESIDE_OR_HERE)
_FURTHER_SEGMENT = re.compile(r"-sub\d+(?=\.\w+$)")


def read_nemo(document: Document, rows: Iterable[Row | Omission]) -> Iterator[Entry | Omission]:
    # Beside the manifest or above sharded_manifests/ as NeMo writes them, or in the split's folder as we do.
    tar_bases = (".", "..", f"../../{document.folder.url.rpartition('/')[2]}")

    def refine(entry: Entry, row: Row, columns: Columns) -> Entry | Omission:
        if columns.value(row, "_skipme"):
            return Omission(entry.id or entry.audio.path.rpartition("/")[2], None, "marked _skipme")
        if (offset := columns.value(row, "offset")) is not None:
            start, length = seconds(offset, "offset"), seconds(columns.value(row, "duration") or 0, "duration")
            start, end = span(start, start + length if length else None)
            entry.audio = entry.audio._replace(start=start, end=end)
        if (shard := columns.value(row, "shard_id")) is not None and "/" not in entry.audio.path:
            tar = f"audio_{int(seconds(shard, 'shard_id'))}.tar"
            entry.audio, *more = (
                each._replace(path=tar, bases=tar_bases, part=_FURTHER_SEGMENT.sub("", each.path))
                for each in (entry.audio, *(entry.more_audio or {}).values())
            )
            entry.more_audio = dict(zip(entry.more_audio or (), more, strict=True))
        return entry

    return read_table(document, rows, _NEMO, refine)
