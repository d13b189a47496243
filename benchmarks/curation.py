"""Annotating, filtering and appending to a split of five million rows, whose shards are links to a real one."""

import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from speechshards.loaders.core.format import INDEX, SHARD, Index, write_table
from speechshards.loaders.core.storage import open_folder

from .corpora import ksponspeech, write_archives
from .measure import Bench, Command, Peaks, clear, execute, peaks, print_table, speechshards

_ROWS, _REAL_ROWS = 5_000_000, 2_500
_KINDS = "csv", "tsv", "jsonl", "parquet"
_COPY = "import pyarrow.parquet as q, sys; q.write_table(q.read_table(sys.argv[1]), sys.argv[2], compression='zstd')"
_START = (
    "import sys, speechshards.loaders as l; next(iter(l.ShardStream(sys.argv[1], 'train', where=sys.argv[2] or None)))"
)


def run(bench: Bench) -> None:
    with bench.folder() as work:
        write_archives(work / "in", ksponspeech(bench.speech, _REAL_ROWS / 3600, 1.0))
        convert = speechshards("convert", "ksponspeech", work / "in")
        execute([*convert, work / "real", "--split", "train"])
        _enlarge(work / "real", work / "large", bench.speech.rng)
        out, table = work / "out", work / "large/train/index.parquet"
        commands: dict[str, Command] = {
            "pyarrow reads and writes the table": [sys.executable, "-c", _COPY, table, work / "copy"],
            **{f"annotate, from {kind}": speechshards("annotate", out, work / f"scores.{kind}") for kind in _KINDS},
            "first batch": [sys.executable, "-c", _START, out, ""],
            "first batch, with `wer < 0.3`": [sys.executable, "-c", _START, out, "wer < 0.3"],
            f"append {_REAL_ROWS:,} utterances": [*convert, out, "--split", "train", "--append"],
            "convert those alone": [*convert, work / "alone", "--split", "train"],
        }
        runs: dict[str, list[Peaks]] = defaultdict(list)
        for _ in range(bench.repeats):
            for name, command in commands.items():
                if name.startswith("annotate"):
                    shutil.copytree(work / "large", clear(out), symlinks=True)
                clear(work / "alone")
                if name not in bench.without:
                    runs[name].append(peaks(command, pause=0.05))
    rows = (
        {
            "work": name,
            "seconds": f"{median(run.seconds for run in its):.1f}",
            "MB": f"{max(run.memory for run in its):.0f}",
        }
        for name, its in runs.items()
    )
    print_table(f"Curating {_ROWS:,} rows", rows)


def _enlarge(real: Path, out: Path, rng: np.random.Generator) -> None:
    """Also writes a score for every id beside `out`, in another order."""
    index = Index.read(open_folder(real))
    split, rows = index.splits["train"], pq.read_table(real / "train/index.parquet")
    copies = _ROWS // len(rows)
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
