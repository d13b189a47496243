"""NeMo's manifests, over loose files or tars."""

import re
from collections.abc import Iterable, Iterator

from ...core.corpus import Omission
from ..document import Document, Fields, Record
from ..listed import BESIDE_OR_HERE, ListedUtterance, Reference, seconds
from .columns import Columns, Dialect
from .table import read_table

_CONSUMED = ("offset", "shard_id", "_skipme", "sampling_rate", "orig_sample_rate")
_NEMO = Dialect({"audio": "audio_filepath", "text": "text"}, False, _CONSUMED, BESIDE_OR_HERE)
_FURTHER_SEGMENT = re.compile(r"-sub\d+(?=\.\w+$)")


def read_nemo(document: Document, records: Iterable[Record]) -> Iterator[ListedUtterance]:
    # Beside the manifest or above sharded_manifests/ as NeMo writes them, or in the split's folder as we do.
    tar_bases = (".", "..", f"../../{document.folder.name}")

    def in_tar(audio: Reference, tar: str) -> Reference:
        return audio._replace(path=tar, bases=tar_bases, part=_FURTHER_SEGMENT.sub("", audio.path))

    def refine(row: ListedUtterance, fields: Fields, columns: Columns) -> bool:
        if columns.value(fields, "_skipme"):
            document.omissions.append(Omission(row.id or row.audio.path.rpartition("/")[2], None, "marked _skipme"))
            return False
        if (offset := columns.value(fields, "offset")) is not None:
            start, length = seconds(offset, "offset"), seconds(columns.value(fields, "duration") or 0, "duration")
            row.audio = row.audio.cut(start, start + length if length else None)
        if (shard := columns.value(fields, "shard_id")) is not None and "/" not in row.audio.path:
            tar = f"audio_{int(seconds(shard, 'shard_id'))}.tar"
            row.audio = in_tar(row.audio, tar)
            row.more_audio = {column: in_tar(audio, tar) for column, audio in row.more_audio.items()}
        return True

    return read_table(document, records, _NEMO, refine)
