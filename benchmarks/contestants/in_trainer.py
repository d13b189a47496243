"""Times one epoch of a model with one weight, and prints a JSON line: `in_trainer.py FRAMEWORK SHARDS`."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from epochs import BATCH_SECONDS, Clock

from speechshards.loaders import ShardStream


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, audio: torch.Tensor, lengths: torch.Tensor) -> dict[str, torch.Tensor]:
        clock.count(audio, lengths)
        return {"loss": (self.weight * audio[0, 0]).sum()}


def collate(batch: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {"audio": batch["audio"], "lengths": batch["lengths"]}


def in_transformers(stream: ShardStream, folder: str) -> Callable[[], object]:
    import transformers

    from speechshards.loaders import ShardTrainerMixin

    class Trainer(ShardTrainerMixin, transformers.Trainer): ...

    args = transformers.TrainingArguments(folder, num_train_epochs=1, save_strategy="no", report_to="none")
    return Trainer(Model(), args, train_dataset=stream, data_collator=collate).train


def in_lightning(stream: ShardStream, folder: str) -> Callable[[], object]:
    import lightning

    class Module(Model, lightning.LightningModule):
        def training_step(self, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            return self(**inputs)

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.AdamW(self.parameters())

    trainer = lightning.Trainer(max_epochs=1, default_root_dir=folder, logger=False, enable_checkpointing=False)
    return lambda: trainer.fit(Module(), stream.to_torch(transform=collate))


def in_accelerate(stream: ShardStream, folder: str) -> Callable[[], object]:
    from accelerate import Accelerator

    accelerator = Accelerator()
    model, optimizer = accelerator.prepare(model := Model(), torch.optim.AdamW(model.parameters()))

    def train() -> None:
        for inputs in stream.to_torch(transform=collate, accelerator=accelerator):
            with accelerator.accumulate(model):
                accelerator.backward(model(**inputs)["loss"])
                optimizer.step()
                optimizer.zero_grad()

    return train


if __name__ == "__main__":
    framework, shards = sys.argv[1:]
    splits = list(json.loads(Path(shards, "index.json").read_text())["splits"])
    with tempfile.TemporaryDirectory() as folder:
        train = globals()[f"in_{framework}"](ShardStream(shards, splits, batch_seconds=BATCH_SECONDS), folder)
        clock = Clock()
        train()
        clock.report()
