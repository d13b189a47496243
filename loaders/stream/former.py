"""The data of a saved state, found again in a stream that has since gained rows or components."""

from collections.abc import Sequence

import msgspec
import numpy as np

from .catalog import Catalog
from .mixture import walk_keys
from .plan import Former, Mix, Walk, count_lengths


class SavedComponent(msgspec.Struct):
    name: str | None  # as given, so that data may move
    utterances: list[int]  # of each split
    fingerprint: str
    block_rows: int

    def __str__(self) -> str:
        return f"{self.name or 'a dataset'} of {sum(self.utterances)} utterances and fingerprint {self.fingerprint}"


def describe(catalog: Catalog, mix: Mix) -> list[SavedComponent]:
    parts = zip(catalog.components, catalog.fingerprints, mix.walks, strict=True)
    return [SavedComponent(each.entry.name, each.counts, digest, walk.block_rows) for each, digest, walk in parts]


def find_component(saved: SavedComponent, catalog: Catalog, candidates: Sequence[int]) -> int | None:
    """One that starts with the same rows, and keeps the same of those."""

    def unlikeness(number: int) -> tuple[bool, bool]:
        return catalog.fingerprints[number] != saved.fingerprint, catalog.components[number].entry.name != saved.name

    for number in sorted(candidates, key=unlikeness):
        counts = (component := catalog.components[number]).counts
        has_room = len(counts) == len(saved.utterances) and all(np.greater_equal(counts, saved.utterances))
        if has_room and catalog.fingerprint(component, saved.utterances) == saved.fingerprint:
            return number
    return None


def rebuild(data: list[SavedComponent], numbers: list[int], catalog: Catalog, mix: Mix, seed: int | None) -> Former:
    """`numbers` says which component each saved one now is."""
    splits = [stored for number in numbers for stored in catalog.components[number].splits]
    firsts, counts = [catalog.first_rows[stored] for stored in splits], [n for saved in data for n in saved.utterances]
    lengths = np.concatenate([catalog.lengths[first:][:count] for first, count in zip(firsts, counts, strict=True)])

    walks, end, heirs = [], 0, list[int | None]([None] * len(mix.walks))
    keys = walk_keys([saved.fingerprint for saved in data], seed)
    for place, (saved, number, key) in enumerate(zip(data, numbers, keys, strict=True)):
        rows, present = range(end, end := end + sum(saved.utterances)), mix.walks[number]
        walks.append(Walk(lengths, rows, present.row_bytes, key, saved.block_rows))
        if (len(rows), saved.block_rows) == (len(present.rows), present.block_rows):
            heirs[number] = place
    ends = np.cumsum(counts)
    return Former(data, Mix(walks, None), count_lengths(lengths), ends, firsts - (ends - counts), heirs)
