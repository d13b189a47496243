"""Every manifest of an output folder, made anew from its splits' tables."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib import import_module
from types import ModuleType

from ...loaders.core.corpus import LICENSE_SIDECAR
from ...loaders.core.errors import DataError
from ...loaders.core.format import Index, as_array, hash_column
from ...loaders.core.storage import Folder
from ...loaders.manifest.hashes import HASHES_SIDECAR, encode_hashes
from .export import Export
from .formats import FORMATS
from .merges import refuse_shared_ids
from .tables import Tables


def write_manifests(index: Index, tables: Tables, out: Folder, staged: Folder) -> list[Export]:
    """The files go under `staged`, and refer to audio as it will lie in `out`."""
    exports = [export for name in FORMATS if (export := Export(name, index, tables, out, staged)).splits]
    _refuse_missing_text(exports)
    for name, parts in index.merges.items():
        refuse_shared_ids(name, map(tables.stored, parts))
    licence = json.dumps({"source": index.source, "about": asdict(index.about)}, indent=1, ensure_ascii=False)
    for export in exports:
        _module(export.name).write(export)
        export.write(LICENSE_SIDECAR, [licence])
        columns = list(map(hash_column, index.audio_columns))
        hashes = (each for split in export.splits for each in tables.stored(split).read(columns).columns)
        with export.create(HASHES_SIDECAR) as file:
            file.write(encode_hashes(map(as_array, hashes)))
    return exports


def manifest_names(formats: Iterable[str], source: str, split: str) -> Iterator[str]:
    """The files that these formats may get for a split or a merge, loose audio aside."""
    for name in FORMATS.keys() & formats:
        for file in (*_module(name).file_names(source, split), LICENSE_SIDECAR, HASHES_SIDECAR):
            yield f"{name}/{file}"


def _module(name: str) -> ModuleType:
    return import_module(f".{FORMATS[name].module}", __package__)


def _refuse_missing_text(exports: list[Export]) -> None:
    for export in exports:
        for split in export.splits if FORMATS[export.name].needs_text else ():
            if all(part["text"].null_count == len(part) for part in export.tables.stored(split).parts(["text"])):
                others = ", ".join(name for name, other in FORMATS.items() if not other.needs_text)
                raise DataError(
                    f"{export.name} needs text, and the split {split} of {export.index.source} has none. "
                    f"Add the transcripts to the input, or choose a format that does without: {others}."
                )
