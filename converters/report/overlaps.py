"""Speakers, recordings and audio that occur where they should occur once."""

from collections.abc import Iterator

from ...loaders.core.tables import Table
from .concerns import Concern, examples_of, splits_in, utterances_in
from .profile import EVALUATION, TRAINING, Profile
from .wording import counted

_LEAKED = f"role = {EVALUATION} AND twin_role = {TRAINING}"
_SUBSET = "One split is drawn from the other. Use either, but not both together."


def overlaps(profile: Profile) -> Iterator[Concern]:
    for kind, column, noun, why in (
        ("shared_speakers", "speaker_id", "speaker", profile.traits.shared_speakers),
        ("shared_recordings", "recording", "recording", profile.traits.shared_recordings),
    ):
        if column in profile.rows.schema.names:
            leaks = _repeats(profile, column, _LEAKED)
            yield from _shared(profile, kind, leaks, noun, f"{noun} {{{column}}}, as is", why)
    copies, most = [_repeats(profile, f"hash_{number}") for number in range(len(profile.index.audio_columns))], 0
    for column, its_copies in zip(profile.index.audio_columns, copies, strict=True):
        noun, leaks = "clip" if column == "audio" else f"{column} clip", its_copies.select(f"FROM rows WHERE {_LEAKED}")
        for concern in _shared(profile, "shared_audio", leaks, noun, "same audio as"):
            if concern.count > most:  # a copied pair is told of once
                most = concern.count
                yield concern
    yield from _duplicates(profile, copies[0])  # a clean clip may be paired with several noises


def _repeats(profile: Profile, column: str, condition: str = "true") -> Table:
    """The rows whose value came before. The row that had it first is their twin."""
    return profile.rows.select(f"""
        SELECT id, split, role, {column}, twin, twin_id, twin_split, twin_role FROM rows
        JOIN (SELECT {column}, min(rowid) AS twin FROM rows GROUP BY {column} HAVING count(*) > 1) USING ({column})
        JOIN (SELECT rowid AS twin, id AS twin_id, split AS twin_split, role AS twin_role FROM rows) USING (twin)
        WHERE rows.rowid > twin AND {condition} ORDER BY rows.rowid""")


def _shared(
    profile: Profile, kind: str, leaks: Table, noun: str, likeness: str, why: str | None = None
) -> Iterator[Concern]:
    if leaks:
        firsts = leaks.select("FROM rows WHERE rowid IN (SELECT min(rowid) FROM rows GROUP BY twin) ORDER BY twin")
        summary = f"{counted(len(firsts), noun)} in both training and evaluation ({utterances_in(profile, leaks)})"
        examples = examples_of(profile, firsts, likeness + " {twin_id} in {twin_split}")
        yield Concern.of(kind, len(firsts), summary, examples, why)


def _duplicates(profile: Profile, copies: Table) -> Iterator[Concern]:
    # A `dev_clean_2` may be drawn from `dev_clean`. A `test` drawn from `dev` is another matter.
    stems = [name.partition("_")[0] for name in profile.splits]
    family = list(map(stems.index, stems))
    is_subset = f"id = twin_id AND split != twin_split AND {family}[split + 1] = {family}[twin_split + 1]"
    for why in (None, _SUBSET):
        if rows := copies.select(f"FROM rows WHERE NOT ({_LEAKED}) AND ({is_subset}) = {bool(why)}"):
            what = "with exactly the audio of another"
            if why:
                what = f"also in {splits_in(profile, rows, 'twin_split')}, under the same id"
            examples = examples_of(profile, rows, "same audio as {twin_id} in {twin_split}")
            yield Concern.of("duplicated_audio", len(rows), f"{utterances_in(profile, rows)} {what}", examples, why)
