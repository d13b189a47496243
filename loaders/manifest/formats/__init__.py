"""Telling a manifest's format by its content. Each format has a module that lists its utterances."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from ...core.corpus import ARCHIVE, fold
from ..document import Document, Record
from ..listed import ListedUtterance
from .columns import Dialect
from .delimited import find_header, read_delimited
from .fairseq import is_fairseq, read_fairseq
from .json_text import first_character, is_json_lines, read_pairs, read_records
from .kaldi import read_kaldi
from .lhotse import is_lhotse, read_lhotse
from .nemo import audio_key, read_nemo
from .parquet import read_parquet
from .speechbrain import is_speechbrain, keyed_records, read_speechbrain
from .table import read_table

FOLDER_MANIFESTS = ("wav.scp", "metadata.jsonl", "metadata.csv", "metadata.parquet")
_DEEPSPEECH = Dialect({"audio": "wav_filename", "text": "transcript"})
_AUDIOFOLDER = Dialect({"audio": "file_name", "text": "text"})
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_ARCHIVE_NAME = re.compile(rf"{ARCHIVE}$", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def read_manifest(document: Document) -> tuple[str, Iterator[ListedUtterance]]:
    """The kind of file, as `split_of` takes it, and its utterances."""
    plain = _AUDIOFOLDER if document.name in FOLDER_MANIFESTS else Dialect()
    if document.name.endswith(".scp"):
        return "kaldi", read_kaldi(document)
    if document.name.lower().endswith(".parquet"):
        return "table", read_parquet(document, plain)
    if _ARCHIVE_NAME.search(document.name):
        raise document.error("is an archive, and not a manifest. If it holds one, unpack it and name that.")
    if not (start := first_character(document)):
        raise document.error("is empty. Name a manifest that has rows.")
    if _JSON_NAME.search(document.name) or (start in "{[" and not _TABLE_NAME.search(document.name)):
        return _read_json(document, plain)
    if _ARCHIVE_NAME.search(next(document.filled_lines(), (0, ""))[1]):
        raise document.error("lists tars. Give their folder to `speechshards convert webdataset`, or to `index`.")
    if is_fairseq(document):
        return "fairseq", read_fairseq(document)
    _, delimiter, cells = find_header(document)
    if is_speechbrain(cells):
        return "table", read_speechbrain(document, read_delimited(document))
    dialect = _DEEPSPEECH if "wavfilename" in map(fold, cells) else plain
    return "table", read_table(document, read_delimited(document), dialect, has_semicolons=delimiter == ";")


def _read_json(document: Document, plain: Dialect) -> tuple[str, Iterator[ListedUtterance]]:
    if first_character(document) == "{" and not is_json_lines(document):
        is_object = [isinstance(value, dict) for _, value in islice(read_pairs(document), 100)]
        if 2 * sum(is_object) > len(is_object):
            return "speechbrain", read_speechbrain(document, keyed_records(document))
    head = list(islice(rest := read_records(document), 1))
    first, records = head[0][1] if head else {}, chain(head, rest)
    if is_lhotse(first):
        return "lhotse", read_lhotse(document, first, records)
    if key := audio_key(first):
        return "json", read_nemo(document, records, key)
    return "json", read_table(document, records, plain)
