"""The report as plain text."""

import textwrap
from collections.abc import Iterator

from . import wording
from .profile import QUANTILES
from .wording import Facts, printable

_WIDTH = 100


def render_text(facts: Facts) -> str:
    sections = [
        [f"{facts['about']['title']}: {wording.totals(facts)}"],
        _table(wording.split_table(facts)),
        (line for name, text in wording.particulars(facts).items() for line in _wrap(text, f"{name}:".ljust(10))),
        _left_out(facts),
        _findings("Worth a look", [each for each in facts["findings"] if not each["expected"]])
        or [wording.NOTHING_FOUND],
        _findings("Expected in this data", [each for each in facts["findings"] if each["expected"]]),
        _not_checked(facts),
    ]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    durations = sum(width + 2 for width in widths[-len(QUANTILES) :]) - 2
    yield " duration, s ".center(durations, "-").rjust(sum(widths) + 2 * len(widths) - 2)
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])


def _left_out(facts: Facts) -> Iterator[str]:
    yield "Left out (see skipped.jsonl)" if facts["left_out"] else "Nothing was left out."
    for summary, examples in map(wording.omission, facts["left_out"]):
        yield from _wrap(summary, "  - ")
        yield from _wrap(examples, "      ")


def _findings(title: str, findings: list[Facts]) -> list[str]:
    lines = [title] if findings else []
    for finding in findings:
        lines += _wrap(finding["summary"], "  - ") + _wrap(finding["advice"], "    ")
        for example in finding["examples"]:
            detail = f": {example['detail']}" if example["detail"] else ""
            lines.append(f"      {example['id']} in {example['split']}{detail}")
    return lines


def _not_checked(facts: Facts) -> list[str]:
    lines = [line for each in facts["not_checked"] for line in _wrap(each["reason"], "  - ")]
    return ["Not checked", *lines] if lines else []


def _wrap(text: str, start: str) -> list[str]:
    """Ids and addresses stay whole, so that they can be copied."""
    wrapper = textwrap.TextWrapper(_WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(printable(text))
