"""What may be published."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from ...loaders.core.corpus import restricted_corpora
from ...loaders.core.errors import DataError
from ...loaders.core.format import Index
from ...loaders.core.sources import SOURCES, source_type
from ...loaders.core.storage import Folder

# In the Hub's spelling. Licences that bar commercial use or derived works are not open.
_OPEN_LICENCES = re.compile(
    r"cc0-1\.0|cc-by(-sa)?-\d\.\d|pddl|odc-by|odbl|cdla-(permissive|sharing)-\d\.\d|etalab-2\.0"
    r"|apache-2\.0|mit|bsd(-[23]-clause)?|unlicense"
)
_PRIVATE_INSTEAD = "Push it to a private repository, without --public."


def refuse_to_publish(folder: Folder, index: Index, splits: list[str]) -> None:
    """Raises unless these splits are known to be openly licensed."""
    about = index.about
    # The record can be wrong, so the source and the names have their say too.
    claims = [about, source_type(index.source).about if index.source in SOURCES else about]
    for claim in chain(claims, *(restricted_corpora(_names(folder, index, split)) for split in splits)):
        if claim.restricted:
            raise DataError(
                f"{folder}: holds licensed audio ({claim.title}) that must not be public. {_PRIVATE_INSTEAD}"
            )
    if not about.license:
        raise DataError(
            f"{folder}: its licence is unknown. {_PRIVATE_INSTEAD} "
            "If it is open, record that when converting, as in `--set license=cc-by-4.0`."
        )
    if not _OPEN_LICENCES.fullmatch(about.license.lower()):
        raise DataError(f"{folder}: its licence, {about.license}, is not known to be open. {_PRIVATE_INSTEAD}")


def _names(folder: Folder, index: Index, split: str) -> Iterator[str]:
    """Ids, and whatever other columns may have kept an earlier id or a file's name."""
    columns = [name for name in index.columns if name not in ("text", "raw_text")]
    for column in chain.from_iterable(part.columns for part in index.table_parts(folder, split, columns)):
        if column.type in (pa.string(), pa.large_string()):
            yield from column.drop_null().unique().to_pylist()
