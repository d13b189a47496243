"""Encoded audio, parked until its place in the output is known.

A clip is found by a key made from its source file and its segment. So a rerun skips what is there, and audio from a
file that has since changed is never found. Each spool file has a list of its clips, which is written after it.
"""

import marshal
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import xxhash
from msgspec.structs import astuple

from ..archives import File
from ..audio import Audio, Encoding, Segment
from ..errors import StorageError
from ..format import as_array, checksum
from ..spans import Span, coalesce
from ..storage import Folder
from ..tables import Table
from ..workers import in_groups, map_ahead
from .admission import OUTCOME, Outcome
from .jobs import Rendered, audio_size

SPOOL_FILE_SIZE = 32 << 20
_PLACE = pa.struct({"file": pa.uint64(), "start": pa.int64(), "size": pa.int64(), "checksum": pa.uint64()})
_CLIP = pa.schema({"key": pa.uint64(), "_place": _PLACE, "_outcome": OUTCOME})
_FEWEST_REQUESTS, _MOST_REQUESTS = 4, 16  # at once, to a bucket


class _ClipList(msgspec.Struct):
    """In columns, and not as an Arrow table, which a worker could not make without importing pandas."""

    keys: Sequence[int]
    sizes: Sequence[int]
    checksums: Sequence[int]
    outcomes: Sequence[Sequence[Any]]  # a column for each field

    def table(self, file: int) -> pa.Table:
        starts = np.cumsum(self.sizes) - self.sizes
        places = _struct(_PLACE, [np.full(len(starts), file, np.uint64), starts, self.sizes, self.checksums])
        return pa.table([self.keys, places, _struct(OUTCOME, self.outcomes)], schema=_CLIP)


class TrimmedError(StorageError):
    """A clip has been trimmed off its file, or lost in a power failure."""


def spooled_columns(count: int) -> list[str]:
    """They say where a row's audio lies in the spool, one for each audio column."""
    return [f"_spooled_{number}" for number in range(count)]


def spooled(rows: pa.Table, field: str) -> np.ndarray:
    """The `file`, `start`, `size` or `checksum` of these rows' audio, as audio columns x rows."""
    columns = (rows[name].flatten() for name in rows.column_names if name.startswith("_spooled_"))
    return np.stack([as_array(fields[_PLACE.get_field_index(field)]) for fields in columns])


def clip_key(file: File, segment: Segment) -> int:
    return checksum(
        marshal.dumps((file.stamp, file.path, file.place[1], astuple(segment)[1:]), 2)
    )  # later versions vary


def shuffle_key(utterance_id: str, seed: int) -> int:
    """Shards hold their utterances in this order."""
    return xxhash.xxh3_64_intdigest(utterance_id.encode(), seed)


