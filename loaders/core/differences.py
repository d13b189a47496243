"""Telling users how two sets of settings differ."""

from collections.abc import Mapping
from typing import Any


def differences(old: Mapping[str, Any], new: Mapping[str, Any], wording: str = "{}: {} there, {} here") -> str:
    """Empty if there are none. `wording` gets a key, its old value and its new one."""
    differing = (key for key in {**old, **new} if old.get(key) != new.get(key))
    return "; ".join(wording.format(key, old.get(key), new.get(key)) for key in differing)
