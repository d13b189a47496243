"""Utterances that wait to be streamed, compressed and in the order in which their audio lies."""

import pickle
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from ..archives import Packing
from ..corpus import Clip, Utterance
from ..tables import python_rows
from ..tables.sort import Sorter
from ..tables.squeezed import expand, squeeze
from ..workers import in_groups

_BATCH = 1024
_SCHEMA = pa.schema({"place": pa.binary(), "utterance": pa.binary()})


class Run(NamedTuple):
    packing: Packing
    batches: list[bytes]

    def utterances(self) -> Iterator[Utterance]:
        unpack = lru_cache(self.packing.unpack)  # neighbours that share a file must share its object
        for record in chain.from_iterable(map(expand, self.batches)):
            utterance_id, split, text, raw_text, speaker, extras, clips = pickle.loads(record)
            audio, *more = (Clip(unpack(file), *span) for file, *span in clips)
            yield Utterance(utterance_id, split, audio, text, raw_text, speaker, extras, tuple(more))


class Lineup:
    def __init__(self) -> None:
        self._length = 0
        self._packing = Packing()
        self._sorter = Sorter("place")
        self._batch: list[tuple[bytes, bytes]] = []

    def add(self, each: Utterance) -> None:
        path, offset = each.audio.file.place
        place = b"%s\0%016x%016x" % (path.encode(errors="surrogatepass"), offset, self._length)
        clips = [(self._packing.pack(file), *span) for file, *span in each.clips]
        record = each.id, each.split, each.text, each.raw_text, each.speaker_id, each.extras, clips
        if len(self._batch) == _BATCH:
            self._flush()
        self._batch.append((place, pickle.dumps(record)))
        self._length += 1

    def cut(self, count: int) -> Iterator[Run]:
        """Into at most so many runs. The longer ones come first, so that dealing them in turn comes out even."""
        self._flush()
        records = (record for part in self._sorter.parts() for (record,) in python_rows(part["utterance"]))
        size, spare = divmod(self._length, count)
        for number in range(min(count, self._length)):
            batches = in_groups(islice(records, size + (number < spare)), lambda _: 1, _BATCH)
            yield Run(self._packing, list(map(squeeze, batches)))

    def _flush(self) -> None:
        self._sorter.add(pa.table(list(zip(*self._batch, strict=True)), schema=_SCHEMA))
        self._batch = []
