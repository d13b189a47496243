"""The bars and labels of the page's charts."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .wording import counted, length_of_time

_BINS = 40
_MOST_SPEAKER_BARS = 60


class Chart(NamedTuple):
    title: str
    note: str
    bars: list[tuple[float, str]]  # each one's value, and what it says when pointed at
    axis: str  # whether `labels` are `ticks`, or name the bars at its `ends`
    labels: list[str]


def axis_end(values: np.ndarray) -> float:
    """A round number that all but the rarest outliers stay under."""
    top = 1.0 if np.isnan(values).all() else float(np.nanquantile(values, 0.999, method="higher"))
    unit = 10.0 ** math.floor(math.log10(top))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8, 10) if step * unit >= top)


def histogram(title: str, values: np.ndarray, end: float, unit: str) -> Chart | None:
    """The last bar also holds whatever lies past the end."""
    if not len(values := values[~np.isnan(values)]):
        return None
    counts, edges = np.histogram(np.minimum(values, end), _BINS, (0, end))
    edges[-1] = max(end, values.max())
    ticks = [f"{end * quarter / 4:g}" for quarter in range(4)] + [f"{end:g}" + "+" * int(edges[-1] > end)]
    bars: list[tuple[float, str]] = [
        (count, f"{low:.3g} to {high:.3g} {unit}: {counted(count, 'utterance')}")
        for count, low, high in zip(counts.tolist(), edges, edges[1:], strict=False)
    ]
    return Chart(title, f"{unit}, median {np.median(values):.1f}", bars, "ticks", ticks)


def speaker_hours(speakers: pa.Table) -> Chart | None:
    """Of many speakers, evenly spaced ranks stand for the rest."""
    ranks = np.linspace(0, len(speakers) - 1, min(len(speakers), _MOST_SPEAKER_BARS)).round().astype(int)
    shown = [speakers.slice(rank, 1).to_pylist()[0] for rank in ranks]
    bars = [(each["hours"], f"{each['speaker_id']}: {length_of_time(each['hours'])}") for each in shown]
    note = counted(len(speakers), "speaker") + f", {len(shown)} shown" * (len(shown) < len(speakers))
    ends = [label for _, label in bars[:1] + bars[1:][-1:]]
    return Chart("Hours per speaker", note, bars, "ends", ends) if bars else None
