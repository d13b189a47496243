"""A position as plain JSON values, with enough about the data and the settings to refuse another stream's."""

from collections.abc import Mapping
from typing import Any

from ..core.differences import differences
from ..core.errors import UsageError
from .schedule import Legs, Position

STATE_VERSION = 1
_WORDING = "{} was {!r} and is now {!r}"

type Identity = dict[str, dict[str, Any]]  # "data" and "settings": everything but the position that decides the order


def encode_state(position: Position, identity: Identity) -> dict[str, Any]:
    return {
        "version": STATE_VERSION,
        "epoch": position.epoch,
        "step": position.step,
        "history": [list(leg) for leg in position.legs],
        "unfinished": [[list(leg) for leg in legs] for legs in position.unfinished],
        **{part: dict(values) for part, values in identity.items()},
    }


def decode_state(state: Mapping[str, Any], identity: Identity) -> Position:
    try:
        version = state["version"]
        if version <= STATE_VERSION:
            position = Position(_count(state["epoch"]), _legs(state["history"]), tuple(map(_legs, state["unfinished"])))
            if position.step != state["step"] or len(position.unfinished) > position.epoch:
                raise ValueError
            changes = {part: differences(state[part], now, _WORDING) for part, now in identity.items()}
    except LookupError, TypeError, ValueError:
        raise UsageError("This is not a stream state, or it was edited. Pass what `state_dict()` returned.") from None
    if version > STATE_VERSION:
        raise UsageError(f"The stream state has version {version}. Upgrade speechshards.")
    if any(changes.values()):
        found = " and ".join(f"other {part} ({text})" for part, text in changes.items() if text)
        raise UsageError(
            f"The stream state was saved with {found}. "
            "Open the stream as it was then, or start an epoch afresh with `set_epoch`."
        )
    return position


def _legs(legs: Any) -> Legs:
    return tuple((_count(world_size, 1), _count(steps, 1)) for world_size, steps in legs)


def _count(value: Any, least: int = 0) -> int:
    if value != int(value) or value < least:
        raise ValueError
    return int(value)
