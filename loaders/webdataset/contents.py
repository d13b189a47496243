"""What the tars hold, once all have been scanned: their columns, and a row for each sample."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..core.archives import LooseFile
from ..core.corpus import NO_AUDIO, TEXT_NAMES, Omission, Workspace, columns_called, damage
from ..core.corpus.columns import SPEAKER_NAMES, Fields, paths_called, value_at
from ..core.corpus.extras import Extras, conform
from ..core.corpus.imported import ImportOptions
from ..core.errors import DamageError, DataError
from ..core.format import checksum
from ..core.format.foreign import Layout
from ..core.workers import Task
from .scan import ListedSample, Scan

_SAMPLES_ASKED = 1000  # for the names of the text and the speaker
_BATCH = 1024


@dataclass(frozen=True)
class TarOptions(ImportOptions):
    audio_column: str | None = None  # a member's field, such as `noisy.flac`
    clean_audio_column: str | None = None
    text_column: str | None = None  # `txt`, `json.text`, or `none` where there are no transcripts
    speaker_column: str | None = None
    id_column: str | None = None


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
        members = _lower(options.audio_column), _lower(options.clean_audio_column)
        self._scans = {
            split: [Scan(tar, workspace.scratch, members, measures) for tar in tars[split]] for split in tars
        }
        scans = sorted(chain.from_iterable(self._scans.values()), key=lambda scan: -scan.tar.size)
        results = workspace.workers.run("Reading tars", [Task(scan.run, scan.tar.size) for scan in scans])
        self.compressed = {scan.tar for scan, is_compressed in zip(scans, results, strict=True) if is_compressed}

        listed = (sample for split in tars for scan in self._scans[split] for sample in scan.samples())
        first = list(islice((sample for sample in listed if sample.audio), _SAMPLES_ASKED))
        self.audio_columns = ["audio", "clean_audio"][: len(first[0].audio) if first else 1]
        text, speaker, own_id = _roles([sample.fields for sample in first], options, where)
        layout = Layout(*members, text, speaker, own_id)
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


def _roles(samples: list[Fields], options: TarOptions, where: str) -> Iterator[str | None]:
    """The paths of the text, the speaker and the id."""
    fields = {name: value for sample in samples for name, value in sample.items() if value is not None}
    fields = {name: None for sample in samples for name in sample} | fields
    choices = ", ".join(fields) or "none"
    for role, stated in (("text", options.text_column), ("speaker", options.speaker_column), ("id", options.id_column)):
        if not samples or (stated and stated.lower() == "none"):
            yield None
        elif stated:
            path = stated if stated in fields else stated.partition("json.")[2] or stated
            if not any(_has(sample, path) for sample in samples):
                raise DataError(f"{where}: its samples have no {stated} for {role}_column. They have: {choices}.")
            yield path
        elif role == "text":
            yield _usual_text(fields, where, choices)
        else:
            yield next(iter(columns_called(SPEAKER_NAMES * (role == "speaker"), list(fields))), None)


def _usual_text(fields: Fields, where: str, choices: str) -> str:
    """A list may be captions, as LAION's is, so it does not pass over a transcript that lies deeper."""
    paths = list(paths_called(TEXT_NAMES, fields))
    if "txt" in fields:
        return "txt"
    outer = [path for path in paths if path in fields]
    rivals = outer if outer and not isinstance(fields[outer[0]], list) else paths
    if len(rivals) > 1:
        names = " and ".join(f"json.{path}" for path in rivals)
        raise DataError(f"{where}: {names} could each hold the text. Choose with --set text_column=NAME.")
    if not rivals:
        raise DataError(
            f"{where}: none of its samples' fields ({choices}) is known to hold the text. Add --set "
            "text_column=json.NAME, or text_column=none if there are no transcripts. If those are in a manifest, "
            "as NeMo's are, give that to `speechshards convert manifest`."
        )
    return rivals[0]


def _has(fields: Fields, path: str) -> bool:
    try:
        value_at(fields, path)
    except KeyError:
        return False
    return True


def _lower(field: str | None) -> str | None:
    return field and field.lower().lstrip(".")
