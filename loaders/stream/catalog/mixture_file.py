"""A mixture in a YAML or JSON file."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from ...core.errors import UsageError
from ...core.storage import Location, open_folder


def read_mixture_file(path: Location, storage_options: Mapping[str, Any] | None) -> tuple[str, Any]:
    """The file's name for messages, and what it holds."""
    address, mark, query = os.fspath(path).partition("?")
    parent, name = os.path.split(address)
    folder = open_folder(parent + mark + query, storage_options)
    data, where = folder.read(name), folder.locate(name)
    try:
        if name.lower().endswith(".json"):
            return where, json.loads(data, object_pairs_hook=_without_repeats)
        return where, yaml.load(data, _Loader)
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise UsageError(f"{where}: cannot be read as a mixture. Mend this, and save it as UTF-8: {error}") from None


class _Loader(yaml.BaseLoader):
    """YAML's own guesses would make False of `language: no`, and text of `weight: 1e3`. These are JSON's."""

    def construct_scalar(self, node: Any) -> Any:
        if not node.style:  # not in quotes
            with suppress(ValueError):
                return json.loads(node.value or "null")
        return node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        pairs = _without_repeats(self.construct_pairs(node, deep=True))
        return {**pairs.pop("<<", {}), **pairs}


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"an entry has the key {repeated[0]!r} twice")
    return dict(pairs)
