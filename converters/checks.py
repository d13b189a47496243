"""Reading the audio of an output folder, wherever it lies, and checking it against the index."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ..loaders.core.audio import Encoded
from ..loaders.core.audio import decode as decoded
from ..loaders.core.errors import DamageError, MissingFileError
from ..loaders.core.format import (
    FRAMES,
    RATE,
    REMEDY,
    SHARD,
    TRAILER,
    Index,
    Shard,
    ShardFolder,
    Split,
    checksum,
    hash_column,
    path_column,
    refetched,
)
from ..loaders.core.storage import Folder, open_untrusted

type Row = Mapping[str, Any]  # of a split's table

_FAULTS_SHOWN = 10  # for each shard


def read_audio(folder: Folder, index: Index, name: str, row: Row) -> dict[str, bytes]:
    """By audio column. Source files that manifests read in place are left out, unless they are on a disk."""
    if (split := index.splits[name]).shards:
        home, shard = ShardFolder.of(folder, split), split.shards[row[SHARD]]
        (data,) = home.read(shard, [row])
        if isinstance(data, DamageError):
            raise data
        return dict(zip(index.audio_columns, map(bytes, home.parse(shard.name, data).audio), strict=True))
    columns = [each for each in index.audio_columns if split.loose_audio or row.get(path_column(each), "")[:1] == "/"]
    return {column: read_file(folder, split, row, column) for column in columns}


def read_file(out: Folder, split: Split, row: Row, column: str, decode: bool = False, options: Any = None) -> bytes:
    """A split's loose audio, or else the source file that its manifests read in place."""
    if split.loose_audio:
        folder, name, remedy = out, split.loose_name(row["id"], column), REMEDY
    else:
        parent, _, name = row[path_column(column)].rpartition("/")
        folder, remedy = (
            open_untrusted(parent or "/", out, options),
            "The manifests read it in place. Put it back, or convert anew.",
        )

    def read() -> bytes:
        _check_length(audio := folder.read(name), row[FRAMES], decode)
        (encoded := Encoded(audio)).check()
        if (encoded.rate, encoded.hash) != (row[RATE], row[hash_column(column)]):
            raise DamageError("its audio does not match the index")
        return audio

    try:
        return folder.refetching(read)
    except DamageError as error:
        raise DamageError(f"{folder.locate(name)}: utterance {row['id']}: {error}. {remedy}") from None
    except MissingFileError:
        raise DamageError(f"{folder.locate(name)}: is missing. {remedy}") from None


def check_ends(home: ShardFolder, shard: Shard, first_id: str, last_id: str) -> list[str]:
    folder, trailer = home.folder, (shard.size - len(TRAILER), len(TRAILER), checksum(TRAILER))
    if not (entry := folder.stat(shard.name)):
        cause = f"is missing, with its {shard.utterances} utterances from {first_id} on"
    elif entry.size != shard.size:
        cause = f"has {entry.size} bytes, and should have {shard.size}"
    elif not home.layout and refetched(folder, shard.name, *trailer, folder.read(shard.name, *trailer[:2])) != TRAILER:
        cause = f"the end of the tar, after utterance {last_id}, is damaged"
    else:
        return []
    return [f"{folder.locate(shard.name)}: {cause}. {home.remedy}"]


def check_samples(home: ShardFolder, shard: Shard, decode: bool, rows: pa.Table) -> list[str]:
    faults, frames = [], rows[FRAMES].to_pylist()
    with suppress(MissingFileError):  # `check_ends` says so
        for number, data in enumerate(home.read(shard, rows.to_pylist())):
            if isinstance(data, DamageError):
                faults.append(str(data))
            elif decode:
                try:
                    for audio in home.parse(shard.name, data).audio:
                        _check_length(audio, frames[number], decode)
                except DamageError as error:
                    remedy = "It was so when it was indexed. Leave it out with `where`." if home.layout else REMEDY
                    faults.append(
                        f"{home.folder.locate(shard.name)}: utterance {rows['id'][number]}: {error}. {remedy}"
                    )
    return faults


def first_faults(folder: Folder, shard: Shard, faults: list[str]) -> list[str]:
    more = len(faults) - _FAULTS_SHOWN
    return (
        [*faults[:_FAULTS_SHOWN], f"{folder.locate(shard.name)}: and {more} more utterances."] if more > 0 else faults
    )


def _check_length(audio: bytes | memoryview, expected: int, decode: bool) -> None:
    frames = len(decoded(audio)[0]) if decode else Encoded(audio).frames
    if frames != expected:
        raise DamageError(f"it has {frames} samples, and should have {expected}")
