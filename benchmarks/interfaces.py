"""Everything else that users call, beside `convert` to shards."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from support.hub import Hub
from support.services import dask_cluster

from .measure import Bench, Command, clear, contestant, execute, print_table, seconds, speechshards, warm
from .services import bucket

# What `convert manifest` is given for each format: the largest file of the kind.
_MANIFESTS = {
    "deepspeech": "*.csv",
    "speechbrain-csv": "*.csv",
    "speechbrain-json": "*.json",
    "nemo": "*.json*",
    "lhotse": "*cuts*",
    "kaldi": "*/wav.scp",
    "fairseq": "*.tsv",
    "audiofolder": "*/metadata.*",
}
_INPUTS = dict.fromkeys(("cat", "verify", "verify --decode", "convert shards", "push"), "out")
_INPUTS["convert, unpacked"] = "unpacked"


def run(bench: Bench) -> None:
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for corpus, data_dir in bench.corpora.items():
        for _ in range(bench.repeats):
            with bench.folder() as work:
                for name, command, environment in _commands(bench, corpus, data_dir, work):
                    warm(work / _INPUTS[name] if name in _INPUTS else data_dir)
                    times[name][corpus].append(seconds(command, environment))

    def cell(name: str, corpus: str) -> str:
        ours, base = median(times[name][corpus]), median(times["convert"][corpus])
        return f"{ours:.2f} s, {ours / base:.2f}x"

    rows = ({"call": name} | {corpus: cell(name, corpus) for corpus in bench.corpora} for name in times)
    print_table("Whole commands, and their ratio to `convert`", rows)


def _commands(bench: Bench, corpus: str, data_dir: Path, work: Path) -> Iterator[tuple[str, Command, dict[str, str]]]:
    out, convert = work / "out", speechshards("convert", corpus, data_dir)
    yield "convert", [*convert, out], {}
    yield "convert, again", [*convert, out], {}
    for archive in data_dir.iterdir():
        shutil.unpack_archive(archive, work / "unpacked")
    with bench.folder() as scratch:
        yield "convert, unpacked", speechshards("convert", corpus, work / "unpacked", scratch), {}
    clear(work / "unpacked")
    yield "--help", speechshards("--help"), {}
    yield "cat", ["sh", "-c", 'cat "$0"/*/*.tar > /dev/null', out], {}
    for options in (["verify"], ["verify", "--decode"], ["info"]):
        yield " ".join(options), speechshards(*options, out), {}
    yield "info --html", speechshards("info", out, "--html", work / "report.html"), {}
    yield "import datasets", contestant("python_calls", "imports"), {}
    for call in ("convert", "load_dataset", "first_row", "streaming"):
        with bench.folder() as scratch:
            yield f"Python: {call}", contestant("python_calls", call, corpus, data_dir, scratch), {}
    with bench.folder() as scratch:
        yield "convert shards", speechshards("convert", "shards", out, scratch, "--seed", 1), {}
    for name, pattern in _MANIFESTS.items():
        with bench.folder() as exported, bench.folder() as imported:
            if name not in bench.without:
                yield f"--to {name}", [*convert, exported, "--to", name], {}
                manifest = max((exported / name).glob(pattern), key=lambda path: path.stat().st_size)
                manifest = manifest.parent if name == "kaldi" else manifest
                yield f"from {name}", speechshards("convert", "manifest", manifest, imported), {}
    with bucket(work / "s3"):
        yield "convert to S3", [*convert, "s3://bench/out"], {}
        yield "verify on S3", speechshards("verify", "s3://bench/out"), {}
    with Hub() as hub:
        yield "push", speechshards("push", out, f"{hub.user}/bench"), hub.environment()
    with dask_cluster() as cluster, bench.folder() as first, bench.folder() as scratch:
        address = cluster.scheduler_address
        execute([*convert, first, "--scheduler", address, "--set", "limit=1"])  # a cluster is started once
        yield "convert on Dask", [*convert, scratch, "--scheduler", address], {}
