"""Encoded audio, parked until its place in the output is known.

A piece is found by a key made from its source file and segment. So a rerun skips what is there, and audio from a file
that has since changed is never found. A reel is a file of pieces; its ledger is written after it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..archives.files import File
from ..audio.render import Audio, Encoding, Segment
from ..errors import DamageError, StorageError
from ..shards.sample import checksum
from ..storage.folder import Folder
from .workers import in_groups, map_ahead

REEL_SIZE = 32 << 20
_READ_SIZE = 8 << 20
_REMOTE_THREADS = 4

PIECE = pa.struct({"reel": pa.uint64(), "start": pa.int64(), "size": pa.int64(), "checksum": pa.uint64()})
_LEDGER = pa.schema(
    {"key": pa.uint64(), "piece": PIECE, "frames": pa.int64(), "rate": pa.int32(), "hash": pa.uint64()}
    | {"source_seconds": pa.float64(), "note": pa.string(), "damage": pa.string()}
)

Rendered = tuple[File, Segment, Audio | DamageError]


def piece_key(file: File, segment: Segment) -> int:
    text = f"{file.stamp}|{file.path}|{file.place[1]}|{segment.start}|{segment.end}|{segment.channel}"
    return checksum(text.encode(errors="surrogateescape"))


def shuffle_key(utterance_id: str, seed: int) -> int:
    """Shards hold their utterances in this order."""
    return xxhash.xxh3_64_intdigest(utterance_id.encode(), seed)


@dataclass(frozen=True)
class Spool:
    folder: Folder
    encoding: Encoding
    seed: int

    def ledger(self) -> pa.Table:
        """A power failure can cut a reel or its ledger short. Their pieces are left out, and so are made again."""
        sizes = {entry.name: entry.size for entry in self.folder.walk()}
        names = sorted(name for name in sizes if name.endswith(".ledger"))
        tables = [_LEDGER.empty_table()]
        for name, data in zip(names, map_ahead(self.folder.read, names, self._threads), strict=True):
            with suppress(pa.ArrowInvalid):
                table = pa.ipc.open_file(data).read_all()
                size = pc.sum(pc.struct_field(table["piece"], "size"), min_count=0).as_py()
                if size == sizes.get(name.replace(".ledger", ".reel")):
                    tables.append(table)
        return pa.concat_tables(tables)

    def keys(self) -> set[int]:
        return set(self.ledger()["key"].to_pylist())

    def add(self, results: Iterable[Rendered], threads: int = 1) -> None:
        """With threads, a reel is written while the next is being filled."""
        reels = in_groups(results, lambda each: len(each[2].data) if isinstance(each[2], Audio) else 0, REEL_SIZE)
        for _ in map_ahead(self._write, reels, min(threads, 2), ahead=1):
            pass

    def gather(self, columns: list[pa.ChunkedArray]) -> Iterator[tuple[int, list[memoryview]]]:
        """Each row's number and its audio from every column of pieces, in whatever order is quickest to read."""
        length, waiting = len(columns[0]), defaultdict[int, dict[int, memoryview]](dict)
        for position, audio in self._read(pa.chunked_array([chunk for column in columns for chunk in column.chunks])):
            column, row = divmod(position, length)
            waiting[row][column] = audio
            if len(waiting[row]) == len(columns):
                yield row, [audio for _, audio in sorted(waiting.pop(row).items())]

    def _read(self, pieces: pa.ChunkedArray) -> Iterator[tuple[int, memoryview]]:
        reels, starts, sizes, checksums = (column.to_pylist() for column in pieces.flatten())
        bridged_gap = 1 << (16 if self.folder.is_local else 20)
        runs: list[list[int]] = []
        for number in np.lexsort((starts, np.array(reels, np.uint64))).tolist():
            first, last = (runs[-1][0], runs[-1][-1]) if runs else (number, number)
            is_near = starts[number] - starts[last] - sizes[last] <= bridged_gap
            if runs and reels[number] == reels[first] and is_near and starts[number] - starts[first] < _READ_SIZE:
                runs[-1].append(number)
            else:
                runs.append([number])

        def read(run: list[int]) -> memoryview:
            start, end = starts[run[0]], starts[run[-1]] + sizes[run[-1]]
            return memoryview(self.folder.read(f"{reels[run[0]]:016x}.reel", start, end - start))

        for run, data in zip(runs, map_ahead(read, runs, self._threads), strict=True):
            for number in run:
                audio = data[starts[number] - starts[run[0]] :][: sizes[number]]
                if checksum(audio) != checksums[number]:
                    self.folder.remove(f"{reels[number]:016x}.ledger")
                    raise StorageError(f"{self.folder}: a temporary file was damaged on disk. Run again to redo it.")
                yield number, audio

    @property
    def _threads(self) -> int:
        return 1 if self.folder.is_local else _REMOTE_THREADS

    def _write(self, reel: list[Rendered]) -> None:
        # In shard order, so that a shard takes one stretch of each reel.
        reel.sort(key=lambda result: shuffle_key(result[1].utterance_id, self.seed))
        keys = [piece_key(file, segment) for file, segment, _ in reel]
        number = checksum(np.array(keys, np.uint64).tobytes())
        rows, start = [], 0
        with self.folder.create(f"{number:016x}.reel") as out:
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
        self.folder.write(f"{number:016x}.ledger", ledger.getvalue().to_pybytes())
