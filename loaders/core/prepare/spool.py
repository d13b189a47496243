"""Encoded audio, parked until its place in the output is known.

A clip is found by a key made from its source file and its segment. So a rerun skips what is there, and audio from a
file that has since changed is never found. Each spool file has a list of its clips, which is written after it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.json
import xxhash

from ..archives import File
from ..audio import Audio, Encoding, Segment
from ..errors import StorageError
from ..format import as_array, checksum
from ..spans import Span, coalesce
from ..storage import Folder
from ..tables import Table
from ..workers import in_groups, map_ahead
from .jobs import Rendered, audio_size
from .selection import OUTCOME, Outcome

SPOOL_FILE_SIZE = 32 << 20
_PLACE = pa.struct({"file": pa.uint64(), "start": pa.int64(), "size": pa.int64(), "checksum": pa.uint64()})
_CLIP = pa.schema({"key": pa.uint64(), "_place": _PLACE, "_outcome": OUTCOME})
_PARSING = pyarrow.json.ReadOptions(use_threads=False), pyarrow.json.ParseOptions(_CLIP)
_FEWEST_REQUESTS, _MOST_REQUESTS = 4, 16  # at once, to a bucket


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
    return checksum(f"{file.stamp}|{file.path}|{file.place[1]}|{segment[1:]}".encode(errors="surrogateescape"))


def shuffle_key(utterance_id: str, seed: int) -> int:
    """Shards hold their utterances in this order."""
    return xxhash.xxh3_64_intdigest(utterance_id.encode(), seed)


def lacks(sorted_keys: np.ndarray, keys: Any) -> np.ndarray:
    keys = np.asarray(keys, np.uint64)
    return sorted_keys.searchsorted(keys, "right") == sorted_keys.searchsorted(keys)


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
        return np.sort(np.concatenate([np.empty(0, np.uint64), *(as_array(c["key"]) for _, _, c in self._files())]))

    def clips(self) -> Table:
        """The `_place` and the `_outcome` for each `key`."""
        clips = Table([_CLIP.empty_table()])
        for group in in_groups((each for _, _, each in self._files()), len, 1 << 13):
            clips.append(pa.concat_tables(group))
        return clips.select("FROM rows WHERE rowid IN (SELECT min(rowid) FROM rows GROUP BY key)")

    def gather(self, rows: pa.Table) -> Iterator[tuple[int, list[memoryview]]]:
        """Each row's number and the audio of each of its columns, in whatever order is quickest to read."""
        files, starts, sizes, checksums = (spooled(rows, field.name).ravel().tolist() for field in _PLACE)
        order = sorted(range(len(files)), key=lambda clip: (files[clip], starts[clip]))
        gap, limit = (1 << 16, 1 << 19) if self.folder.is_local else (1 << 20, 8 << 20)
        spans = list(coalesce(order, lambda clip: (files[clip], starts[clip], sizes[clip]), gap, limit))
        threads = self._threads(max(span.end - span.start for span in spans))
        waiting = defaultdict[int, dict[int, memoryview]](dict)
        for span, data in zip(spans, map_ahead(self._read, spans, threads), strict=True):
            for clip in span.items:
                audio = data[starts[clip] - span.start :][: sizes[clip]]
                if checksum(audio) != checksums[clip]:
                    audio = self._reread(Span(span.file, starts[clip], starts[clip] + sizes[clip], []), checksums[clip])
                column, row = divmod(clip, len(rows))
                waiting[row][column] = audio
                if len(waiting[row]) * len(rows) == len(files):
                    yield row, [each for _, each in sorted(waiting.pop(row).items())]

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
        ends = ((file, size, clips["_place"].flatten()[2].to_pylist()) for file, size, clips in self._files())
        self.forget([file for file, size, sizes in ends if size != sum(sizes)])

    def _files(self) -> Iterator[tuple[int, int, pa.Table]]:
        """Each with its size and its clips. After a power failure, either can be of no use."""
        sizes = {entry.name: entry.size for entry in self.folder.walk()}
        stems = sorted(name[:16] for name in sizes if name.endswith(".audio") and f"{name[:16]}.clips" in sizes)
        lists = map_ahead(lambda stem: self.folder.read(f"{stem}.clips"), stems, self._threads())
        for stem, data in zip(stems, lists, strict=True):
            with suppress(pa.ArrowInvalid):
                yield int(stem, 16), sizes[f"{stem}.audio"], pyarrow.json.read_json(pa.BufferReader(data), *_PARSING)

    def _write(self, results: list[Rendered]) -> int:
        # In the shards' order, so that a shard takes one stretch of each file.
        results.sort(key=lambda result: shuffle_key(result[1].utterance_id, self.seed))
        keys = [clip_key(file, segment) for file, segment, _ in results]
        number, lines = checksum(np.array(keys, np.uint64).tobytes()), bytearray()
        with self.folder.create(f"{number:016x}.audio") as out:
            start = 0
            for key, (_, _, audio) in zip(keys, results, strict=True):
                data = audio.data if isinstance(audio, Audio) else b""
                place = {"file": number, "start": start, "size": len(data), "checksum": checksum(data)}
                lines += orjson.dumps({"key": key, "_place": place, "_outcome": Outcome.of(audio)._asdict()}) + b"\n"
                start += out.write(data)
        self.folder.write(f"{number:016x}.clips", bytes(lines))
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
