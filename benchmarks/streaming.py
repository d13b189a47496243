"""One shuffled epoch of padded float32 batches, from a disk and from a slow bucket."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .measure import Bench, contestant, execute, print_table, speechshards, warm
from .services import slow_bucket

PEERS = ("webdataset", "datasets", "lhotse")


def run(bench: Bench) -> None:
    for corpus, data_dir in bench.corpora.items():
        if corpus in ("librispeech", "swb"):
            with bench.folder() as work:
                for audio in ("flac", "wav"):
                    options = ("--audio", audio, "--shard-size", _shard_size(data_dir))
                    execute(speechshards("convert", corpus, data_dir, work / audio, *options))
                readers = {
                    "speechshards": ("speechshards", work / "flac"),
                    "speechshards, resumed at 90%": ("resumed", work / "flac"),
                    "speechshards, `to_torch()`": ("torch", work / "flac"),
                    "speechshards, `to_torch()` with a transform in 2 workers": ("transform", work / "flac"),
                    "speechshards, WAV": ("speechshards", work / "wav"),
                    "webdataset": ("webdataset", work / "flac"),
                    "datasets": ("datasets", work / "flac"),
                }
                if "lhotse" not in bench.without:
                    execute(contestant("by_lhotse", corpus, data_dir, work / "unpacked", work / "shar"))
                    readers["lhotse"] = ("lhotse", work / "shar")
                print_table(f"Streaming {corpus} from a disk", _rows(bench, readers))
                with slow_bucket(work / "flac", work / "s3") as (url, http_url):
                    readers = {
                        "speechshards": ("speechshards", url),
                        "speechshards, resumed at 90%": ("resumed", url),
                        "webdataset": ("webdataset", work / "flac", http_url),
                    }
                    print_table(f"Streaming {corpus} from S3, 50 ms a request", _rows(bench, readers, work / "s3"))


def _shard_size(data_dir: Path) -> int:
    """The peers deal whole shards to their workers, so they need enough to share the work evenly."""
    return min(500_000_000, sum(path.stat().st_size for path in data_dir.iterdir()) // 16)


def _rows(bench: Bench, readers: dict[str, tuple[object, ...]], stored: Path | None = None) -> Iterator[dict[str, str]]:
    runs = defaultdict(list)
    for _ in range(bench.repeats):
        for name, arguments in readers.items():
            if name not in bench.without:
                warm(stored or Path(str(arguments[1])))
                runs[name].append(json.loads(execute(contestant("readers", *arguments)).splitlines()[-1]))
    medians = {name: {key: median(run[key] for run in its) for key in its[0]} for name, its in runs.items()}
    best = max((medians[name]["rate"] for name in PEERS if name in medians), default=float("nan"))
    for name, result in medians.items():
        yield {
            "reader": name,
            "x real time": f"{result['rate']:,.0f}",
            "over the best peer": f"{result['rate'] / best:.2f}x",
            "first batch": f"{result['first']:.2f} s",
            "padding": f"{result['padding']:.0%}",
        }
