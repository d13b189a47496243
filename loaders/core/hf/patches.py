"""Our changes to `datasets`, beside `lineage`. None is its public API, and each touches only calls that would raise."""

import os
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any

import datasets
from datasets import Audio

from ..sources import CORPORA, module_of
from . import audio

_stock_encode, _stock_decode = Audio.encode_example, Audio.decode_example


def corpus_named(path: object, data_dir: object) -> str | None:
    """Without a `data_dir`, a folder called `swb` is only a folder."""
    text = str(path).replace(os.sep, "/").removeprefix("./").rstrip("/")
    name = text.removeprefix("loaders/")
    if name not in CORPORA or (name == text and data_dir is None and os.path.isdir(text)):
        return None
    return name


@cache
def register() -> None:
    """From here on, `datasets.load_dataset` knows the four corpora, and `Audio` columns decode without torchcodec."""
    stock_factory = datasets.load.dataset_module_factory

    @wraps(stock_factory)
    def factory(path: str, *args: Any, **kwargs: Any) -> Any:
        if name := corpus_named(path, kwargs.get("data_dir")):
            return datasets.load.DatasetModule(module_of(name, name).__name__, None, {})
        return stock_factory(path, *args, **kwargs)

    datasets.load.dataset_module_factory = factory


def read_audio_file(path: str, token_per_repo_id: Any = None) -> bytes:
    """`Audio.path` can be a Hub URL, or a chain of URLs into an archive."""
    tokens = (token for repo, token in (token_per_repo_id or {}).items() if f"/{repo}" in path)
    config = datasets.DownloadConfig(token=next(tokens, None))
    with datasets.utils.file_utils.xopen(path, "rb", download_config=config) as file:
        return file.read()


@cache
def _has_own_decoder() -> bool:
    try:
        import_module("torchcodec.decoders")
    except ImportError, OSError, RuntimeError:  # torchcodec is often there without the FFmpeg that it needs
        return False
    return True


@wraps(_stock_encode)
def _encode(self: Audio, value: Any) -> Any:
    return _stock_encode(self, value) if _has_own_decoder() else audio.encode(value)


@wraps(_stock_decode)
def _decode(self: Audio, value: Any, token_per_repo_id: Any = None) -> Any:
    if _has_own_decoder():
        return _stock_decode(self, value, token_per_repo_id)
    if not self.decode:
        raise RuntimeError("Decoding is disabled for this feature. Use Audio(decode=True).")
    data = read_audio_file(value["path"], token_per_repo_id) if value["bytes"] is None else value["bytes"]
    return audio.decode(data, value["path"], self.sampling_rate, mono=self.num_channels != 2)


def _revive(state: dict[str, Any]) -> Audio:
    feature = Audio()
    vars(feature).update(state)
    return feature


def _reduce(feature: Audio) -> tuple[Callable[..., Audio], tuple[Any]]:
    """To find `_revive`, a spawned worker imports this module, and so gets the decoder too."""
    return _revive, (vars(feature),)


Audio.encode_example, Audio.decode_example = _encode, _decode
for _library in ("multiprocessing", "multiprocess"):  # only pickles sent to workers: saved ones stay standard
    import_module(f"{_library}.reduction").ForkingPickler.register(Audio, _reduce)
