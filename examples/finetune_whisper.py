"""Fine-tune Whisper on English shards with `Seq2SeqTrainer`, and print the word error rate before and after.

    pip install accelerate jiwer s3fs torch transformers
    torchrun --nproc-per-node 8 examples/finetune_whisper.py s3://bucket/librispeech runs/whisper \\
        --train train_clean_100 --dev dev_clean

Run it again to resume, on the same or another number of processes. The last model is saved in the run's folder.
"""

import argparse
from functools import partial
from typing import Any

import jiwer
import torch
import transformers
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer
from transformers.trainer_utils import get_last_checkpoint

from speechshards.loaders import ShardStream, ShardTrainerMixin

RATE, LONGEST = 16000, 30  # Whisper pads all audio to 30 s, so a batch's cost goes by its rows
IGNORED = -100


class Trainer(ShardTrainerMixin, transformers.Seq2SeqTrainer): ...


def collate(processor: transformers.WhisperProcessor, batch: dict[str, Any]) -> dict[str, torch.Tensor]:
    features = processor.feature_extractor(batch["audio"].numpy(), sampling_rate=RATE, return_tensors="pt")
    tokens = processor.tokenizer([f" {text}" for text in batch["text"]], padding=True, return_tensors="pt")
    labels = tokens.input_ids.masked_fill(tokens.attention_mask == 0, IGNORED)
    return {"input_features": features.input_features, "labels": labels[:, 1:]}  # the model adds the first token


def score(tokenizer: transformers.WhisperTokenizer, prediction: transformers.EvalPrediction) -> dict[str, float]:
    """On normalised text, or dropping capitals and punctuation would count as a gain."""
    normalize = EnglishTextNormalizer(tokenizer.english_spelling_normalizer or {})  # a saved tokenizer has none

    def texts(tokens: Any) -> list[str]:
        return [normalize(tokenizer.decode(row[row != IGNORED], skip_special_tokens=True)) for row in tokens]

    found = jiwer.process_words(texts(prediction.label_ids), texts(prediction.predictions))
    errors = found.substitutions + found.deletions + found.insertions
    return {"wer": found.wer, "errors": errors, "words": sum(map(len, found.references))}


def report(trainer: Trainer, moment: str) -> None:
    wer, errors, words = map(trainer.evaluate().get, ("eval_wer", "eval_errors", "eval_words"))
    if trainer.is_world_process_zero():
        print(f"WER {moment} {wer:.2%}: {errors} errors in {words} words, {len(trainer.evaluated_ids)} utterances")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="a folder or URL that `speechshards convert` wrote")
    parser.add_argument("run", help="the folder for the checkpoints and the model")
    parser.add_argument("--train", default="train", metavar="SPLIT")
    parser.add_argument("--dev", default="validation", metavar="SPLIT")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a multilingual Whisper on the Hub, or a folder")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=1e-5)
    args = parser.parse_args()

    processor = transformers.WhisperProcessor.from_pretrained(args.model, language="en", task="transcribe")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(args.model)
    settings = {"batch_size": args.batch_size, "max_duration": LONGEST, "sampling_rate": RATE, "columns": ["text"]}
    trainer = Trainer(
        model,
        transformers.Seq2SeqTrainingArguments(
            args.run,
            max_steps=args.steps,
            learning_rate=args.learning_rate,
            warmup_steps=args.steps // 10,
            predict_with_generate=True,
            generation_max_length=225,
            save_total_limit=2,
            use_cpu=not torch.accelerator.is_available(),
            report_to="none",
        ),
        train_dataset=ShardStream(args.url, args.train, **settings),
        eval_dataset=ShardStream(args.url, args.dev, **settings, even_steps=False),
        data_collator=partial(collate, processor),
        compute_metrics=partial(score, processor.tokenizer),
        processing_class=processor,
    )
    report(trainer, "before")
    trainer.train(get_last_checkpoint(args.run))
    report(trainer, "after")
    trainer.save_model()
    trainer.end()


if __name__ == "__main__":
    main()
