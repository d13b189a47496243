"""Text that a model cannot learn from, or cannot produce."""

from collections.abc import Iterator

import numpy as np

from ...loaders.core.format import Index
from .characters import code_point, is_syllable_or_ideograph, visible
from .findings import EXAMPLES, Example, Finding, Unchecked, counted, names
from .profile import EVALUATION, Profile

CTC_FRAME_RATE = 50  # wav2vec 2.0, HuBERT and most other models that spell


def too_much_text(profiles: list[Profile]) -> Iterator[Finding]:
    """CTC needs a frame for each character, and one more between two that are the same."""
    worst, affected, count = [], [], 0
    for profile in profiles:
        needed, seconds = profile["characters"] + profile["repeats"], profile["duration"]
        frames = np.floor(seconds * CTC_FRAME_RATE + 1e-9)
        rows = np.flatnonzero(needed > frames)
        for row in rows[np.argsort(frames[rows] - needed[rows], kind="stable")[:EXAMPLES]]:
            detail = f"needs {needed[row]} frames, and {seconds[row]:.2f} s gives {frames[row]:.0f}"
            worst.append((frames[row] - needed[row], Example(profile.id_at(row), profile.name, detail)))
        affected += [profile] * bool(len(rows))
        count += len(rows)
    if count:
        summary = f"{counted(count, 'utterance')} of {names(affected)} with too much text for the audio"
        advice = (
            f"A CTC loss over characters is infinite on them at {CTC_FRAME_RATE} frames a second. "
            "Mend their text or times, or leave them out; min_duration removes those that are merely tiny."
        )
        examples = [example for _, example in sorted(worst, key=lambda pair: pair[0])[:EXAMPLES]]
        yield Finding("too_much_text", count, summary, advice, examples)


def empty_text(index: Index, profiles: list[Profile]) -> Iterator[Finding | Unchecked]:
    if untranscribed := [profile for profile in profiles if not profile.has_text]:
        yield Unchecked("text", f"Text: there are no transcripts in {names(untranscribed)}.")
    blanks = [(profile, np.flatnonzero(profile["is_blank"])) for profile in profiles if profile.has_text]
    if not (blanks := [(profile, rows) for profile, rows in blanks if len(rows)]):
        return
    count, affected = sum(len(rows) for _, rows in blanks), [profile for profile, _ in blanks]
    examples = [
        Example(profile.id_at(row), profile.name) for profile, rows in blanks for row in rows[:EXAMPLES].tolist()
    ]
    expected = index.source == "ksponspeech" and all(profile.role == EVALUATION for profile in affected)
    advice = (
        "They hold only noise tags, and are kept because published scores count every row."
        if expected
        else "If they hold speech, the model learns to skip it, and scores are off. Listen, then mend or remove them."
    )
    summary = f"{counted(count, 'utterance')} of {names(affected)} with empty text"
    yield Finding("empty_text", count, summary, advice, examples[:EXAMPLES], expected)


def unseen_characters(training: list[Profile], evaluation: list[Profile]) -> dict[str, Profile]:
    """Each character that only evaluation has, with a split that has it."""
    seen = {character for profile in training for character in profile.characters}
    unseen = {each: profile for profile in reversed(evaluation) for each in profile.characters if each not in seen}
    return dict(sorted(unseen.items())) if seen else {}


def evaluation_only(unseen: dict[str, Profile], training: list[Profile]) -> Iterator[Finding]:
    has_large_script = any(is_syllable_or_ideograph(each) for profile in training for each in profile.characters)
    for expected in (False, True):
        characters = [each for each in unseen if (has_large_script and is_syllable_or_ideograph(each)) == expected]
        if not characters:
            continue
        examples = [
            Example(profile.id_at(profile.example_rows[each]), profile.name, f"has {_spelled(each)}")
            for each in characters[:EXAMPLES]
            for profile in [unseen[each]]
        ]
        shown = " ".join(map(visible, characters[:20])) + " ..." * (len(characters) > 20)
        summary = f"{counted(len(characters), 'character')} only in evaluation: {shown}"
        advice = (
            "In a script of thousands of characters, some are rare. Smaller units, such as bytes, cover them."
            if expected
            else "A model with the training alphabet cannot write them. Check that all text is normalised alike."
        )
        yield Finding("evaluation_only_characters", len(characters), summary, advice, examples, expected)


def _spelled(character: str) -> str:
    shown, code = visible(character), code_point(character)
    return code if shown == code else f"{shown} ({code})"
