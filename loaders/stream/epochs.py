"""The loops over a stream, and its position between them."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from typing import Any, NoReturn, Self

from ..core.errors import UsageError
from .cache import Cache
from .catalog import Catalog
from .collate import Batch, Collator
from .plan import Planner, TooFewUtterancesError
from .ranks import find_rank, own_loader_error, refuse_loader_worker
from .reader import Reader
from .schedule import Position, Schedule
from .settings import whole_number
from .state import Identity, decode_state, encode_state


class Epochs:
    """What an open `ShardStream` does, and all that its adapters need of it."""

    rank: int
    world_size: int
    seed: int
    utterances: int
    _given_rank: tuple[int | None, int | None]
    _catalog: Catalog
    _planner: Planner
    _collator: Collator
    _cache: Cache | None
    _threads: int
    _identity: Identity
    _schedule: Schedule
    _reader: Reader | None = None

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
                f"{self._catalog.files[0].component.folder}: {self.utterances} utterances, in at least "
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
