"""Which utterances are kept. Converting and `load_dataset` both decide here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..corpus import TOO_LONG, TOO_SHORT, Note, Omission, Options, Source, Utterance, damage
from ..tables.overflow import OverflowDict
from .account import Account
from .scanner import Scanner


def select(source: Source[Any], workspace: Scanner, account: Account) -> Iterator[Utterance]:
    """All that can be decided without reading audio."""
    seen = OverflowDict()
    limited: dict[str, list[Utterance]] = defaultdict(list)
    for finding in source.utterances(workspace):
        if not isinstance(finding, Note) and not source.wants(finding.split):
            continue
        if not isinstance(finding, Utterance):
            account.record(finding)
        elif not seen.add(f"{finding.split}/{finding.id}"):
            cause = f"the id {finding.id} is listed more than once"
            account.record(damage(finding.audio.file.path, cause, finding.id, finding.split))
        elif source.options.limit and (limit := source.options.limit_for(finding.split)):
            limited[finding.split].append(finding)
            if len(limited[finding.split]) > 2 * limit:
                _keep_first(limited[finding.split], limit, account)
        else:
            yield finding
    for split, utterances in limited.items():
        _keep_first(utterances, source.options.limit_for(split), account)
        yield from utterances


def _keep_first(utterances: list[Utterance], limit: int | None, account: Account) -> None:
    utterances.sort(key=lambda utterance: utterance.id)
    for utterance in utterances[limit:]:
        account.record(Omission(utterance.id, utterance.split, "over the limit"))
    del utterances[limit:]


def objection(
    utterance_id: str, split: str, files: Sequence[str], outcomes: Sequence[Any], options: Options
) -> Omission | None:
    """Why an utterance whose audio has been read is not kept.

    It has an outcome for each of its files: the cause of damage, or (frames, rate, seconds in the source).
    """
    for file, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, str):
            return damage(file, outcome, utterance_id, split)
        if outcome != outcomes[0]:
            lengths = " and ".join(f"{seconds:.5f} s at {rate} Hz" for _, rate, seconds in (outcome, outcomes[0]))
            return damage(file, f"it and its other side differ in length: {lengths}", utterance_id, split)
    frames, rate, _ = outcomes[0]
    if options.min_duration is not None and frames / rate < options.min_duration:
        return Omission(utterance_id, split, TOO_SHORT)
    if options.max_duration is not None and frames / rate > options.max_duration:
        return Omission(utterance_id, split, TOO_LONG)
    return None
