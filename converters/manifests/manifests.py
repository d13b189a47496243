"""Every manifest of an output folder, made anew from its splits' tables."""

import json
from dataclasses import asdict
from importlib import import_module

from ...loaders.core.corpus import LICENSE_SIDECAR
from ...loaders.core.errors import DataError
from ...loaders.core.format import Index
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table
from ..formats import FORMATS
from .export import Export
from .tables import Tables


def write_manifests(index: Index, tables: Tables, out: Folder, staged: Folder) -> list[Export]:
    """The files go under `staged`, and refer to audio as it will lie in `out`."""
    exports = [export for name in FORMATS if (export := Export(name, index, tables, out, staged)).splits]
    _refuse_missing_text(exports)
    for name, parts in index.merges.items():
        ids = Table(part for split in parts for part in tables.stored(split).parts(["id"]))
        for (shared,) in ids.select("SELECT id FROM rows GROUP BY id HAVING count(*) > 1 ORDER BY id LIMIT 1").values():
            raise DataError(f"The merge {name!r} would list the id {shared} twice. Merge splits that share no ids.")
    licence = json.dumps({"source": index.source, "about": asdict(index.about)}, indent=1, ensure_ascii=False)
    for export in exports:
        import_module(f".{export.name.replace('-', '_')}", __package__).write(export)
        export.write(LICENSE_SIDECAR, [licence])
    return exports


def _refuse_missing_text(exports: list[Export]) -> None:
    for export in exports:
        for split in export.splits if FORMATS[export.name].needs_text else ():
            if not export.tables.stored(split).select("SELECT id FROM rows WHERE text IS NOT NULL LIMIT 1"):
                others = ", ".join(name for name, other in FORMATS.items() if not other.needs_text)
                raise DataError(
                    f"{export.name} needs text, and the split {split} of {export.index.source} has none. "
                    f"Add the transcripts to the input, or choose a format that does without: {others}."
                )
