"""Finding the manifests at a path, and telling their formats by their content."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.corpus import Omission
from ..core.errors import DataError
from ..core.format.origins import index_in
from ..core.storage import Folder
from .columns import Dialect, Row, fold
from .delimited import find_header, read_rows
from .document import Document
from .entry import BATCH, Entry
from .fairseq import is_fairseq, read_fairseq
from .kaldi import read_kaldi
from .lhotse import is_lhotse, read_lhotse
from .nemo import read_nemo
from .records import first_line_record, items, parse_pieces, read_records
from .speechbrain import keyed_rows, read_speechbrain
from .table import AUDIOFOLDER, DEEPSPEECH, PLAIN, read_table

_FOLDER_MANIFESTS = ("wav.scp", "metadata.jsonl", "metadata.csv", "metadata.parquet")
_MANIFEST_NAME = re.compile(r"(?!speechshards-)[^/]+\.(csv|tsv|jsonl?)(\.gz)?", re.IGNORECASE)
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
_GLANCE = 1 << 10


def find_manifests(path: Folder) -> list[tuple[Folder, str]]:
    """The file itself, or what makes the folder or its subfolders Kaldi data or an audiofolder."""
    parent, name = path / "..", path.url.rpartition("/")[2]
    if parent.stat(name):
        return [(parent, name)]
    if marker := _marker(path):
        return [(path, marker)]
    names = sorted(entry.name for entry in path.walk() if _could_be_manifest(entry.name))
    folders = {folder for folder, _, name in (each.rpartition("/") for each in names) if name in _FOLDER_MANIFESTS}
    tops = sorted(folder for folder in folders if folder.rpartition("/")[0] not in folders)
    if tops:
        return [(path / folder, str(_marker(path / folder))) for folder in tops]
    if not any(path.walk()):
        raise DataError(f"{path}: is missing or empty. Name a manifest file, a Kaldi folder or an audiofolder.")
    if index_in(path):
        raise DataError(f"{path}: is one of our output folders. Use `convert shards`, or name one manifest in it.")
    example = next(filter(_MANIFEST_NAME.fullmatch, names), "train.csv")
    raise DataError(f"{path}: has no wav.scp and no metadata file. Name one manifest, such as {path.locate(example)}.")


def read_manifest(document: Document) -> tuple[str, Iterator[Entry | Omission]]:
    """The kind of file, as `split_of` takes it, and its entries."""
    if document.name.endswith(".scp"):
        return "kaldi", read_kaldi(document)
    if document.name.lower().endswith(".parquet"):
        return "table", read_table(document, _parquet_rows(document), _plain_dialect(document))
    starts = (part.lstrip(string.whitespace)[:1] for part in document.lines(_GLANCE))
    if not (start := next(filter(None, starts), None)):
        raise document.error("is empty. Name a manifest that has rows.")
    if _JSON_NAME.search(document.name) or (start in "{[" and not _TABLE_NAME.search(document.name)):
        return _read_json(document)
    if is_fairseq(document):
        return "fairseq", read_fairseq(document)
    _, delimiter, cells = find_header(document)
    if {"id", "duration", "wav"} <= (header := set(map(fold, cells))):
        return "table", read_speechbrain(document, read_rows(document))
    dialect = DEEPSPEECH if "wavfilename" in header else _plain_dialect(document)
    return "table", read_table(document, read_rows(document), dialect._replace(has_semicolons=delimiter == ";"))


def _read_json(document: Document) -> tuple[str, Iterator[Entry | Omission]]:
    record = first_line_record(document)
    if not record or len(list(islice(document.filled_lines(), 2))) == 1:
        objects = (piece for piece in ([record] if record else parse_pieces(document)) if isinstance(piece, dict))
        is_object = Counter(isinstance(value, dict) for piece in objects for value in piece.values())
        if is_object[True] > is_object[False]:
            return "speechbrain", read_speechbrain(document, keyed_rows(document))
    first = record or next(items(document), None)
    first = first if isinstance(first, dict) else {}
    if is_lhotse(first):
        return "lhotse", read_lhotse(document, first)
    if "audiofilepath" in map(fold, first):
        return "json", read_nemo(document, _json_rows(document))
    return "json", read_table(document, _json_rows(document), _plain_dialect(document))


def _json_rows(document: Document) -> Iterator[Row | Omission]:
    for item in read_records(document):
        yield item if isinstance(item, Omission) else Row(item[0], tuple(item[1]), tuple(item[1].values()))


def _parquet_rows(document: Document) -> Iterator[Row]:
    for number, record in enumerate((each for batch in _parquet_batches(document) for each in batch.to_pylist()), 1):
        yield Row(f"row {number}", tuple(record), tuple(record.values()))


def _parquet_batches(document: Document) -> Iterator[pa.RecordBatch]:
    try:
        yield from pq.ParquetFile(document.open(), pre_buffer=False).iter_batches(BATCH, use_threads=False)
    except pa.ArrowException, OSError:
        raise document.error("is cut off, or is not a Parquet file. Copy it again.") from None


def _plain_dialect(document: Document) -> Dialect:
    return AUDIOFOLDER if document.name in _FOLDER_MANIFESTS else PLAIN


def _could_be_manifest(name: str) -> bool:
    return name.count("/") < 3 and (
        name.rpartition("/")[2] in _FOLDER_MANIFESTS or bool(_MANIFEST_NAME.fullmatch(name))
    )


def _marker(folder: Folder) -> str | None:
    return next((name for name in _FOLDER_MANIFESTS if folder.stat(name)), None)
