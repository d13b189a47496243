"""Telling our own datasets from everyone else's."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from ..format import INDEX, SKIPPED, WORK, is_index

_HUB = "hf://datasets/"


def find_shards(path: str, revision: Any, token: Any) -> str | None:
    """Where the shards that `path` names lie, finished or not. None for any other dataset."""
    if (folder := Path(path).expanduser()).is_dir():
        is_unfinished = (folder / WORK).exists() or ((folder / SKIPPED).exists() and any(folder.glob("*/audio_0.tar")))
        return path if is_unfinished or _holds_index(folder / INDEX) else None
    if "://" in path and not path.startswith("hf://"):  # `datasets` takes no such path
        return path
    repo, _, pinned = path.removeprefix(_HUB).partition("@")
    if repo.count("/") != 1 or folder.exists():
        return None
    revision = pinned or (revision and str(revision))
    try:
        index = Path(hf_hub_download(repo, INDEX, repo_type="dataset", revision=revision, token=token))
    except EntryNotFoundError, HfHubHTTPError, HFValidationError:  # if it is a fault, `datasets` will report it
        return None
    # Its folder is named after the commit. Reading from that, a push in the meantime changes nothing.
    return f"{_HUB}{repo}@{index.parent.name}" if _holds_index(index) else None


def _holds_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_index(file.read(1 << 10))
