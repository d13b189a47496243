"""Curating, at a usual size and at ten times that. The shards of the large splits are links to a real one."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from speechshards.loaders.core.format import INDEX, SHARD, Index, write_table
from speechshards.loaders.core.storage import open_folder

from .corpora import Speech, ksponspeech, write_archives
from .measure import Bench, Command, Peaks, clear, execute, peaks, print_table, speechshards

_ROWS, _REAL_ROWS = (500_000, 5_000_000), 2_500
_UTTERANCES = 3_000, 30_000
_KINDS = "csv", "tsv", "jsonl", "parquet"
_COPY = "import pyarrow.parquet as q, sys; q.write_table(q.read_table(sys.argv[1]), sys.argv[2], compression='zstd')"
_START = (
    "import sys, speechshards.loaders as l; next(iter(l.ShardStream(sys.argv[1], 'train', where=sys.argv[2] or None)))"
)


type _Commands = Callable[[Path], Iterator[tuple[str, Command]]]


def run(bench: Bench) -> None:
    _compare(bench, "Rows of the split", _ROWS, _make_large, _on_tables)
    _compare(bench, "Utterances of 0.25 s in the input", _UTTERANCES, _make_short, _on_audio)


def _compare(
    bench: Bench, title: str, counts: tuple[int, int], make: Callable[[Speech, Path, int], None], commands: _Commands
) -> None:
    runs: dict[str, dict[int, list[Peaks]]] = defaultdict(lambda: defaultdict(list))
    for count in counts:
        with bench.folder() as work:
            make(bench.speech, work, count)
            for _ in range(bench.repeats):
                for name, command in commands(work):
                    runs[name][count].append(peaks(command, pause=0.1))

    def cell(its_runs: list[Peaks]) -> str:
        return f"{median(each.seconds for each in its_runs):.1f} s, {max(each.memory for each in its_runs):.0f} MB"

    print_table(title, ({"work": name} | {f"{count:,}": cell(runs[name][count]) for count in counts} for name in runs))


def _on_tables(work: Path) -> Iterator[tuple[str, Command]]:
    out, large, convert = work / "out", work / "large", speechshards("convert", "ksponspeech", work / "in")
    yield "pyarrow reads and writes it", [sys.executable, "-c", _COPY, large / "train/index.parquet", work / "copy"]
    for kind in _KINDS:
        shutil.copytree(large, clear(out), symlinks=True)
        yield f"annotate, from {kind}", speechshards("annotate", out, work / f"scores.{kind}")
    yield "first batch", [sys.executable, "-c", _START, out, ""]
    yield "first batch, with `wer < 0.3`", [sys.executable, "-c", _START, out, "wer < 0.3"]
    yield "info", speechshards("info", out)
    yield "info --where", speechshards("info", out, "--where", "wer < 0.3")
    yield f"convert {_REAL_ROWS:,} utterances", [*convert, clear(work / "alone"), "--split", "train"]
    yield "append those", [*convert, out, "--split", "train", "--append"]


def _on_audio(work: Path) -> Iterator[tuple[str, Command]]:
    out, convert = work / "out", speechshards("convert", "ksponspeech", "--split", "train", work / "in")
    yield "convert", [*convert, clear(out)]
    for name, holdout in ("", []), (" --holdout", ["--holdout", "held=2%"]):
        yield f"convert{name} --where, for half", [*convert, clear(out), *holdout, "--where", "md5(id) < '8'"]
        yield f"--append{name}, of all", [*convert, out, "--append", "--where", "true"]


def _make_short(speech: Speech, work: Path, count: int) -> None:
    write_archives(work / "in", ksponspeech(speech, count * 0.25 / 3600, 0.25))


def _make_large(speech: Speech, work: Path, count: int) -> None:
    write_archives(work / "in", ksponspeech(speech, _REAL_ROWS / 3600, 1.0))
    execute(speechshards("convert", "ksponspeech", work / "in", work / "real", "--split", "train"))
    _enlarge(work / "real", work / "large", count, speech.rng)


def _enlarge(real: Path, out: Path, count: int, rng: np.random.Generator) -> None:
    """Also writes a score for every id beside `out`, in another order."""
    index = Index.read(open_folder(real))
    split, rows = index.splits["train"], pq.read_table(real / "train/index.parquet")
    copies = count // len(rows)
    ids = pc.binary_join_element_wise("utterance", pa.array(rng.permutation(copies * len(rows))).cast(pa.string()), "-")

    def copy(number: int) -> pa.Table:
        new = {"id": ids[number * len(rows) :][: len(rows)], SHARD: np.full(len(rows), number, np.int32)}
        new["_audio_hash"] = rng.integers(0, 1 << 64, len(rows), np.uint64)
        new["text"] = new["raw_text"] = rows["text"].take(rng.permutation(len(rows)))
        return pa.table({name: new.get(name, rows[name]) for name in rows.column_names})

    table = write_table(map(copy, range(copies)), open_folder(out), split.table.name)
    shards = [replace(split.shards[0], name=f"train/audio_{number}.tar") for number in range(copies)]
    for shard in shards:
        (out / shard.name).symlink_to(real / split.shards[0].name)
    split = replace(split, utterances=len(ids), seconds=split.seconds * copies, table=table, shards=shards)
    (out / INDEX).write_bytes(replace(index, splits={"train": split}).encode())
    for sidecar in index.sidecars:
        shutil.copy(real / sidecar.name, out)
    scores = pa.table({"id": ids.take(rng.permutation(len(ids))), "wer": rng.random(len(ids)).round(4)})
    pq.write_table(scores, out.parent / "scores.parquet")
    frame = scores.to_pandas()
    frame.to_csv(out.parent / "scores.csv", index=False)
    frame.to_csv(out.parent / "scores.tsv", index=False, sep="\t")
    frame.to_json(out.parent / "scores.jsonl", orient="records", lines=True)
