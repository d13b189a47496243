"""`ShardStream`: the public face of this package."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ..core.errors import UsageError
from ..core.sizes import parse_size
from ..core.storage import Location
from .cache import Cache
from .catalog import Catalog
from .collate import Batch, Collator
from .components import Datasets, Splits, choose_columns, common_rate, open_components
from .epochs import Epochs
from .plan import Planner
from .ranks import cores_of_rank, find_rank
from .schedule import Position
from .settings import Settings, seconds, whole_number

if TYPE_CHECKING:
    from .pytorch import TorchLoader


class ShardStream(Epochs):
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

        components = open_components(url, split, storage_options, retry_seconds)
        self.sampling_rate = rate = settings.sampling_rate = settings.sampling_rate or common_rate(components)
        farthest = min((component.folder for component in components), key=lambda folder: folder.is_local)
        durations = settings.min_duration, settings.max_duration
        self._catalog = catalog = farthest.refetching(lambda: Catalog(components, rate, *durations))
        self._collator = Collator(catalog.files, *choose_columns(components, columns), rate)
        cache_path = cache_dir and os.path.abspath(os.path.expanduser(cache_dir))
        self._cache = Cache(cache_path, cache_bytes, catalog.files) if cache_path else None
        self.utterances, self.seed = len(catalog.lengths), settings.seed
        data = {
            "split": "+".join(component.name for component in components)[:200],
            "utterances": sum(component.split.utterances for component in components),
            "fingerprint": catalog.fingerprint,
        }
        self._identity = {"data": data, "settings": asdict(settings)}
        order_seed = settings.seed if settings.shuffle else None
        self._planner = Planner(
            catalog.lengths, catalog.sizes, catalog.shard_edges, settings.limits(rate), order_seed, settings.even_steps
        )
        self._move_to(Position(0))

    def to_torch(
        self, num_workers: int = 0, transform: Callable[[Batch], Any] | None = None, **options: Any
    ) -> TorchLoader:
        """The same batches as tensors. `transform` runs in `num_workers` processes; `options` go to the DataLoader."""
        if not find_spec("torch"):
            raise UsageError("to_torch needs PyTorch, which is missing. Run: pip install torch")
        from .pytorch import TorchLoader

        return TorchLoader(self, whole_number("num_workers", num_workers, 0), transform, options)
