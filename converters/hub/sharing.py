"""What may be published."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.errors import DataError
from ...loaders.shards.index import Index
from ...loaders.storage.folder import Folder

# In the Hub's spelling. Licences that bar commercial use or derived works are not open.
_OPEN_LICENCES = re.compile(
    r"cc0-1\.0|cc-by(-sa)?-\d\.\d|pddl|odc-by|odbl|cdla-(permissive|sharing)-\d\.\d|etalab-2\.0"
    r"|apache-2\.0|mit|bsd(-[23]-clause)?|unlicense"
)
# Sources, with the utterance, speaker and file names that survive other tools: sw2005A-ms98-a-0003, sw02005-A_000098.
_LICENSED_CORPORA = {
    "swb": ("Switchboard", r"(^|[^a-z])sw_?0?[2-4]\d{3}([-_]?[ab])?([^a-z0-9]|$)"),
    "ksponspeech": ("KsponSpeech", r"ksponspeech_e?\d{5}"),
}
_PRIVATE_INSTEAD = "Push it to a private repository, without --public."


def refuse_to_publish(folder: Folder, index: Index, splits: list[str]) -> None:
    """Raises unless these splits are known to be openly licensed."""
    about = index.about
    if about.restricted or index.source in _LICENSED_CORPORA:
        raise DataError(f"{folder}: holds licensed audio ({about.title}) that must not be public. {_PRIVATE_INSTEAD}")
    for split in splits:
        names = index.read_table(folder, split, [c for c in index.columns if c not in ("text", "raw_text")])
        for column in (column for column in names.columns if column.type in (pa.string(), pa.large_string())):
            for corpus, pattern in _LICENSED_CORPORA.values():
                if found := column.filter(pc.match_substring_regex(column, pattern, ignore_case=True)):
                    raise DataError(
                        f"{folder}: {found[0].as_py()!r} in {split} is a name from {corpus}, "
                        f"whose audio must not be public. {_PRIVATE_INSTEAD}"
                    )
    if not about.license:
        raise DataError(
            f"{folder}: its licence is unknown. {_PRIVATE_INSTEAD} "
            "If it is open, record that when converting, as in `--set license=cc-by-4.0`."
        )
    if not _OPEN_LICENCES.fullmatch(about.license.lower()):
        raise DataError(f"{folder}: its licence, {about.license}, is not known to be open. {_PRIVATE_INSTEAD}")
