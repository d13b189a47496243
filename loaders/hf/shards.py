"""Output folders, and repositories pushed from them, with the columns of their corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from ..audio.codec import AudioFormat
from ..shards.index import INDEX, SKIPPED, WORK
from ..shards.source import Shards
from .builder import SourceBuilder

_HUB = "hf://datasets/"


class ShardsBuilder(SourceBuilder):
    """The audio stays as it is stored, unless `sampling_rate` is given."""

    source_name = "shards"
    _source: Shards

    def _open(self, splits: Sequence[str]) -> Shards:
        assert self._folder
        return Shards(self._folder, splits, {"sampling_rate": None} | self._options)

    def _encoding(self) -> tuple[int | None, AudioFormat]:
        index = self._source.index
        rates = {rate for split in index.splits.values() for rate in split.sampling_rates}
        return self._source.options.sampling_rate or (rates.pop() if len(rates) == 1 else None), index.settings["audio"]


def find_shards(path: str, revision: Any, token: Any) -> str | None:
    """The location of our own dataset that `path` names, finished or not. None for everyone else's."""
    if (folder := Path(path).expanduser()).is_dir():
        is_unfinished = (folder / WORK).exists() or ((folder / SKIPPED).exists() and any(folder.glob("*/audio_0.tar")))
        return path if is_unfinished or _is_index(folder / INDEX) else None
    if "://" in path and not path.startswith("hf://"):  # `datasets` takes no such path
        return path
    repo, _, pinned = path.removeprefix(_HUB).partition("@")
    if repo.count("/") != 1 or folder.exists():
        return None
    revision = pinned or (revision and str(revision))
    try:
        index = Path(hf_hub_download(repo, INDEX, repo_type="dataset", revision=revision, token=token))
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError):  # if it is a fault, `datasets` will report it
        return None
    # Its folder is named after the commit. Reading from that, a push in the meantime changes nothing.
    return f"{_HUB}{repo}@{index.parent.name}" if _is_index(index) else None


def _is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 10)
    return all(key in head for key in (b'"format_version"', b'"source"', b'"about"'))
