"""fairseq's wav2vec lists: a root folder, then a path and a length a line. Labels match by line number."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice, repeat

from ..document import Document
from ..listed import BESIDE_OR_HERE, ListedUtterance, Reference

_LINE = re.compile(r"([^\t]+?)(?::(\d+):(\d+))?\t *\d+")


def is_fairseq(document: Document) -> bool:
    lines = [line for _, line in islice(document.filled_lines(), 2)]
    return len(lines) == 2 and "\t" not in lines[0] and bool(_LINE.fullmatch(lines[1]))


def read_fairseq(document: Document) -> Iterator[ListedUtterance]:
    lines = document.filled_lines()
    _, root = next(lines)
    root = "" if document.options.audio_root else root
    for (number, line), text in zip(lines, _labels(document), strict=True):
        if match := _LINE.fullmatch(line):
            part = range(int(match[2]), int(match[2]) + int(match[3])) if match[2] else None
            audio = Reference(posixpath.join(root, match[1]), BESIDE_OR_HERE, part=part)
            yield ListedUtterance(f"line {number}", None, audio, text)
        else:
            document.report_damage(f"line {number}", "expected a path, a tab and a number of samples")


def _labels(document: Document) -> Iterator[str | None]:
    stem, count = document.name.rpartition(".")[0], sum(1 for _ in document.filled_lines()) - 1
    siblings = (document.sibling(f"{stem}.{extension}") for extension in ("wrd", "WRD", "ltr", "LTR"))
    if not (labels := next(filter(None, siblings), None)):
        return repeat(None, count)
    lines = max((number for number, line in enumerate(labels.lines(), 1) if number <= count or line.strip()), default=0)
    if lines != count:
        raise labels.error(f"has {lines} lines, but {document.name} lists {count} files. They must match by line.")
    texts = map(str.strip, islice(labels.lines(), count))
    if labels.name.lower().endswith(".ltr"):
        return (text.replace(" ", "").replace("|", " ").strip() for text in texts)
    return texts
