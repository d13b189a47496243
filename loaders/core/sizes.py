"""Sizes in bytes, as users write them."""

import re

from .errors import UsageError


def parse_size(name: str, size: int | float | str) -> int:
    """`500MB` counts in thousands and `2GiB` in 1024s. `name` is the option, for the error."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower()):
        unit = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if count := int(float(match[1]) * unit):
            return count
    raise UsageError(f"{name}={size} is not valid: expected a size such as 500MB.")
