"""What the tars hold, once all have been scanned: their columns, and a row for each sample."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..core.archives import LooseFile
from ..core.corpus import NO_AUDIO, Omission, Workspace, damage
from ..core.corpus.columns import Fields
from ..core.corpus.extras import Extras, conform
from ..core.errors import DamageError
from ..core.format import checksum
from ..core.workers import Task
from .listed import ListedSample
from .options import TarOptions
from .scan import Scan

_SAMPLES_ASKED = 1000  # for the names of the text and the speaker
_BATCH = 1024


class Row(NamedTuple):
    tar: LooseFile
    sample: ListedSample
    common: dict[str, Any]
    extras: Fields


class Contents:
    def __init__(
        self, where: str, tars: dict[str, list[LooseFile]], options: TarOptions, workspace: Workspace, measures: bool
    ) -> None:
        """`tars` are by split."""
        scan_of = partial(Scan, scratch=workspace.scratch, members=options.audio_fields(), measures=measures)
        self._scans = {split: list(map(scan_of, tars[split])) for split in tars}
        scans = sorted(chain.from_iterable(self._scans.values()), key=lambda scan: -scan.tar.size)
        results = workspace.workers.run("Reading tars", [Task(scan.run, scan.tar.size) for scan in scans])
        self.compressed = {scan.tar for scan, is_compressed in zip(scans, results, strict=True) if is_compressed}

        listed = (sample for split in tars for scan in self._scans[split] for sample in scan.samples())
        first = list(islice((sample for sample in listed if sample.audio), _SAMPLES_ASKED))
        self.audio_columns = ["audio", "clean_audio"][: len(first[0].audio) if first else 1]
        layout = options.layout([sample.fields for sample in first], where)
        self.layouts = dict.fromkeys(tars, layout)

        extras = Extras()
        are_repeated = {split: self._survey(split, extras) for split in tars}
        self.extra_columns = extras.settle(
            lambda: ([row.extras for row in batch] for split in tars for batch in self._batches(split)),
            self.audio_columns,
        )
        self.layouts = {
            split: replace(layout, ids_have_tar=are_repeated[split], changes=extras.changes) for split in tars
        }

    def findings(self, split: str) -> Iterator[Row | Omission]:
        """In stored order."""
        layout = self.layouts[split]
        for scan in self._scans[split]:
            tar, ids = scan.tar, set[str]()
            for sample in scan.samples():
                try:
                    if sample.key is None or sample.damage:
                        raise DamageError(sample.damage)
                    if not sample.audio:
                        yield Omission(sample.key, split, NO_AUDIO, tar.path)
                        continue
                    if len(sample.audio) != len(self.audio_columns):
                        raise DamageError("only some samples have a clean side. Add --set clean_audio_column=none")
                    common, extras = layout.row(tar.path, sample.key, sample.fields)
                    if common["id"] in ids:
                        raise DamageError(f"the id {common['id']} is listed more than once")
                except DamageError as error:
                    yield damage(tar.path, f"{sample.key}: {error}" if sample.key else error, sample.key, split)
                else:
                    ids.add(common["id"])
                    yield Row(tar, sample, common, conform(extras, layout.changes))

    def _batches(self, split: str) -> Iterator[tuple[Row, ...]]:
        return batched((each for each in self.findings(split) if isinstance(each, Row)), _BATCH, strict=False)

    def _survey(self, split: str, extras: Extras) -> bool:
        """Shows its fields to `extras`. True if its tars have ids in common."""
        hashes = array("Q")
        for batch in self._batches(split):
            extras.see([row.extras for row in batch])
            hashes.extend(checksum(row.common["id"].encode()) for row in batch)
        ranked = np.sort(hashes)
        return bool((ranked[1:] == ranked[:-1]).any())
