"""The account of a reading: what was left out and why, and what else the user should hear."""

from collections import Counter, defaultdict
from typing import Any

from ..corpus import DAMAGED, TOO_LONG, TOO_SHORT, Note, Omission, Source
from ..errors import DamageError, DataError

UNWANTED = "does not meet the condition"
_CAUSES_SHOWN = 3


class Account:
    def __init__(self, omissions: list[Omission] | None = None) -> None:
        self.omissions = omissions or []
        self.notes: dict[tuple[str, int | None], set[str]] = defaultdict(set)

    def record(self, finding: Omission | Note) -> None:
        if isinstance(finding, Note):
            self.notes[finding.topic, finding.examples].add(finding.subject)
        else:
            self.omissions.append(finding)

    def refuse_damage(self, source: Source[Any]) -> None:
        causes: dict[str | None, dict[str | None, None]] = defaultdict(dict)
        for omission in self.omissions:
            if omission.reason == DAMAGED:
                causes[omission.file][omission.cause] = None
        lines = []
        for file, distinct in sorted(causes.items(), key=str):
            lines += [f"  {file}: {cause}" for cause in list(distinct)[:_CAUSES_SHOWN]]
            if len(distinct) > _CAUSES_SHOWN:
                lines.append(f"  {file}: and {len(distinct) - _CAUSES_SHOWN} more faults")
        if lines:
            count = "1 damaged file" if len(causes) == 1 else f"{len(causes)} damaged files"
            remedy = "Mend or replace them, or go on without them with --skip-damaged (skip_damaged=True in Python)."
            raise DamageError("\n".join((f"{count} in {source}:", *lines, remedy)))

    def refuse_missing_splits(self, source: Source[Any], found: set[str]) -> None:
        missing = [split for split in source.requested if split not in found]
        if missing or not found:
            reasons = Counter(each.reason for each in self.omissions if not missing or each.split in missing)
            left_out = "; ".join(f"{count} ({reason})" for reason, count in reasons.most_common())
            remedy = "none is within min_duration and max_duration, so widen those."
            remedy = "none meets the condition." if UNWANTED in reasons else remedy
            raise DataError(
                f"No utterances {'of ' + ', '.join(missing) + ' ' if missing else ''}found in {source}: "
                + (remedy if reasons.keys() & {TOO_SHORT, TOO_LONG, UNWANTED} else source.sought())
                + (f" Left out: {left_out}." if left_out else "")
            )

    def summary(self) -> list[str]:
        reasons = Counter((each.reason, each.format) for each in self.omissions)
        lines = [
            f"Left out{f' of {name}' if name else ''}: {count:,} ({reason})"
            for (reason, name), count in reasons.most_common()
        ]
        for (topic, examples), subjects in self.notes.items():
            shown = sorted(subjects)[:examples]
            more = len(subjects) - len(shown)
            lines.append(f"Note: {topic}: {', '.join(shown)}" + (f" and {more:,} more" if more else ""))
        return lines
