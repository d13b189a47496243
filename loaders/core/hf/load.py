"""`load_dataset` for the corpora and for shards, told which splits are wanted."""

import inspect
import os
from functools import partial
from typing import Any

import datasets
from datasets.utils.info_utils import is_small_dataset

from ..errors import UsageError
from ..sources import BUILDERS, module_of
from .locate import find_shards
from .patches import corpus_named, patch_datasets, register
from .splits import split_names

__all__ = ["load_dataset", "register"]

_STOCK = inspect.signature(datasets.load_dataset)
_FOR_PREPARING = ("download_config", "download_mode", "verification_mode", "num_proc")
_OF_NO_EFFECT = ("revision", "save_infos", "trust_remote_code")


def load_dataset(path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
    """`datasets.load_dataset`, with its arguments and results, which also takes:

    - A corpus's name or `subtitles`, alone or after `loaders/`, or `loaders/webdataset`, with `data_dir`. Its options,
      `download` and `skip_damaged` are further keywords.
    - The folder, URL or Hub repository of converted shards.

    Of these, only the splits that `split` names are read.
    """
    patch_datasets()
    path = os.fspath(path)
    call = _STOCK.bind(path, *args, **kwargs).arguments
    call = {key: value for key, value in call.items() if value is not None} | call.get("config_kwargs", {})
    if corpus := corpus_named(path, call.get("data_dir")):
        if "/" in str(call.get("name")) or ("data_dir" not in call and os.path.isdir(str(call.get("name")))):
            raise UsageError(f"The second argument is a config's name. Pass data_dir={str(call['name'])!r}.")
        return _load(builder_type(corpus), call)
    if path.startswith("loaders/") and "data_dir" in call and not os.path.exists(path):
        raise UsageError(f"There is no corpus {path!r}. Choose from: {', '.join(f'loaders/{n}' for n in BUILDERS)}.")
    token = call.get("token", getattr(call.get("download_config"), "token", None))
    if not call.keys() & {"data_dir", "data_files"} and (url := find_shards(path, call.get("revision"), token)):
        login = {"token": token} if url.startswith("hf://") else {}
        storage_options = login | call.get("storage_options", {})
        return _load(builder_type("shards"), call | {"data_dir": url, "storage_options": storage_options})
    return datasets.load_dataset(path, *args, **kwargs)


def builder_type(source: str) -> Any:
    return datasets.load.import_main_class(module_of(source, source).__name__)


def _load(builder_class: Any, call: dict[str, Any]) -> Any:
    name, split, streaming, in_memory = (
        call.pop(key, None) for key in ("name", "split", "streaming", "keep_in_memory")
    )
    preparing = {key: call.pop(key) for key in _FOR_PREPARING if key in call}
    for key in ("path", "config_kwargs", *_OF_NO_EFFECT):
        call.pop(key, None)
    build = partial(builder_class, **call)
    if streaming:
        return build(config_name=name).as_streaming_dataset(split)
    builder, wanted = None, split_names(split)
    if wanted and name in (None, "default"):
        name, whole = "+".join(wanted), build(download=False)
        if "download_mode" not in preparing and whole.has_prepared(wanted):
            builder = whole
    builder = builder or build(config_name=name)
    builder.download_and_prepare(**preparing)
    in_memory = is_small_dataset(builder.info.dataset_size) if in_memory is None else in_memory
    return builder.as_dataset(split, in_memory=in_memory)
