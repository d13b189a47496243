"""From a state of version 1 to the rows that its epoch has yet to deliver."""

import math
from typing import Annotated, Any

import numpy as np
import xxhash
from msgspec import Meta, Struct

from ...core.format import CHECKSUM, FRAMES, RATE, SIZE
from ..catalog import Catalog, resampled_length
from .batching import OldLimits
from .plan import NoPlanError, OldPlan, OldPlanner

_Legs = list[tuple[Annotated[int, Meta(ge=1)], Annotated[int, Meta(ge=1)]]]  # world sizes, and the steps taken at each


class OldState(Struct):
    epoch: Annotated[int, Meta(ge=0)]
    step: int
    history: _Legs
    unfinished: list[_Legs]  # the epochs just before, each of which left a remainder to the next
    data: dict[str, Any]
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        if self.step != sum(steps for _, steps in self.history) or len(self.unfinished) > self.epoch:
            raise ValueError


def unseen_rows(state: OldState, catalog: Catalog) -> tuple[np.ndarray | None, str]:
    """The rows, unless the data is another, and the data's fingerprint. A `ValueError` means an edited state.

    That version knew no appends, so appended rows have no part in either, and are not counted.
    """
    planner, kept, fingerprint = _planner(state.settings, catalog)
    if fingerprint != state.data["fingerprint"]:
        return None, fingerprint
    rest = np.empty(0, np.int32)
    for epoch, legs in enumerate([*state.unfinished, state.history], state.epoch - len(state.unfinished)):
        lead, rest = len(rest), np.concatenate([rest, planner.order(epoch)])
        for world_size, steps in legs:
            plan, lead = _plan(planner, rest, world_size, epoch, lead), 0
            if steps > plan.most_steps():
                raise ValueError
            rest = plan.rest(steps)
    return kept[rest], fingerprint


def _plan(planner: OldPlanner, pool: np.ndarray, world_size: int, epoch: int, lead: int) -> OldPlan:
    try:
        return OldPlan(planner, pool, world_size, epoch, lead)
    except NoPlanError:
        spare = min(lead, len(pool) % world_size)  # these came only once in the two epochs
        return OldPlan(planner, pool[spare:], world_size, epoch, lead - spare)


def _planner(settings: dict[str, Any], catalog: Catalog) -> tuple[OldPlanner, np.ndarray, str]:
    """With the rows that it kept, since it knew no `where`, and their fingerprint."""
    digest, lengths, sizes, masks, edges = xxhash.xxh3_64(), [], [], [], [np.zeros(1, np.int64)]
    rate, names = catalog.selection.rate, [FRAMES, SIZE, CHECKSUM]
    for _, stored, span, *_ in catalog.groups:
        if span.start >= (count := stored.first_count):
            continue
        values = stored.numbers(stored.read(span, names), names)
        lengths.append(resampled_length(values[FRAMES], values[RATE].astype(np.int64), rate).astype(np.int32))
        sizes.append(values[SIZE].astype(np.uint32))
        masks.append(catalog.selection.ticks(values[FRAMES], values[RATE]) > 0)
        digest.update(values[CHECKSUM].astype("<u8").tobytes())
        if span.stop == count:
            ends = stored.shard_ends[stored.shard_ends <= count]
            digest.update(ends.astype("<u8").tobytes())
            edges.append(edges[-1][-1] + ends)

    kept = np.flatnonzero(np.concatenate(masks))
    seconds = settings["batch_seconds"]
    limits = OldLimits(settings["batch_size"], seconds and min(2**62, max(1, math.floor(round(seconds * rate, 6)))))
    columns = np.concatenate(lengths)[kept], np.concatenate(sizes)[kept], kept.searchsorted(np.concatenate(edges))
    seed = settings["seed"] if settings["shuffle"] else None
    return OldPlanner(*columns, limits, seed, settings["even_steps"]), kept, digest.hexdigest()
