"""This version beside another of ours, on each corpus and on many short clips."""

import sys
from pathlib import Path
from statistics import median

from speechshards.loaders.corpus import encode

from .measure import Bench, clear, print_table, seconds, speechshards, warm

_CLIPS, _SECONDS = 60_000, 0.25


def run(bench: Bench) -> None:
    if not bench.baseline:
        sys.exit("Give the other version with --baseline.")
    with bench.folder() as clips:
        inputs = bench.corpora | {"manifest": _write_clips(bench, clips)}
        print_table(f"Beside {bench.baseline}, in seconds", (_row(bench, *each) for each in inputs.items()))


def _row(bench: Bench, source: str, path: Path) -> dict[str, str]:
    times: dict[str, list[float]] = {"this": [], "baseline": []}
    with bench.folder() as work:
        for _ in range(bench.repeats):
            for name, environment in (("this", {}), ("baseline", {"PYTHONPATH": str(bench.baseline)})):
                warm(path if path.is_dir() else path.parent)
                times[name].append(seconds(speechshards("convert", source, path, clear(work / "out")), environment))
    this, baseline = map(median, times.values())
    return {"source": source, "this": f"{this:.2f}", "baseline": f"{baseline:.2f}", "speed": f"{baseline / this:.2f}x"}


def _write_clips(bench: Bench, folder: Path) -> Path:
    lines = ["path,text,speaker"]
    for number in range(_CLIPS):
        (file := folder / f"{number // 1000}/{number}.flac").parent.mkdir(exist_ok=True)
        file.write_bytes(encode(bench.speech.cut(_SECONDS, 16000), 16000, "flac"))
        lines.append(f"{file.relative_to(folder)},{bench.speech.words(_SECONDS)},{file.parent.name}")
    (folder / "train.csv").write_text("\n".join(lines))
    return folder / "train.csv"
