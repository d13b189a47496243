"""Corpora of any size in their real packing, cut from real speech. The transcripts do not match the audio."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np
import soundfile

from speechshards.loaders.core.audio import quantize, resample
from speechshards.loaders.corpus import SENTENCES, babble, encode, sphere

Members = Iterator[tuple[str, str, bytes]]  # archive, name, content
_TAPE_SECONDS = 900


class Speech:
    def __init__(self, folder: Path | None, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._files = sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".flac")) if folder else []
        self._tapes: dict[int, np.ndarray] = {}

    def cut(self, seconds: float, rate: int) -> np.ndarray:
        if rate not in self._tapes:
            self._tapes[rate] = self._record(rate)
        start = self.rng.integers(len(self._tapes[rate]) - round(seconds * rate))
        return self._tapes[rate][start : start + round(seconds * rate)]

    def seconds(self, mean: float, longest: float) -> float:
        return float(np.clip(self.rng.gamma(2, mean / 2), mean / 8, longest))

    def words(self, seconds: float) -> str:
        return " ".join(self.rng.choice(SENTENCES, 1 + int(seconds / 2.5)))

    def _record(self, rate: int) -> np.ndarray:
        if not self._files:
            return np.tile(np.concatenate([babble(2, rate, self.rng) for _ in range(10)]), _TAPE_SECONDS // 20)
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < _TAPE_SECONDS * rate:
            samples, its_rate = soundfile.read(
                self._files[len(parts) % len(self._files)], dtype="int16", always_2d=True
            )
            parts.append(quantize(resample(samples[:, 0], its_rate, rate)))
        return np.concatenate(parts)


def librispeech(speech: Speech, hours: float) -> Members:
    for number in range(max(2, round(hours * 3600 / 12 / 20))):
        subset, chapter = "dev-clean" if number % 10 == 1 else "train-clean-100", f"{number // 3 + 1}-{number + 1}"
        folder, lines = f"LibriSpeech/{subset}/{chapter.replace('-', '/')}", ""
        for key in (f"{chapter}-{each:04d}" for each in range(20)):
            seconds = float(np.clip(17 - speech.seconds(5, 15), 2, 17))
            yield f"{subset}.tar.gz", f"{folder}/{key}.flac", encode(speech.cut(seconds, 16000), 16000, "flac")
            lines += f"{key} {speech.words(seconds).upper()}\n"
        yield f"{subset}.tar.gz", f"{folder}/{chapter}.trans.txt", lines.encode()


def swb(speech: Speech, hours: float) -> Members:
    for call in range(2001, 2001 + max(3, round(hours * 10))):
        stereo = np.stack([speech.cut(330, 8000), speech.cut(330, 8000)], axis=1)
        yield "swb1_LDC97S62.tgz", f"swb1_d{call % 4 + 1}/data/sw0{call}.sph", sphere(stereo)
        for side in (f"sw{call}A-ms98-a", f"sw{call}B-ms98-a"):
            start, lines = 0.0, ""
            for number in count(1):
                if (end := start + speech.seconds(3.7 if number % 2 else 4.5, 16)) > 330:
                    break
                words = "[silence]" if number % 2 else speech.words(end - start)
                lines, start = f"{lines}{side}-{number:04d} {start:.6f} {end:.6f} {words}\n", end
            name = f"swb_ms98_transcriptions/{call // 100}/{call}/{side}-trans.text"
            yield "switchboard_word_alignments.tar.gz", name, lines.encode()


def ksponspeech(speech: Speech, hours: float, mean_seconds: float = 5.6) -> Members:
    total = round(hours * 3600 / mean_seconds)
    for split, first, size in (("train", 1, total), ("dev", 620001, 2), ("eval_clean", 1, 2), ("eval_other", 3001, 2)):
        lines = []
        for number in range(first, first + max(2, size)):
            if split.startswith("eval"):
                part, name = "KsponSpeech_eval", f"{split}/KsponSpeech_E{number:05d}.pcm"
            else:
                part = f"KsponSpeech_0{min(4, (number - 1) // 124000) + 1}"
                name = f"{part}/KsponSpeech_{(number - 1) // 1000 + 1:04d}/KsponSpeech_{number:06d}.pcm"
            text = f"b/ 아/ 그거 ({number % 10}개)/(몇 개) 샀어?"
            yield f"{part}.zip", name, speech.cut(speech.seconds(mean_seconds, 30), 16000).tobytes()
            if not split.startswith("eval"):
                yield f"{part}.zip", name.replace(".pcm", ".txt"), f"{text}\r\n".encode("cp949")
            lines.append(f"{'KsponSpeech_eval/' * split.startswith('eval')}{name} :: {text}\n")
        yield "KsponSpeech_scripts.zip", f"{split}.trn", "".join(lines).encode()


def voicebank(speech: Speech, hours: float) -> Members:
    speakers = (226, 227, 228, 230, 231, 232, 233, 236, 239, 243, 244, 250, 254, 256, 257, 258, 259, 267, 268, 287)
    for number in range(min(20_000, max(20, round(hours * 3600 / 3)))):
        key, seconds = f"p{speakers[number % 20]}_{number // 20:03d}", speech.seconds(3, 10)
        part = "testset" if key[:4] in ("p232", "p257") else "trainset_28spk"
        clean = speech.cut(seconds, 48000) // 2
        for side, samples in ("clean", clean), ("noisy", clean + speech.cut(seconds, 48000) // 6):
            yield f"{side}_{part}_wav.zip", f"{side}_{part}_wav/{key}.wav", encode(samples, 48000, "wav")
        yield f"{part}_txt.zip", f"{part}_txt/{key}.txt", f"{speech.words(seconds).capitalize()}.\n".encode()


_RECIPES: dict[str, Callable[[Speech, float], Members]] = {
    recipe.__name__: recipe for recipe in (librispeech, swb, ksponspeech, voicebank)
}
CORPORA = sorted(_RECIPES)


def generate(corpus: str, folder: Path, hours: float, speech: Speech) -> None:
    write_archives(folder, _RECIPES[corpus](speech, hours))


def write_archives(folder: Path, members: Members) -> None:
    folder.mkdir(parents=True)
    with ExitStack() as stack:
        archives: dict[str, zipfile.ZipFile | tarfile.TarFile] = {}
        for name, member, data in members:
            if name not in archives:
                archives[name] = stack.enter_context(_create(folder / name))
            if isinstance(archive := archives[name], zipfile.ZipFile):
                archive.writestr(member, data)
            else:
                entry = tarfile.TarInfo(member)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))


def _create(path: Path) -> zipfile.ZipFile | tarfile.TarFile:
    if path.suffix == ".zip":
        return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    return tarfile.open(path, "w:gz", compresslevel=1)
