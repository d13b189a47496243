"""The report as plain text."""

import textwrap
from collections.abc import Iterator

from ...loaders.core.printable import printable
from . import wording
from .profile import QUANTILES
from .wording import Facts

_WIDTH = 100


def render_text(facts: Facts) -> str:
    not_checked = [line for each in facts["not_checked"] for line in _wrap(each["reason"], "  - ")]
    sections = [
        [f"{facts['about']['title']}: {wording.totals(facts)}"],
        _table(wording.split_table(facts)),
        (line for name, text in wording.particulars(facts).items() for line in _wrap(text, f"{name}:".ljust(10))),
        _titled(
            f"Where {(facts['where'] or {}).get('condition')}", *(f"  {line}" for line in wording.selection(facts))
        ),
        _titled("Left out (see skipped.jsonl)", *_left_out(facts)) or ["Nothing was left out."],
        _titled("Worth a look", *_findings(facts, expected=False)) or [wording.NOTHING_FOUND],
        _titled("Expected in this data", *_findings(facts, expected=True)),
        _titled("Not checked", *not_checked),
    ]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    durations = sum(width + 2 for width in widths[-len(QUANTILES) :]) - 2
    yield " duration, s ".center(durations, "-").rjust(sum(widths) + 2 * len(widths) - 2)
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])


def _left_out(facts: Facts) -> Iterator[str]:
    for summary, examples in map(wording.omission, facts["left_out"]):
        yield from _wrap(summary, "  - ") + _wrap(examples, "      ")


def _findings(facts: Facts, expected: bool) -> Iterator[str]:
    for finding in (each for each in facts["findings"] if each["expected"] == expected):
        yield from _wrap(finding["summary"], "  - ") + _wrap(finding["advice"], "    ")
        yield from (f"      {each['id']} {wording.whereabouts(each)}" for each in finding["examples"])


def _titled(title: str, *lines: str) -> list[str]:
    return [title, *lines] if lines else []


def _wrap(text: str, start: str) -> list[str]:
    """Ids and addresses stay whole, so that they can be copied."""
    wrapper = textwrap.TextWrapper(_WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(printable(text))
