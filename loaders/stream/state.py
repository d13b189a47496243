"""A position as plain JSON values, with enough about the data and the settings to refuse another stream's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import msgspec
import xxhash

from ..core.differences import differences
from ..core.errors import UsageError
from .catalog import Catalog, Component
from .former import SavedComponent, describe, find_component, rebuild
from .plan import Former, Inherited, Leg, Limits, Mix, Position, Runs, Shape, Walk
from .version1 import OldState, unseen_rows

STATE_VERSION = 2
_WORDING = "{} was {!r} and is now {!r}"

type _Leg = tuple[int | None, float | None, int, int, int, bool, int, int]  # its limits, its shape, and the steps taken


class _State(msgspec.Struct):
    version: int
    epoch: int
    step: int
    history: list[_Leg]
    owed: list[int]
    inherited: OldState | None
    data: list[SavedComponent]
    starts: list[int]
    ends: list[int]
    settings: dict[str, bool | int | float | None]

    def checksum(self) -> str:
        """Of the position. An edited one could replay to any rows."""
        parts = [self.epoch, self.step, self.history, self.owed, self.starts, self.ends]
        return xxhash.xxh32_hexdigest(json.dumps(parts).encode())


@dataclass(frozen=True)
class States:
    """Writes and reads the states of one stream."""

    catalog: Catalog
    mix: Mix
    settings: dict[str, Any]

    def encode(self, position: Position) -> dict[str, Any]:
        legs: list[_Leg] = [(*leg.limits, *leg.shape, leg.taken) for leg in position.legs]
        old = position.inherited and position.inherited.state
        data = position.former.description if position.former else describe(self.catalog, self.mix)
        place = position.epoch, position.step, legs, list(position.owed), old
        state = _State(STATE_VERSION, *place, data, list(position.starts), list(position.ends), self.settings)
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

    def _position(self, state: _State) -> Position:
        self._check_settings(state.settings)
        legs = tuple(Leg(Limits(*leg[:2]), Shape(*leg[2:7]), leg[7]) for leg in state.history)
        position = Position(state.epoch, tuple(state.starts), tuple(state.ends), legs, tuple(state.owed))
        former = self._former(state.data)
        if state.inherited:
            return replace(position, former=former, inherited=self._inherit(state.inherited, former))
        return former.present_start(position) if former and not legs else replace(position, former=former)

    def _former(self, data: list[SavedComponent]) -> Former | None:
        """None if the data is as it was."""
        if data == describe(self.catalog, self.mix):
            return None
        seed = self.settings["seed"] if self.settings["shuffle"] else None
        return rebuild(data, self._find_components(data), self.catalog, self.mix, seed)

    def _find_components(self, data: list[SavedComponent]) -> list[int]:
        numbers, unclaimed = [], list(range(len(self.mix.walks)))
        for saved in data:
            if (number := find_component(saved, self.catalog, unclaimed)) is None:
                now = describe(self.catalog, self.mix)
                if any(now[n].utterances == saved.utterances for n in unclaimed):
                    _refuse(f"other data, or a `where` that kept other rows ({saved})")
                found = ", ".join(str(now[n]) for n in unclaimed[:3]) or "nothing else"
                _refuse(f"other data ({saved}, where there is now {found})")
            unclaimed.remove(number)
            numbers.append(number)
        return numbers

    def _migrate(self, old: OldState) -> Position:
        """It was saved before any append, and its epoch ends on the rows of that time."""
        self._check_settings(old.settings)
        former = self._former(list(map(self._before_appends, self.catalog.components, self.mix.walks, strict=True)))
        start, inherited = Position(old.epoch, (0,) * len(self.mix.walks)), self._inherit(old, former)
        return replace(start, former=former, inherited=inherited) if old.history or old.unfinished else start

    def _before_appends(self, component: Component, walk: Walk) -> SavedComponent:
        counts = [stored.first_count for stored in component.splits]
        return SavedComponent(
            component.entry.name, counts, self.catalog.fingerprint(component, counts), walk.block_rows
        )

    def _inherit(self, old: OldState, former: Former | None) -> Inherited:
        rows, fingerprint = unseen_rows(old, self.catalog)
        lengths = former.mix.walks[0].blocks.lengths if former else self.catalog.lengths
        if rows is None:
            was = {key: old.data[key] for key in ("utterances", "fingerprint")}
            now = {"utterances": len(lengths), "fingerprint": fingerprint}
            _refuse(f"other data ({differences(was, now, _WORDING)})")
        return Inherited(old, old.step, Runs.of(lengths, rows))

    def _check_settings(self, saved: Mapping[str, Any]) -> None:
        if changes := differences({name: saved[name] for name in self.settings}, self.settings, _WORDING):
            _refuse(f"other settings ({changes})")


def _refuse(found: str) -> NoReturn:
    raise UsageError(
        f"The stream state was saved with {found}. "
        "Open the stream as it was then, or start an epoch afresh with `set_epoch`."
    )
