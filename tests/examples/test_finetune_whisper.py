"""The rates that the example prints are those of the loose files."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import soundfile

from speechshards.converters import convert
from support.corpora import ROOT

pytestmark = pytest.mark.slow  # it downloads a 150 MB model


def listen(folder, files):
    """The model in `folder`, and what it hears in each file."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor, model = WhisperProcessor.from_pretrained(folder), WhisperForConditionalGeneration.from_pretrained(folder)
    audio = [soundfile.read(path, dtype="float32")[0] for path in files]
    inputs = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
    tokens = model.generate(inputs, max_length=225)
    return model, processor.batch_decode(tokens, skip_special_tokens=True)


def test_whisper_is_tuned_from_a_bucket(corpora, bucket, tmp_path):
    import jiwer
    from huggingface_hub import snapshot_download
    from transformers import WhisperTokenizer

    # This download is all that leaves 127.0.0.1.
    patterns = ["*.json", "*.txt", "*.safetensors"]
    original = snapshot_download("openai/whisper-tiny", allow_patterns=patterns, endpoint="https://huggingface.co")
    loose, run = tmp_path / "loose", tmp_path / "run"
    for archive in (corpora / "librispeech").glob("*.tar.gz"):
        shutil.unpack_archive(archive, loose)
    shutil.rmtree(loose / "LibriSpeech/dev-clean/174")
    (transcript,) = loose.glob("*/dev-clean/*/*/*.trans.txt")
    lines = transcript.read_text().splitlines(keepends=True)[:2]  # each takes the model several seconds
    transcript.write_text("".join(lines))
    for path in sorted(transcript.parent.glob("*.flac"))[2:]:
        path.unlink()
    convert("librispeech", loose, bucket, workers=1, progress=False)

    options = ["--train=train_clean_100", "--dev=dev_clean", "--steps=2", "--batch-size=2", f"--model={original}"]
    command = [sys.executable, ROOT / "examples/finetune_whisper.py", bucket, run, *options]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    printed = dict(re.findall(r"WER (\w+) (\S+): \d+ errors in \d+ words, 2 utterances", result.stdout))

    texts = dict(line.strip().split(" ", 1) for line in lines)
    normalize, weights = WhisperTokenizer.from_pretrained(original).normalize, []
    for moment, folder in ("before", original), ("after", run):
        model, heard = listen(folder, [transcript.with_name(f"{name}.flac") for name in texts])
        assert printed[moment] == f"{jiwer.wer([*map(normalize, texts.values())], [*map(normalize, heard)]):.2%}"
        weights.append(model.model.encoder.conv1.weight)
    assert not weights[0].equal(weights[1])
