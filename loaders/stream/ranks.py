"""This process's place in a job. torch is asked only if the program has imported it."""

import os
import sys

from ..core.errors import UsageError
from ..core.workers import usable_cores

# The variables of each launcher, innermost first: the rank, the world size, and the ranks on this machine.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
)
_OWN_STEPS = 0xFFFFFFF0  # Slurm numbers its batch and interactive shells from here


def find_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """What is not given comes from torch.distributed, or else from the launcher."""
    if world_size == 1 and rank is None:
        rank = 0
    if rank is None or world_size is None:
        found_rank, found_size = _detect()
        if world_size is None and found_size is None and found_rank is not None:
            raise UsageError(
                f"This is rank {found_rank}, but the world size is unknown. Give `world_size=`, or set WORLD_SIZE."
            )
        world_size = world_size or found_size or 1
        if rank is None:
            rank = 0 if world_size == 1 and found_rank is None else found_rank
    if rank is None:
        raise UsageError(f"The world size is {world_size}, but the rank is unknown. Give `rank=`, or set RANK.")
    if not 0 <= rank < world_size:
        raise UsageError(f"rank={rank} does not fit world_size={world_size}. Ranks count from 0 to world_size - 1.")
    return rank, world_size


def cores_of_rank() -> int:
    """All usable cores, or this rank's share where a launcher has started several on the machine."""
    return -(-usable_cores() // next(filter(None, (_from_environment(local) for *_, local in _LAUNCHERS)), 1))


def refuse_loader_worker() -> None:
    """A worker has a copy of the stream: several would repeat each other, and one would never move the original on."""
    loading = sys.modules.get("torch.utils.data")
    if loading and loading.get_worker_info():
        raise own_loader_error()


def own_loader_error() -> UsageError:
    return UsageError(
        "A ShardStream yields whole batches and keeps its own position, so it cannot be indexed or copied into "
        "DataLoader workers. Iterate over it, or over `stream.to_torch(num_workers=...)`. With transformers, give the "
        "stream itself to a `class Trainer(ShardTrainerMixin, transformers.Trainer)`."
    )


def _detect() -> tuple[int | None, int | None]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for rank, world_size, _ in _LAUNCHERS:
        if (found := (_from_environment(rank), _from_environment(world_size))) != (None, None):
            return found
    # A batch script has SLURM_NTASKS and task 0 too, though it is one process. Only `srun` starts a step of tasks.
    task, step = _from_environment("SLURM_PROCID"), os.environ.get("SLURM_STEP_ID", "")
    tasks = _from_environment("SLURM_STEP_NUM_TASKS")
    is_step = step.isdecimal() and int(step) < _OWN_STEPS if step else bool(tasks)
    if task is not None and is_step and "SLURM_PTY_PORT" not in os.environ:  # `srun --pty` gives one shell
        return task, tasks or _from_environment("SLURM_NTASKS")
    return task or _from_environment("PMIX_RANK") or None, None


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name, "").strip()
    if value and not value.isdecimal():
        raise UsageError(f"{name} is {value!r}. Set it to a whole number, or give `rank=` and `world_size=`.")
    return int(value) if value else None
