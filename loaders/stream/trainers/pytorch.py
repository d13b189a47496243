"""A stream's batches as tensors, with a transform in DataLoader workers."""

import threading
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pickle import PicklingError
from typing import Any, NoReturn

import torch
from torch.utils.data import DataLoader, IterableDataset

from ...core.errors import SpeechShardsError, UsageError
from ...core.workers.processes import FreshContext
from ..epochs import Epochs
from ..plan import random_bits
from ..ranks import own_loader_error
from ..read import Batch, Reader
from .lightning import Sampler
from .workers.slabs import Lender
from .workers.worker import Parcel, Transform, Worker, finish

_OPTIONS = "multiprocessing_context", "persistent_workers", "pin_memory", "prefetch_factor", "timeout", "worker_init_fn"


class TorchLoader:
    """Shares its position with `stream`.

    Fetching stays in this process, so the bytes and the order do not depend on the workers. Without a transform there
    are no workers at all: threads decode as fast, and start at once.
    """

    batch_sampler = None  # Lightning reads it wherever there is a `sampler`

    def __init__(self, stream: Epochs, num_workers: int, transform: Transform | None, options: dict[str, Any]) -> None:
        if unknown := sorted(set(options).difference(_OPTIONS)):
            raise UsageError(f"to_torch takes no {unknown[0]!r}. Its DataLoader options: {', '.join(_OPTIONS)}.")
        self.stream, self.sampler, self._feed, self._transform = stream, Sampler(stream), _Feed(), transform
        self._generator = torch.Generator()  # or each pass would draw from the global one, which a resume would shift
        self._num_workers, self._options = num_workers if transform else 0, options
        self._persistent: DataLoader[Any] | None = None
        if self._num_workers and not options.get("multiprocessing_context"):
            self._options = options | {"multiprocessing_context": FreshContext(f"{__package__}.workers.preload")}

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

    def _new_loader(self) -> DataLoader[Any]:
        common = {"batch_size": None, "collate_fn": _unchanged, "generator": self._generator}
        if not self._num_workers:
            return DataLoader(self._feed, pin_memory=self._options.get("pin_memory", False), **common)
        seeds_batches = not self._options.get("worker_init_fn")  # which may have its own plans for the generators
        worker = Worker(self.stream._collator, self._transform, Lender(), seeds_batches)
        return DataLoader(worker, sampler=self._feed, num_workers=self._num_workers, **common, **self._options)

    def _load(self, reader: Reader) -> Generator[Any]:
        self._generator.manual_seed(self._seed(self.stream.step))
        if self._num_workers:
            self._feed.items = self._parcels(reader)  # lazy, so that forked workers start before any of our threads
        else:
            self._feed.items = self._finished(reader.batches())
        try:
            for batch in self._start():
                if isinstance(batch, SpeechShardsError):
                    raise batch
                yield batch
        finally:
            self._feed.items = ()

    def _seed(self, step: int) -> int:
        return int(random_bits(1, self.stream.seed, self.stream.epoch, step, self.stream.rank)[0])

    def _parcels(self, reader: Reader) -> Iterator[Parcel]:
        for step, batch in enumerate(reader.fetched, self.stream.step):
            samples = [None if data is None else bytes(data) for data in batch.wait()]
            yield Parcel(batch.addresses, samples, self._seed(step))

    def _finished(self, batches: Iterator[Batch]) -> Iterator[Any]:
        return (finish(batch, self._transform) for batch in batches)

    def _start(self) -> Iterator[Any]:
        if (loader := self._new_loader() if self._persistent is None else self._persistent).persistent_workers:
            self._persistent = loader
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Got pickle error")  # the error says it better
                return iter(loader)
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
            return finish(batch, self._transform)


class _Feed(IterableDataset):
    """What the DataLoader draws in this process: finished batches, or parcels for its workers."""

    items: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


def _unchanged(batch: Any) -> Any:
    return batch
