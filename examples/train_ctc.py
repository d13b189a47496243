"""Train a small CTC model on shards. Run it again to resume, on the same or another number of processes.

    torchrun --nproc-per-node 2 examples/train_ctc.py s3://bucket/swb runs/swb --stop-after 1000
    torchrun --nproc-per-node 3 examples/train_ctc.py s3://bucket/swb runs/swb

Every process must see the run folder. It gets the checkpoint, and a log of the steps of each rank.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from speechshards.loaders import ShardStream

WINDOW, HOP, STRIDE = 400, 160, 2


class Recognizer(nn.Module):
    """From audio to scores for the bytes of UTF-8 text, so any language will do. Byte 0 is the blank."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        layers = [nn.Conv1d(WINDOW // 2 + 1, width, 5, STRIDE, padding=2), nn.GELU()]
        for dilation in 1, 2, 4:
            layers += [nn.Conv1d(width, width, 5, padding="same", dilation=dilation), nn.GELU()]
        self.layers = nn.Sequential(*layers, nn.Conv1d(width, 256, 1))

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        window = torch.hann_window(WINDOW, device=audio.device)
        spectrum = torch.stft(audio, WINDOW, HOP, window=window, pad_mode="constant", return_complex=True)
        return self.layers(torch.log1p(10 * spectrum.abs())).permute(2, 0, 1).log_softmax(-1)


def ctc_loss(scores: torch.Tensor, batch: dict[str, Any]) -> torch.Tensor:
    texts = [text.encode() for text in batch["text"]]
    targets = torch.tensor(list(b"".join(texts)), dtype=torch.long, device=scores.device)
    frames = batch["lengths"] // (HOP * STRIDE) + 1
    return nn.functional.ctc_loss(scores, targets, frames, torch.tensor(list(map(len, texts))), zero_infinity=True)


def train(args: argparse.Namespace, device: torch.device) -> None:
    stream = ShardStream(args.url, args.split, batch_seconds=args.batch_seconds, sampling_rate=16000)
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Recognizer().to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

    parts, checkpoint = {"model": model, "optimizer": optimizer, "stream": stream}, args.run / "checkpoint.pt"
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)

    def save() -> None:
        if stream.rank == 0:  # the stream's state is the same on every rank
            torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint.with_suffix(".draft"))
            checkpoint.with_suffix(".draft").replace(checkpoint)

    loader, steps = stream.to_torch(pin_memory=device.type == "cuda"), 0
    with (args.run / f"rank{stream.rank}.jsonl").open("a", buffering=1) as log:
        while stream.epoch < args.epochs and steps != args.stop_after:
            for batch in loader:  # an epoch, or the rest of a restored one. Then the stream moves on to the next
                loss = ctc_loss(model(batch["audio"].to(device, non_blocking=True)), batch)
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 5)
                optimizer.step()

                record = {"epoch": stream.epoch, "step": stream.step, "loss": loss.item(), "ids": batch["id"]}
                print(json.dumps(record), file=log)
                if stream.rank == 0 and stream.step % 10 == 1:
                    print(f"epoch {stream.epoch}, step {stream.step} of {len(stream)}: loss {loss.item():.3f}")
                if (steps := steps + 1) == args.stop_after:
                    break
                if steps % args.save_every == 0:
                    save()
            save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="a folder or URL that `speechshards convert` wrote")
    parser.add_argument("run", type=Path, help="the folder for the checkpoint and the logs")
    parser.add_argument("--split", default="train")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-seconds", type=float, default=200)
    parser.add_argument("--save-every", type=int, default=500, metavar="STEPS")
    parser.add_argument("--stop-after", type=int, metavar="STEPS", help="save and stop, as a pre-empted job would")
    args = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this script with torchrun")
    args.run.mkdir(parents=True, exist_ok=True)

    device = torch.device("cpu")
    if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]):
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(args, device)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
