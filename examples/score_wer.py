"""Transcribe shards with a pretrained CTC model, and print the word error rate.

    pip install jiwer torch transformers
    python examples/score_wer.py shards/librispeech --split test_clean

With --annotate, each utterance gets its own rate as the column `wer`. A rate far above the model's published one
points to audio and text that do not belong together. Case and punctuation do not count.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import category

import jiwer
import pyarrow
import torch
from transformers import AutoModelForCTC, AutoProcessor

from speechshards.converters import annotate
from speechshards.loaders import ShardStream


def spoken(text: str) -> str:
    """The words alone, in lower case. An apostrophe stays only inside a word."""
    text = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = "".join(" " if category(each)[0] in "PS" and each != "'" else each for each in text)
    return " ".join(filter(None, (word.strip("'") for word in text.split())))


@torch.inference_mode()
def transcribe(url: str, split: str | None, where: str | None, model_name: str) -> Iterator[dict[str, Any]]:
    processor = AutoProcessor.from_pretrained(model_name)
    rate = processor.feature_extractor.sampling_rate
    stream = ShardStream(url, split, where=where, shuffle=False, world_size=1, sampling_rate=rate, columns=["text"])
    model = AutoModelForCTC.from_pretrained(model_name).to("cuda" if torch.cuda.is_available() else "cpu")
    for batch in stream:
        for utterance, text, audio, length in zip(*map(batch.get, ("id", "text", "audio", "lengths")), strict=True):
            # One row at a time: wav2vec2-base normalises over time and takes no mask, so padding changes its words.
            inputs = processor(audio[:length], sampling_rate=rate, return_tensors="pt").to(model.device)
            likelihoods, tokens = model(**inputs).logits[0].softmax(-1).max(-1)
            hypothesis, confidence = spoken(processor.decode(tokens)), likelihoods.mean().item()
            yield {"id": utterance, "text": spoken(text), "hypothesis": hypothesis, "confidence": confidence}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="a folder or URL that `speechshards convert` wrote")
    parser.add_argument("--split", help="one name, or several as a+b")
    parser.add_argument("--where", help="score only these rows, such as 'wer is null' after an append")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h", help="a name on the Hub, or a folder")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write a line of JSON for each utterance")
    parser.add_argument("--annotate", action="store_true", help="add the column wer to the dataset")
    args = parser.parse_args()

    rows = list(transcribe(args.url, args.split, args.where, args.model))
    if args.save:
        args.save.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if args.annotate:
        scores = [{"id": row["id"], "wer": float(jiwer.wer(row["text"], row["hypothesis"]))} for row in rows]
        annotate(
            args.url, pyarrow.Table.from_pylist(scores), split=args.split and args.split.split("+"), overwrite=True
        )
    score = jiwer.process_words([row["text"] for row in rows], [row["hypothesis"] for row in rows])
    errors, words = score.substitutions + score.deletions + score.insertions, sum(map(len, score.references))
    print(f"WER {score.wer:.2%}: {errors} errors in {words} words, {len(rows)} utterances")


if __name__ == "__main__":
    main()
