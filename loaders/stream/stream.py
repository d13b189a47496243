"""`ShardStream`: the public face of this package."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ..core.errors import UsageError
from ..core.sizes import parse_size
from ..core.storage import Location
from .cache import Cache
from .catalog import Catalog
from .collate import Batch, Collator
from .plan import Planner, TooFewUtterancesError
from .ranks import cores_of_rank, find_rank, own_loader_error, refuse_loader_worker
from .reader import Reader
from .schedule import Position, Schedule
from .settings import Settings, seconds, whole_number
from .sources import Datasets, Splits, choose_columns, common_rate, open_sources
from .state import decode_state, encode_state

if TYPE_CHECKING:
    from .pytorch import TorchLoader


class ShardStream:
    """Padded batches of similar length. In an epoch, the ranks together get each utterance once, in equal steps.

    A batch is a dict of `audio` (float32, utterances x samples), `lengths`, and a list for each other column.

    Args:
        url: A folder or URL that `convert` wrote, or a list of them, each by itself or as `(url, split)`.
        split: One name, or several as a list or as `"a+b"`. It may be left out where there is only one.
        batch_seconds: The most audio in a batch, padding included. 200 unless `batch_size` is given.
        batch_size: The most utterances in a batch.
        shuffle: False gives the same batches in every epoch.
        rank, world_size: By default from torch.distributed, or else from RANK and WORLD_SIZE.
        even_steps: False lets ranks take different numbers of steps, for evaluation.
        min_duration, max_duration: Utterances outside these seconds are left out.
        sampling_rate: Resample to this rate.
        columns: The columns to deliver besides `audio` and `id`. All by default.
        storage_options: For fsspec.
        retry_seconds: How long a failing request is tried again. 300 by default.
        cache_dir, cache_size: A local folder for what has been fetched, and its limit.
        threads: How many decode. By default one for each core of this rank.
    """

    def __init__(
        self,
        url: Datasets,
        split: Splits = None,
        *,
        batch_seconds: float | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even_steps: bool = True,
        min_duration: float | None = None,
        max_duration: float | None = None,
        sampling_rate: int | None = None,
        columns: Sequence[str] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        retry_seconds: float | None = None,
        cache_dir: Location | None = None,
        cache_size: int | str = "10GB",
        threads: int | None = None,
    ) -> None:
        self._reader: Reader | None = None
        settings = Settings(
            batch_seconds, batch_size, shuffle, seed, even_steps, min_duration, max_duration, sampling_rate
        )
        self._given_rank = (
            None if rank is None else whole_number("rank", rank, 0),
            None if world_size is None else whole_number("world_size", world_size, 1),
        )
        self.rank, self.world_size = find_rank(*self._given_rank)
        self._threads = cores_of_rank() if threads is None else whole_number("threads", threads, 1)
        retry_seconds = None if retry_seconds is None else seconds("retry_seconds", retry_seconds)
        cache_bytes = parse_size("cache_size", cache_size)

        sources = open_sources(url, split, storage_options, retry_seconds)
        self.sampling_rate = rate = settings.sampling_rate = settings.sampling_rate or common_rate(sources)
        farthest = min((source.folder for source in sources), key=lambda folder: folder.is_local)
        durations = settings.min_duration, settings.max_duration
        self._catalog = catalog = farthest.refetching(lambda: Catalog(sources, rate, *durations))
        self._collator = Collator(catalog.files, *choose_columns(sources, columns), rate)
        cache_path = cache_dir and os.path.abspath(os.path.expanduser(cache_dir))
        self._cache = Cache(cache_path, cache_bytes, catalog.files) if cache_path else None
        self.utterances, self.seed = len(catalog.lengths), settings.seed
        data = {
            "split": "+".join(source.name for source in sources)[:200],
            "utterances": sum(source.split.utterances for source in sources),
            "fingerprint": catalog.fingerprint,
        }
        self._identity = {"data": data, "settings": asdict(settings)}
        order_seed = settings.seed if settings.shuffle else None
        self._planner = Planner(
            catalog.lengths, catalog.sizes, catalog.shard_edges, settings.limits(rate), order_seed, settings.even_steps
        )
        self._move_to(Position(0))

    @property
    def epoch(self) -> int:
        return self._schedule.start.epoch

    @property
    def step(self) -> int:
        """The batches delivered so far in this epoch, those before a restore included."""
        return self._schedule.position.step

    def __len__(self) -> int:
        """This rank's steps in the whole epoch."""
        return len(self._schedule)

    def __iter__(self) -> Iterator[Batch]:
        """The rest of the epoch. When that ends, the stream moves on to the next."""
        return self._deliver(Reader.batches)

    def __getitem__(self, _: object) -> NoReturn:
        raise own_loader_error()

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of `epoch` or, if a state was restored within it, to that position."""
        if (epoch := whole_number("epoch", epoch, 0)) == self.epoch:
            self.close()
            self._schedule.rewind()
        else:
            self._move_to(self._schedule.start_of(epoch))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as JSON values. Any rank's state restores every rank."""
        return encode_state(self._schedule.position, self._identity)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state`, which may come from another world size."""
        self._move_to(decode_state(state, self._identity))

    def to_torch(
        self, num_workers: int = 0, transform: Callable[[Batch], Any] | None = None, **options: Any
    ) -> TorchLoader:
        """The same batches as tensors. `transform` runs in `num_workers` processes; `options` go to the DataLoader."""
        if not find_spec("torch"):
            raise UsageError("to_torch needs PyTorch, which is missing. Run: pip install torch")
        from .pytorch import TorchLoader

        return TorchLoader(self, whole_number("num_workers", num_workers, 0), transform, options)

    def close(self) -> None:
        """Free the threads and connections of a pass that is under way. Leaving its loop does the same."""
        if reader := self._reader:
            self._reader = None
            reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_reader": None}

    def _move_to(self, position: Position) -> None:
        try:
            schedule = Schedule(self._planner, position, self.rank, self.world_size)
        except TooFewUtterancesError as error:
            raise UsageError(
                f"{self._catalog.files[0].source.folder}: {self.utterances} utterances, in at least "
                f"{error.fewest_batches} batches, cannot give {self.world_size} ranks the same number of steps. "
                "Use fewer ranks or larger batches or, for evaluation, `even_steps=False`."
            ) from None
        self.close()
        self._schedule = schedule

    def _deliver[T](self, decode: Callable[[Reader], Generator[T]]) -> Generator[T]:
        """One pass, in which a batch counts as delivered only as it is handed over."""
        refuse_loader_worker()
        if find_rank(*self._given_rank) != (self.rank, self.world_size):
            raise UsageError(
                f"The stream was opened as rank {self.rank} of {self.world_size}, which is no longer true. "
                "Open it after `init_process_group`, or give `rank=` and `world_size=`."
            )
        self.close()
        self._reader = reader = Reader(self._catalog, self._schedule, self._collator, self._cache, self._threads)
        with closing(reader), closing(decode(reader)) as batches:
            for batch in batches:
                self._schedule.advance()
                yield batch
                if reader.is_closed:
                    raise UsageError(
                        "The stream was moved, closed or iterated again during this loop. Start a new one."
                    )
        self._move_to(self._schedule.start_of(self.epoch + 1))
