"""Anything on disk or in a bucket, as utterances."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import DamageError, DataError, SpeechShardsError, StorageError, UsageError

if TYPE_CHECKING:
    from .core.hf.load import load_dataset, register
    from .stream.stream import ShardStream
    from .stream.trainers.transformers import ShardTrainerMixin as ShardTrainerMixin

# Without `ShardTrainerMixin`, or `import *` would need transformers.
__all__ = [
    "DamageError",
    "DataError",
    "ShardStream",
    "SpeechShardsError",
    "StorageError",
    "UsageError",
    "load_dataset",
    "register",
]

# Imported on first use: `datasets` alone takes a second, and a training job has no need of it.
_HOMES = {
    "ShardStream": ".stream.stream",
    "ShardTrainerMixin": ".stream.trainers.transformers",
    "load_dataset": ".core.hf.load",
    "register": ".core.hf.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
