"""A commit writes the card and the manifests anew, and loose audio too. That must not cost users their changes."""

from collections.abc import Iterator

from ...loaders.core.corpus import Note
from ...loaders.core.digest import digest
from ...loaders.core.errors import DamageError, MissingFileError
from ...loaders.core.format import CARD, Index, Sidecar
from ...loaders.core.storage import Folder
from ...loaders.core.workers import Workers
from ..verification import faulty_audio


def keep_edits(folder: Folder, old: Index, staying: list[str], workers: Workers) -> Iterator[Note]:
    """Copies each file that is about to go and is no longer as we wrote it."""
    names = [sidecar.name for sidecar in old.sidecars if _is_altered(folder, sidecar)]
    for name, split in old.splits.items():
        if split.loose_audio and name not in staying:
            names += faulty_audio(folder, old, name, workers)
    entries = [entry for entry in map(folder.stat, names) if entry and entry.size]
    shelter = f"edited-{digest(entries)[:8]}"  # no split has a hyphen in its name
    for name, size, _ in entries:
        if name == CARD:
            data = folder.read(CARD)
            folder.write(copy := f"README-edited-{Sidecar.of(CARD, data).checksum[:8]}.md", data)
            yield Note("your edited card is kept as", copy)
        else:
            with folder.create(copy := f"{shelter}/{name}") as file:
                file.writelines(folder.chunks(name, size))
            yield Note("files that had been changed were written anew, and your versions are kept as", copy)


def _is_altered(folder: Folder, sidecar: Sidecar) -> bool:
    try:
        sidecar.check(folder)
    except (DamageError, MissingFileError) as error:
        return isinstance(error, DamageError)
    return False
