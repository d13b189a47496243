"""NeMo's manifests, over loose files or tars."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...core.corpus import Omission, fold
from ...core.errors import DamageError
from ..document import Document, Fields, Record
from ..listed import BESIDE_OR_HERE, ListedUtterance, Reference, seconds
from ..options import channel_number
from .columns import Columns, Dialect
from .table import read_table

_CONSUMED = ("offset", "shard_id", "_skipme", "sampling_rate", "orig_sample_rate", "text_filepath", "channel_selector")
_FURTHER_SEGMENT = re.compile(r"-sub\d+(?=\.\w+$)")


def audio_key(record: Fields) -> str | None:
    """None unless the record is NeMo's. Its reader prefers the first, and others use the last without a duration."""
    keys = ("audio_filename", "audio_filepath", *["audio_file"] * ("duration" in record))
    return next((key for key in keys if fold(key) in map(fold, record)), None)


def read_nemo(document: Document, records: Iterable[Record], key: str) -> Iterator[ListedUtterance]:
    # Beside the manifest or above sharded_manifests/ as NeMo writes them, or in the split's folder as we do.
    tar_bases = (".", "..", f"../../{document.folder.name}")

    def in_tar(audio: Reference, tar: str) -> Reference:
        return replace(audio, path=tar, bases=tar_bases, part=_FURTHER_SEGMENT.sub("", audio.path))

    def refine(row: ListedUtterance, fields: Fields, columns: Columns) -> bool:
        if not columns.has_consumed and row.text is not None:
            return True
        if columns.value(fields, "_skipme"):
            document.omissions.append(Omission(row.id or row.audio.path.rpartition("/")[2], None, "marked _skipme"))
            return False
        if document.options.text_column is None and columns.value(fields, "text") is None:
            if path := columns.value(fields, "text_filepath"):
                row.text_file = Reference(str(path), BESIDE_OR_HERE)
            elif row.text is None and columns.value(fields, "answer"):
                raise DamageError("it has an answer and no text. Add --set text_column=answer, or text_column=none")
        if (selector := columns.value(fields, "channel_selector")) not in (None, "average"):
            if (channel := channel_number(selector)) is None:
                raise DamageError(f"its channel_selector is {selector!r}, but must be one channel's number, or average")
            row.audio = replace(row.audio, channel=channel)
        if (shard := columns.value(fields, "shard_id")) is not None and "/" not in row.audio.path:
            tar = f"audio_{int(seconds(shard, 'shard_id'))}.tar"
            row.audio = in_tar(row.audio, tar)
            row.more_audio = {column: in_tar(audio, tar) for column, audio in row.more_audio.items()}
        return True

    dialect = Dialect({"audio": key, "text": "text"}, False, _CONSUMED, BESIDE_OR_HERE, _cut)
    return read_table(document, records, dialect, refine)


def _cut(audio: Reference, fields: Fields, columns: Columns) -> Reference | None:
    """NeMo reads `duration` seconds even without an offset, though that is mostly the file's own length, rounded."""
    if (offset := columns.value(fields, "offset")) is None and columns.times:
        return None
    start, length = seconds(offset or 0, "offset"), seconds(columns.value(fields, "duration") or 0, "duration")
    return audio.cut(start, start + length if length else None, may_be_cut=not start)
