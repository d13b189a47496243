"""A stream's batches as tensors, with a transform in DataLoader workers."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pickle import PicklingError
from typing import Any, NoReturn

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from ...core.errors import SpeechShardsError, UsageError
from ...core.workers.processes import FreshContext
from ..catalog import Address
from ..epochs import Epochs
from ..plan import random_bits
from ..ranks import own_loader_error
from ..read import Batch, Collator, Disk, PendingBatch, Reader, Recycler
from .lightning import Sampler

type Transform = Callable[[Batch], Any]
type Parcel = tuple[list[Address], list[bytes | None]]

_WORKER_OPTIONS = {"multiprocessing_context", "persistent_workers", "prefetch_factor", "timeout", "worker_init_fn"}
_OPTIONS = {*_WORKER_OPTIONS, "pin_memory"}


class TorchLoader:
    """Shares its position with `stream`.

    Fetching stays in this process, so the bytes and the order do not depend on the workers. Without a transform there
    are no workers at all: threads decode as fast, and their batches need no copy through shared memory.
    """

    batch_sampler = None  # Lightning reads it wherever there is a `sampler`

    def __init__(self, stream: Epochs, num_workers: int, transform: Transform | None, options: dict[str, Any]) -> None:
        if unknown := sorted(set(options) - _OPTIONS):
            raise UsageError(
                f"to_torch takes no {unknown[0]!r}. Its DataLoader options: {', '.join(sorted(_OPTIONS))}."
            )
        self.stream, self.sampler, self._feed, self._transform = stream, Sampler(stream), _Feed(), transform
        self._has_workers = bool(num_workers and transform)
        self._generator = torch.Generator()  # or each pass would draw from the global one, which a resume would shift
        common = {"batch_size": None, "collate_fn": _unchanged, "generator": self._generator}
        if self._has_workers:
            decoder = _Decoder(stream._collator, transform)
            options = options | {"multiprocessing_context": options.get("multiprocessing_context") or FreshContext()}
            self._loader = DataLoader(decoder, sampler=self._feed, num_workers=num_workers, **common, **options)
        else:
            self._loader = DataLoader(self._feed, pin_memory=options.get("pin_memory", False), **common)

    def __len__(self) -> int:
        return len(self.stream)

    def __iter__(self) -> Generator[Any]:
        return self.stream._deliver(self._load)

    def __getitem__(self, _: object) -> NoReturn:
        raise own_loader_error()

    def set_epoch(self, epoch: int) -> None:
        self.stream.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.stream.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.stream.load_state_dict(state)

    def _load(self, reader: Reader) -> Generator[Any]:
        stream = self.stream
        self._generator.manual_seed(int(random_bits(1, stream.seed, stream.epoch, stream.step, stream.rank)[0]))
        if self._has_workers:
            # Lazy, so that workers which are forked on request start before any of our threads.
            self._feed.items = map(_parcel, reader.fetched)
        else:
            self._feed.items = self._finished(reader.batches())
        try:
            for batch in self._start():
                if isinstance(batch, SpeechShardsError):
                    raise batch
                yield batch
        finally:
            self._feed.items = ()

    def _finished(self, batches: Iterator[Batch]) -> Iterator[Any]:
        return (_finish(batch, self._transform) for batch in batches)

    def _start(self) -> Iterator[Any]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Got pickle error")  # the error says it better
                return iter(self._loader)
        except (TypeError, PicklingError) as error:
            raise UsageError(
                f"The transform cannot be sent to a worker process ({error}). Open such things in the transform or in "
                '`worker_init_fn`, or give num_workers=0 or multiprocessing_context="fork".'
            ) from error


class ThreadedLoader(TorchLoader):
    """Without workers, its transform runs on a thread, up to `ahead` batches before the loop."""

    ahead = 2
    _turn = threading.Lock()  # loaders may share a transform, and a tokenizer cannot serve two threads at once

    def _finished(self, batches: Iterator[Batch]) -> Iterator[Any]:
        with ThreadPoolExecutor(1, "speechshards-transform") as thread:
            yield from thread.map(self._finish_in_turn, batches, buffersize=self.ahead)

    def _finish_in_turn(self, batch: Batch) -> Any:
        with self._turn:
            return _finish(batch, self._transform)


class _Feed(IterableDataset):
    """What the DataLoader draws in this process: finished batches, or parcels for its workers."""

    items: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


class _Decoder:
    def __init__(self, collator: Collator, transform: Transform | None) -> None:
        self._collator, self._transform, self._memory = collator, transform, Recycler()

    def __getitem__(self, parcel: Parcel) -> Any:
        try:
            batch = self._collator(*parcel, self._memory, Disk(self._collator.files))
        except SpeechShardsError as error:
            return error  # raised here, it would reach the user buried in the worker's traceback
        return _finish(batch, self._transform)


def _parcel(batch: PendingBatch) -> Parcel:
    return batch.addresses, [None if data is None else bytes(data) for data in batch.wait()]


def _finish(batch: Batch, transform: Transform | None) -> Any:
    batch = {name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value for name, value in batch.items()}
    return transform(batch) if transform else batch


def _unchanged(batch: Any) -> Any:
    return batch
