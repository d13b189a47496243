"""The files that follow from an output folder's tables: its manifests, its card and its omissions."""

from dataclasses import replace

import pyarrow as pa

from ..loaders.core.corpus import Omission
from ..loaders.core.format import CARD, SKIPPED, Index, Sidecar, damaged_skipped, encode_skipped, read_skipped
from ..loaders.core.storage import Folder
from .card import card
from .manifests.manifests import write_manifests
from .manifests.tables import Tables


def write_sidecars(
    index: Index, schema: pa.Schema, omissions: list[Omission], out: Folder, staged: Folder
) -> tuple[Index, list[Omission]]:
    """Returns the index that names them, and what the manifests' formats cannot hold."""
    exports = write_manifests(index, Tables(index, out, staged), out, staged)
    not_held = [omission for export in exports for omission in export.omissions]
    texts = {CARD: card(index, schema), SKIPPED: encode_skipped(omissions + not_held)}
    for name, data in texts.items():
        staged.write(name, data)
    sidecars = [
        *map(Sidecar.of, texts, texts.values(), strict=True),
        *(each for export in exports for each in export.sidecars),
    ]
    return replace(index, sidecars=sidecars), not_held


def omissions_in(folder: Folder, index: Index) -> list[Omission]:
    """A new index would vouch for a list that has lost lines. Emptying it is the way to go on without it."""
    if (data := folder.read(SKIPPED)) and Sidecar.of(SKIPPED, data) not in index.sidecars:
        raise damaged_skipped(folder)
    return [omission for omission in read_skipped(folder) if not omission.format]
