"""Where a manifest's audio came from, going by the sidecars and indexes that we leave beside it."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..core.archives import File
from ..core.corpus import LICENSE_SIDECAR, About
from ..core.errors import DamageError, StorageError
from ..core.format import INDEX, Index
from ..core.storage import Folder
from ..core.workers import in_groups, map_ahead, usable_cores
from .hashes import HASHES_SIDECAR, hash_of, hashes_in_index, unlisted

_MANIFEST_LEVELS = 3  # up to <format>/ from <format>/<split>/sharded_manifests/
_EXPORT_LEVELS = 2  # up to OUT from OUT/<format>/
_AUDIO_LEVELS = 4  # up to OUT from OUT/<format>/audio/<split>/
_GROUP_SIZE = 1 << 20
_REMOTE_READERS = 16


class _Claim(NamedTuple):
    """A sidecar or an index. It speaks only for the audio whose hashes it lists."""

    about: About
    hashes: Callable[[], bytes]


def export_around(folder: Folder) -> Folder | None:
    """The format's folder of the export that a manifest in this folder is part of."""
    return next(filter(_sidecar_in, _upwards(folder, _MANIFEST_LEVELS)), None)


def audio_origins(export: Folder | None, folders: Iterable[Folder], files: Iterable[File]) -> set[About]:
    """Of `files`, which lie in `folders`. Holds a blank `About` if some are in no output of ours."""
    above_audio = (above for folder in folders for above in _upwards(folder, _AUDIO_LEVELS))
    places = {folder.url: folder for folder in chain(_upwards(export, _EXPORT_LEVELS) if export else (), above_audio)}
    claims = [claim for folder in places.values() for claim in _claims_in(folder)]
    nearby = {claim.about for claim in claims}
    if any(about.restricted for about in nearby) or not any(about.license for about in nearby):
        return nearby or {About()}  # no licence could spread, so no audio need be read
    threads = usable_cores() if all(folder.is_local for folder in places.values()) else _REMOTE_READERS
    origins: set[About] = set()
    groups = in_groups(files, lambda file: file.size, _GROUP_SIZE)
    for hashes in map_ahead(lambda group: np.array(list(map(hash_of, group)), np.uint64), groups, threads):
        for claim in claims:
            if len(hashes) and len(rest := unlisted(hashes, claim.hashes())) < len(hashes):
                origins.add(claim.about)
                hashes = rest
        if len(hashes):
            return nearby | {About()}  # it may have been made from theirs, so they are credited
    return origins


def _claims_in(folder: Folder) -> Iterator[_Claim]:
    if about := _sidecar_in(folder):
        yield _Claim(about, cache(partial(_read, folder, HASHES_SIDECAR)))
    if index := index_in(folder):
        yield _Claim(index.about, cache(partial(hashes_in_index, folder, index)))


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
    except ValueError, KeyError, TypeError:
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
