"""The `split` argument of `load_dataset`, such as `"train-clean-100[:1%]+dev_clean"`, or a list or dict of such."""

import re
from typing import Any

from datasets import NamedSplit, ReadInstruction

from ..corpus import split_name

_NAME = re.compile(r"(?:^|(?<=\+))\s*([\w.-]+)")


def respell(split: Any) -> Any:
    """With underscores in its names, which is all that `datasets` allows."""
    if isinstance(split, dict):
        return {key: respell(part) for key, part in split.items()}
    if isinstance(split, list | tuple):
        return type(split)(map(respell, split))
    return _NAME.sub(lambda match: split_name(match[1]), split) if isinstance(split, str) else split


def split_names(split: Any) -> list[str]:
    """The splits that it draws on. Empty where it may need them all."""
    if isinstance(split, dict | list | tuple):
        groups = [split_names(part) for part in (split.values() if isinstance(split, dict) else split)]
        return list(dict.fromkeys(name for group in groups for name in group)) if all(groups) else []
    names = _NAME.findall(respell(str(split))) if isinstance(split, str | NamedSplit | ReadInstruction) else []
    return [] if "all" in names else list(dict.fromkeys(names))
