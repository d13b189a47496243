"""A real model hears the same through `ShardStream` as from the loose files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
import soundfile

from speechshards.converters import annotate, convert
from speechshards.loaders import ShardStream
from support.corpora import read_shards

EXAMPLE = Path(__file__).parents[2] / "examples" / "score_wer.py"
MODEL = "facebook/wav2vec2-base-960h"
pytestmark = pytest.mark.slow  # it downloads a 380 MB model


@pytest.fixture(scope="module")
def hear():
    """From a file to the model's words and confidence. This download is all that leaves 127.0.0.1."""
    import torch
    from huggingface_hub import snapshot_download
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"], endpoint="https://huggingface.co")
    processor, model = Wav2Vec2Processor.from_pretrained(folder), Wav2Vec2ForCTC.from_pretrained(folder)

    @torch.inference_mode()
    def hear(path):
        audio, rate = soundfile.read(path, dtype="float32")
        logits = model(processor(audio, sampling_rate=rate, return_tensors="pt").input_values).logits
        return processor.batch_decode(logits.argmax(-1))[0].lower(), logits.softmax(-1).amax(-1).mean().item()

    return hear


def score_both_ways(hear, source, loose, tmp_path, split=None):
    """Checks the example, run on shards of `source`, against the files under `loose`. Returns the rate."""
    import jiwer

    splits = convert("librispeech", source, tmp_path / "shards", split=split, workers=1, progress=False).index.splits
    command = [sys.executable, EXAMPLE, tmp_path / "shards", "--split", "+".join(splits), "--save", tmp_path / "rows"]
    result = subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    print(result.stdout)
    rows = sorted(map(json.loads, (tmp_path / "rows").read_text().splitlines()), key=lambda row: row["id"])

    lines = (line for path in loose.rglob("*.trans.txt") for line in path.read_text().lower().splitlines())
    texts, files = dict(line.split(" ", 1) for line in lines), sorted(loose.rglob("*.flac"), key=lambda path: path.stem)
    hypotheses, confidences = zip(*map(hear, files), strict=True)
    assert [(row["id"], row["text"]) for row in rows] == [(path.stem, texts[path.stem]) for path in files]
    assert [row["hypothesis"].split() for row in rows] == [each.split() for each in hypotheses]
    # Padding or a wrong sample shows here even where the model hears no words.
    assert [row["confidence"] for row in rows] == pytest.approx(confidences, abs=1e-6)
    rate = jiwer.wer([texts[path.stem] for path in files], list(hypotheses))
    assert result.stdout.startswith(f"WER {rate:.2%}:")
    return rate


def test_the_miniature_corpus_scores_as_its_loose_files_do(hear, corpora, tmp_path):
    (archive,) = (corpora / "librispeech").glob("dev-clean.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "loose")
    score_both_ways(hear, corpora / "librispeech", tmp_path / "loose", tmp_path, "dev_clean")


def test_real_speech_scores_as_its_loose_files_do(hear, samples, tmp_path):
    assert score_both_ways(hear, samples / "librispeech", samples / "librispeech", tmp_path) < 0.05


def test_scores_filter_out_just_the_transcripts_that_were_swapped(hear, samples, tmp_path):
    convert(
        "librispeech", samples / "librispeech", out := tmp_path / "shards", max_duration=6, workers=1, progress=False
    )
    rows = {name: rows[:6] for name, rows in read_shards(out).items()}
    split = max(rows, key=lambda name: len(rows[name]))
    ids, texts = ([row[name] for row in rows[split]] for name in ("id", "text"))
    annotate(out, pyarrow.table({"id": ids, "text": texts[1:] + texts[:1]}), split=split, overwrite=True)
    others = read_shards(out)[split][6:]  # right, but punctuated as subtitles are
    mended = [{"id": row["id"], "text": f'- "{row["text"].title().replace(" ", ", ")}!"'} for row in others]
    annotate(out, pyarrow.Table.from_pylist(mended), split=split, overwrite=True)
    command = [sys.executable, EXAMPLE, out, "--split", split, "--annotate"]
    result = subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scores = pyarrow.parquet.read_table(out / split / "index.parquet").select(["id", "wer"]).to_pylist()
    print(sorted(round(row["wer"], 2) for row in scores))
    kept = {each for batch in ShardStream(out, split, where="wer < 0.3") for each in batch["id"]}
    assert len(ids) == 6 < len(kept) and {row["id"] for row in scores} - kept == set(ids)
