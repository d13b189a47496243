"""Speakers, recordings and audio that occur where they should occur once."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.format import Index, hash_column
from ...loaders.core.tables import in_batches
from .findings import EXAMPLES, Example, Finding, Unchecked, counted, names, original_settings
from .profile import EVALUATION, TRAINING, Profile, recording_columns

_LEAK = "Scores on them flatter the model. Remove them from one side."
_NEW_VOICES = "Scores will be better than on new voices. If that matters, split by speaker."
# What each way to split Switchboard shares by design.
_SWITCHBOARD_SPEAKERS = "People took part in many calls, and these splits go by call. Use splits=speaker to part them."
_SWITCHBOARD_CALLS = {
    "speaker": "These splits go by speaker, so the two sides of a call can fall apart. Each side has its own channel.",
    "kaldi": "Kaldi's dev set ends after a fixed number of segments, in the middle of a call.",
}
_BATCH = 1 << 16


class _Rows:
    """Several splits that lie end to end in their table."""

    def __init__(self, profiles: list[Profile]) -> None:
        self.profiles = profiles
        self._starts = np.array([profile.first - profiles[0].first for profile in profiles])

    def parts(self, column: str) -> Iterator[pa.Table]:
        return (part for profile in self.profiles for part in profile.parts(column))

    def __getitem__(self, column: str) -> pa.ChunkedArray:
        return pa.concat_tables(self.parts(column))[column]

    def owners(self, rows: np.ndarray) -> np.ndarray:
        return self._starts.searchsorted(rows, "right") - 1

    def ids(self, rows: np.ndarray) -> pa.ChunkedArray:
        return self.profiles[0].table.take(self.profiles[0].first + rows)["id"]

    def example(self, row: int, detail: str = "") -> Example:
        rows = np.array([row])
        return Example(self.ids(rows)[0].as_py(), self.splits_of(rows), detail)

    def describe(self, row: int) -> str:
        example = self.example(row)
        return f"{example.id} in {example.split}"

    def splits_of(self, rows: np.ndarray) -> str:
        return names([self.profiles[number] for number in np.unique(self.owners(rows))])


def shared(index: Index, training: list[Profile], evaluation: list[Profile]) -> Iterator[Finding | Unchecked]:
    sides = _Rows(training), _Rows(evaluation)
    scheme = original_settings(index).get("splits") if index.source == "swb" else None
    if nameless := [profile for profile in training + evaluation if not len(profile.speakers)]:
        yield Unchecked("shared_speakers", f"Shared speakers: there are no speaker ids in {names(nameless)}.")
    elif scheme and pc.all(pc.starts_with(sides[1]["speaker_id"], "sw")).as_py():
        yield Unchecked("shared_speakers", "Shared speakers: without the LDC's tables, each call side counts as one.")
    is_by_call = scheme not in (None, "speaker")
    advice = _SWITCHBOARD_SPEAKERS if is_by_call else _NEW_VOICES
    yield from _shared(*sides, "speaker_id", "shared_speakers", "speaker", advice, is_by_call)
    if not recording_columns(index):
        yield Unchecked("shared_recordings", "Shared recordings: there is no column such as recording_id.")
    for column in recording_columns(index):
        reason = _SWITCHBOARD_CALLS.get(scheme or "")
        advice = reason or "The model hears the same room and topic in training. If that matters, split by recording."
        yield from _shared(*sides, column, "shared_recordings", "recording", advice, bool(reason))
    most = 0
    for column in index.audio_columns:
        noun = "clip" if column == "audio" else f"{column} clip"
        for finding in _shared(*sides, hash_column(column), "shared_audio", noun, _LEAK, False):
            if finding.count > most:  # a copied pair is told of once
                most = finding.count
                yield finding


def _shared(
    training: _Rows, evaluation: _Rows, column: str, kind: str, noun: str, advice: str, expected: bool
) -> Iterator[Finding]:
    values = evaluation[column]
    if values.null_count == len(values) or pa.types.is_nested(values.type):
        return
    matches, first = np.full(len(values), -1), 0
    for part in in_batches(training.parts(column), max(_BATCH, len(values))):
        found = pc.index_in(values, part[column], skip_nulls=True).fill_null(-1).to_numpy()
        matches = np.where((matches < 0) & (found >= 0), first + found, matches)
        first += len(part)
    rows = np.flatnonzero(matches >= 0)
    if not len(rows):
        return
    twins, firsts = np.unique(matches[rows], return_index=True)
    examples = []
    for twin, row in zip(twins[:EXAMPLES], rows[firsts].tolist(), strict=False):
        what = "same audio as" if kind == "shared_audio" else f"{noun} {values[row]}, as is"
        examples.append(evaluation.example(row, f"{what} {training.describe(twin)}"))
    summary = (
        f"{counted(len(twins), noun)} in both training and evaluation "
        f"({counted(len(rows), 'utterance')} of {evaluation.splits_of(rows)})"
    )
    yield Finding(kind, len(twins), summary, advice, examples, expected)


def duplicates(profiles: list[Profile]) -> Iterator[Finding]:
    """Apart from those that `shared` finds, for which training must come first.

    Only `audio` counts, since a clean clip may be paired with several noises.
    """
    rows = _Rows(profiles)
    copies, originals = _repeats(rows[hash_column("audio")].to_numpy())
    here, there = rows.owners(copies), rows.owners(originals)
    roles = np.array([profile.role or "" for profile in profiles])
    is_shared = (roles[here] == EVALUATION) & (roles[there] == TRAINING)
    # Mini LibriSpeech's `dev_clean_2` is drawn from `dev_clean`. A `test` drawn from `dev` is another matter.
    families = np.array([profile.name.partition("_")[0] for profile in profiles])
    is_subset = (here != there) & (families[here] == families[there])
    if is_subset.any():
        is_subset[is_subset] = pc.equal(rows.ids(copies[is_subset]), rows.ids(originals[is_subset])).to_numpy()
    for expected in (False, True):
        if len(chosen := np.flatnonzero((is_subset == expected) & ~is_shared)):
            yield _duplicates(rows, copies[chosen], originals[chosen], expected)


def _repeats(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose hash came before, and where it came first."""
    order = np.argsort(hashes, kind="stable")
    ranked = hashes[order]
    copies = np.sort(order[1:][ranked[1:] == ranked[:-1]])
    return copies, order[ranked.searchsorted(hashes[copies])]


def _duplicates(rows: _Rows, copies: np.ndarray, originals: np.ndarray, is_subset: bool) -> Finding:
    examples = [
        rows.example(copy, f"same audio as {rows.describe(original)}")
        for copy, original in zip(copies[:EXAMPLES], originals, strict=False)
    ]
    start = f"{counted(len(copies), 'utterance')} of {rows.splits_of(copies)}"
    if is_subset:
        summary = f"{start} also in {rows.splits_of(originals)}, under the same id"
        advice = "One split is drawn from the other. Use either, but not both together."
    else:
        summary = f"{start} with exactly the audio of another"
        advice = "Copies count twice, and where their texts differ one is wrong. Silent files also look like this."
    return Finding("duplicated_audio", len(copies), summary, advice, examples, is_subset)
