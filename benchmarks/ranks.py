"""The stream on many ranks: how well they keep in step, and what a very large dataset costs each of them."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from support.links import enlarge
from support.proxy import FaultProxy, FileServer

from .measure import Bench, contestant, execute, print_table, speechshards, warm

_LIMITS = {"batch_size": 16, "batch_seconds": 200}
_WHERE = "duration < 14 AND id NOT LIKE '%77'"
_COUNTS = (5_000_000, 20_000_000, 100_000_000)
_SOURCES, _SOURCE_UTTERANCES = 200, 100_000


def run(bench: Bench) -> None:
    with bench.folder() as work:
        shards = {corpus: work / corpus for corpus in ("swb", "librispeech") if corpus in bench.corpora}
        for corpus, out in shards.items():
            execute(speechshards("convert", corpus, bench.corpora[corpus], out))
        print_table("Eight ranks: the time that they are busy, and the padding", in_step(bench, shards))
        for corpus, out in shards.items():
            print_table(f"Rank 5 of 512, on links to the shards of {corpus}", at_scale(bench, out))


def in_step(bench: Bench, shards: dict[str, Path]) -> Iterator[dict[str, str]]:
    """A step lasts as long as its slowest rank, and a batch costs rows x length x (1 + length / 30 s)."""
    for names in dict.fromkeys([*((name,) for name in shards), tuple(shards)]):
        for limit, value in _LIMITS.items():
            row = {"data": " + ".join(names), "limit": f"{limit}={value}"}
            for reader in (name for name in ("speechshards", "lhotse") if name not in bench.without):
                output = execute(contestant("steps", reader, limit, value, *(shards[name] for name in names)))
                rows, longest, speech = np.array(json.loads(output)).T
                costs = rows * longest * (1 + longest / 30)
                row[f"{reader}: busy"] = f"{costs.mean() / costs.max(axis=1).mean():.1%}"
                row[f"{reader}: padding"] = f"{1 - speech.sum() / (rows * longest).sum():.1%}"
            yield row


def at_scale(bench: Bench, shards: Path) -> Iterator[dict[str, str]]:
    smallest = None
    for count in _COUNTS:
        with bench.folder() as work:
            warm(shards)
            result = _start(bench, enlarge(shards, work, count))
            if smallest:
                memory, utterances = (result[key] - smallest[key] for key in ("memory", "utterances"))
                yield _row("one, on a disk", result, f"{memory / utterances:.1f} B")
            else:
                yield _row("one, on a disk", smallest := result)
                yield _row("the same, with `where`", _start(bench, work, _WHERE))

    with bench.folder() as work, FileServer(work) as server, FaultProxy(server.url, delay=0.05) as proxy:
        enlarge(shards, work / "0", _SOURCE_UTTERANCES)
        for number in range(1, _SOURCES):
            (work / str(number)).symlink_to(work / "0")
        entries = [{"url": f"{proxy.url}/{number}", "weight": 1 + number % 7} for number in range(_SOURCES)]
        (mixture := work / "mixture.json").write_text(json.dumps(entries))
        yield _row(f"{_SOURCES} with weights, 50 ms a request", _start(bench, mixture))


def _start(bench: Bench, *arguments: object) -> dict[str, float]:
    runs = [json.loads(execute(contestant("first_batch", *arguments))) for _ in range(bench.repeats)]
    return {key: median(run[key] for run in runs) for key in runs[0]}


def _row(datasets: str, result: dict[str, float], growth: str = "") -> dict[str, str]:
    return {
        "datasets": datasets,
        "utterances": f"{result['utterances']:,.0f}",
        "len and first batch": f"{result['seconds']:.2f} s",
        "peak memory": f"{result['memory'] / 1e6:,.0f} MB",
        "for each further utterance": growth,
    }
