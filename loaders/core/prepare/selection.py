"""Which utterances are wanted, before their audio is read. Converting and `load_dataset` both decide here."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import batched
from typing import Any

from ..corpus import Note, Omission, Options, Source, Utterance, Workspace, damage
from ..tables import KeySet
from .account import Account

_BATCH = 1024


def select(source: Source[Any], workspace: Workspace, account: Account) -> Iterator[Utterance]:
    utterances = _distinct(source, workspace, account)
    return _limited(utterances, source.options, account) if source.options.limit else utterances


def _distinct(source: Source[Any], workspace: Workspace, account: Account) -> Iterator[Utterance]:
    seen, wants = KeySet(), cache(source.wants)
    for findings in batched(source.utterances(workspace), _BATCH, strict=False):
        is_new = iter(seen.add([(each.split, each.id) for each in findings if isinstance(each, Utterance)]))
        for finding in findings:
            if isinstance(finding, Utterance) and not next(is_new):
                cause = f"the id {finding.id} is listed more than once"
                finding = damage(finding.audio.file.path, cause, finding.id, finding.split)
            if isinstance(finding, Utterance):
                if wants(finding.split):
                    yield finding
            elif isinstance(finding, Note) or wants(finding.split):
                account.record(finding)


def _limited(utterances: Iterator[Utterance], options: Options, account: Account) -> Iterator[Utterance]:
    limited: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        if limit := options.limit_for(utterance.split):
            limited[utterance.split].append(utterance)
            if len(limited[utterance.split]) > 2 * limit:
                _keep_first(limited[utterance.split], limit, account)
        else:
            yield utterance
    for split, held in limited.items():
        _keep_first(held, options.limit_for(split), account)
        yield from held


def _keep_first(utterances: list[Utterance], limit: int | None, account: Account) -> None:
    utterances.sort(key=lambda utterance: utterance.id)
    for utterance in utterances[limit:]:
        account.record(Omission(utterance.id, utterance.split, "over the limit"))
    del utterances[limit:]
