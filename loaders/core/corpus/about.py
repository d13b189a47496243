"""Where a dataset comes from, and what may be done with it."""

import re
from dataclasses import dataclass

# In each export's folder: {"source": the source's name, "about": the fields of `About`}.
LICENSE_SIDECAR = "speechshards-license.json"

# In the Hub's spelling. Licences that bar commercial use or derived works are not open.
_OPEN = re.compile(
    r"cc0-1\.0|cc-by(-sa)?-\d\.\d|pddl|odc-by|odbl|cdla-(permissive|sharing)-\d\.\d|etalab-2\.0"
    r"|apache-2\.0|mit|bsd(-[23]-clause)?|unlicense",
    re.IGNORECASE,
)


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

    @property
    def is_open(self) -> bool:
        return not self.restricted and bool(_OPEN.fullmatch(self.license or ""))
