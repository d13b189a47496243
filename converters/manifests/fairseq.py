"""fairseq's wav2vec: a list of files, words and letters for each split, and one dictionary of the letters."""

import os
from collections import Counter

from ...loaders.core.format import path_column
from .export import BROKEN_LINE, LINE_BREAK, Export, batches, encode_lines
from .rows import Place, Row


def write(export: Export) -> None:
    def objection(row: Row) -> str | None:
        path = export.absolute(row.audio)
        if "\t" in path or LINE_BREAK.search(path):
            return "the path has a tab or a line break"
        if row.audio.offset is not None and ":" in path.rpartition("://")[2]:
            return "fairseq cannot slice a tar whose path has a colon"
        if LINE_BREAK.search(row.text or ""):
            return BROKEN_LINE
        return "the text has a |, which fairseq takes for the end of a word" if "|" in (row.text or "") else None

    def line(row: Row, root: str) -> str:
        part = "" if row.audio.offset is None else f":{row.audio.offset}:{row.audio.size}"
        return f"{export.absolute(row.audio).removeprefix(root)}{part}\t{row.frames}"

    counts = Counter[str]()
    for name, rows in export.manifests(objection):
        root = _root(export, export.parts[name])
        tsv, wrd, ltr, _ = export.file_names(name)
        with export.create(tsv) as files, export.create(wrd) as words, export.create(ltr) as letters:
            files.write(encode_lines([root.removesuffix("/") or "/"]))
            for batch in batches(rows):
                texts = [" ".join((row.text or "").split()) for row in batch]
                spelt = [f"{text.replace(' ', '|')}|" for text in texts]
                files.write(encode_lines([line(row, root) for row in batch]))
                words.write(encode_lines(texts))
                letters.write(encode_lines(list(map(" ".join, spelt))))
                if name in export.splits:
                    counts.update("".join(spelt))
    by_count = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    export.write("dict.ltr.txt", (f"{letter} {count}" for letter, count in by_count))


def _root(export: Export, splits: list[str]) -> str:
    """The output folder, or what the source files have in common. It ends in a slash."""
    paths: list[str] = []
    for split in splits:
        if (column := path_column("audio")) in (table := export.tables.stored(split)).schema.names:
            paths += next(table.select(f"SELECT min({column}), max({column}) FROM rows").values())
        else:
            paths.append(export.absolute(Place("", None)))
    shared = os.path.commonprefix(paths)  # noqa: RUF071 (`commonpath` would spoil a URL)
    return shared[: shared.rfind("/") + 1]
