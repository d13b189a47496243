"""The hashes of samples, by which our own audio is told from any other, whatever its name or place."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ..core.archives import File
from ..core.audio import flac, sample_hash, wav
from ..core.errors import DamageError, MissingFileError
from ..core.format import Index, as_array, hash_column, read_columns
from ..core.storage import Folder

# Beside each export's licence, so that the folder can travel without the index.
HASHES_SIDECAR = "speechshards-license.hashes"
_TYPE = np.dtype("<u8")
_HEAD_SIZE = 1 << 12
_CHUNK_SIZE = 1 << 20


def encode_hashes(parts: Iterable[np.ndarray]) -> bytes:
    return np.sort(np.concatenate([np.empty(0, _TYPE), *parts], dtype=_TYPE)).tobytes()


def hashes_in_index(folder: Folder, index: Index) -> bytes:
    """Of the splits whose tables can still be read."""
    parts: list[np.ndarray] = []
    for split in index.splits.values():
        with suppress(MissingFileError, DamageError):
            for group in read_columns(folder, split.table, list(map(hash_column, index.audio_columns))):
                parts += map(as_array, group.columns)
    return encode_hashes(parts)


def unlisted(hashes: np.ndarray, encoded: bytes) -> np.ndarray:
    listed = np.frombuffer(encoded, _TYPE, len(encoded) // _TYPE.itemsize)
    return hashes[listed.searchsorted(hashes) == listed.searchsorted(hashes, "right")]


def hash_of(file: File) -> int:
    """As in the index. It is 0 for a file in a form that we never write."""
    with suppress(DamageError):
        head = file.read(0, _HEAD_SIZE) if file.is_seekable else b""
        if head.startswith(flac.MAGIC) and (info := flac.stream_info(head)).is_plain:
            return sample_hash(head if any(info.md5) else file.read(), None)
        if head.startswith(wav.MAGIC) and (layout := wav.layout(head, file.size)) and layout.is_plain:
            md5, end = hashlib.md5(), layout.start + layout.size
            for start in range(layout.start, end, _CHUNK_SIZE):  # a recording can be hours long
                md5.update(file.read(start, min(_CHUNK_SIZE, end - start)))
            return int.from_bytes(md5.digest()[:8])
    return 0
