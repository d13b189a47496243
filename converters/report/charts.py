"""Bar charts. Only the bars are SVG, so that the labels keep their size at any width."""

import math

import numpy as np
import pyarrow as pa

from .findings import counted
from .markup import Markup, tag
from .wording import length_of_time

_BINS = 40
_MOST_SPEAKER_BARS = 60


def axis_end(values: np.ndarray) -> float:
    """A round number that all but the rarest outliers stay under."""
    top = float(np.quantile(values, 0.999, method="higher")) if len(values) else 1.0
    unit = 10.0 ** math.floor(math.log10(top))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8, 10) if step * unit >= top)


def histogram(title: str, values: np.ndarray, end: float, unit: str) -> Markup:
    """The last bar also holds whatever lies past the end."""
    counts, edges = np.histogram(np.minimum(values, end), _BINS, (0, end))
    spans = [f"{edges[number]:.3g} to {edges[number + 1]:.3g}" for number in range(_BINS)]
    ticks = [f"{end * quarter / 4:g}" for quarter in range(5)]
    if values.max() > end:
        spans[-1], ticks[-1] = f"{edges[-2]:.3g} to {values.max():.3g}", f"{end:g}+"
    tips = [f"{span} {unit}: {counted(count, 'utterance')}" for span, count in zip(spans, counts.tolist(), strict=True)]
    return _chart(title, f"{unit}, median {np.median(values):.1f}", counts, tips, tag("div.ticks", *_spans(ticks)))


def speaker_hours(speakers: pa.Table) -> Markup:
    """Of many speakers, evenly spaced ranks stand for the rest."""
    ranks = np.linspace(0, len(speakers) - 1, min(len(speakers), _MOST_SPEAKER_BARS)).round().astype(int)
    shown = speakers.take(ranks)
    hours = shown["duration"].to_numpy() / 3600
    tips = [
        f"{name}: {length_of_time(each)}" for name, each in zip(shown["speaker_id"].to_pylist(), hours, strict=True)
    ]
    note = counted(len(speakers), "speaker") + f", {len(shown)} shown" * (len(shown) < len(speakers))
    return _chart("Hours per speaker", note, hours, tips, tag("div.ends", *_spans(tips[:1] + tips[1:][-1:])))


def _chart(title: str, note: str, values: np.ndarray, tips: list[str], axis: Markup) -> Markup:
    heights = np.maximum(values / values.max() * 100, 2)  # a lone outlier must still show
    gap = 0.08 if len(values) > 8 else 0.25
    bars = (
        tag("rect", tag("title", tip), x=x + gap, width=1 - 2 * gap, y=f"{100 - height:.1f}", height=f"{height:.1f}")
        for x, (value, height, tip) in enumerate(zip(values, heights, tips, strict=True))
        if value
    )
    box = f"0 0 {len(values)} 100"
    picture = tag("svg", *bars, viewBox=box, preserveAspectRatio="none", role="img", aria_label=f"{title}: {note}")
    return tag("figure.chart", tag("figcaption", tag("b", title), " ", tag("span.quiet", note)), picture, axis)


def _spans(texts: list[str]) -> list[Markup]:
    return [tag("span", text) for text in texts]
