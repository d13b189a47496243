"""A position as plain JSON values, with enough about the data and the settings to refuse another stream's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec
import xxhash

from ..core.differences import differences
from ..core.errors import UsageError
from .catalog import Catalog
from .plan import Inherited, Leg, Limits, Mix, Position, Runs, Shape
from .version1 import OldState, unseen_rows

STATE_VERSION = 2
_WORDING = "{} was {!r} and is now {!r}"

type _Leg = tuple[int | None, float | None, int, int, int, bool, int, int]  # its limits, its shape, and the steps taken


class _Component(msgspec.Struct):
    name: str | None  # as given, so that data may move
    utterances: int
    fingerprint: str
    start: int
    end: int | None

    def __str__(self) -> str:
        return f"{self.name or 'a dataset'} of {self.utterances} utterances and fingerprint {self.fingerprint}"


class _State(msgspec.Struct):
    version: int
    epoch: int
    step: int
    history: list[_Leg]
    owed: list[int]
    inherited: OldState | None
    data: list[_Component]
    settings: dict[str, bool | int | float | None]

    def checksum(self) -> str:
        """Of the position. An edited one could replay to any rows."""
        times = [(component.start, component.end) for component in self.data]
        return xxhash.xxh32_hexdigest(json.dumps([self.epoch, self.step, self.history, self.owed, times]).encode())


@dataclass(frozen=True)
class States:
    """Writes and reads the states of one stream."""

    catalog: Catalog
    mix: Mix
    settings: dict[str, Any]

    def encode(self, position: Position) -> dict[str, Any]:
        legs: list[_Leg] = [(*leg.limits, *leg.shape, leg.taken) for leg in position.legs]
        old = position.inherited and position.inherited.state
        data = self._components(position)
        state = _State(
            STATE_VERSION, position.epoch, position.step, legs, list(position.owed), old, data, self.settings
        )
        return json.loads(msgspec.json.encode(state)) | {"checksum": state.checksum()}

    def decode(self, saved: Mapping[str, Any]) -> Position:
        try:
            saved = json.loads(json.dumps(dict(saved), default=lambda value: value.tolist()))  # as from NumPy or torch
            if saved["version"] > STATE_VERSION:
                raise UsageError(f"The stream state has version {saved['version']}. Upgrade speechshards.")
            if saved["version"] == 1:
                return self._migrate(msgspec.convert(saved, OldState, strict=False))
            if (state := msgspec.convert(saved, _State, strict=False)).checksum() != saved["checksum"]:
                raise ValueError
            return self._position(state)
        except UsageError:
            raise
        except LookupError, TypeError, ValueError, AttributeError:
            raise UsageError(
                "This is not a stream state, or it was edited. Pass what `state_dict()` returned."
            ) from None

    def _components(self, position: Position) -> list[_Component]:
        ends = position.ends or [None] * len(position.starts)
        parts = zip(
            self.catalog.components, self.catalog.fingerprints, self.mix.walks, position.starts, ends, strict=True
        )
        return [
            _Component(component.entry.name, len(walk.rows), f"{fingerprint}-{walk.block_rows}", start, end)
            for component, fingerprint, walk, start, end in parts
        ]

    def _position(self, state: _State) -> Position:
        self._check_settings(state.settings)
        legs = tuple(Leg(Limits(*leg[:2]), Shape(*leg[2:7]), leg[7]) for leg in state.history)
        now = self._components(Position(0, (0,) * len(self.mix.walks)))
        if [saved.fingerprint for saved in state.data] != [component.fingerprint for component in now]:
            return self._among_other_components(state, legs, now)
        starts, ends = tuple(c.start for c in state.data), tuple(c.end for c in state.data if c.end is not None)
        inherited = self._migrate(state.inherited).inherited if state.inherited else None
        return Position(state.epoch, starts, ends, legs, tuple(state.owed), inherited)

    def _among_other_components(self, state: _State, legs: tuple[Leg, ...], now: list[_Component]) -> Position:
        """Between epochs, components can be added and put in another order."""
        is_finished = bool(legs) and legs[-1].taken == legs[-1].shape.steps and not legs[-1].shape.deferred
        times, unclaimed = [0] * len(now), list(range(len(now)))
        for saved in state.data:
            same = [n for n in unclaimed if now[n].fingerprint == saved.fingerprint]
            if not same:
                found = ", ".join(str(now[n]) for n in unclaimed[:3]) or "nothing else"
                _refuse(f"other data ({saved}, where there is now {found})")
            unclaimed.remove(n := min(same, key=lambda n: now[n].name != saved.name))
            times[n] = saved.end if is_finished and saved.end is not None else saved.start
        if not is_finished and (legs or state.owed or state.inherited):
            _refuse("other data (datasets can be added or moved only between epochs)")
        return Position(state.epoch + is_finished, tuple(times))

    def _migrate(self, old: OldState) -> Position:
        self._check_settings(old.settings)
        rows, fingerprint = unseen_rows(old, self.catalog)
        if rows is None:
            was = {key: old.data[key] for key in ("utterances", "fingerprint")}
            now = {"utterances": len(self.catalog.lengths), "fingerprint": fingerprint}
            _refuse(f"other data ({differences(was, now, _WORDING)})")
        starts = (0,) * len(self.mix.walks)
        if not (old.history or old.unfinished):
            return Position(old.epoch, starts)
        inherited = Inherited(old, old.step, Runs.of(self.catalog.lengths, rows))
        return Position(old.epoch, starts, inherited=inherited)

    def _check_settings(self, saved: Mapping[str, Any]) -> None:
        if changes := differences({name: saved[name] for name in self.settings}, self.settings, _WORDING):
            _refuse(f"other settings ({changes})")


def _refuse(found: str) -> NoReturn:
    raise UsageError(
        f"The stream state was saved with {found}. "
        "Open the stream as it was then, or start an epoch afresh with `set_epoch`."
    )
