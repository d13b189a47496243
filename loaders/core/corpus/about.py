"""Where a dataset comes from, and what may be done with it."""

from dataclasses import dataclass

# In each export's folder: {"source": the source's name, "about": the fields of `About`}.
LICENSE_SIDECAR = "speechshards-license.json"


@dataclass(frozen=True)
class About:
    title: str = "Speech dataset"
    description: str = ""
    language: str | None = None  # ISO 639-1
    license: str | None = None  # the Hub's identifier, such as cc-by-4.0; None where unknown
    license_url: str = ""
    restricted: bool = False  # the audio must not be shared, whatever else is said about its licence
    credit: str = ""
    citation: str = ""
    homepage: str = ""
