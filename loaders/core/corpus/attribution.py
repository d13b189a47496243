"""The licence and credit of audio that arrives without its corpus: what users may state, and what names give away."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from ..sources import source_type
from .about import About
from .options import Options
from .utterance import Note

UNKNOWN = "unknown"
# Names that only these corpora use for their utterances, files and folders; Kaldi's and Lhotse's recipes included.
_RESTRICTED_NAMES = {
    "swb": re.compile(r"sw(\d{4}[ab]-ms98-a-|0?[2-4]\d{3}(\.sph|-[ab]_\d{6}-)|0[2-4]\d{3}([-_]?[ab])?\.wav|b1_d\d)"),
    "ksponspeech": re.compile(r"ksponspeech_(\d{6}|e\d{5})"),
}
# What every id and file name of these corpora contains.
OPEN_NAMES = {
    "librispeech": re.compile(r"(?<![^\W_])[1-9]\d{1,3}-[1-9]\d{0,5}-0\d{3}(?!\d)"),
    "voicebank": re.compile(r"(?<![^\W_])p[23]\d\d_\d{3}(?!\d)"),
}
_STATED = ("license", "credit", "language")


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

    def complete(self, about: About) -> About:
        return replace(
            about, **{key: getattr(about, key) or getattr(self, key) or getattr(About, key) for key in _STATED}
        )

    def overruled(self, about: About) -> Iterator[Note]:
        for key in _STATED:
            if getattr(self, key) and getattr(self, key) != getattr(about, key):
                yield Note("options ignored, because the data states its own", f"{key}={getattr(self, key)}")

    def licence_notes(self, about: About, licences: Collection[str]) -> Iterator[Note]:
        """For audio whose parts came with these `licences`. `license` is that of the parts which had none."""
        if UNKNOWN in licences and not about.restricted:
            if len(licences) > 1 and not self.license:
                yield Note("some rows are not known to share the licence, so state theirs", "license=...")
            about = replace(about, license=self.license)
        yield from self.overruled(about)


def restricted_corpora(names: Iterable[str]) -> list[About]:
    """The corpora that must not be shared, and that some of these ids or paths belong to."""
    text = "\n".join(names).lower()
    return [source_type(corpus).about for corpus, pattern in _RESTRICTED_NAMES.items() if pattern.search(text)]


def combine(origins: Iterable[About]) -> About:
    """Audio from several origins is restricted if any is, and credits them all. Unlike licences give `other`."""
    abouts = sorted(set(origins), key=repr)
    if len(abouts) == 1:
        return abouts[0]

    def agreed(key: str) -> Any:
        values = {getattr(about, key) for about in abouts}
        return values.pop() if len(values) == 1 else getattr(About, key)

    def joined(key: str) -> str:
        return " ".join(dict.fromkeys(filter(None, (getattr(about, key) for about in abouts))))

    strictest = next((about for about in abouts if about.restricted), None)
    licences = sorted({about.license or UNKNOWN for about in abouts})
    is_mixed = len(licences) > 1 and not strictest
    return About(
        title=agreed("title"),
        language=agreed("language"),
        license=strictest.license if strictest else "other" if is_mixed else agreed("license"),
        license_url=strictest.license_url if strictest else agreed("license_url"),
        restricted=bool(strictest),
        credit=f"{joined('credit')} Licence: {'; '.join(licences)}".strip() if is_mixed else joined("credit"),
        citation=joined("citation"),
    )
