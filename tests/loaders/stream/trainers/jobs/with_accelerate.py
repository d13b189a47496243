import math

import torch
from accelerate import Accelerator
from ranks import features, names, network, serve


def train(job):
    """The manual's recipe."""
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=job.accumulate)
    stream, model = job.train, network(dropout=0.2)
    loader, dev = stream.to_torch(accelerator=accelerator), job.dev.to_torch(accelerator=accelerator)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    if job.options.get("counts_steps"):
        steps = job.epochs * math.ceil(len(loader) / job.accumulate) * accelerator.num_processes
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
    else:
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda _: 1 - (stream.epoch + stream.step / len(stream)) / job.epochs
        )
    model, optimizer, schedule = accelerator.prepare(model, optimizer, schedule)
    if job.resume:
        accelerator.load_state(job.resume)

    step = int(job.resume.rpartition("-")[2]) if job.resume else 0
    while stream.epoch < job.epochs:
        for batch in loader:
            job.trains_on(names(batch))
            with accelerator.accumulate(model):
                accelerator.backward((model(features(batch)) - 1).square().mean())
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            if accelerator.sync_gradients:
                job.note("stepped", job.batches)
                job.note("rate", schedule.get_last_lr()[0])
                if (step := step + 1) % job.save_every == 0:
                    accelerator.save_state(job.folder / f"checkpoint-{step}")
        gathered = [utterance for batch in dev for utterance in accelerator.gather_for_metrics(batch["id"])]
        job.note("evaluated", gathered if accelerator.is_main_process else [])
    job.ends_with(model)


def place(job):
    accelerator = Accelerator(**job.flags)
    for _ in range(2):
        batch = next(iter(job.dev.to_torch(accelerator=accelerator)))
    job.note("devices", [batch["audio"].device.type, batch["lengths"].device.type])
    job.note("id", batch["id"][0])
    job.note("saved", [path.name for path in accelerator.save_state(job.folder / "state").glob("custom*")])


if __name__ == "__main__":
    serve(train, place)
