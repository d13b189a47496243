"""What a command says when it ends, on standard error."""

import sys
from typing import TYPE_CHECKING

from ..loaders.core.printable import printable

if TYPE_CHECKING:
    from ..converters.conversion import Conversion
    from ..converters.curation.annotate import Annotation
    from ..loaders.core.format import Index


def tell(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def tell_conversion(conversion: Conversion, out: str) -> None:
    from ..loaders.core.format import remarks_in_words

    rows = [("split", "utterances", "hours", "shards", "formats")]
    for name, split in conversion.index.splits.items():
        hours, formats = f"{split.seconds / 3600:,.3f}", ", ".join(split.formats)
        rows.append((name, f"{split.utterances:,}", hours, str(len(split.shards)), formats))
    width = max(len(row[0]) for row in rows)
    lines = ["{:<{width}}  {:>10}  {:>9}  {:>6}  {}".format(*row, width=width) for row in rows]
    if remarks := remarks_in_words(split.remarks for split in conversion.index.splits.values()):
        lines.append(f"Audio: {remarks}")
    lines += conversion.account.summary()
    if conversion.account.omissions:
        lines.append(f"What was left out is listed in {_shown(out)}/skipped.jsonl.")
    lines.append(f"{_shown(out)} was already up to date." if conversion.was_up_to_date else f"Wrote {_shown(out)}.")
    tell("\n".join(lines))


def tell_annotation(done: Annotation, out: str) -> None:
    total = sum(split.utterances for split in done.index.splits.values())
    lines = [f"Added {', '.join(done.added)} to {done.matched:,} of {total:,} utterances."] if done.added else []
    if done.changed:
        lines.append(f"Changed {done.changed:,} of {total:,} utterances. Shards written again: {done.rewritten}.")
    ending = f"Wrote {_shown(out)}." if lines else f"{_shown(out)} has these values already."
    tell("\n".join((*lines, *done.account.summary(), ending)))


def tell_intact(index: Index, out: str) -> None:
    splits = index.splits.values()
    utterances, shards = sum(split.utterances for split in splits), sum(len(split.shards) for split in splits)
    tell(f"{_shown(out)} is intact: {utterances:,} utterances, {shards} shard{'s' * (shards != 1)}.")


def _shown(out: str) -> str:
    from ..loaders.core.storage import redact

    return redact(out).rstrip("/")