@dataclass(frozen=True)
class Spool:
    folder: Folder
    encoding: Encoding
    seed: int = 0

    def add(self, results: Iterable[Rendered], threads: int = 1) -> list[int]:
        """Returns the new files. With threads, one is written while the next is being filled."""
        groups = in_groups(results, audio_size, SPOOL_FILE_SIZE)
        return list(map_ahead(self._write, groups, min(threads, 2), ahead=1))

    def keys(self) -> np.ndarray:
        """Sorted."""
        lists = (np.array(clips.keys, np.uint64) for _, _, clips in self._files())
        return np.sort(np.concatenate([np.empty(0, np.uint64), *lists]))

    def clips(self) -> Table:
        """The `_place` and the `_outcome` for each `key`."""
        clips = Table([_CLIP.empty_table()])
        for group in in_groups((each.table(file) for file, _, each in self._files()), len, 1 << 13):
            clips.append(pa.concat_tables(group))
        return clips.select("FROM rows WHERE rowid IN (SELECT min(rowid) FROM rows GROUP BY key)")

    def gather(self, rows: pa.Table) -> Iterator[tuple[int, list[memoryview]]]:
        """Each row's number and the audio of each of its columns, in whatever order is quickest to read."""
        files, starts, sizes, checksums = (spooled(rows, field.name).ravel().tolist() for field in _PLACE)
        places = list(zip(files, starts, sizes, strict=True))
        gap, limit = (1 << 16, 1 << 19) if self.folder.is_local else (1 << 20, 8 << 20)
        spans = list(coalesce(sorted(range(len(places)), key=places.__getitem__), places.__getitem__, gap, limit))
        threads, count = self._threads(max(span.end - span.start for span in spans)), len(rows)
        waiting = dict[int, memoryview]()
        for (file, first, _, clips), data in zip(spans, map_ahead(self._read, spans, threads), strict=True):
            for clip in clips:
                start = starts[clip]
                if checksum(audio := data[start - first : start - first + sizes[clip]]) != checksums[clip]:
                    audio = self._reread(Span(file, start, start + sizes[clip], []), checksums[clip])
                if count == len(places):
                    yield clip, [audio]
                    continue
                waiting[clip], sides = audio, range(clip % count, len(places), count)
                if all(side in waiting for side in sides):
                    yield clip % count, list(map(waiting.pop, sides))

    def trim(self, ends: Mapping[int, int]) -> None:
        """Cut each file to what is still needed of it, so that the audio is not on a disk twice."""
        for name, size, _ in self.folder.walk():
            if name.endswith(".audio") and size > (end := ends.get(int(name[:16], 16), 0)):
                with suppress(OSError):  # it only saves room
                    os.truncate(self.folder.locate(name), end)

    def forget(self, files: Iterable[int]) -> None:
        """So that their clips are made again."""
        self.folder.remove(*(f"{file:016x}.clips" for file in files))

    def forget_trimmed(self) -> None:
        self.forget([file for file, size, clips in self._files() if size != sum(clips.sizes)])

    def _files(self) -> Iterator[tuple[int, int, _ClipList]]:
        """Each with its size and its clips. After a power failure, either can be of no use."""
        sizes = {entry.name: entry.size for entry in self.folder.walk()}
        stems = sorted(name[:16] for name in sizes if name.endswith(".audio") and f"{name[:16]}.clips" in sizes)
        lists = map_ahead(lambda stem: self.folder.read(f"{stem}.clips"), stems, self._threads())
        for stem, data in zip(stems, lists, strict=True):
            with suppress(msgspec.DecodeError):
                yield int(stem, 16), sizes[f"{stem}.audio"], msgspec.json.decode(data, type=_ClipList)

    def _write(self, results: list[Rendered]) -> int:
        # In the shards' order, so that a shard takes one stretch of each file.
        results.sort(key=lambda result: shuffle_key(result[1].utterance_id, self.seed))
        keys = [clip_key(file, segment) for file, segment, _ in results]
        audio = [each.data if isinstance(each, Audio) else b"" for _, _, each in results]
        outcomes = zip(*[Outcome.of(each) for _, _, each in results], strict=True)
        clips = _ClipList(keys, list(map(len, audio)), list(map(checksum, audio)), list(outcomes))
        number = checksum(np.array(keys, np.uint64).tobytes())
        with self.folder.create(f"{number:016x}.audio") as out:
            out.writelines(audio)
        self.folder.write(f"{number:016x}.clips", msgspec.json.encode(clips))
        return number

    def _read(self, span: Span[int, int]) -> memoryview:
        file, start, end, _ = span
        if len(data := self.folder.read(f"{file:016x}.audio", start, end - start)) < end - start:
            raise TrimmedError(f"{self.folder}: a temporary file was cut short. Run again to redo it.")
        return memoryview(data)

    def _reread(self, span: Span[int, int], expected: int) -> memoryview:
        if checksum(audio := self._read(span)) != expected:
            self.forget([span.file])
            raise StorageError(f"{self.folder}: a temporary file was damaged on disk. Run again to redo it.")
        return audio

    def _threads(self, read_size: int = 0) -> int:
        """In a large corpus, a shard takes a little from each of many files, and would wait for round trips."""
        if self.folder.is_local:
            return 1
        return max(_FEWEST_REQUESTS, min(SPOOL_FILE_SIZE // (read_size + 1), _MOST_REQUESTS))


def _struct(kind: pa.StructType, columns: Sequence[Any]) -> pa.StructArray:
    arrays = [pa.array(column, field.type) for column, field in zip(columns, kind, strict=True)]
    return pa.StructArray.from_arrays(arrays, fields=list(kind))
