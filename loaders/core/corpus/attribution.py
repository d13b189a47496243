"""The licence and credit of audio that arrives without its corpus: what it declares, and what users may state.

A restriction always stays. An open licence stays only where nothing can have been added.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from .about import About
from .options import Options
from .utterance import Note


def _identifier(value: Any) -> str | None:
    return None if value is None else str(value).strip().lower()


@dataclass(frozen=True)
class AttributionOptions(Options):
    """These fill in what is unknown. They change nothing that the data brought along."""

    license: Annotated[str | None, _identifier, "the Hub's identifier, such as cc-by-4.0"] = None
    credit: str | None = None
    language: str | None = None

    def settings(self) -> dict[str, Any]:
        """Only what every source takes: the rest says how to read one file, or is kept in `About`."""
        return {key: value for key, value in super().settings().items() if key in Options.__dataclass_fields__}

    def attribute(self, origins: Iterable[About], covers_all: bool) -> tuple[About, list[Note]]:
        """For audio from these origins and, unless they are known to cover all of it, perhaps from elsewhere."""
        abouts, notes = sorted(set(origins), key=repr) or [About()], []
        about = _joined(abouts)
        about = replace(about, credit=about.credit or self.credit or "", language=about.language or self.language)
        binding = [each for each in abouts if each.restricted] or abouts
        licences = {each.license for each in binding if each.license}
        if not about.restricted and not (covers_all and all(each.license for each in abouts)):
            if self.license:
                licences.add(self.license)
            elif licences and all(each.is_open for each in abouts if each.license):
                topic = "the licence is now unknown, as audio may have been added. If it covers all, state it"
                notes.append(Note(topic, f"license={min(licences)}"))
                licences = set()
        if len(licences) > 1:
            credit = f"{about.credit} Licence: {'; '.join(sorted(licences))}".strip()
            about = replace(about, license="other", credit=credit)
        elif licences:
            url = next((each.license_url for each in binding if each.license_url), "")
            about = replace(about, license=licences.pop(), license_url=url)
        for key in ("license", "credit", "language"):
            if (stated := getattr(self, key)) and stated != getattr(about, key):
                notes.append(Note("options that do not replace what the data declares", f"{key}={stated}"))
        return about, notes


def _joined(abouts: list[About]) -> About:
    """All but the licence."""

    def distinct(key: str) -> list[str]:
        return list(dict.fromkeys(value for each in abouts if (value := getattr(each, key)) != getattr(About, key)))

    languages = distinct("language")
    return About(
        title=" + ".join(distinct("title")) or About.title,
        description=" ".join(distinct("description")),
        language=languages[0] if len(languages) == 1 else None,
        restricted=any(each.restricted for each in abouts),
        credit=" ".join(distinct("credit")),
        citation=" ".join(distinct("citation")),
        homepage=" ".join(distinct("homepage")),
    )
