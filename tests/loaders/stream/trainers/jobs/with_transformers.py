import os
import threading

import torch
import transformers
from ranks import features, names, network, serve
from transformers import Seq2SeqTrainingArguments, WhisperConfig, WhisperForConditionalGeneration

from speechshards.loaders import ShardStream, ShardTrainerMixin


class Trainer(ShardTrainerMixin, transformers.Trainer): ...


class Seq2SeqTrainer(ShardTrainerMixin, transformers.Seq2SeqTrainer): ...


class Model(torch.nn.Module):
    """Its loss is a mean over labels, as a language model's is."""

    def __init__(self, job):
        super().__init__()
        self.job, self.network = job, network(dropout=0.2)

    def forward(self, inputs, labels, names=None, place=None, num_items_in_batch=None, **_):
        if self.training:
            self.job.trains_on(names)
            self.job.note("collated", place)
        logits = self.network(inputs)
        return {"loss": (logits - 1).square().sum() / num_items_in_batch, "logits": logits}


class Steps(transformers.TrainerCallback):
    def __init__(self, job):
        self.job = job

    def on_step_end(self, args, state, control, lr_scheduler, **_):
        self.job.note("stepped", self.job.batches)
        self.job.note("rate", lr_scheduler.get_last_lr()[0])
        self.job.note("epoch", state.epoch)


def numbers(batch):
    return torch.tensor([[int(utterance[1:])] for utterance in batch["id"]])


def collate(batch):
    return {
        "inputs": features(batch),
        "labels": numbers(batch),
        "names": names(batch) if "dataset" in batch else None,
        "place": [os.getpid(), threading.current_thread() is threading.main_thread()],
    }


def arguments(job):
    fixed = {"use_cpu": True, "report_to": "none", "disable_tqdm": True, "learning_rate": 0.01}
    ordered = {"num_train_epochs": job.epochs, "gradient_accumulation_steps": job.accumulate}
    intervals = {"save_steps": job.save_every, "eval_strategy": "epoch"}
    return Seq2SeqTrainingArguments(job.folder, **fixed | ordered | intervals | job.flags)


def make_trainer(job, **parts):
    def measure(prediction, compute_result=True):
        heard.extend(f"u{number:05d}" for number in prediction.label_ids[:, 0].tolist())
        if compute_result:
            assert heard == trainer.evaluated_ids
            job.note("evaluated", heard if job.rank == 0 else [])
            heard.clear()
        return {}

    heard, kind = [], transformers.Trainer if job.options.get("lacks_mixin") else Trainer
    usual = {"train_dataset": job.train, "eval_dataset": job.dev, "data_collator": collate, "compute_metrics": measure}
    if job.options.get("lacks_collator"):
        del usual["data_collator"]
    if job.options.get("gives_loader"):
        usual["train_dataset"] = job.train.to_torch()
    return (trainer := kind(Model(job), arguments(job), callbacks=[Steps(job)], **usual | parts))


def train(job):
    trainer = make_trainer(job)
    job.note("process", os.getpid())
    for _ in range(job.options.get("runs", 1)):
        trainer.train(job.resume)
    job.ends_with(trainer.model)


def evaluate(job):
    trainer = make_trainer(job, eval_dataset={"first": job.dev, "second": job.dev})
    metrics = trainer.evaluate() | trainer.evaluate(job.dev)
    job.note("losses", [metrics[f"eval_{name}loss"] for name in ("first_", "second_", "")])
    predictions = trainer.predict(job.dev).predictions
    job.note("predicted", dict(zip(trainer.evaluated_ids, predictions[:, 0].tolist(), strict=True)))
    job.note("alone", {row["id"][0]: trainer.model.network(features(row)).item() for row in one_by_one(job)})


def train_on_rows(job):
    rows = [{"inputs": torch.ones(2), "labels": torch.tensor([number])} for number in range(10)]
    parts = {"train_dataset": rows, "eval_dataset": rows, "data_collator": None, "compute_metrics": None}
    trainer = make_trainer(job, **parts)
    trainer.train(job.resume)
    job.note("predictions", len(trainer.predict(rows).predictions))


def generate(job):
    def collate(batch):
        spectra = batch["audio"][:, :1600].reshape(-1, 80, 20)
        return {"input_features": 30 * spectra, "labels": numbers(batch).repeat(1, len(batch["id"]))}

    torch.manual_seed(0)
    sizes = {f"{part}_{size}": 1 for part in ("encoder", "decoder") for size in ("layers", "attention_heads")}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos")} | {"decoder_start_token_id": 1}
    small = {
        "vocab_size": 64,
        "d_model": 16,
        "max_source_positions": 10,
        "begin_suppress_tokens": None,
        "init_std": 1.0,
    }
    model = WhisperForConditionalGeneration(WhisperConfig(**sizes, **tokens, **small)).eval()
    trainer = Seq2SeqTrainer(model, arguments(job), collate, eval_dataset=job.dev)
    output = trainer.predict(job.dev, max_new_tokens=4)
    job.note("labels", [f"u{number:05d}" for number in output.label_ids[:, 0]])
    job.note("ids", trainer.evaluated_ids)
    job.note("predicted", dict(zip(trainer.evaluated_ids, map(words, output.predictions), strict=True)))
    rows = ((row["id"][0], collate(row)["input_features"]) for row in one_by_one(job))
    job.note("alone", {utterance: words(model.generate(inputs, max_new_tokens=4)[0]) for utterance, inputs in rows})


def words(tokens):
    return [token for token in tokens.tolist() if token > 0]


def one_by_one(job):
    return ShardStream(job.dev_url, batch_size=1, world_size=1).to_torch()


if __name__ == "__main__":
    serve(train, evaluate, train_on_rows, generate)
