"""Text that a model cannot learn from, or cannot produce."""

from collections.abc import Iterator

from .characters import code_point, is_syllable_or_ideograph, visible
from .concerns import CTC_FRAME_RATE, EXAMPLES, Concern, examples_of, utterances_in
from .profile import EVALUATION, TRAINING, Profile
from .wording import counted

_LARGE_SCRIPT = "In a script of thousands of characters, some are rare. Smaller units, such as bytes, cover them."


def too_much_text(profile: Profile) -> Iterator[Concern]:
    """CTC needs a frame for each character, and one more between two that are the same."""
    if rows := profile.rows.select(f"""
        SELECT id, split, duration, characters + doubled AS needed, floor(duration * {CTC_FRAME_RATE} + 1e-9) AS frames
        FROM rows WHERE needed > frames ORDER BY frames - needed, rowid"""):
        summary = f"{utterances_in(profile, rows)} with too much text for the audio"
        examples = examples_of(profile, rows, "needs {needed} frames, and {duration:.2f} s gives {frames:.0f}")
        yield Concern.of("too_much_text", len(rows), summary, examples)


def empty_text(profile: Profile) -> Iterator[Concern]:
    if rows := profile.rows.select("""
        SELECT id, split, role FROM rows
        WHERE has_words IS NOT true AND split IN (SELECT split FROM rows WHERE has_words NOTNULL) ORDER BY rowid"""):
        why = None if rows.select(f"FROM rows WHERE role != {EVALUATION}") else profile.traits.empty_evaluation_text
        summary = f"{utterances_in(profile, rows)} with empty text"
        yield Concern.of("empty_text", len(rows), summary, examples_of(profile, rows), why)


def evaluation_only(profile: Profile) -> Iterator[Concern]:
    def example(each: str) -> dict[str, str]:
        detail = f"has {visible(each)}" + f" ({code_point(each)})" * (visible(each) != code_point(each))
        return {"id": profile.alphabets[unseen[each]].examples[each], "split": unseen[each], "detail": detail}

    unseen, training = unseen_characters(profile), [profile.alphabets[name] for name in profile.named(TRAINING)]
    has_large_script = any(is_syllable_or_ideograph(each) for alphabet in training for each in alphabet.examples)
    for why in (None, _LARGE_SCRIPT):
        if found := [each for each in unseen if (has_large_script and is_syllable_or_ideograph(each)) == bool(why)]:
            shown = " ".join(map(visible, found[:20])) + " ..." * (len(found) > 20)
            summary = f"{counted(len(found), 'character')} only in evaluation: {shown}"
            yield Concern.of("evaluation_only_characters", len(found), summary, [*map(example, found[:EXAMPLES])], why)


def unseen_characters(profile: Profile) -> dict[str, str]:
    """Each character that only evaluation has, with the first split that has it."""
    seen = {each for name in profile.named(TRAINING) for each in profile.alphabets[name].examples}
    found = {each: name for name in reversed(profile.named(EVALUATION)) for each in profile.alphabets[name].examples}
    return {each: found[each] for each in sorted(found.keys() - seen)} if seen else {}
