"""Each importer beside `convert manifest`, `index` beside reading the tars, and the plan on unshuffled tars."""

import io
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from speechshards.loaders import ShardStream
from speechshards.loaders.corpus import encode

from .measure import Bench, clear, contestant, execute, print_table, seconds, size_of, speechshards, warm

_RATE, _MEAN_SECONDS = 16000, 8
_RANKS, _LIMITS = 8, {"batch_size": 16, "batch_seconds": 200}
_PLANNED, _SPEAKERS = 24_000, 48
_LOW_RATE = 4000  # a WAV file then has the size of an MP3, and costs nothing to decode


def run(bench: Bench) -> None:
    for title, name, rows in (
        (f"{bench.hours:g} hours of WAV to FLAC shards", "sources", sources),
        (f"Indexing {10 * bench.hours:g} hours", "index", indexing),
        (f"{_RANKS} ranks on {_PLANNED:,} utterances of {_SPEAKERS} speakers, in indexed tars", "plan", plans),
    ):
        if name not in bench.without:
            with bench.folder() as work:
                print_table(title, rows(bench, work))


def sources(bench: Bench, work: Path) -> Iterator[dict[str, str]]:
    _write_clips(bench, work)
    _write_talks(bench, work / "talks")
    inputs = {
        "clips": {"manifest": "clips/train.csv", "webdataset": "tars", "manifest, as Parquet": "parquet"},
        "talks": {"manifest": "talks/train.csv", "subtitles": "talks"},
    }
    warm(work)
    for kind, paths in inputs.items():
        times = defaultdict(list)
        for _ in range(bench.repeats):
            for name, path in paths.items():
                command = speechshards("convert", name.partition(",")[0], work / path, clear(work / "out"))
                times[name].append(seconds(command))
        for name, its in times.items():
            speed = median(times["manifest"]) / median(its)
            yield {"input": kind, "SOURCE": name, "seconds": f"{median(its):.1f}", "speed": f"{speed:.2f}x"}


def indexing(bench: Bench, work: Path) -> Iterator[dict[str, str]]:
    """`index` is timed as a whole command, and the readers without their imports."""
    for kind, rate in (("mp3", 24000), ("flac", _RATE)):
        distinct = []
        for _ in range(100):
            length = bench.speech.seconds(_MEAN_SECONDS, 30)
            soundfile.write(file := io.BytesIO(), bench.speech.cut(length, rate), rate, format=kind)
            distinct.append((file.getvalue(), {"text": bench.speech.words(length), "speaker": "a", "dnsmos": 3.1}))
        tars = _write_tars(
            clear(work / "tars"), kind, islice(cycle(distinct), round(bench.hours * 36_000 / _MEAN_SECONDS))
        )
        times = defaultdict(list)
        for _ in range(bench.repeats):
            for reader in ("bytes", "webdataset"):
                times[reader].append(float(execute(contestant("read_tars", reader, tars))))
            for name, options in (("index", []), ("index, one worker", ["--workers", 1])):
                times[name].append(seconds(speechshards("index", tars, clear(work / "out"), *options)))
        for name, its in times.items():
            row = {"tars": f"{size_of(tars) / 1e9:.1f} GB of {kind}", "reader": name, "seconds": f"{median(its):.1f}"}
            yield row | {"speed": f"{median(times['webdataset']) / median(its):.2f}x"}


