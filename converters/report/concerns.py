"""What a check says of the rows that it found."""

from dataclasses import dataclass

from ...loaders.core.tables import Table
from .profile import Profile
from .wording import counted

EXAMPLES = 3
CTC_FRAME_RATE = 50  # wav2vec 2.0, HuBERT and most other models that spell
_ADVICE = {
    "shared_speakers": "Scores will be better than on new voices. If that matters, split by speaker.",
    "shared_recordings": "The model hears the same room and topic in training. If that matters, split by recording.",
    "shared_audio": "Scores on them flatter the model. Remove them from one side.",
    "duplicated_audio": "Copies count twice, and where their texts differ one is wrong. "
    "Silent files also look like this.",
    "too_much_text": f"A CTC loss over characters is infinite on them at {CTC_FRAME_RATE} frames a second. "
    "Mend their text or times, or leave them out; min_duration removes those that are merely tiny.",
    "evaluation_only_characters": "A model with the training alphabet cannot write them. "
    "Check that all text is normalised alike.",
    "empty_text": "If they hold speech, the model learns to skip it, and scores are off. "
    "Listen, then mend or remove them.",
}


@dataclass(frozen=True)
class Concern:
    """One of a report's `findings`."""

    kind: str
    count: int  # of what the summary starts with
    summary: str
    advice: str
    examples: list[dict[str, str]]
    expected: bool

    @classmethod
    def of(cls, kind: str, count: int, summary: str, examples: list[dict[str, str]], why: str | None = None) -> Concern:
        """`why` it is to be expected, if it is, stands in for the advice."""
        return cls(kind, count, summary, why or _ADVICE[kind], examples, bool(why))


def utterances_in(profile: Profile, rows: Table) -> str:
    return f"{counted(len(rows), 'utterance')} of {splits_in(profile, rows)}"


def splits_in(profile: Profile, rows: Table, column: str = "split") -> str:
    numbers = rows.select(f"SELECT DISTINCT {column} FROM rows ORDER BY {column}")
    return ", ".join(profile.splits[number] for (number,) in numbers.values())


def examples_of(profile: Profile, rows: Table, detail: str = "") -> list[dict[str, str]]:
    """`detail` is a format over the columns."""
    examples = []
    for row in rows.read(last=EXAMPLES).to_pylist():
        row |= {column: profile.splits[row[column]] for column in ("split", "twin_split") if column in row}
        examples.append({"id": row["id"], "split": row["split"], "detail": detail.format_map(row)})
    return examples
