"""Which rows a stream keeps, and how long they are in its plan."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...core.errors import UsageError
from ...core.tables import Condition
from ..plan import TICKS
from .components import Component
from .splits import resampled_length


@dataclass(frozen=True)
class Selection:
    rate: int
    min_duration: float | None
    max_duration: float | None
    where: str | None

    def ticks(self, frames: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Rounded up, so that a batch that fits in ticks fits in samples. 0 for a row that is too short or too long."""
        is_stored_rate = len(rates) == 1 and rates[0] == self.rate
        samples = frames if is_stored_rate else resampled_length(frames, rates.astype(np.int64), self.rate)
        ticks = np.maximum((samples * TICKS + (self.rate - 1)) // self.rate, 1)
        if self.min_duration is not None:
            ticks[frames / rates < self.min_duration] = 0
        if self.max_duration is not None:
            ticks[frames / rates > self.max_duration] = 0
        return ticks

    def conditions(self, component: Component) -> list[Condition]:
        """The stream's and the entry's."""
        if not (texts := [text for text in (self.where, component.entry.where) if text is not None]):
            return []
        stored = component.splits[0]
        schema = pa.schema(map(stored.table.schema().field, stored.index.columns))
        try:
            return [Condition(text, schema) for text in texts]
        except UsageError as error:
            raise component.entry.error(str(error)) from None

    def in_words(self, component: Component) -> str:
        limits = {"min_duration": self.min_duration, "max_duration": self.max_duration, "where": self.where}
        given = [*limits.items(), ("where", component.entry.where)]
        return " and ".join(f"{name}={value!r}" for name, value in given if value is not None)
