"""Time and memory as the number of utterances grows to KsponSpeech's. They are short, so overheads show."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .corpora import ksponspeech, write_archives
from .measure import Bench, Command, Peaks, clear, contestant, peaks, print_table, speechshards, warm

_SECONDS = 0.25
_COUNTS = (62_000, 620_000)


def run(bench: Bench) -> None:
    runs: dict[str, dict[int, list[Peaks]]] = defaultdict(lambda: defaultdict(list))
    for count in _COUNTS:
        with bench.folder() as home:
            write_archives(data_dir := home / "in", ksponspeech(bench.speech, count * _SECONDS / 3600, _SECONDS))
            for _ in range(bench.repeats):
                with bench.folder() as work:
                    for name, its_input, command in _commands(data_dir, work):
                        warm(its_input)
                        runs[name][count].append(peaks(command, pause=0.1))

    def cell(its_runs: list[Peaks]) -> str:
        time, memory = median(each.seconds for each in its_runs), max(each.memory for each in its_runs)
        return f"{time:.1f} s, {memory:.0f} MB"

    rows = ({"call": name} | {f"{count:,}": cell(runs[name][count]) for count in _COUNTS} for name in runs)
    print_table(f"Utterances of {_SECONDS} s: time, and peak memory", rows)
    share = median(each.main_share for each in runs["convert"][_COUNTS[-1]])
    print(f"\nOf the CPU time of the largest `convert`, {share:.0%} is in its main process.")


def _commands(data_dir: Path, work: Path) -> Iterator[tuple[str, Path, Command]]:
    out, convert = work / "out", speechshards("convert", "ksponspeech", data_dir)
    yield "convert", data_dir, [*convert, out]
    yield "verify", out, speechshards("verify", out)
    yield "info", out, speechshards("info", out)
    yield "--to lhotse", data_dir, [*convert, clear(out), "--to", "lhotse"]
    cuts = next(out.glob("lhotse/*cuts*train*"))
    yield "from lhotse", out, speechshards("convert", "manifest", cuts, work / "imported")
    yield "load_dataset", data_dir, contestant("python_calls", "load_dataset", "ksponspeech", data_dir, clear(work))
    first_row = contestant("python_calls", "first_row", "ksponspeech", data_dir, clear(work))
    yield "streaming, first row", data_dir, first_row
