"""What a worker does with each batch: it decodes, transforms, and sends the result back."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ....core.errors import SpeechShardsError
from ...catalog import Address
from ...read import Batch, Collator, Disk
from .slabs import Lender

type Transform = Callable[[Batch], Any]


class Parcel(NamedTuple):
    addresses: list[Address]
    samples: list[bytes | None]
    seed: int


@dataclass
class Worker:
    """To the DataLoader it is a dataset, whose indexes are parcels."""

    collator: Collator
    transform: Transform | None
    lender: Lender
    seeds_batches: bool

    def __getitem__(self, parcel: Parcel) -> Any:
        try:
            batch = self.collator(parcel.addresses, parcel.samples, self.lender.empty, Disk(self.collator.files))
        except SpeechShardsError as error:
            return error  # raised here, it would reach the user buried in the worker's traceback
        if self.seeds_batches:
            random.seed(parcel.seed)
            np.random.seed(divmod(parcel.seed, 1 << 32))
            torch.default_generator.manual_seed(parcel.seed)
        return self.lender.send(finish(batch, self.transform))


def finish(batch: Batch, transform: Transform | None) -> Any:
    batch = {name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value for name, value in batch.items()}
    return transform(batch) if transform else batch
