"""`About` in the four text fields of a `DatasetInfo`, which are all that `concatenate_datasets` keeps.

It joins the distinct values of each field with a blank line, so reading must allow for several origins.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from datasets import Audio, DatasetInfo, Features

from ..corpus import UNKNOWN, About, Source

_RESTRICTED = " (restricted: do not share this audio)"
_LABELS = {"title": "Title", "language": "Language", "credit": "Credit", "license_url": "Licence terms"}
_SOURCE = "speechshards source"
_LABELLED = re.compile(rf"^({'|'.join((*_LABELS.values(), _SOURCE))}): (.+)$", re.MULTILINE)
_IDENTIFIER = re.compile(r"[a-z0-9.-]{1,40}")


def info_of(source_name: str, about: About, features: Features | None = None) -> DatasetInfo:
    values = {label: getattr(about, field) for field, label in _LABELS.items()}
    lines = (f"{label}: {' '.join(value.split())}" for label, value in values.items() if value)
    return DatasetInfo(
        description="\n".join((about.description, *lines, f"{_SOURCE}: {source_name}")).strip(),
        citation=about.citation,
        homepage=about.homepage,
        license=(about.license or UNKNOWN) + _RESTRICTED * about.restricted,
        features=features,
    )


def features_of(source: Source[Any], sampling_rate: int | None) -> Features:
    columns = Features.from_arrow_schema(source.schema())
    audio = {column: Audio(sampling_rate=sampling_rate) for column in source.audio_columns()}
    return Features({"id": columns["id"], **audio, **columns})


def sources_of(info: DatasetInfo) -> set[str]:
    """Empty unless one of our builders wrote it, or a part of it."""
    return {value for label, value in _LABELLED.findall(info.description or "") if label == _SOURCE}


def wordings_of(infos: Sequence[DatasetInfo]) -> list[str]:
    return _distinct(info.license or UNKNOWN for info in infos)


def about_of(infos: Sequence[DatasetInfo], stated: str | None) -> About:
    """A mixture of licences, or one given as free text, is `other`, with the wording in the credit.

    `stated` is the licence of the parts that have none.
    """
    descriptions = _distinct(info.description for info in infos)
    labelled = _LABELLED.findall("\n".join(descriptions))
    titles, languages, credits, urls = (
        _distinct(value for found, value in labelled if found == label) for label in _LABELS.values()
    )
    wordings = _distinct(stated if stated and each == UNKNOWN else each for each in wordings_of(infos))
    licenses = _distinct("-".join(each.removesuffix(_RESTRICTED).lower().split()) for each in wordings) or [UNKNOWN]
    if len(licenses) > 1 or not _IDENTIFIER.fullmatch(licenses[0]):
        licenses, credits = ["other"], [*credits, f"Licence: {'; '.join(wordings)}"]
    return About(
        title=" + ".join(titles) or About.title,
        description=" ".join(_distinct(_LABELLED.sub("", each) for each in descriptions)),
        language=languages[0] if len(languages) == 1 else None,
        license=None if licenses[0] == UNKNOWN else licenses[0],
        license_url=urls[0] if len(urls) == len(wordings) == 1 else "",
        restricted=any(_RESTRICTED in each for each in wordings),
        credit=" ".join(credits),
        citation=" ".join(_distinct(info.citation for info in infos)),
        homepage=" ".join(_distinct(info.homepage for info in infos)),
    )


def _distinct(texts: Iterable[str | None]) -> list[str]:
    parts = (part.strip() for text in texts for part in (text or "").split("\n\n"))
    return list(dict.fromkeys(filter(None, parts)))
