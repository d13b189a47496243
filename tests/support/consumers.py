"""Each format, read by its real consumer where that installs, and else by its written rules.

A reader takes an output folder and a split, and gives {id: Heard} in the manifest's order.
"""

import csv
import io
import json
import re
import sys
import tarfile
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import soundfile


class Heard(NamedTuple):
    text: str | None
    samples: np.ndarray
    seconds: float | None = None
    clean: np.ndarray | None = None


@cache
def import_torchaudio():
    """Its usual wheel is built for CUDA, and does not load beside a CPU build of torch.

    SpeechBrain and Lhotse import it, but read audio with soundfile, so its compiled part can stay out.
    """
    extension = ModuleType("torchaudio._extension")
    extension._IS_TORCHAUDIO_EXT_AVAILABLE, extension.fail_if_no_align = False, lambda function: function
    sys.modules.setdefault(extension.__name__, extension)
    import torchaudio  # noqa: F401


def samples(file):
    return soundfile.read(io.BytesIO(file) if isinstance(file, bytes) else file, dtype="int16")[0]


def integers(floats):
    return (np.asarray(floats).reshape(-1) * 32768).astype(np.int16)


def lines(path):
    text = path.read_bytes().decode()
    assert text.endswith("\n")
    return text.splitlines()


def deepspeech(out, split):
    import pandas as pd

    (path,) = (path for path in (out / "deepspeech").glob("*.csv") if path.stem.replace("-", "_").endswith(split))
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["wav_filename", "wav_filesize", "transcript"]
    assert pd.read_csv(path, dtype=str, na_filter=False).to_dict("records") == rows
    alphabet = {line.replace(r"\#", "#") for line in lines(path.parent / "alphabet.txt") if line[0] != "#"}
    heard = {}
    for row in rows:
        info = soundfile.info(audio := path.parent / row["wav_filename"])
        assert (info.format, info.subtype, info.channels, audio.suffix) == ("WAV", "PCM_16", 1, ".wav")
        assert int(row["wav_filesize"]) == audio.stat().st_size
        assert row["transcript"] and set(row["transcript"]) <= alphabet
        heard[audio.stem] = Heard(row["transcript"], samples(audio))
    return heard


def _speechbrain(kind, out, split):
    import_torchaudio()
    from speechbrain.dataio.dataio import read_audio
    from speechbrain.dataio.dataset import DynamicItemDataset

    folder = out / f"speechbrain-{kind}"
    dataset = getattr(DynamicItemDataset, f"from_{kind}")(folder / f"{split}.{kind}", {"data_root": str(folder)})
    heard = {}
    for key, row in dataset.data.items():
        if "noisy_wav" in row:
            noisy, clean = (integers(read_audio(row[side])) for side in ("noisy_wav", "clean_wav"))
            heard[key] = Heard(row["words"], noisy, row["length"], clean)
        else:
            heard[key] = Heard(row["wrd"], integers(read_audio(row["wav"])), row["duration"])
    return heard


def nemo(out, split):
    if not (path := out / "nemo" / f"{split}.json").exists():
        return nemo_tarred(out, split)
    heard = {}
    for row in map(json.loads, path.read_text("ascii").splitlines()):
        clean = samples(path.parent / row["clean_audio_filepath"]) if "clean_audio_filepath" in row else None
        heard[row["id"]] = Heard(row.get("text"), samples(path.parent / row["audio_filepath"]), row["duration"], clean)
    return heard


def nemo_tarred(out, split):
    rows = list(map(json.loads, (out / "nemo" / split / "tarred_audio_manifest.json").read_text("ascii").splitlines()))
    shards = [row["shard_id"] for row in rows]
    assert shards == sorted(shards) and set(shards) == set(range(len(list((out / split).glob("audio_*.tar")))))
    heard = {}
    for row in rows:
        assert re.fullmatch(r"[^./]+\.(flac|wav)", row["audio_filepath"])
        with tarfile.open(out / split / f"audio_{row['shard_id']}.tar") as tar:
            audio = samples(tar.extractfile(row["audio_filepath"]).read())
        heard[row["id"]] = Heard(row.get("text"), audio, row["duration"])
    return heard


