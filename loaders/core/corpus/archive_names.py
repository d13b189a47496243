"""How the names of the archives that we can read end."""

import re

TAR = r"\.(?:tar(?:\.(?:gz|bz2|xz|zstd?))?|t(?:gz|bz2?|xz|zst))"
ARCHIVE = rf"(?:\.zip(?:\.part\d+)?|{TAR})"
_AS_FOLDER = re.compile(rf"(?<![^/])([^/]+?){ARCHIVE}/(?:\1/)?", re.IGNORECASE)


def unpacked(path: str) -> str:
    """Where a member would lie once its archives were unpacked, each into a folder of its name."""
    return _AS_FOLDER.sub(r"\1/", path)
