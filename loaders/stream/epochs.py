"""The loops over a stream, and its position between them."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from typing import Any, NoReturn, Self

from ..core.errors import DamageError, MissingFileError, UsageError
from .catalog import Catalog
from .plan import Planner, Position, Schedule
from .ranks import cores_of_rank, find_rank, own_loader_error, refuse_loader_worker
from .read import Batch, Cache, Collator, Reader
from .settings import whole_number
from .state import States


class Epochs:
    """What an open `ShardStream` does, and all that its adapters need of it."""

    seed: int

    def __init__(
        self, states: States, planner: Planner, collator: Collator, cache: Cache | None, threads: int | None
    ) -> None:
        self._states, self._planner = states, planner
        self._collator, self._cache, self._threads = collator, cache, threads
        self._catalog: Catalog = states.catalog
        self._given_rank: tuple[int | None, int | None] = None, None
        self._used_rank: tuple[int, int] | None = None
        self._start = planner.origin  # of the epoch, or where a state was restored in it
        self._schedule: Schedule | None = None  # made when first needed, since it depends on the rank
        self._reader: Reader | None = None

    @property
    def rank(self) -> int:
        return self._find_rank()[0]

    @property
    def world_size(self) -> int:
        return self._find_rank()[1]

    @property
    def epoch(self) -> int:
        return self._start.epoch

    @property
    def step(self) -> int:
        """The batches delivered so far in this epoch, those before a restore included."""
        return self._position.step

    def __len__(self) -> int:
        """This rank's steps in an epoch. It differs only in one that was restored on another world or batch size."""
        if self._is_begun and not self._reader and not self._start.is_whole_epoch:  # the next loop's, that is
            return len(Schedule(self._planner, self._plan().following(), *self._find_rank()))
        return len(self._plan())

    def __iter__(self) -> Iterator[Batch]:
        """A whole epoch or, after `load_state_dict`, the rest of one. Nothing happens before the first `next`."""
        return self._deliver(Reader.batches)

    def __getitem__(self, _: object) -> NoReturn:
        raise own_loader_error()

    def set_rank(self, rank: int | None, world_size: int | None) -> None:
        """As the arguments of these names. The next loop goes on from the present position."""
        given = (
            None if rank is None else whole_number("rank", rank, 0),
            None if world_size is None else whole_number("world_size", world_size, 1),
        )
        if None not in given:
            find_rank(*given)
        self._given_rank = given
        if given != self._used_rank:
            self._used_rank = None
            self._move_to(self._position)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of `epoch` or, if a state was restored within it, to that position."""
        if (epoch := whole_number("epoch", epoch, 0)) == self.epoch + 1 and not self._position.is_whole_epoch:
            self._move_to(self._plan().following())
        elif epoch != self.epoch:
            self._move_to(self._planner.start_of(epoch, self._position, find_rank(*self._given_rank)[1]))
        elif self._is_begun or self._reader:
            self._move_to(self._start)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as JSON values. Any rank's state restores every rank."""
        return self._states.encode(self._position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state`, which may come from another world size or batch size, or from other weights."""
        self._move_to(self._states.decode(state))

    def close(self) -> None:
        """Free the threads and connections of a loop that is under way. Leaving the loop does the same."""
        if reader := self._reader:
            self._reader = None
            reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy that has not begun finds its own rank."""
        return self.__dict__ | {"_reader": None} | ({} if self._is_begun else {"_used_rank": None, "_schedule": None})

    @property
    def _position(self) -> Position:
        return self._schedule.position if self._schedule is not None else self._start

    @property
    def _is_begun(self) -> bool:
        return self.step > self._start.step

    def _find_rank(self) -> tuple[int, int]:
        """Once it has been used it must not change, or a schedule made from an earlier `len` would be wrong."""
        found = find_rank(*self._given_rank)
        if (used := self._used_rank or found) != found:
            raise UsageError(
                f"The stream was first used as rank {used[0]} of {used[1]}, which is no longer true. "
                "Use it only after `init_process_group`, or give `rank=` and `world_size=`."
            )
        self._used_rank = found
        return found

    def _plan(self) -> Schedule:
        if self._schedule is None:
            self._schedule = Schedule(self._planner, self._start, *self._find_rank())
        return self._schedule

    def _move_to(self, position: Position) -> None:
        self.close()
        self._start, self._schedule = position, None

    def _deliver[T](self, decode: Callable[[Reader], Generator[T]]) -> Generator[T]:
        """One loop, in which a batch counts as delivered only as it is handed over."""
        refuse_loader_worker()
        self._find_rank()
        self.close()
        if self._is_begun:
            self._move_to(self._plan().following())
        schedule, threads = self._plan(), self._threads or cores_of_rank()
        self._reader = reader = Reader(self._catalog, schedule, self._collator, self._cache, threads)
        try:
            with closing(reader), closing(decode(reader)) as batches:
                for batch in batches:
                    schedule.advance()
                    yield batch
                    if reader.is_forked:
                        raise UsageError(
                            "This loop began in the parent process, and a fork cannot go on with it. Start a new one."
                        )
                    if reader.is_closed:
                        raise UsageError(
                            "The stream was moved, closed or iterated again during this loop. Start a new one."
                        )
        except DamageError, MissingFileError:
            self._catalog.refuse_change()
            raise
        finally:
            if self._reader is reader:
                self._reader = None
        self._move_to(schedule.following())
