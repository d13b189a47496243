"""From weights, a temperature and `epoch_hours` to how far an epoch goes through each component."""

from typing import NamedTuple

from ..core.errors import UsageError
from .catalog import Catalog
from .plan import TICKS, Mix, Walk
from .settings import number

_HOUR = 3600 * TICKS


class Share(NamedTuple):
    """One component, in an average epoch."""

    name: str
    hours: float  # that it has
    share: float  # of the epoch's seconds
    repeats: float  # how often the epoch goes through it


def make_mix(catalog: Catalog, seed: int | None, temperature: float | None, epoch_hours: float | None) -> Mix:
    walks, keys = [], walk_keys(catalog.fingerprints, seed)
    for component, rows, key in zip(catalog.components, catalog.rows, keys, strict=True):
        size = sum(int(stored.shard_sizes.sum()) for stored in component.splits)
        walks.append(Walk(catalog.lengths, rows, size // len(rows), key))

    durations, first = [walk.duration for walk in walks], catalog.components[0].entry
    if first.weight is not None and temperature is not None:
        raise first.error("has a weight, and the stream has a `temperature`. Give one or the other.")
    if first.weight is not None:
        weights = [component.entry.weight or 0 for component in catalog.components]
        parts = [round(weight / max(weights) * 2**40) for weight in weights]
    elif temperature is not None:
        power, most = 1 / number("temperature", temperature, may_be_zero=False), max(durations)
        parts = [round((duration / most) ** power * most) for duration in durations]
    elif epoch_hours is not None:
        parts = durations
    else:
        return Mix(walks, None)

    total = sum(durations)
    if epoch_hours is not None:
        total = round(number("epoch_hours", epoch_hours, may_be_zero=False) * _HOUR)
    if not any(quotas := tuple(total * part // sum(parts) for part in parts)):
        raise UsageError(f"epoch_hours is {epoch_hours}, which is too short for any utterance.")
    return Mix(walks, quotas)


def walk_keys(fingerprints: list[str], seed: int | None) -> list[object | None]:
    """The order goes by the rows, not by the place in the list. Twins, such as a noisy copy, get different ones."""
    return [None if seed is None else (seed, each, fingerprints[:n].count(each)) for n, each in enumerate(fingerprints)]


def shares(catalog: Catalog, mix: Mix) -> list[Share]:
    quotas = mix.quotas or [walk.duration for walk in mix.walks]
    return [
        Share(component.name, walk.duration / _HOUR, quota / sum(quotas), quota / walk.duration)
        for component, walk, quota in zip(catalog.components, mix.walks, quotas, strict=True)
    ]


def as_table(rows: list[Share]) -> str:
    width = max(len("dataset"), *(len(row.name) for row in rows))
    lines = [f"{'dataset':{width}}  {'hours':>10}  {'in an epoch':>11}  {'share':>6}  {'repeats':>7}"]
    lines += (
        f"{name:{width}}  {hours:10,.2f}  {hours * repeats:11,.2f}  {share:6.1%}  {repeats:7.2f}"
        for name, hours, share, repeats in rows
    )
    return "\n".join(lines)
