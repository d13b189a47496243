"""Lightning. All that it tells a loader is `sampler.set_epoch`, so the rest is settled from there."""

from contextlib import nullcontext, suppress
from traceback import walk_stack
from typing import Any

from ...core.errors import UsageError
from ..epochs import Epochs


class Sampler:
    """For training loops that call `loader.sampler.set_epoch`."""

    def __init__(self, stream: Epochs) -> None:
        self.stream = stream

    def set_epoch(self, epoch: int) -> None:
        callers = (frame.f_locals.get("self") for frame, _ in walk_stack(None))
        loop: Any = next((caller for caller in callers if type(caller).__name__ == "_FitLoop"), None)
        loaders = loop._combined_loader.flattened if loop and loop._combined_loader is not None else []
        streams = [getattr(loader, "stream", loader) for loader in loaders]
        if self.stream in streams:
            _load_skipped_state(loop)
            _begin_epoch(loop, self.stream, streams.index(self.stream), epoch)
        else:
            self.stream.set_epoch(epoch)


def _load_skipped_state(loop: Any) -> None:
    """Lightning skips it at the end of an epoch, and anywhere once `estimated_stepping_batches` has been read."""
    states, loop._combined_loader_states_to_load = loop._combined_loader_states_to_load, []
    with nullcontext() if loop.restarting else suppress(UsageError):  # between epochs, any data may follow
        loop._combined_loader._load_state_dicts(states)


def _begin_epoch(loop: Any, stream: Epochs, place: int, epoch: int) -> None:
    """Lightning reads `len` once, before it loads a state. An epoch restored on another world size has its own."""
    batches = loop.epoch_loop.batch_progress
    was_last = loop.epoch_loop.restarted_on_train_batch_end and batches.is_last_batch
    goes_on = loop.epoch_loop.restarting and not was_last
    if not stream.step:
        stream.set_epoch(epoch)
    elif not goes_on:
        stream.set_epoch(min(epoch, stream.epoch + 1))  # with `max_steps`, a resumed run can skip a number

    trainer, loaders, fetcher = loop.trainer, loop._combined_loader, loop._data_fetcher
    limit = trainer.limit_train_batches
    loaders.limits[place] = min(len(stream), limit) if isinstance(limit, int) else int(len(stream) * limit)
    loop.max_batches = fetcher.length = steps = len(loaders)
    fetcher.done = stream.step >= steps
    if was_last:
        batches.current.completed = steps  # by which Lightning knows to count from 0 again
    if trainer.val_check_batch not in (None, float("inf")) and isinstance(trainer.val_check_interval, float):
        trainer.val_check_batch = max(1, int(steps * trainer.val_check_interval))
