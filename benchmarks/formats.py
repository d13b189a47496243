"""MP3 clips as Common Voice has them, to each encoding; and Opus streamed, beside its decoder alone."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import median

import soundfile

from .measure import Bench, clear, contestant, execute, print_table, seconds, size_of, speechshards, warm

_RATE = 48000


def run(bench: Bench) -> None:
    with bench.folder() as work:
        manifest = _write_clips(bench, work / "clips")
        convert = speechshards("convert", "manifest", manifest)
        commands = {name: [*convert, work / name, "--audio", name] for name in ("flac", "keep", "opus")}
        commands["the libraries alone"] = contestant("by_libraries", "clips", manifest.parent)
        if "lhotse" not in bench.without:
            commands["lhotse"] = contestant("by_lhotse", "clips", manifest, work, work / "lhotse")
        times = defaultdict(list)
        for _ in range(bench.repeats):
            for name, command in commands.items():
                warm(manifest.parent)
                clear(work / name)
                times[name].append(seconds(command))
        flac = median(times["flac"])
        rows = (
            {"to": name, "seconds": f"{median(its):.1f}", "speed beside flac": f"{flac / median(its):.2f}x"}
            | {"MB": f"{size_of(work / name) / 1e6:.0f}"}
            for name, its in times.items()
        )
        print_table(f"{bench.hours:g} hours of MP3 clips", rows)
        rates = defaultdict(list)
        for _ in range(bench.repeats):
            rates["ShardStream"].append(
                json.loads(execute(contestant("readers", "speechshards", work / "opus")))["rate"]
            )
            for decoder in ("libopus", "libsndfile"):
                rates[f"{decoder} alone"].append(float(execute(contestant("decoder", decoder, work / "opus"))))
        best = median(rates["libopus alone"])
        rows = (
            {"reader": k, "x real time": f"{median(v):,.0f}", "share": f"{median(v) / best:.0%}"}
            for k, v in rates.items()
        )
        print_table("Streaming Opus", rows)


def _write_clips(bench: Bench, folder: Path) -> Path:
    """Encoding MP3 is slow, so a few hundred distinct clips are repeated."""
    folder.mkdir()
    lines, total, distinct = ["path,text"], 0.0, list[tuple[bytes, float]]()
    while total < bench.hours * 3600:
        file = folder / f"{len(lines):07d}.mp3"
        if len(distinct) < 200:
            length = bench.speech.rng.uniform(2, 8)
            soundfile.write(
                file, bench.speech.cut(length, _RATE), _RATE, bitrate_mode="CONSTANT", compression_level=0.88
            )
            distinct.append((file.read_bytes(), length))
        data, length = distinct[(len(lines) - 1) % len(distinct)]
        file.write_bytes(data)
        lines.append(f"{file.name},{bench.speech.words(length)}")
        total += length
    (folder / "train.csv").write_text("\n".join(lines))
    return folder / "train.csv"
