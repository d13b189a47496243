"""Common Voice, MLS and TED-LIUM from their archives to shards, beside Lhotse's recipes. The archives are stand-ins."""

import io
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

import soundfile

from speechshards.loaders.commonvoice.miniature import HEADER, RELEASE
from speechshards.loaders.corpus import encode, sphere

from .corpora import Members, Speech, write_archives
from .measure import Bench, clear, contestant, print_table, seconds, speechshards, warm

_LOSSY_CLIPS = 24  # they are repeated, since encoding all would take longer than the benchmark


def commonvoice(speech: Speech, hours: float) -> Members:
    """As in the English release, the clips come first, and the three splits hold under half of them."""
    archive, tables = f"{RELEASE}-en.tar.gz", defaultdict(lambda: "\t".join(HEADER.split()) + "\n")
    clips = [_lossy(speech, 3 + number % 5, (32000, 48000)[number % 2], "MP3") for number in range(_LOSSY_CLIPS)]
    for number in range(max(40, round(hours * 3600 / 5 / 0.45))):
        name, turn = f"common_voice_en_{number}.mp3", number % 40
        split = "train" if turn < 16 else "dev" if turn == 16 else "test" if turn == 17 else "other"
        yield archive, f"{RELEASE}/en/clips/{name}", clips[number % len(clips)]
        tables[split] += f"{number // 50:0128x}\t{name}\t{number:064x}\t{speech.words(5)}\t\t2\t0\t\t\t\t\ten\t\n"
    yield from ((archive, f"{RELEASE}/en/{split}.tsv", table.encode()) for split, table in tables.items())


def mls(speech: Speech, hours: float, suffix: str = "flac") -> Members:
    top, transcripts = "mls_polish" + "_opus" * (suffix == "opus"), defaultdict(str)
    clips = [_lossy(speech, 10 + number % 11, 16000, "OGG") for number in range(_LOSSY_CLIPS * (suffix == "opus"))]
    for number in range(max(20, round(hours * 3600 / 15))):
        split, key = {1: "dev", 2: "test"}.get(number % 20, "train"), f"1_2_{number:06d}"
        data = clips[number % len(clips)] if clips else encode(speech.cut(10 + number % 11, 16000), 16000, "flac")
        yield f"{top}.tar.gz", f"{top}/{split}/audio/1/2/{key}.{suffix}", data
        transcripts[split] += f"{key}\t{speech.words(15)}\n"
    yield from (
        (f"{top}.tar.gz", f"{top}/{split}/transcripts.txt", text.encode()) for split, text in transcripts.items()
    )
    yield f"{top}.tar.gz", f"{top}/metainfo.txt", b"SPEAKER | GENDER | PARTITION\n1 | F | train\n"


def tedlium(speech: Speech, hours: float, stm_first: bool = False) -> Members:
    """The real archive's order is unknown. We set aside the talks that come before their transcripts."""
    top, transcripts, length = "TEDLIUM_release-3", {}, min(690, hours * 1400)
    for number in range(max(3, round(hours * 3600 / 0.84 / 690))):
        folder, talk = f"{top}/legacy/{ {1: 'dev', 2: 'test'}.get(number, 'train') }", f"Talk{number}_2010"
        start, lines = 0.0, ""
        while (end := start + speech.seconds(6.1, 12)) < length:
            lines, start = f"{lines}{talk} 1 {talk} {start:.2f} {end:.2f} <NA> {speech.words(end - start)}\n", end + 1.1
        transcripts[f"{folder}/stm/{talk}.stm"] = lines.encode()
    texts = [(f"{top}.tgz", name, data) for name, data in transcripts.items()]
    yield from texts * stm_first
    for name in transcripts:
        yield f"{top}.tgz", name.replace("stm", "sph"), sphere(speech.cut(length, 16000), 16000, "pcm")
    yield from texts * (not stm_first)


STAND_INS: dict[str, Callable[[Speech, float], Members]] = {
    "commonvoice": commonvoice,
    "mls": mls,
    "mls-opus": partial(mls, suffix="opus"),
    "tedlium-sph-first": tedlium,
    "tedlium-stm-first": partial(tedlium, stm_first=True),
}


def run(bench: Bench) -> None:
    rows = (_row(bench, name) for name in STAND_INS if name not in bench.without)
    print_table(f"{bench.hours:g} hours from the archive to 16 kHz FLAC shards, in seconds", rows)


def _row(bench: Bench, name: str) -> dict[str, str]:
    with bench.folder() as work:
        data_dir, out, times = work / "data", work / "out", defaultdict(list)
        write_archives(data_dir, STAND_INS[name](bench.speech, bench.hours))
        commands = {
            "speechshards": speechshards("convert", name.partition("-")[0], data_dir, out),
            "lhotse": contestant("by_lhotse_recipe", name, data_dir, work / "unpacked", out),
        }
        for _ in range(bench.repeats):
            for contender, command in commands.items():
                warm(data_dir)
                clear(out)
                clear(work / "unpacked")
                times[contender].append(seconds(command))
    ours, theirs = map(median, times.values())
    return {"corpus": name, "speechshards": f"{ours:.1f}", "lhotse": f"{theirs:.1f}", "ratio": f"{theirs / ours:.2f}x"}


def _lossy(speech: Speech, length: float, rate: int, container: str) -> bytes:
    out = io.BytesIO()
    soundfile.write(out, speech.cut(length, rate), rate, "OPUS" if container == "OGG" else None, format=container)
    return out.getvalue()
