"""Where a manifest's audio came from, going by the sidecars and indexes that we leave beside it."""

import json
from collections.abc import Iterable, Iterator

from ..about import LICENSE_SIDECAR, About
from ..errors import DamageError, StorageError
from ..shards.index import INDEX, Index
from ..storage.folder import Folder

_MANIFEST_LEVELS = 3  # up to <format>/ from <format>/<split>/sharded_manifests/
_AUDIO_LEVELS = 4  # up to OUT from OUT/<format>/audio/<split>/


def export_around(folder: Folder) -> About | None:
    """The licence and credit of the export that a manifest in this folder is part of."""
    return next(filter(None, map(_sidecar_in, _upwards(folder, _MANIFEST_LEVELS))), None)


def audio_origins(folders: Iterable[Folder]) -> set[About]:
    """Holds a blank `About` if some of the audio lies in no output of ours."""
    known: dict[str, set[About]] = {}
    origins: set[About] = set()
    for folder in folders:
        found: set[About] = set()
        for each in _upwards(folder, _AUDIO_LEVELS):
            if each.url not in known:
                index = index_in(each)
                known[each.url] = {about for about in (_sidecar_in(each), index.about if index else None) if about}
            found |= known[each.url]
        origins |= found or {About()}
    return origins


def index_in(folder: Folder) -> Index | None:
    data = _read(folder, INDEX)
    is_ours = b'"format_version"' in data[:64] and b'"restricted"' in data  # other programs use this name too
    return Index.decode(data, folder.locate(INDEX)) if is_ours else None


def _sidecar_in(folder: Folder) -> About | None:
    if not (data := _read(folder, LICENSE_SIDECAR)):
        return None
    try:
        fields = json.loads(data)["about"]
        if not isinstance(fields["restricted"], bool) or not all(
            isinstance(v, str | bool | None) for v in fields.values()
        ):
            raise TypeError
        return About(**fields)
    except (ValueError, KeyError, TypeError):
        where = folder.locate(LICENSE_SIDECAR)
        raise DamageError(f"{where}: is damaged, so the licence is unknown. Copy or export it again.") from None


def _read(folder: Folder, name: str) -> bytes:
    """Folders above the audio need not be open to the user."""
    try:
        exists = folder.stat(name)
    except StorageError:
        return b""
    return folder.read(name) or b" " if exists else b""


def _upwards(folder: Folder, levels: int) -> Iterator[Folder]:
    for _ in range(levels):
        yield folder
        if "/" not in folder.url.rpartition("://")[2].rstrip("/"):
            return
        folder = folder / ".."
