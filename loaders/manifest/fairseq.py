"""fairseq's wav2vec lists: a root folder, then a path and a length a line. Labels match by line number."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from ..utterance import Omission
from .document import Document
from .entry import BESIDE_OR_HERE, Entry, Reference

_LINE = re.compile(r"([^\t]+?)(?::(\d+):(\d+))?\t *\d+")


def is_fairseq(document: Document) -> bool:
    lines = [line for _, line in islice(document.filled_lines(), 2)]
    return len(lines) == 2 and "\t" not in lines[0] and bool(_LINE.fullmatch(lines[1]))


def read_fairseq(document: Document) -> Iterator[Entry | Omission]:
    (_, root), *lines = document.filled_lines()
    root = "" if document.options.audio_root else root
    for (number, line), text in zip(lines, _labels(document, len(lines)), strict=True):
        if match := _LINE.fullmatch(line):
            part = range(int(match[2]), int(match[2]) + int(match[3])) if match[2] else None
            yield Entry(
                f"line {number}", None, Reference(posixpath.join(root, match[1]), BESIDE_OR_HERE, part=part), text
            )
        else:
            yield document.damage(f"line {number}", "expected a path, a tab and a number of samples")


def _labels(document: Document, count: int) -> list[str] | list[None]:
    stem = document.name.rpartition(".")[0]
    if not (labels := document.sibling(f"{stem}.wrd") or document.sibling(f"{stem}.ltr")):
        return [None] * count
    texts = [line.strip() for line in labels.lines()]
    while len(texts) > count and not texts[-1]:
        texts.pop()
    if len(texts) != count:
        raise labels.error(f"has {len(texts)} lines, but {document.name} lists {count} files. They must match by line.")
    if labels.name.endswith(".ltr"):
        return [text.replace(" ", "").replace("|", " ").strip() for text in texts]
    return texts
