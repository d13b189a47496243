"""What deserves a look before training, and whether the corpus is known to be that way."""

from dataclasses import dataclass
from typing import Any

from ...loaders.core.format import Index
from .profile import Profile

EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    id: str
    split: str
    detail: str = ""


@dataclass(frozen=True)
class Finding:
    kind: str
    count: int  # of what the summary starts with
    summary: str
    advice: str
    examples: list[Example]
    expected: bool = False


@dataclass(frozen=True)
class Unchecked:
    """So that silence is not taken for a clean result."""

    kind: str
    reason: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def names(profiles: list[Profile]) -> str:
    return ", ".join(profile.name for profile in profiles)


def original_settings(index: Index) -> dict[str, Any]:
    """Those of the first conversion, if this folder was made from other shards."""
    settings = index.settings
    while "made_from" in settings:
        settings = settings["made_from"]
    return settings
