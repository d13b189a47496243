"""A `datasets` builder over any source. It reads no audio until it knows which splits are wanted."""

import gc
import inspect
import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import datasets
import pyarrow as pa
from datasets.utils.py_utils import convert_file_size_to_int

from ..audio import Encoding
from ..corpus import Source
from ..digest import digest
from ..errors import UsageError
from ..prepare import Scanner, Spool, prepare, warm_up
from ..sources import source_type
from ..storage import Location, open_folder, remove_drafts
from ..workers import Workers, start_workers
from .cache import FILE_SIZE, write_cache
from .info import info_of
from .patches import patch_datasets
from .row_format import RowFormat
from .splits import respell, split_names
from .streaming import Part, Plan, log_summary, plan_parts

_STOCK_ARGUMENTS = frozenset(inspect.signature(datasets.DatasetBuilder.__init__).parameters)
_PREPARING = inspect.signature(datasets.DatasetBuilder.download_and_prepare)
_SCRATCH = "scratch"
_INFO = datasets.config.DATASET_INFO_FILENAME


class SourceConfig(datasets.BuilderConfig):
    """Its name is `default`, or the splits to prepare, joined by `+`."""

    def __init__(self, key: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.key = key

    def create_config_id(self, config_kwargs: Any, custom_features: datasets.Features | None = None) -> str:
        return f"{self.name}-{digest(self.key, custom_features and custom_features.to_dict())}"


class SourceBuilder(datasets.ArrowBasedBuilder):
    """Keywords that `datasets` does not know are the source's options."""

    BUILDER_CONFIG_CLASS = SourceConfig
    VERSION = datasets.Version("1.0.0")  # of the cache's files; each source versions its own rules
    knows_columns = True  # before it has read the data, so that wrong `features` can be refused at once

    @property
    @abstractmethod
    def source_name(self) -> str: ...

    def __init__(self, *, download: bool = False, skip_damaged: bool = False, **arguments: Any) -> None:
        patch_datasets()
        stock = {key: arguments.pop(key) for key in arguments.keys() & _STOCK_ARGUMENTS}
        if stock.get("data_files"):
            raise UsageError(f"{self.source_name} finds its own files. Give their folder as data_dir, not data_files.")
        open_folder(stock.get("cache_dir") or datasets.config.HF_DATASETS_CACHE).check_writable()
        data_dir, name = stock.pop("data_dir", None), stock.get("config_name")
        self._storage_options = stock.get("storage_options")
        self._folder = open_folder(data_dir, self._storage_options) if data_dir else None
        self._options, self._download, self._skip_damaged = arguments, download, skip_damaged
        self._splits = [] if name == "default" else sorted(split_names(name))
        self._streamed: list[str] = []
        self._source = self._open(self._splits)
        key = digest(str(self._folder), self._source.settings(), bool(skip_damaged))
        for builder in type(self).__mro__:
            if issubclass(builder, SourceBuilder):
                # Or `datasets` would put its own `open` and the like into the module, and import scipy to do so.
                vars(sys.modules[builder.__module__])["_patched_for_streaming"] = True
        super().__init__(**stock | {"config_name": "+".join(self._splits) or "default", "hash": "unread"}, key=key)
        self._has_own_features = bool(stock.get("features"))
        if self.knows_columns:
            self._row_format()

    def has_prepared(self, splits: Sequence[str]) -> bool:
        """Whether the cache holds these splits of the input as it is now."""
        states = open_folder(self.cache_dir) / ".."
        if not any(entry.name.endswith(f"/{_INFO}") for entry in states.walk()):
            return False  # saves listing the input
        self._settle(self._splits)
        is_cached = open_folder(self.cache_dir).stat(_INFO) is not None
        return is_cached and set(splits) <= datasets.DatasetInfo.from_directory(self.cache_dir).splits.keys()

    def download_and_prepare(self, output_dir: Location | None = None, *args: Any, **kwargs: Any) -> None:
        call = _PREPARING.bind(self, output_dir, *args, **kwargs).arguments
        open_folder(output_dir or self.cache_dir, call.get("storage_options")).check_writable()
        self._settle(self._splits)
        super().download_and_prepare(output_dir, *args, **kwargs)

    def as_dataset(self, split: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().as_dataset(respell(split), *args, **kwargs)

    def as_streaming_dataset(self, split: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._streamed = split_names(split)
        thresholds = gc.get_threshold()
        gc.set_threshold(200_000)  # or each batch of utterances brings a sweep of all that has been imported nearer
        try:
            return super().as_streaming_dataset(respell(split), *args, **kwargs)
        finally:
            gc.set_threshold(*thresholds)

    def _open(self, splits: Sequence[str]) -> Source[Any]:
        return source_type(self.source_name)(self._folder, splits, self._options)

    def _encoding(self) -> Encoding:
        return Encoding(self._source.options.sampling_rate, "flac")

    def _audio_feature(self) -> datasets.Audio:
        return datasets.Audio(sampling_rate=self._source.options.sampling_rate)

    def _info(self) -> datasets.DatasetInfo:
        return info_of(self._source, self._audio_feature())

    def _settle(self, splits: Sequence[str]) -> None:
        """Look at the input, and move to the cache folder that belongs to its present state."""
        self._source = self._open(splits)
        if self._folder is None:
            raise UsageError(f"{self.source_name} needs data_dir, the folder of the corpus: {self._source.sought()}")
        if self._download:
            self._source.download(_shows_progress())
        self.hash = digest(self._source.stamp(), self._source.settings(), sorted(splits))
        self._output_dir = self._cache_dir = self._build_cache_dir()

    def _download_and_prepare(
        self,
        dl_manager: Any,
        verification_mode: Any,
        file_format: str = "arrow",
        max_shard_size: int | str = FILE_SIZE,
        num_proc: int | None = None,
    ) -> None:
        """The stock way reads the input once for each split, and hides every error in a DatasetGenerationError."""
        folder = open_folder(self._output_dir, self._fs.storage_options)
        remove_drafts(folder)
        with start_workers(1 if num_proc is None else num_proc, progress=_shows_progress(), warm_up=warm_up) as workers:
            workers.count = num_proc  # without num_proc, a compressed tar still encodes on all cores, by threads
            scratch = folder / _SCRATCH
            (spool := Spool(scratch / "spool", self._encoding())).forget_trimmed()
            prepared = prepare(self._source, spool, scratch, workers, self._skip_damaged)
            row_format, file_size = self._row_format(), convert_file_size_to_int(max_shard_size)
            splits = write_cache(prepared, row_format, folder, self.dataset_name, file_format, file_size, workers)
        scratch.destroy()
        log_summary(self._source, prepared.account)
        self.info.splits, self.info.download_size = datasets.SplitDict(dataset_name=self.dataset_name), 0
        for split in splits:
            self.info.splits.add(split)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        """Only streaming comes here."""
        self._settle(self._splits or self._streamed)
        plan = self._plan()
        part = partial(Part, self._source, self._row_format(), self._skip_damaged)
        return [datasets.SplitGenerator(split, {"parts": list(map(part, runs))}) for split, runs in plan.items()]

    def _plan(self) -> Plan:
        """Its scratch stays, since workers read archives that were found inside others."""
        workspace = Scanner(open_folder(f"{self.cache_dir}.streaming"), Workers(progress=_shows_progress()))
        return plan_parts(self._source, workspace, self._skip_damaged)

    @staticmethod
    def _generate_tables(parts: list[Part]) -> Iterator[tuple[str, pa.Table]]:
        for part in parts:
            for table in part.tables():
                yield table["id"][0].as_py(), table

    def _row_format(self) -> RowFormat:
        """With the columns that the source has shown by now."""
        features = self._info().features
        if not self._has_own_features:
            self.info.features = features
        elif unknown := self.info.features.keys() - features.keys():
            raise UsageError(f"{self.source_name} has no column {min(unknown)!r}. Take it out of `features`.")
        return RowFormat(self.info.features.arrow_schema, self._source.audio_columns(), self._encoding())


def _shows_progress() -> bool:
    return not datasets.are_progress_bars_disabled()
