"""One shuffled epoch of padded float32 batches, from a disk and from a slow bucket."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from .measure import Bench, Command, contestant, execute, print_table, speechshards, warm
from .services import slow_bucket

PEERS = ("webdataset", "datasets", "lhotse", "mosaicml", "litdata")
_OPTIONAL = {"mosaicml": "streaming", "litdata": "litdata"}  # by their modules. The tests do not need them
_TRAINERS = ("transformers", "lightning", "accelerate")
_MODES = {
    "speechshards": "speechshards",
    "resumed at 90%": "resumed",
    "`to_torch` with a transform": "inline",
    "in workers": "later",
    "in workers, a program's first epoch": "first",
}
_ours, _peer = partial(contestant, "readers"), partial(contestant, "peer_readers")


def run(bench: Bench) -> None:
    for corpus in (name for name in bench.corpora if name in ("librispeech", "swb")):
        with bench.folder() as work:
            own_formats, flac = _write(bench, corpus, work), work / "flac"
            readers = {name: _ours(mode, flac) for name, mode in _MODES.items()}
            readers |= {name: contestant("in_trainer", name, flac) for name in _TRAINERS}
            readers["WAV"] = _ours("speechshards", work / "wav")
            readers |= {name: _peer(name, flac) for name in ("webdataset", "datasets")}
            readers["lhotse"] = _peer("lhotse", work / "shar")
            readers |= {name: _peer(name, work / name) for name in own_formats}
            warm(work)
            print_table(f"Streaming {corpus} from a disk", _rows(bench, readers))

            with slow_bucket(flac, work / "s3") as (url, http_url):
                readers = {name: _ours(mode, url) for name, mode in _MODES.items()}
                readers["webdataset"] = _peer("webdataset", flac, http_url)
                warm(work / "s3")
                print_table(f"Streaming {corpus} from S3, 50 ms a request", _rows(bench, readers))


def _write(bench: Bench, corpus: str, work: Path) -> list[str]:
    """The same audio for each reader. Returns the optional peers that take part."""
    data_dir, flac = bench.corpora[corpus], work / "flac"
    # The peers deal whole shards to their workers, so they need enough to share the work evenly.
    shard_size = min(500_000_000, sum(path.stat().st_size for path in data_dir.iterdir()) // 16)
    for audio, out in ("flac", flac), ("wav", work / "wav"):
        execute(speechshards("convert", corpus, data_dir, out, "--audio", audio, "--shard-size", shard_size))
    if "lhotse" not in bench.without:
        execute(contestant("by_lhotse", corpus, data_dir, work / "unpacked", work / "shar"))
    peers = [name for name, module in _OPTIONAL.items() if find_spec(module) and name not in bench.without]
    for name in peers:
        execute(contestant("own_formats", name, flac, work / name))
    return peers


def _rows(bench: Bench, readers: dict[str, Command]) -> Iterator[dict[str, str]]:
    runs = defaultdict(list)
    for _ in range(bench.repeats):
        for name, command in readers.items():
            if name not in bench.without:
                runs[name].append(json.loads(execute(command).splitlines()[-1]))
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