def lhotse(out, split):
    import_torchaudio()
    from lhotse import load_manifest, validate, validate_recordings_and_supervisions

    recordings, supervisions, cuts = (
        load_manifest(next((out / "lhotse").glob(f"*_{kind}_{split}.jsonl.gz")))
        for kind in ("recordings", "supervisions", "cuts")
    )
    validate_recordings_and_supervisions(recordings, supervisions)
    validate(cuts, read_data=True)
    assert [(cut.recording, *cut.supervisions) for cut in cuts] == list(zip(recordings, supervisions, strict=True))
    heard = {}
    for cut in cuts:
        clean = integers(cut.load_clean_audio()) if cut.has_custom("clean_audio") else None
        heard[cut.id] = Heard(cut.supervisions[0].text, integers(cut.load_audio()), cut.duration, clean)
    return heard


def kaldi(out, split):
    """Checks the rules of `validate_data_dir.sh`. The ids keep their speaker prefix."""
    files = {}
    for path in (out / "kaldi" / split).iterdir():
        pairs = [line.split(" ", 1) for line in lines(path)]
        keys = [key.encode() for key, _ in pairs]
        assert keys == sorted(set(keys)), path
        files[path.name] = dict(pairs)
    assert list(files["wav.scp"]) == list(files["text"]) == list(files["utt2spk"]) == list(files["utt2dur"])
    owners = list(files["utt2spk"].items())
    assert owners == sorted(owners, key=lambda pair: (pair[1].encode(), pair[0].encode()))
    assert owners == [(key, speaker) for speaker, keys in files["spk2utt"].items() for key in keys.split()]
    assert all(len(f"{key} {speaker}".split()) == 2 for key, speaker in owners)
    assert all(key == speaker or key.startswith(f"{speaker}-") for key, speaker in owners)
    assert list(files.get("spk2gender", files["spk2utt"])) == list(files["spk2utt"])
    assert set(files.get("spk2gender", {}).values()) <= {"f", "m"}
    heard = {}
    for key, path in files["wav.scp"].items():
        assert path.startswith("/") and "|" not in path and soundfile.info(path).format == "WAV"
        assert not {"<s>", "</s>", "#0"} & set(files["text"][key].split()) and files["text"][key].isprintable()
        heard[key] = Heard(files["text"][key], samples(path), float(files["utt2dur"][key]))
    return heard


def fairseq(out, split):
    (root, *files), words, letters = (lines(out / "fairseq" / f"{split}.{kind}") for kind in ("tsv", "wrd", "ltr"))
    dictionary = dict(line.split(" ") for line in lines(out / "fairseq" / "dict.ltr.txt"))
    heard = {}
    for line, text, spelt in zip(files, words, letters, strict=True):
        name, frames = line.split("\t")
        if name.endswith((".wav", ".flac")):
            key, data = Path(name).stem, Path(root, name).read_bytes()
        else:
            tar, offset, size = f"{root}/{name}".split(":")
            header_on = Path(tar).read_bytes()[int(offset) - 512 :]
            key, data = header_on.partition(b".")[0].decode(), header_on[512:][: int(size)]
        assert spelt.split(" ") == [letter for word in text.split(" ") for letter in (*word, "|")]
        assert set(spelt.split(" ")) <= dictionary.keys()
        heard[key] = Heard(text, samples(data))
        assert len(heard[key].samples) == int(frames)
    return heard


def audiofolder(out, split):
    import datasets

    from speechshards.loaders import register

    register()  # lets `datasets` handle audio without torchcodec
    heard = {}
    for row in datasets.load_dataset(str(out / "audiofolder"), split=split):
        clean = integers(row["clean_audio"]["array"]) if "clean_audio" in row else None
        heard[row["id"]] = Heard(row["text"], integers(row["audio"]["array"]), row["duration"], clean)
    return heard


READERS = {
    "deepspeech": deepspeech,
    "speechbrain-csv": lambda out, split: _speechbrain("csv", out, split),
    "speechbrain-json": lambda out, split: _speechbrain("json", out, split),
    "nemo": nemo,
    "lhotse": lhotse,
    "kaldi": kaldi,
    "fairseq": fairseq,
    "audiofolder": audiofolder,
}