def plans(bench: Bench, work: Path) -> Iterator[dict[str, str]]:
    """A speaker has a usual length. A step lasts as long as its slowest rank, as in `ranks`."""
    rng, speakers = bench.speech.rng, np.arange(_PLANNED) * _SPEAKERS // _PLANNED
    lengths = (rng.uniform(4, 14, _SPEAKERS)[speakers] * rng.gamma(4, 1 / 4, _PLANNED)).clip(1, 30)
    orders = {"shuffled": rng.permutation(_PLANNED), "by speaker": range(_PLANNED), "by length": lengths.argsort()}
    for name, order in orders.items():
        audio = (encode(np.ones(round(lengths[row] * _LOW_RATE), np.int16), _LOW_RATE, "wav") for row in order)
        fields = ({"text": "", "speaker": int(speakers[row])} for row in order)
        tars = _write_tars(clear(work / "tars"), "wav", zip(audio, fields, strict=True))
        execute(speechshards("index", tars, clear(work / "out")))
        for limit, value in _LIMITS.items():
            streams = (
                ShardStream(work / "out", rank=rank, world_size=_RANKS, **{limit: value}) for rank in range(_RANKS)
            )
            steps = [[(batch["duration"], set(batch["speaker_id"])) for batch in stream] for stream in streams]
            rows, longest, speech, voices = np.array(
                [[(len(d), max(d), sum(d), len(s)) for d, s in each] for each in steps]
            ).T
            costs = rows * longest * (1 + longest / 30)
            yield {
                "order": name,
                "limit": f"{limit}={value}",
                "busy": f"{costs.mean() / costs.max(axis=1).mean():.1%}",
                "padding": f"{1 - speech.sum() / (rows * longest).sum():.1%}",
                "speakers in a batch": f"{voices.mean():.1f} for {rows.mean():.1f} rows",
            }


def _write_tars(folder: Path, kind: str, samples: Iterable[tuple[bytes, dict[str, object]]]) -> Path:
    folder.mkdir()
    for number, batch in enumerate(batched(samples, 500, strict=False)):
        with tarfile.open(folder / f"{number:04d}.tar", "w") as tar:
            for row, (audio, fields) in enumerate(batch):
                for field, data in (("json", json.dumps(fields).encode()), (kind, audio)):
                    entry = tarfile.TarInfo(f"{number}_{row}.{field}")
                    entry.size = len(data)
                    tar.addfile(entry, io.BytesIO(data))
    return folder


def _write_clips(bench: Bench, work: Path) -> None:
    """The same ones as loose files, in tars and in Parquet files."""
    lengths = [bench.speech.seconds(_MEAN_SECONDS, 30) for _ in range(round(bench.hours * 3600 / _MEAN_SECONDS))]
    texts = {f"{number}.wav": bench.speech.words(length) for number, length in enumerate(lengths)}
    (clips := work / "clips").mkdir()
    (work / "parquet").mkdir()
    for name, length in zip(texts, lengths, strict=True):
        soundfile.write(clips / name, bench.speech.cut(length, _RATE), _RATE)
    (clips / "train.csv").write_text("path,text\n" + "".join(f'{name},"{text}"\n' for name, text in texts.items()))
    _write_tars(work / "tars", "wav", (((clips / name).read_bytes(), {"text": text}) for name, text in texts.items()))
    for number, names in enumerate(batched(texts, 2000, strict=False)):
        rows = [{"audio": {"bytes": (clips / name).read_bytes(), "path": name}, "text": texts[name]} for name in names]
        pq.write_table(pa.Table.from_pylist(rows), work / f"parquet/train-{number}.parquet", row_group_size=100)


def _write_talks(bench: Bench, folder: Path) -> None:
    """Ten minutes each, with the same cues in subtitles and in a table."""
    folder.mkdir()
    lines = ["path,text,start,end"]
    for talk in range(max(1, round(bench.hours * 6))):
        soundfile.write(folder / f"{talk}.wav", bench.speech.cut(600, _RATE), _RATE)
        cues = [(start, start + 4, bench.speech.words(4)) for start in range(0, 600, 5)]
        lines += (f'{talk}.wav,"{text}",{start},{end}' for start, end, text in cues)
        blocks = (f"{a // 60:02d}:{a % 60:02d}.000 --> {b // 60:02d}:{b % 60:02d}.000\n{text}" for a, b, text in cues)
        (folder / f"{talk}.vtt").write_text("\n\n".join(("WEBVTT", *blocks)))
    (folder / "train.csv").write_text("\n".join(lines))
