"""transformers' Trainer. It would derive a position from its step count, so the stream keeps one in its checkpoints."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from accelerate.utils import gather_object
from torch import distributed
from transformers import DataCollatorWithPadding, TrainerCallback, TrainerState, default_data_collator

from ...core.errors import UsageError
from ..epochs import Epochs
from ..read import Batch
from .accelerate import GatheringLoader
from .pytorch import ThreadedLoader, TorchLoader
from .workers.worker import Transform

_Trainer: Any = object  # to a type checker, the base that follows the mixin


class ShardTrainerMixin(_Trainer):
    """Lets a Trainer take a `ShardStream` wherever it takes a dataset. List it before the Trainer among the bases.

    `data_collator` gets one batch of the stream. `evaluated_ids` names the rows of the latest evaluation or prediction.
    """

    evaluated_ids: list[str]

    def _get_dataloader(self, dataset: Any, *others: Any, is_training: bool = False, **options: Any) -> Any:
        if not isinstance(dataset, Epochs):
            return super()._get_dataloader(dataset, *others, is_training=is_training, **options)
        if self.data_collator is default_data_collator or isinstance(self.data_collator, DataCollatorWithPadding):
            raise UsageError("Give the Trainer a `data_collator` that makes the model's inputs from a stream's batch.")
        if is_training:
            return self._stream_loader(dataset, self.data_collator)
        loaders = self._persistent_loaders if self.args.dataloader_persistent_workers else {}
        if dataset not in loaders:
            stream = self._rewind(copy.copy(dataset))
            loaders[dataset] = self._stream_loader(stream, partial(_with_ids, self.data_collator))
        return GatheringLoader(loaders[dataset], self.accelerator)

    @cached_property
    def _persistent_loaders(self) -> dict[Epochs, TorchLoader]:
        return {}

    def _stream_loader(self, stream: Epochs, transform: Transform) -> TorchLoader:
        names = "multiprocessing_context", "persistent_workers", "pin_memory", "prefetch_factor"
        options = {name: getattr(self.args, f"dataloader_{name}") for name in names}
        loader = ThreadedLoader(stream, self.args.dataloader_num_workers, transform, options)
        loader.ahead += self.args.gradient_accumulation_steps  # which it takes all at once
        return loader

    def _rewind(self, stream: Epochs) -> Epochs:
        if self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1:
            raise UsageError("ShardTrainerMixin gives each process its own batches, so use only data parallelism.")
        if distributed.is_initialized() and distributed.get_world_size() > self.accelerator.num_processes:
            raise UsageError(
                "The Trainer does not know of the other processes, so each would get all the batches. "
                "Without a GPU, give it `TrainingArguments(use_cpu=True)`."
            )
        stream.set_rank(self.accelerator.process_index, self.accelerator.num_processes)
        stream._move_to(stream._planner.origin)
        return stream

    def num_examples(self, dataloader: Any) -> int:
        if not isinstance(dataloader, TorchLoader | GatheringLoader):
            return super().num_examples(dataloader)
        stream: Any = dataloader.stream
        parts = zip(stream._catalog.rows, stream.mixture, strict=True)
        return round(sum(len(rows) * share.repeats for rows, share in parts))

    def _inner_training_loop(self, batch_size: int | None = None, **given: Any) -> Any:
        self.remove_callback(StreamPosition)
        if isinstance(stream := self.train_dataset, Epochs):
            self.add_callback(StreamPosition)
            if len(set(gather_object([len(self._rewind(stream))]))) > 1:
                raise UsageError("Training needs equal steps on all ranks. Open its stream without `even_steps=False`.")
            self._checkpoint = given["resume_from_checkpoint"]
        return super()._inner_training_loop(batch_size, **given)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> tuple[Any, ...]:
        """The epochs and steps that are left, added to those done, which may have had another world size."""
        values = super().set_initial_training_values(args, dataloader)
        if not isinstance(stream := self.train_dataset, Epochs):
            return values
        _, epoch_steps, examples, _, batch_size, batches, _ = values
        steps = self._restore(stream, self._checkpoint) if self._checkpoint else 0
        epochs, wanted = stream.epoch, math.inf if args.max_steps > 0 else args.num_train_epochs
        for done, left in _epochs_ahead(stream, args.gradient_accumulation_steps):
            if epochs >= wanted or 0 < args.max_steps <= steps:
                break
            steps += max(0, math.ceil(min(1, wanted - epochs) * (done + left)) - done)
            epochs += 1
        steps = args.max_steps if args.max_steps > 0 else steps
        return epochs, epoch_steps, examples, examples * steps // epoch_steps, batch_size, batches, steps

    def _restore(self, stream: Epochs, checkpoint: str) -> int:
        """Returns the optimizer steps so far."""
        saved = TrainerState.load_from_json(Path(checkpoint, "trainer_state.json"))
        try:
            if not (position := saved.stateful_callbacks.get(StreamPosition.__name__)):
                raise UsageError("It holds no position of a stream.")
            stream.load_state_dict(position)
        except UsageError as error:
            if saved.global_step and not self.args.ignore_data_skip:
                raise UsageError(f"{checkpoint}: {error} Here, `ignore_data_skip=True` starts afresh.") from None
            stream.set_epoch(int(saved.epoch))
        if stream.step == len(stream):
            stream.set_epoch(stream.epoch + 1)
        return saved.global_step

    def _init_training_state(self, *given: Any) -> tuple[int, int]:
        derived = super()._init_training_state(*given)
        return (self.train_dataset.epoch, 0) if isinstance(self.train_dataset, Epochs) else derived

    def _run_epoch(self, **given: Any) -> None:
        if isinstance(stream := self.train_dataset, Epochs):
            stream.set_epoch(given["epoch"])
            done, left = _optimizer_steps(stream, accumulated := self.args.gradient_accumulation_steps)
            done *= not self.args.ignore_data_skip  # with which the Trainer counts from 0
            given["num_update_steps_per_epoch"] = done + left
            given["steps_trained_in_current_epoch"] = done * accumulated
            given["steps_in_epoch"] = done * accumulated + len(stream) - stream.step
        super()._run_epoch(**given)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if isinstance(self.train_dataset, Epochs):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def evaluation_loop(self, dataloader: Any, *others: Any, **options: Any) -> Any:
        if not isinstance(dataloader, GatheringLoader):
            return super().evaluation_loop(dataloader, *others, **options)
        self.gather_function, self.evaluated_ids = dataloader.gather, dataloader.ids
        with (
            patch.object(self, "prediction_step", partial(_with_loss_by_row, self.prediction_step, dataloader)),
            patch.object(self.args, "average_tokens_across_devices", False),  # so that a loss is of its own batch
        ):
            return super().evaluation_loop(dataloader, *others, **options)


class StreamPosition(TrainerCallback):
    """Keeps it in `trainer_state.json`. At other moments, the Trainer may hold batches that it has not trained on."""

    def on_optimizer_step(self, args: Any, state: Any, control: Any, *, train_dataloader: Any, **_: Any) -> None:
        state.stateful_callbacks[type(self).__name__] = train_dataloader.state_dict()


def _optimizer_steps(stream: Epochs, accumulated: int) -> tuple[int, int]:
    """Those done in this epoch, and those left."""
    return math.ceil(stream.step / accumulated), math.ceil((len(stream) - stream.step) / accumulated)


def _epochs_ahead(stream: Epochs, accumulated: int) -> Iterator[tuple[int, int]]:
    stream = copy.copy(stream)
    while not stream._position.is_whole_epoch:
        yield _optimizer_steps(stream, accumulated)
        stream.set_epoch(stream.epoch + 1)
    yield from repeat(_optimizer_steps(stream, accumulated))


def _with_ids(collate: Transform, batch: Batch) -> tuple[list[str], Any]:
    return batch["id"], collate(batch)


def _with_loss_by_row(prediction_step: Any, loader: GatheringLoader, *given: Any, **options: Any) -> tuple[Any, ...]:
    """The loop repeats a batch's loss for each row, but believes that there are `eval_batch_size`."""
    loss, *others = prediction_step(*given, **options)
    return None if loss is None else SimpleNamespace(repeat=lambda _: loss.repeat(loader.rows)), *others
