"""`skipped.jsonl`: a line for everything that was left out."""

import re
from collections.abc import Container, Iterable

import orjson

from ..corpus import Omission
from ..errors import DamageError
from ..storage import Folder
from .files import SKIPPED

# From the start of an absolute path or URL to the last slash, since folders' names can hold spaces.
_FOLDERS = re.compile(r"(?<![^\s'\"(])(?:\w+:)?[/\\]\S.*[/\\]")


def encode_skipped(omissions: Iterable[Omission]) -> bytes:
    lines = bytearray()  # each of orjson's results holds on to 4 KB
    for each in sorted(
        omissions, key=lambda each: (each.split or "", each.id or "", each.format or "", each.cause or "")
    ):
        # The bare name holds no local path, and is the same whether the input was packed or not.
        name = each.file and each.file.rpartition("/")[2].encode(errors="replace").decode()
        details = {"file": name, "cause": _FOLDERS.sub("", each.cause or ""), "format": each.format}
        line = {"id": each.id, "split": each.split, "reason": each.reason} | {k: v for k, v in details.items() if v}
        lines += orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
    return bytes(lines)


def read_skipped(folder: Folder) -> list[Omission]:
    try:
        return [Omission(**orjson.loads(line)) for line in folder.read(SKIPPED).splitlines()]
    except ValueError, TypeError:
        raise damaged_skipped(folder) from None


def still_true(old: Iterable[Omission], new: list[Omission], rewritten: Container[str | None]) -> list[Omission]:
    """The earlier lines that stay beside `new`: those of splits that stay, and those that belong to no split."""
    kept = [each for each in old if not each.format and each.split not in rewritten]
    splits = {each.split for each in kept}
    told = {encode_skipped([each]) for each in new if each.split in splits}
    return [each for each in kept if not told or encode_skipped([each]) not in told]


def damaged_skipped(folder: Folder) -> DamageError:
    return DamageError(f"{folder.locate(SKIPPED)}: is damaged. Copy it again, or empty it.")
