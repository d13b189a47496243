"""This process's place in a job. torch is asked only if the program has imported it."""

import os
import sys

from ..core.errors import UsageError
from ..core.workers import usable_cores


def find_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """What is not given comes from torch.distributed, or else from RANK and WORLD_SIZE."""
    if rank is None or world_size is None:
        found_rank, found_size = _detect()
        world_size = (found_size or 1) if world_size is None else world_size
        if rank is None:
            rank = 0 if world_size == 1 else found_rank
    if rank is None:
        raise UsageError(f"The world size is {world_size}, but the rank is unknown. Give `rank=`, or set RANK.")
    if not 0 <= rank < world_size:
        raise UsageError(f"rank={rank} does not fit world_size={world_size}. Ranks count from 0 to world_size - 1.")
    return rank, world_size


def cores_of_rank() -> int:
    """All usable cores, or this rank's share where `torchrun` has started several on the machine."""
    return -(-usable_cores() // (_from_environment("LOCAL_WORLD_SIZE") or 1))


def refuse_loader_worker() -> None:
    """A worker has a copy of the stream: several would repeat each other, and one would never move the original on."""
    loading = sys.modules.get("torch.utils.data")
    if loading and loading.get_worker_info():
        raise own_loader_error()


def own_loader_error() -> UsageError:
    return UsageError(
        "A ShardStream yields whole batches and keeps its own position, so it cannot be indexed or copied into "
        "DataLoader workers. Iterate over it, or over `stream.to_torch(num_workers=...)`."
    )


def _detect() -> tuple[int | None, int | None]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return _from_environment("RANK"), _from_environment("WORLD_SIZE")


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name, "").strip()
    if value and not value.isdecimal():
        raise UsageError(f"{name} is {value!r}. Set it to a whole number, or give `rank=` and `world_size=`.")
    return int(value) if value else None
