"""The manifests that DATA_DIR stands for, and their splits."""

import re
from collections import defaultdict
from typing import NamedTuple

from ..core.corpus import traits_of
from ..core.corpus.imported import SPLIT_WORD, legal_split, split_of_shard
from ..core.errors import DataError
from ..core.format.origins import index_in
from ..core.sources import CORPORA
from ..core.storage import Folder
from .formats import FOLDER_MANIFESTS

_OTHER_TABLE = re.compile(r"(?!index(_\d+)?\.).*\.parquet", re.IGNORECASE)  # than those of our splits
_MANIFEST_NAME = re.compile(r"(?!speechshards-)[^/]+\.(csv|tsv|jsonl?)(\.gz)?", re.IGNORECASE)
_SUFFIX = re.compile(r"(\.(csv|tsv|txt|list|jsonl?|ndjson)|(-\d+-of-\d+[^.]*)?\.parquet)?(\.gz)?$", re.IGNORECASE)
_KIND = "(cuts|recordings|supervisions)"
_NOT_THE_SPLIT = {
    "json": re.compile(r"tarred_audio_manifest"),
    "lhotse": re.compile(rf"^(.*?[_-])??{_KIND}[_.-]|{_KIND}$"),
    "kaldi": re.compile(r".*"),
}


class Found(NamedTuple):
    """The files of one split. Only Parquet comes in several."""

    folder: Folder
    names: list[str]
    split: str | None = None  # None where it depends on the format


def find_manifests(path: Folder) -> list[Found]:
    """The file itself, what makes the folder or its subfolders Kaldi data or an audiofolder, or its Parquet files."""
    parent, name = path.as_file()
    if parent.stat(name):
        return [Found(parent, [name])]
    if marker := _marker(path):
        return [Found(path, [marker])]
    folders, examples, tables, is_empty = set(), set(), [], True
    for entry in path.walk():
        is_empty, (folder, _, name) = False, entry.name.rpartition("/")
        if name in FOLDER_MANIFESTS and folder.count("/") < 2:
            folders.add(folder)
        elif _MANIFEST_NAME.fullmatch(entry.name):
            examples.add(name)
        elif _OTHER_TABLE.fullmatch(name) and "/." not in f"/{entry.name}":
            tables.append(entry.name)
    if tops := sorted(folder for folder in folders if folder.rpartition("/")[0] not in folders):
        return [Found(path / folder, [str(_marker(path / folder))]) for folder in tops]
    if is_empty:
        raise DataError(f"{path}: is missing or empty. Name a manifest file, a Kaldi folder or an audiofolder.")
    if index_in(path):
        raise DataError(f"{path}: is one of our output folders. Use `convert shards`, or name one manifest in it.")
    if tables:
        return _parquet_splits(path, tables)
    example = path.locate(min(examples, default="train.csv"))
    raise DataError(f"{path}: has no wav.scp and no metadata file. Name one manifest, such as {example}.")


def split_of(path: str, kind: str, is_export: bool) -> str:
    """The file's stem. Where the format dictates that, the folder's name, if it looks like a split."""
    *folders, name = path.split("/")
    if folders[-1] == "sharded_manifests":
        folders, name = folders[:-1], ""
    stem = _SUFFIX.sub("", name, count=1)
    stem = _NOT_THE_SPLIT[kind].sub("", stem, count=1) if kind in _NOT_THE_SPLIT else stem
    prefix, hyphen, rest = stem.partition("-")
    if kind == "table" and hyphen and any(prefix in (each, traits_of(each, {}).file_prefix) for each in CORPORA):
        stem = rest
    if stem.lower() in ("", "metadata") or name == "data.list":
        stem = folders[-1] if is_export or kind == "kaldi" or SPLIT_WORD.search(folders[-1]) else ""
    return legal_split(stem) or "train"


def _marker(folder: Folder) -> str | None:
    return next((name for name in FOLDER_MANIFESTS if folder.stat(name)), None)


def _parquet_splits(path: Folder, tables: list[str]) -> list[Found]:
    """The Hub names a file `SPLIT-00000-of-00009.parquet`, or else puts it in its split's folder."""
    groups = defaultdict(list)
    for table in sorted(tables):
        folder, _, name = table.rpartition("/")
        named = re.match(r"(?!data-)(.+)-\d+-of-\d+", name)
        groups[folder, legal_split(named[1]) if named else split_of_shard(f"{path.name}/{table}")].append(name)
    return [Found(path / folder if folder else path, names, split) for (folder, split), names in groups.items()]
