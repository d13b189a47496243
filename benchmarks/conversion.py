"""Archives to shuffled 16 kHz FLAC shards, with default settings."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from .measure import Bench, clear, contestant, peaks, print_table, seconds, size_of, speechshards, warm

PEERS = {"script": "by_script", "lhotse": "by_lhotse"}
FLOOR = "libraries"


def run(bench: Bench) -> None:
    print_table("Conversion, in seconds", (_row(bench, *corpus) for corpus in bench.corpora.items()))


def _row(bench: Bench, corpus: str, data_dir: Path) -> dict[str, str]:
    with bench.folder() as work:
        out, peers = work / "out", [name for name in PEERS if name not in bench.without]
        commands = {"speechshards": speechshards("convert", corpus, data_dir, out)}
        commands |= {name: contestant(PEERS[name], corpus, data_dir, work / "unpacked", out) for name in peers}
        if corpus in ("swb", "voicebank") and FLOOR not in bench.without:
            commands[FLOOR] = contestant("by_libraries", corpus, data_dir)
        _, memory, disk, main_share = peaks(commands["speechshards"], out)
        times, sizes = defaultdict(list), {}
        for _ in range(bench.repeats):
            for name, command in commands.items():
                warm(data_dir)
                clear(out)
                clear(work / "unpacked")
                times[name].append(seconds(command))
                sizes[name] = size_of(out)
    ours, floor = median(times["speechshards"]), median(times.pop(FLOOR, [0]))
    row = {"corpus": corpus} | {name: f"{median(values):.1f}" for name, values in times.items()}
    row |= {f"over {name}": f"{median(times[name]) / ours:.2f}x" for name in peers}
    row["the libraries alone"] = f"{floor:.1f}, ours {ours / floor - 1:+.0%}" if floor else ""
    if "script" in peers:
        row["size beside the script's"] = f"{sizes['speechshards'] / sizes['script'] - 1:+.1%}"
    row["CPU in the main process"] = f"{main_share:.0%}"
    return row | {"peak MB": f"{memory:.0f}", "peak disk": f"{disk / sizes['speechshards']:.2f}x"}
