"""What our indexes and sidecars declare about the files that lie in or under their folders."""

from collections.abc import Iterable, Iterator

import msgspec

from ..corpus import LICENSE_SIDECAR, About
from ..errors import DamageError, StorageError
from ..storage import Folder
from .files import INDEX
from .index import Index, is_index

_LEVELS = 4  # from OUT/<format>/audio/<split>/ up to OUT


class _Declaration(msgspec.Struct):
    about: About


def origins_around(folders: Iterable[Folder]) -> set[About]:
    origins = set()
    for folder in {above.url: above for each in folders for above in _upwards(each)}.values():
        if index := index_in(folder):
            origins.add(index.about)
        if _has(folder, LICENSE_SIDECAR):
            try:
                origins.add(msgspec.json.decode(folder.read(LICENSE_SIDECAR), type=_Declaration).about)
            except ValueError:
                where = folder.locate(LICENSE_SIDECAR)
                raise DamageError(f"{where}: is damaged, so the licence is unknown. Copy or export it again.") from None
    return origins


def index_in(folder: Folder) -> Index | None:
    return Index.read(folder) if _has(folder, INDEX) and is_index(folder.read(INDEX, 0, 1 << 10)) else None


def _has(folder: Folder, name: str) -> bool:
    try:
        return folder.stat(name) is not None
    except StorageError:  # folders above the audio need not be open to the user
        return False


def _upwards(folder: Folder) -> Iterator[Folder]:
    for _ in range(_LEVELS):
        yield folder
        if folder.url.startswith("hf://") and folder.url.count("/") <= 4:  # no folder lies above a repository
            return
        folder = folder / ".."
