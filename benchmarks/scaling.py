"""Time and memory as the number of utterances grows to KsponSpeech's. They are short, so overheads show."""

from statistics import median

from .corpora import ksponspeech, write_archives
from .measure import Bench, clear, peaks, print_table, seconds, speechshards

_SECONDS = 0.25


def run(bench: Bench) -> None:
    print_table(f"Converting utterances of {_SECONDS} s", (_row(bench, count) for count in (6_200, 62_000, 620_000)))


def _row(bench: Bench, count: int) -> dict[str, str]:
    with bench.folder() as work:
        write_archives(work / "in", ksponspeech(bench.speech, count * _SECONDS / 3600, _SECONDS))
        command = speechshards("convert", "ksponspeech", work / "in", out := work / "out")
        memory, _ = peaks(command, out)
        times = [seconds(command) for _ in range(bench.repeats) if clear(out)]
    return {"utterances": f"{count:,}", "seconds": f"{median(times):.1f}", "peak MB": f"{memory:.0f}"}
