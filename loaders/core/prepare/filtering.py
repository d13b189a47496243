"""`--where`: leaving out the rows that do not meet a condition."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import pyarrow as pa

from ..audio import Encoding
from ..corpus import Omission, Source, Utterance
from ..format import GAIN, NUM_CHANNELS
from ..tables import Condition
from .account import UNWANTED, Account
from .rows import stored_schema

_FROM_AUDIO = {"duration", GAIN.name, NUM_CHANNELS.name}


class RowFilter:
    """It decides before the audio is encoded, unless the condition has a column that only the audio can tell."""

    def __init__(self, where: str | None, source: Source[Any], encoding: Encoding, account: Account) -> None:
        self._where, self._source, self._encoding, self._account = where, source, encoding, account

    def before_encoding(self, batch: Sequence[Utterance]) -> Sequence[Utterance]:
        if self._where is None or self._needs_audio:
            return batch
        schema = pa.schema(map(self._source.schema().field, self._condition.columns))
        kept = self._condition.mask(pa.Table.from_pylist([utterance.row() for utterance in batch], schema))
        self._account.omissions += (Omission(each.id, each.split, UNWANTED) for each in compress(batch, ~kept))
        return list(compress(batch, kept))

    def after_encoding(self, rows: pa.Table, split: str) -> pa.Table:
        if self._where is None or not self._needs_audio:
            return rows
        kept = self._condition.mask(rows)
        self._account.omissions += (Omission(each, split, UNWANTED) for each in rows["id"].filter(~kept).to_pylist())
        return rows.filter(kept)

    @cached_property
    def _condition(self) -> Condition:
        """Some sources know their columns only once they have begun to yield."""
        return Condition(str(self._where), stored_schema(self._source, self._encoding))

    @property
    def _needs_audio(self) -> bool:
        return not _FROM_AUDIO.isdisjoint(self._condition.columns)
