"""What a batch holds: audio, stored columns, and the names and tags of a mixture."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...core.errors import DataError
from .components import Component

_NAME = "\0dataset"  # in a row, where no stored column can have it


class BatchColumns(NamedTuple):
    audio: list[str]
    channels: tuple[int, ...]  # that dimension of the audio, where a dataset keeps its channels
    others: dict[str, str]  # their keys in a batch, and their names in a row
    labels: dict[str, dict[str, Any]]  # what is added to the rows of each component, by its name


def choose_columns(components: list[Component], wanted: Sequence[str] | None, is_mixture: bool) -> BatchColumns:
    firsts = [component.splits[0] for component in components]
    audio = list(dict.fromkeys(column for stored in firsts for column in stored.index.audio_columns))
    columns = [column for stored in firsts for column in stored.index.columns]
    others = {column: column for column in (*columns, *(tag for each in components for tag in each.entry.tags))}
    # Without names, a stored `dataset` says more than those of the folders.
    is_named = is_mixture and ("dataset" not in others or any(each.entry.name for each in components))
    for key in ("lengths", "dataset") if is_named else ("lengths",):
        if key in others:
            free = f"stored_{key}"
            while free in others:
                free = f"stored_{free}"
            others[free] = others.pop(key)
    if is_named:
        others["dataset"] = _NAME

    if wanted is not None:
        wanted, known = [wanted] if isinstance(wanted, str) else wanted, [*audio, *others]
        if unknown := [column for column in wanted if column not in (*known, *others.values())]:
            raise DataError(f"{firsts[0].folder}: has no column {unknown[0]!r}. Choose from: {', '.join(known)}.")
        audio = [column for column in audio if column in ("audio", *wanted)]
        others = {key: column for key, column in others.items() if key in ("id", *wanted) or column in wanted}
    for stored in firsts:
        if absent := [column for column in audio if column not in stored.index.audio_columns]:
            raise DataError(
                f"{stored.folder}: has no {absent[0]}, unlike another dataset. Leave it out with `columns=`."
            )
    kept = [max(stored.split.channels) for each in components for stored in each.splits if stored.index.keeps_channels]
    labels = {each.name: {**each.entry.tags, _NAME: each.name} for each in components}
    return BatchColumns(audio, (max(kept),) if kept else (), others, labels)
