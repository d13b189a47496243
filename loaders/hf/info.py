"""`About` in the four text fields of a `DatasetInfo`, which are all that `concatenate_datasets` keeps.

It joins the distinct values of each field with a blank line, so reading must allow for several origins.
"""

import re
from collections.abc import Iterable, Sequence

from datasets import DatasetInfo, Features

from ..about import About

_UNKNOWN = "unknown"
_RESTRICTED = " (restricted: do not share this audio)"
_LABELS = {"title": "Title", "language": "Language", "credit": "Credit", "license_url": "Licence terms"}
_LABELLED = re.compile(rf"^({'|'.join(_LABELS.values())}): (.+)$", re.MULTILINE)
_IDENTIFIER = re.compile(r"[a-z0-9.-]{1,40}")


def info_of(about: About, features: Features | None = None) -> DatasetInfo:
    values = {label: getattr(about, field) for field, label in _LABELS.items()}
    lines = (f"{label}: {' '.join(value.split())}" for label, value in values.items() if value)
    return DatasetInfo(
        description="\n".join((about.description, *lines)).strip(),
        citation=about.citation,
        homepage=about.homepage,
        license=(about.license or _UNKNOWN) + _RESTRICTED * about.restricted,
        features=features,
    )


def about_of(infos: Sequence[DatasetInfo]) -> About:
    """A mixture of licences, or one given as free text, is `other`, with the wording in the credit."""
    descriptions = _distinct(info.description for info in infos)
    labelled = _LABELLED.findall("\n".join(descriptions))
    titles, languages, credits, urls = (
        _distinct(value for found, value in labelled if found == label) for label in _LABELS.values()
    )
    wordings = _distinct(info.license or _UNKNOWN for info in infos)
    licenses = _distinct("-".join(each.removesuffix(_RESTRICTED).lower().split()) for each in wordings) or [_UNKNOWN]
    if len(licenses) > 1 or not _IDENTIFIER.fullmatch(licenses[0]):
        licenses, credits = ["other"], [*credits, f"Licence: {'; '.join(wordings)}"]
    return About(
        title=" + ".join(titles) or About.title,
        description=" ".join(_distinct(_LABELLED.sub("", each) for each in descriptions)),
        language=languages[0] if len(languages) == 1 else None,
        license=None if licenses[0] == _UNKNOWN else licenses[0],
        license_url=urls[0] if len(urls) == len(wordings) == 1 else "",
        restricted=any(_RESTRICTED in each for each in wordings),
        credit=" ".join(credits),
        citation=" ".join(_distinct(info.citation for info in infos)),
        homepage=" ".join(_distinct(info.homepage for info in infos)),
    )


def _distinct(texts: Iterable[str | None]) -> list[str]:
    parts = (part.strip() for text in texts for part in (text or "").split("\n\n"))
    return list(dict.fromkeys(filter(None, parts)))
