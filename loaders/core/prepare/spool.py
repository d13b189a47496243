"""Encoded audio, parked until its place in the output is known.

A piece is found by a key made from its source file and segment. So a rerun skips what is there, and audio from a file
that has since changed is never found. A reel is a file of pieces; its ledger is written after it.
Pieces that have reached their place are trimmed off the ends of the reels, so that the audio is not on disk twice.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..archives import File
from ..audio import Audio, Encoding, Segment
from ..errors import DamageError, StorageError
from ..format import checksum
from ..storage import Folder
from ..workers import in_groups, map_ahead
from .ledger import Keys, Ledger

REEL_SIZE = 32 << 20
_FEWEST_REQUESTS, _MOST_REQUESTS = 4, 16  # at once, to a bucket

PIECE = pa.struct({"reel": pa.uint64(), "start": pa.int64(), "size": pa.int64(), "checksum": pa.uint64()})
_LEDGER = pa.schema(
    {"key": pa.uint64(), "piece": PIECE, "frames": pa.int64(), "rate": pa.int32(), "hash": pa.uint64()}
    | {"source_seconds": pa.float64(), "note": pa.string(), "damage": pa.string()}
)

type Rendered = tuple[File, Segment, Audio | DamageError]


class ShortReelError(StorageError):
    """A piece has been trimmed off, or lost in a power failure."""


def piece_column(audio_column: str) -> str:
    """Holds where that audio lies in the spool; see `Spool.gather`."""
    return f"_{audio_column}_piece"


def piece_columns(audio_columns: list[str]) -> list[str]:
    return list(map(piece_column, audio_columns))


def piece_key(file: File, segment: Segment) -> int:
    text = f"{file.stamp}|{file.path}|{file.place[1]}|{segment.start}|{segment.end}|{segment.channel}"
    return checksum(text.encode(errors="surrogateescape"))


def shuffle_key(utterance_id: str, seed: int) -> int:
    """Shards hold their utterances in this order."""
    return xxhash.xxh3_64_intdigest(utterance_id.encode(), seed)


class Reach(NamedTuple):
    """How far some pieces go into each reel."""

    reels: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, pieces: pa.ChunkedArray) -> Self:
        reels, starts, sizes, _ = (column.to_numpy() for column in pieces.flatten())
        return cls.of_all([cls(reels, starts + sizes)])

    @classmethod
    def of_all(cls, reaches: Iterable[Self]) -> Self:
        reels, ends = map(np.concatenate, zip((np.empty(0, np.uint64), np.empty(0, np.int64)), *reaches, strict=True))
        numbers, places = np.unique(reels, return_inverse=True)
        np.maximum.at(furthest := np.zeros(len(numbers), np.int64), places, ends)
        return cls(numbers, furthest)


@dataclass(frozen=True)
class Spool:
    folder: Folder
    encoding: Encoding
    seed: int

    def keys(self) -> Keys:
        return Keys(table for _, table, _ in self._reels())

    def ledger(self) -> Ledger:
        return Ledger(table for _, table, _ in self._reels())

    def forget_short_reels(self) -> None:
        """So that their pieces are made again."""
        for name, table, size in self._reels():
            if size != pc.sum(pc.struct_field(table["piece"], "size"), min_count=0).as_py():
                self.folder.remove(name)

    def trim(self, needed: Iterable[Reach]) -> None:
        """Cut each reel where the last of these ends. Only on a disk."""
        reels, ends = Reach.of_all(needed)
        lengths = dict(zip(map(_reel_name, reels.tolist()), ends.tolist(), strict=True))
        for name, size, _ in self.folder.walk():
            if name.endswith(".reel") and size > (length := lengths.get(name, 0)):
                with suppress(OSError):  # it only saves room
                    os.truncate(self.folder.locate(name), length)

    def add(self, results: Iterable[Rendered], threads: int = 1) -> list[str]:
        """Returns the names of the new reels. With threads, one is written while the next is being filled."""
        reels = in_groups(results, lambda each: len(each[2].data) if isinstance(each[2], Audio) else 0, REEL_SIZE)
        return list(map_ahead(self._write, reels, min(threads, 2), ahead=1))

    def forget(self, reels: list[str]) -> None:
        self.folder.remove(*map(_ledger_name, reels), *reels)

    def gather(self, columns: list[pa.ChunkedArray]) -> Iterator[tuple[int, list[memoryview]]]:
        """Each row's number and its audio from every column of pieces, in whatever order is quickest to read."""
        length, waiting = len(columns[0]), defaultdict[int, dict[int, memoryview]](dict)
        for position, audio in self._read(pa.chunked_array([chunk for column in columns for chunk in column.chunks])):
            column, row = divmod(position, length)
            waiting[row][column] = audio
            if len(waiting[row]) == len(columns):
                yield row, [audio for _, audio in sorted(waiting.pop(row).items())]

    def _reels(self) -> Iterator[tuple[str, pa.Table, int]]:
        """Each ledger's name and content, and its reel's size. After a power failure, either can be of no use."""
        sizes = {entry.name: entry.size for entry in self.folder.walk()}
        ledgers = {_ledger_name(name): size for name, size in sizes.items() if name.endswith(".reel")}
        names = sorted(ledgers.keys() & sizes.keys())
        for name, data in zip(names, map_ahead(self.folder.read, names, self._threads()), strict=True):
            with suppress(pa.ArrowInvalid):
                yield name, pa.ipc.open_file(data).read_all(), ledgers[name]

    def _read(self, pieces: pa.ChunkedArray) -> Iterator[tuple[int, memoryview]]:
        reels, starts, sizes, checksums = (column.to_pylist() for column in pieces.flatten())
        bridged_gap, read_size = (1 << 16, 1 << 19) if self.folder.is_local else (1 << 20, 8 << 20)
        runs: list[list[int]] = []
        for number in np.lexsort((starts, np.array(reels, np.uint64))).tolist():
            first, last = (runs[-1][0], runs[-1][-1]) if runs else (number, number)
            is_near = starts[number] - starts[last] - sizes[last] <= bridged_gap
            if runs and reels[number] == reels[first] and is_near and starts[number] - starts[first] < read_size:
                runs[-1].append(number)
            else:
                runs.append([number])

        def read(run: list[int]) -> memoryview:
            start, end = starts[run[0]], starts[run[-1]] + sizes[run[-1]]
            if len(data := self.folder.read(_reel_name(reels[run[0]]), start, end - start)) < end - start:
                raise ShortReelError(f"{self.folder}: a temporary file was cut short. Run again to redo it.")
            return memoryview(data)

        largest = max((starts[run[-1]] + sizes[run[-1]] - starts[run[0]] for run in runs), default=0)
        for run, data in zip(runs, map_ahead(read, runs, self._threads(largest)), strict=True):
            for number in run:
                audio = data[starts[number] - starts[run[0]] :][: sizes[number]]
                if checksum(audio) != checksums[number] and checksum(audio := read([number])) != checksums[number]:
                    self.folder.remove(_ledger_name(_reel_name(reels[number])))
                    raise StorageError(f"{self.folder}: a temporary file was damaged on disk. Run again to redo it.")
                yield number, audio

    def _threads(self, read_size: int = 0) -> int:
        """In a large corpus, a shard takes a little from each of many reels, and would wait for round trips."""
        if self.folder.is_local:
            return 1
        return max(_FEWEST_REQUESTS, min(REEL_SIZE // (read_size + 1), _MOST_REQUESTS))

    def _write(self, reel: list[Rendered]) -> str:
        # In shard order, so that a shard takes one stretch of each reel.
        reel.sort(key=lambda result: shuffle_key(result[1].utterance_id, self.seed))
        keys = [piece_key(file, segment) for file, segment, _ in reel]
        number = checksum(np.array(keys, np.uint64).tobytes())
        rows, start = [], 0
        with self.folder.create(_reel_name(number)) as out:
            for key, (_, _, audio) in zip(keys, reel, strict=True):
                if isinstance(audio, DamageError):
                    rows.append({"key": key, "damage": str(audio)})
                    continue
                piece = {"reel": number, "start": start, "size": len(audio.data), "checksum": checksum(audio.data)}
                rows.append(audio._asdict() | {"key": key, "piece": piece})
                start += out.write(audio.data)
        ledger = pa.BufferOutputStream()
        with pa.ipc.new_file(ledger, _LEDGER) as writer:
            writer.write_table(pa.Table.from_pylist(rows, _LEDGER))
        self.folder.write(_ledger_name(_reel_name(number)), ledger.getvalue().to_pybytes())
        return _reel_name(number)


def _reel_name(number: int) -> str:
    return f"{number:016x}.reel"


def _ledger_name(reel_name: str) -> str:
    return reel_name.replace(".reel", ".ledger")
