"""All our changes to `datasets`. None is its public API, and importing this module makes none."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from importlib import import_module
from typing import Any

import datasets
from datasets import Audio, Dataset, IterableDataset

from ..sources import BUILDERS, CORPORA, module_of
from . import audio
from .info import TEXT_FIELDS, is_ours

_stock_encode, _stock_decode = Audio.encode_example, Audio.decode_example
_stock_to_iterable, _stock_factory = Dataset.to_iterable_dataset, datasets.load.dataset_module_factory


def register() -> None:
    """From here on, `datasets.load_dataset` knows our corpora, and `Audio` columns decode without torchcodec."""
    patch_datasets()
    datasets.load.dataset_module_factory = _factory


@cache
def patch_datasets() -> None:
    """What the datasets that we load rely on."""
    Audio.encode_example, Audio.decode_example, Dataset.to_iterable_dataset = _encode, _decode, _to_iterable
    for library in ("multiprocessing", "multiprocess"):  # only pickles sent to workers: saved ones stay standard
        import_module(f"{library}.reduction").ForkingPickler.register(Audio, _reduce)


@contextmanager
def audio_without_torchcodec() -> Iterator[None]:
    """For reading a dataset that we did not load, and leaving `datasets` as it was."""
    before = Audio.encode_example, Audio.decode_example
    Audio.encode_example, Audio.decode_example = _encode, _decode
    try:
        yield
    finally:
        if not patch_datasets.cache_info().currsize:
            Audio.encode_example, Audio.decode_example = before


def corpus_named(path: object, data_dir: object) -> str | None:
    """Without a `data_dir`, a folder that has a corpus's name is only a folder. `datasets` has a `webdataset`."""
    text = str(path).replace(os.sep, "/").removeprefix("./").rstrip("/")
    name = text.removeprefix("loaders/")
    known = CORPORA if data_dir is None or text == "webdataset" else BUILDERS
    if name not in known or (name == text and data_dir is None and os.path.isdir(text)):
        return None
    return name


def read_audio_file(path: str, token_per_repo_id: Any = None) -> bytes:
    """`Audio.path` can be a Hub URL, or a chain of URLs into an archive."""
    tokens = (token for repo, token in (token_per_repo_id or {}).items() if f"/{repo}" in path)
    config = datasets.DownloadConfig(token=next(tokens, None))
    with datasets.utils.file_utils.xopen(path, "rb", download_config=config) as file:
        return file.read()


@wraps(_stock_factory)
def _factory(path: str, *args: Any, **kwargs: Any) -> Any:
    if name := corpus_named(path, kwargs.get("data_dir")):
        return datasets.load.DatasetModule(module_of(name, name).__name__, None, {})
    return _stock_factory(path, *args, **kwargs)


@wraps(_stock_to_iterable)
def _to_iterable(self: Dataset, *args: Any, **kwargs: Any) -> IterableDataset:
    """The stock one drops the licence, and with it a restriction."""
    stream = _stock_to_iterable(self, *args, **kwargs)
    if is_ours(self.info):
        for field in TEXT_FIELDS:
            setattr(stream.info, field, getattr(self.info, field))
    return stream


@cache
def _has_torchcodec() -> bool:
    try:
        import_module("torchcodec.decoders")
    except ImportError, OSError, RuntimeError:  # it is often there without the FFmpeg that it needs
        return False
    return True


@wraps(_stock_encode)
def _encode(self: Audio, value: Any) -> Any:
    return _stock_encode(self, value) if _has_torchcodec() else audio.encode(value)


@wraps(_stock_decode)
def _decode(self: Audio, value: Any, token_per_repo_id: Any = None) -> Any:
    if _has_torchcodec():
        return _stock_decode(self, value, token_per_repo_id)
    if not self.decode:
        raise RuntimeError("Decoding is disabled for this feature. Use Audio(decode=True).")
    data = read_audio_file(value["path"], token_per_repo_id) if value["bytes"] is None else value["bytes"]
    return audio.decode(data, value["path"], self.sampling_rate, mono=self.num_channels in (None, 1))


def _reduce(feature: Audio) -> tuple[Callable[[], Audio], tuple[()], dict[str, Any]]:
    return _audio_in_worker, (), vars(feature)


def _audio_in_worker() -> Audio:
    """A spawned worker gets the decoder along with the feature."""
    patch_datasets()
    return Audio()
