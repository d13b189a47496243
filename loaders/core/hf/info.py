"""`About` in the four text fields of a `DatasetInfo`, which are all that `concatenate_datasets` keeps.

It joins the distinct values of each field with a blank line, so reading must allow for several origins.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from datasets import Audio, Dataset, DatasetInfo, Features, IterableDataset, config
from datasets.table import MemoryMappedTable

from ..corpus import About, Source

TEXT_FIELDS = ("description", "citation", "homepage", "license")
_UNKNOWN = "unknown"
_RESTRICTED = " (restricted: do not share this audio)"
_LABELS = {"title": "Title", "language": "Language", "credit": "Credit", "license_url": "Licence terms"}
_SOURCE = "speechshards source"
_LABELLED = re.compile(rf"^({'|'.join((*_LABELS.values(), _SOURCE))}): (.+)$", re.MULTILINE)


def info_of(source: Source[Any], feature: Audio) -> DatasetInfo:
    about, columns = source.about, Features.from_arrow_schema(source.schema())
    audio = {column: replace(feature) for column in source.audio_columns()}
    values = {label: getattr(about, field) for field, label in _LABELS.items()} | {_SOURCE: source.name}
    lines = (f"{label}: {' '.join(value.split())}" for label, value in values.items() if value)
    return DatasetInfo(
        description="\n".join((about.description, *lines)).strip(),
        citation=about.citation,
        homepage=about.homepage,
        license=(about.license or _UNKNOWN) + _RESTRICTED * about.restricted,
        features=Features({"id": columns["id"], **audio, **columns}),
    )


def is_ours(info: DatasetInfo) -> bool:
    """Whether one of our builders wrote it, or a part of it."""
    return f"{_SOURCE}: " in (info.description or "")


def origins_of(info: DatasetInfo) -> list[About]:
    """One for each licence that it names. They share its other fields."""
    labelled = _LABELLED.findall(info.description or "")
    titles, languages, credits, urls = (
        _distinct(value for found, value in labelled if found == label) for label in _LABELS.values()
    )
    about = About(
        title=" + ".join(titles) or About.title,
        description=" ".join(_distinct([_LABELLED.sub("", info.description or "")])),
        language=languages[0] if len(languages) == 1 else None,
        license_url=urls[0] if len(urls) == 1 else "",
        credit=" ".join(credits),
        citation=" ".join(_distinct([info.citation])),
        homepage=" ".join(_distinct([info.homepage])),
    )
    return [_licensed(about, wording) for wording in _distinct([info.license]) or [_UNKNOWN]]


def infos_as_prepared(dataset: Dataset | IterableDataset) -> list[DatasetInfo]:
    """Of the caches that our builders wrote, if all its rows still lie there, as after `filter` but not after `map`."""
    if not isinstance(dataset, Dataset) or dataset.format["type"] == "custom":
        return []
    tables = chain.from_iterable(getattr(dataset.data, "blocks", [[dataset.data]]))
    infos = [_info_beside(Path(table.path)) if isinstance(table, MemoryMappedTable) else None for table in tables]
    return infos if all(infos) else []


def _info_beside(file: Path) -> DatasetInfo | None:
    if not file.with_name(config.DATASET_INFO_FILENAME).is_file():
        return None
    info = DatasetInfo.from_directory(str(file.parent))
    return info if is_ours(info) and file.name.startswith(f"{info.dataset_name}-") else None


def _licensed(about: About, wording: str) -> About:
    """A licence in free text is `other`, with the wording in the credit."""
    name = "-".join(wording.removesuffix(_RESTRICTED).lower().split())
    about = replace(about, license=None if name == _UNKNOWN else name, restricted=_RESTRICTED in wording)
    if re.fullmatch(r"[a-z0-9.-]{1,40}", name):
        return about
    return replace(about, license="other", credit=f"{about.credit} Licence: {wording}".strip())


def _distinct(texts: Iterable[str | None]) -> list[str]:
    parts = (part.strip() for text in texts for part in (text or "").split("\n\n"))
    return list(dict.fromkeys(filter(None, parts)))
