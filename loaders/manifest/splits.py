"""The split that a manifest's name stands for."""

import re
import unicodedata

from ..core.corpus import traits_of
from ..core.sources import CORPORA

_SUFFIX = re.compile(r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet))?(\.gz)?$", re.IGNORECASE)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train(ing)?|dev|val(id(ation)?)?|test(ing)?|eval(uation)?)(?![a-z])")
_KIND = "(cuts|recordings|supervisions)"
_NOT_THE_SPLIT = {
    "json": re.compile(r"tarred_audio_manifest"),
    "lhotse": re.compile(rf"^(.*?[_-])??{_KIND}[_.-]|{_KIND}$"),
    "kaldi": re.compile(r".*"),
}


def legal_split(name: str) -> str:
    """The Hub takes letters, digits and underscores, and reserves `all`."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFC", name)).strip("_")
    return f"{name}_data" if name.lower() == "all" else name


def split_of(path: str, kind: str, is_export: bool) -> str:
    """The file's stem. Where the format dictates that, the folder's name, if it looks like a split."""
    *folders, name = path.split("/")
    if folders[-1] == "sharded_manifests":
        folders, name = folders[:-1], ""
    stem = _SUFFIX.sub("", name, count=1)
    stem = _NOT_THE_SPLIT[kind].sub("", stem, count=1) if kind in _NOT_THE_SPLIT else stem
    prefix, hyphen, rest = stem.partition("-")
    if (
        kind == "table"
        and hyphen
        and any(prefix in (name, traits_of(name, {}).file_prefix or name) for name in CORPORA)
    ):
        stem = rest
    if stem.lower() in ("", "metadata"):
        stem = folders[-1] if is_export or kind == "kaldi" or _SPLIT_WORD.search(folders[-1].lower()) else ""
    return legal_split(stem) or "train"
