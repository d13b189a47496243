"""Speakers, recordings and audio that occur where they should occur once."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.shards.index import Index, hash_column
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


class _Rows:
    """Several splits, end to end."""

    def __init__(self, profiles: list[Profile]) -> None:
        self.profiles = profiles
        self.table = pa.concat_tables(profile.rows for profile in profiles)
        self.owners = np.repeat(np.arange(len(profiles), dtype=np.int32), [len(each.rows) for each in profiles])

    def example(self, row: int, detail: str = "") -> Example:
        return Example(self.table["id"][row].as_py(), self.profiles[self.owners[row]].name, detail)

    def describe(self, row: int) -> str:
        example = self.example(row)
        return f"{example.id} in {example.split}"

    def splits_of(self, rows: np.ndarray) -> str:
        return names([self.profiles[number] for number in np.unique(self.owners[rows])])


def shared(index: Index, training: list[Profile], evaluation: list[Profile]) -> Iterator[Finding | Unchecked]:
    sides = _Rows(training), _Rows(evaluation)
    scheme = original_settings(index).get("splits") if index.source == "swb" else None
    if nameless := [profile for profile in training + evaluation if not len(profile.speakers)]:
        yield Unchecked("shared_speakers", f"Shared speakers: there are no speaker ids in {names(nameless)}.")
    elif scheme and pc.all(pc.starts_with(sides[1].table["speaker_id"], "sw")).as_py():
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
    values = evaluation.table[column]
    if values.null_count == len(values) or pa.types.is_nested(values.type):
        return
    matches = pc.index_in(values, training.table[column], skip_nulls=True).fill_null(-1).to_numpy()
    rows = np.flatnonzero(matches >= 0)
    if not len(rows):
        return
    twins, firsts = np.unique(matches[rows], return_index=True)
    examples = []
    for twin, row in zip(twins[:EXAMPLES], rows[firsts], strict=False):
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
    _, firsts, groups = np.unique(rows.table[hash_column("audio")], return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[groups] != np.arange(len(groups)))
    originals = firsts[groups[copies]]
    here, there = rows.owners[copies], rows.owners[originals]
    roles = np.array([profile.role or "" for profile in profiles])
    is_shared = (roles[here] == EVALUATION) & (roles[there] == TRAINING)
    # Mini LibriSpeech's `dev_clean_2` is drawn from `dev_clean`. A `test` drawn from `dev` is another matter.
    families = np.array([profile.name.partition("_")[0] for profile in profiles])
    has_same_id = pc.equal(rows.table["id"].take(copies), rows.table["id"].take(originals)).to_numpy()
    is_subset = has_same_id & (families[here] == families[there])
    for expected in (False, True):
        if len(chosen := np.flatnonzero((is_subset == expected) & ~is_shared)):
            yield _duplicates(rows, copies[chosen], originals[chosen], expected)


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
