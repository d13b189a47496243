"""A dataset's audio as files that any worker can read."""

import os

import xxhash

from ..core.archives import Extent, File, KeptFile, LooseFile
from ..core.audio import Encoding, Segment, render
from ..core.errors import DamageError
from ..core.hf.patches import read_audio_file
from ..core.storage import Folder, checked_reply, fetches, open_folder, retry
from .rows import AudioCell


def as_files(cells: list[AudioCell], labels: list[str], scratch: Folder) -> list[File | None]:
    """Local files stay where they are. The rest go into one file, named by its content, so a rerun finds its work."""
    contents = list(map(_content, cells))
    data = b"".join(content for content in contents if isinstance(content, bytes))
    stamp = xxhash.xxh3_128_hexdigest(data)
    blob = LooseFile(stamp, len(data), scratch, f"dataset/{stamp}", stamp)
    if not (entry := scratch.stat(blob.stored_as)) or entry.size != blob.size:
        scratch.write(blob.stored_as, data)
    files: list[File | None] = []
    offset = 0
    for content, label in zip(contents, labels, strict=True):
        if isinstance(content, bytes):
            files.append(Extent(label, len(content), blob, offset))
            offset += len(content)
        else:
            files.append(content)
    return files


def file_name(path: str) -> str:
    """Also of `zip://name::https://host/archive.zip?signature`."""
    return os.path.basename(path.partition("::")[0].partition("?")[0] if "://" in path else path)


def _content(cell: AudioCell) -> bytes | File | None:
    data, path = (cell["bytes"], cell["path"]) if cell else (None, None)
    if data is not None or not path:
        return data
    if "://" in path:
        return _fetch(path)
    folder, name = open_folder(os.path.dirname(path)), os.path.basename(path)
    entry = folder.stat(name)
    return LooseFile(path, entry.size if entry else 0, folder, name, entry.stamp if entry else "")


def _fetch(url: str) -> bytes:
    """Once copied to scratch, bytes that were spoilt on their way would count as damage, so they are tried now."""
    name = file_name(url)
    for _ in fetches():
        data = retry(
            lambda: checked_reply(name, 0, None, read_audio_file(url), "", "").data, f"The dataset's file {name}"
        )
        (audio,) = render(KeptFile(name, len(data), data), [Segment(name)], Encoding(None, "wav"))
        if not isinstance(audio, DamageError):
            break
    return data
