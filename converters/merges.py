"""Merges: further manifests that list several splits. They stay in an output folder for as long as their splits do."""

from collections.abc import Collection, Mapping
from typing import Any

from ..loaders.core.corpus import Source
from ..loaders.core.errors import UsageError
from ..loaders.core.format import Index, Split
from .formats import RESERVED_BY_DATASETS, SHARDS
from .request import Request


def refuse_merges(request: Request, old: Index | None, source: Source[Any], reads_shards: bool) -> None:
    """What can be refused before any work is done."""
    if known := source.known_splits():
        there = [name for name in known if source.wants(name) or (old and name in old.splits)]
        _refuse_names(request, known, there)
    if request.merges and reads_shards and "nemo" in request.formats:
        raise UsageError(
            "nemo cannot merge splits in place, since each numbers its tars from 0. "
            "Leave out --merge and give NeMo the list of manifests, or leave out --in-place."
        )
    if RESERVED_BY_DATASETS in request.merges and "audiofolder" in request.formats:
        raise UsageError("audiofolder cannot have a merge named 'all', which `datasets` reserves. Choose another name.")


def merges_for(request: Request, old: Index | None, splits: Mapping[str, Split]) -> dict[str, list[str]]:
    wanted = request.formats - {SHARDS}
    _refuse_names(request, splits, [name for name, split in splits.items() if wanted <= set(split.formats)])
    merges = sorted(((old.merges if old else {}) | request.merges).items())
    return {name: parts for name, parts in merges if name not in splits and set(parts) <= splits.keys()}


def _refuse_names(request: Request, splits: Collection[str], exported: list[str]) -> None:
    for name, parts in request.merges.items():
        if name in splits:
            raise UsageError(f"The merge {name!r} has the name of a split. Choose another name.")
        if missing := [part for part in parts if part not in exported]:
            raise UsageError(
                f"The merge {name!r} needs the split {missing[0]!r} in the same formats. "
                f"Convert it too, or choose from: {', '.join(exported)}."
            )
