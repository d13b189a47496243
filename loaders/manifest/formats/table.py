"""Records as utterances, for plain tables and the toolkits that add little to them."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from ...core.errors import DamageError
from ..document import Document, Fields, Record
from ..listed import ListedUtterance
from ..options import channel_number
from .columns import Columns, Dialect
from .times import Times

# Applies the further keys that a format defines. False leaves the utterance out.
type Refinement = Callable[[ListedUtterance, Fields, Columns], bool]


def read_table(
    document: Document,
    records: Iterable[Record],
    dialect: Dialect,
    refine: Refinement | None = None,
    has_semicolons: bool = False,
) -> Iterator[ListedUtterance]:
    """A format's own times come after those that the user names, and before columns that only look like times."""
    known: dict[tuple[str, ...], Columns] = {}
    times, refusal, variables = Times(), None, set[str]()
    for place, fields in records:
        try:
            if (names := tuple(fields)) not in known:
                known[names] = Columns(names, document.options, dialect, variables)
            columns = known[names]
            row = columns.utterance(place, fields)
            if refine and not refine(row, fields, columns):
                continue
            if not columns.states_times and (audio := dialect.cut(row.audio, fields, columns)):
                row.audio = audio
            elif columns.times and not row.audio.counts_samples:
                row.audio = times.cut(row.audio, place, fields, columns.times)
                if row.audio.channel is document.options.channel is None:
                    row.audio = replace(row.audio, channel=channel_number(columns.value(fields, "channel")))
            yield row
        except DamageError as error:
            refusal = refusal or f"{error}."
            document.report_damage(place, error)
    if refusal and not known:  # the fault is in the columns, and not in some rows
        raise document.error(refusal)
    if len(variables) > 1:
        raise document.error(
            f"its paths start with {' and '.join(sorted(variables))}, and audio_root stands for only one folder. "
            "Write the others out."
        )
    if example := times.doubt(has_semicolons):
        raise document.error(
            f"{example} could have a decimal mark or a thousands mark. Write times with a decimal point only."
        )
