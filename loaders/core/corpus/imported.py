"""What the sources that read anybody's files share: their options, and the splits that names stand for."""

import io
import re
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any

from .archive_names import TAR
from .attribution import AttributionOptions

SPLIT_WORD = re.compile(
    r"(?<![a-z])(train(ing)?|dev|val(id(ation)?)?|test(ing)?|eval(uation)?)(?![a-z])", re.IGNORECASE
)
_NUMBER_AND_EXTENSION = re.compile(rf"([-_.]?\d+-of-\d+.*|[-_.]?\d*({TAR}|\.tar|\.parquet)\b.*)$", re.IGNORECASE)


def legal_split(name: str) -> str:
    """The Hub takes letters, digits and underscores, and reserves `all`."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFC", name)).strip("_")
    return f"{name}_data" if name.lower() == "all" else name


def split_of_folder(path: str) -> str:
    """The innermost folder whose name starts like a split's."""
    return legal_split(next(filter(SPLIT_WORD.match, reversed(path.split("/"))), "train"))


def split_of_shard(path: str) -> str:
    """`dev-clean-0003.tar` and `dev.clean/0003.parquet` are both of `dev_clean`."""
    folder, _, name = path.rpartition("/")
    stem = _NUMBER_AND_EXTENSION.sub("", name)
    return legal_split(stem[word.start() :]) if (word := SPLIT_WORD.search(stem)) else split_of_folder(folder)


def _split(value: Any) -> str | None:
    if value is not None and not legal_split(str(value)):
        raise ValueError
    return None if value is None else legal_split(str(value))


def _encoding(value: Any) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), str(value))
    except LookupError:
        raise ValueError from None
    return str(value)


type TextEncoding = Annotated[str, _encoding, "an encoding, such as cp1252, cp949 or utf-16"]


@dataclass(frozen=True)
class ImportOptions(AttributionOptions):
    split: Annotated[str | None, _split, "a name, such as train"] = None
