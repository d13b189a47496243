"""A stream's utterances, compressed in the order in which they came, with the order in which they are to be read."""

import pickle
from collections.abc import Iterable, Iterator
from compression import zstd
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from ..archives import Packing
from ..corpus import Clip, Utterance
from ..tables import Table

_PAGE = 64  # utterances, so that getting a single one takes less time than decoding its audio
_PLACES = 1 << 15  # that go into the table together
_fields_of = attrgetter("id", "split", "text", "raw_text", "speaker_id", "extras")


@dataclass(frozen=True)
class PackedUtterances:
    packing: Packing
    pages: dict[int, bytes]
    numbers: np.ndarray

    def __iter__(self) -> Iterator[Utterance]:
        page = lru_cache(16)(lambda number: pickle.loads(zstd.decompress(self.pages[number])))
        for number in map(int, self.numbers):
            fields, file, segment, more = page(number // _PAGE)[number % _PAGE]
            audio, *others = (Clip(self.packing.unpack(each), *rest) for each, rest in ((file, segment), *more))
            yield Utterance(*fields[:2], audio, *fields[2:], tuple(others))  # type: ignore[call-arg]


class UtterancePacker:
    def __init__(self) -> None:
        self._packing, self._table, self._compressor = Packing(), Table(), zstd.ZstdCompressor(1)
        self._pages: list[bytes] = []
        self._records: list[tuple[Any, ...]] = []
        self._paths: list[bytes] = []
        self._starts: list[int] = []

    def add(self, utterances: Iterable[Utterance]) -> None:
        pack, records, paths, starts = self._packing.pack, self._records, self._paths, self._starts
        for each in utterances:
            audio, more = each.audio, each.more_audio and [(pack(clip.file), clip[1:]) for clip in each.more_audio]
            records.append((_fields_of(each), pack(audio.file), audio[1:], more))
            path, start = audio.file.place
            paths.append(path.encode("utf-8", "surrogatepass"))
            starts.append(start)
            if len(records) == _PAGE:
                self._end_page(len(paths) >= _PLACES)

    def in_reading_order(self, most: int) -> Iterator[PackedUtterances]:
        """In so many runs. The longer ones come first, so that dealing them in turn comes out even."""
        self._end_page(True)
        order = self._table.select("SELECT rowid::UINTEGER AS number FROM rows ORDER BY path, start, rowid")
        for numbers in np.array_split(order.column("number").to_numpy(), min(most, len(order))):
            pages = {page: self._pages[page] for page in np.unique(numbers // _PAGE).tolist()}
            yield PackedUtterances(self._packing, pages, numbers)

    def _end_page(self, with_places: bool) -> None:
        self._pages.append(self._compressor.compress(pickle.dumps(self._records), zstd.ZstdCompressor.FLUSH_FRAME))
        self._records.clear()
        if with_places:
            places = pa.array(self._paths, pa.binary()), pa.array(self._starts, pa.int64())
            self._table.append(pa.table(places, ["path", "start"]))
            self._paths.clear()
            self._starts.clear()
