"""accelerate. Its `prepare` would divide a rank's share among the ranks again, so these loaders do its work."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list, gather_object, recursively_apply, send_to_device

from ..epochs import Epochs
from .pytorch import TorchLoader
from .workers.worker import Transform


class AcceleratedLoader(TorchLoader):
    """With the accelerator's ranks, on its device, and in its checkpoints."""

    remainder = 0  # rows for `gather_for_metrics` to drop

    def __init__(
        self,
        stream: Epochs,
        num_workers: int,
        transform: Transform | None,
        options: dict[str, Any],
        accelerator: Accelerator,
    ) -> None:
        super().__init__(stream, num_workers, transform, options)
        self._accelerator, parallelism = accelerator, accelerator.parallelism_config
        sharing = parallelism.tp_size * parallelism.cp_size if parallelism else 1  # processes that get the same batch
        stream.set_rank(accelerator.process_index // sharing, accelerator.num_processes // sharing)
        if not any(getattr(saved, "stream", None) is stream for saved in accelerator._custom_objects):
            accelerator.register_for_checkpointing(self)

    def __iter__(self) -> Generator[Any]:
        accelerator = self._accelerator
        with _as_current(accelerator, self), closing(super().__iter__()) as batches:
            for batch in batches:
                if accelerator.device_placement:
                    batch = send_to_device(batch, accelerator.device, accelerator.non_blocking)
                yield batch

    @property
    def end_of_dataloader(self) -> bool:
        """At which `accumulate` takes an optimizer step."""
        return self.stream.step == len(self.stream)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._accelerator.step = 0  # its count of accumulated batches, which only ranks that existed then get back


class GatheringLoader:
    """For a loop that gathers at every step, though the ranks differ in their rows and may differ in their steps.

    `loader` yields each batch with its ids. A rank that has run out works on a copy of rank 0's, which is not gathered.
    """

    remainder = 0

    def __init__(self, loader: TorchLoader, accelerator: Accelerator) -> None:
        self.stream, self._loader, self._accelerator = loader.stream, loader, accelerator
        self._steps = max(gather_object([len(loader)]))
        self.end_of_dataloader = False
        self.ids: list[str] = []  # of the rows so far, in the order in which they are gathered
        self.rows = 0  # of this rank, at this step

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Any]:
        self.ids.clear()
        self.stream.set_epoch(0)
        with _as_current(self._accelerator, self), closing(iter(self._loader)) as batches:
            for step in range(1, self._steps + 1):
                ids, batch = next(batches, ([], None))
                ids_by_rank = gather_object([ids])
                if not all(ids_by_rank):
                    (spare,) = broadcast_object_list([batch])
                    batch = batch if ids else spare
                self.ids += (utterance for each in ids_by_rank for utterance in each)
                self.rows, self.end_of_dataloader = len(ids), step == self._steps
                yield batch

    def gather(self, tensors: Any) -> Any:
        return recursively_apply(self._gather, tensors)

    def _gather(self, tensor: torch.Tensor) -> torch.Tensor:
        own = torch.atleast_1d(tensor)[: None if self.rows else 0]
        counts = self._accelerator.gather(torch.tensor([len(own)], device=own.device)).tolist()
        padded = torch.cat([own, own.new_zeros(max(counts) - len(own), *own.shape[1:])])
        parts = self._accelerator.gather(padded).tensor_split(len(counts))
        return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])


@contextmanager
def _as_current(accelerator: Accelerator, loader: object) -> Iterator[None]:
    """The one whose `end_of_dataloader` and `remainder` accelerate reads."""
    accelerator.gradient_state._add_dataloader(loader)
    try:
        yield
    finally:
        accelerator.gradient_state._remove_dataloader(loader)
