"""`ShardStream`: the public face of this package."""

import os
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ..core.errors import UsageError
from ..core.sizes import parse_size
from ..core.storage import Location
from .catalog import Catalog, Datasets, Selection, Splits, choose_columns, common_rate, open_components, read_entries
from .epochs import Epochs
from .mixture import Share, as_table, make_mix, shares
from .plan import Planner
from .read import Batch, Cache, Collator
from .settings import Settings, seconds, whole_number
from .state import States
from .trainers.lightning import Sampler

if TYPE_CHECKING:
    from .trainers.pytorch import TorchLoader


class ShardStream(Epochs):
    """Padded batches of similar length. In an epoch, the ranks together get each utterance once, in equal steps.

    A batch is a dict of `audio` (float32, utterances x samples), `lengths`, and a list for each other column.
    Where a dataset keeps its channels, `audio` is utterances x channels x samples.

    Args:
        url: A folder or URL that `convert` wrote, or a mixture: a list, or a YAML or JSON file that holds one.
            An entry is a URL, `(url, split)`, or a dict of `url`, `split`, `name`, `weight`, `where`, `tags` and
            `storage_options`.
        split: One name, or several as a list or as `"a+b"`. It may be left out where there is only one.
        batch_seconds: The most audio in a batch, padding included. 200 unless `batch_size` is given.
        batch_size: The most utterances in a batch.
        temperature: In place of weights, each dataset's share of the seconds goes by its hours ** (1 / temperature).
        epoch_hours: The speech in an epoch, of all ranks together. By default, as much as all the datasets hold.
        shuffle: False gives the same batches in every epoch.
        rank, world_size: By default from torch.distributed, torchrun, MPI or srun, when first needed.
        even_steps: False lets ranks take different numbers of steps, for evaluation.
        min_duration, max_duration: Utterances outside these seconds are left out.
        where: One SQL condition on the columns. Utterances that fail it are left out.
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
        temperature: float | None = None,
        epoch_hours: float | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even_steps: bool = True,
        min_duration: float | None = None,
        max_duration: float | None = None,
        where: str | None = None,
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
        threads = None if threads is None else whole_number("threads", threads, 1)
        retry_seconds = None if retry_seconds is None else seconds("retry_seconds", retry_seconds)
        cache_bytes = parse_size("cache_size", cache_size)

        entries, is_mixture = read_entries(url, split, storage_options)
        components = open_components(entries, retry_seconds)
        self.sampling_rate = rate = settings.sampling_rate = settings.sampling_rate or common_rate(components)
        chosen = choose_columns(components, columns, is_mixture)
        farthest = min((each.splits[0].folder for each in components), key=lambda folder: folder.is_local)
        selection = Selection(rate, settings.min_duration, settings.max_duration, where)
        catalog = farthest.refetching(lambda: Catalog(components, selection, list(chosen.others.values())))
        self.utterances, self.seed = int(catalog.histogram.sum()), settings.seed

        order_seed = settings.seed if settings.shuffle else None
        mix = make_mix(catalog, order_seed, temperature, epoch_hours)
        self.mixture: list[Share] = shares(catalog, mix)
        planner = Planner(mix, catalog.histogram, settings.limits, order_seed, settings.even_steps)
        cache_path = cache_dir and os.path.abspath(os.path.expanduser(cache_dir))
        cache = Cache(cache_path, cache_bytes, catalog.files) if cache_path else None
        super().__init__(
            States(catalog, mix, settings.fixed()), planner, Collator(catalog.files, chosen, rate), cache, threads
        )
        self.set_rank(rank, world_size)
        if world_size:
            planner.shape(world_size)  # too many ranks are refused at once

    def __str__(self) -> str:
        """The mixture, as a table."""
        return as_table(self.mixture)

    # Lightning reads these two. Without them it would resume a bare stream in the wrong place.
    batch_sampler = None
    sampler = property(Sampler)

    def to_torch(
        self,
        num_workers: int = 0,
        transform: Callable[[Batch], Any] | None = None,
        *,
        accelerator: Any = None,
        **options: Any,
    ) -> TorchLoader:
        """The same batches as tensors. `transform` runs in `num_workers` processes; `options` go to the DataLoader.

        With an `accelerator`, the stream takes its ranks, puts batches on its device, and is part of its `save_state`.
        """
        if not find_spec("torch"):
            raise UsageError("to_torch needs PyTorch, which is missing. Run: pip install torch")
        num_workers = whole_number("num_workers", num_workers, 0)
        if accelerator is not None:
            from .trainers.accelerate import AcceleratedLoader

            return AcceleratedLoader(self, num_workers, transform, options, accelerator)
        from .trainers.pytorch import TorchLoader

        return TorchLoader(self, num_workers, transform, options)
