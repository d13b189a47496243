"""Finding a source by its name, which is that of its folder in `loaders`.

Its `__init__` has a line of `USAGE` for `--help`, and its `source` module has the class. A corpus also has a
`miniature`.
"""

from importlib import import_module
from importlib.resources import files
from types import ModuleType
from typing import Any

from .errors import UsageError

_LOADERS = __package__.removesuffix(".core")


def module_of(source: str, *names: str) -> ModuleType:
    return import_module(".".join((_LOADERS, source, *names)))


def source_type(name: str) -> Any:
    if name not in SOURCES:
        raise UsageError(f"There is no source {name!r}. Choose from: {', '.join(SOURCES)}.")
    members = vars(module := module_of(name, "source")).values()
    return next(each for each in members if hasattr(each, "utterances") and each.__module__ == module.__name__)


def _folders_with(file: str) -> list[str]:
    return sorted(folder.name for folder in files(_LOADERS).iterdir() if (folder / file).is_file())


CORPORA = _folders_with("miniature.py")
SOURCES = {name: usage for name in _folders_with("source.py") if (usage := getattr(module_of(name), "USAGE", None))}
BUILDERS = [name for name in SOURCES if (files(_LOADERS) / name / f"{name}.py").is_file()]  # for `load_dataset`
