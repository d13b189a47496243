import pickle

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from ranks import features, names, network, serve


class Model(lightning.LightningModule):
    def __init__(self, job):
        super().__init__()
        self.job, self.network, self.heard = job, network(), []

    def setup(self, stage):
        self.job.rank = self.global_rank

    def training_step(self, batch):
        self.job.trains_on(names(batch))
        return (self.network(features(batch)) - 1).square().mean()

    def validation_step(self, batch):
        self.heard += batch["id"]
        self.log("samples", float(sum(batch["lengths"])), reduce_fx="sum", sync_dist=True)

    def on_validation_epoch_end(self):
        self.job.note("checked" if self.trainer.sanity_checking else "evaluated", self.heard)
        self.heard = []

    test_step, on_test_epoch_end = validation_step, on_validation_epoch_end

    def predict_step(self, batch):
        return batch["id"]

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), 0.01)
        if not self.job.options.get("has_schedule"):
            return optimizer
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, self.trainer.estimated_stepping_batches)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def on_before_optimizer_step(self, optimizer):
        self.job.note("stepped", self.job.batches)


class ModelWithHooks(Model):
    def train_dataloader(self):
        return self.job.train.to_torch()

    def val_dataloader(self):
        return self.job.dev.to_torch()

    test_dataloader = predict_dataloader = val_dataloader


def make_trainer(job):
    saves = job.options.get("saves", {"every_n_train_steps": job.save_every})
    checkpoints = ModelCheckpoint(
        job.folder, "checkpoint-{step}", save_top_k=-1, auto_insert_metric_name=False, **saves
    )
    checkpoints.FILE_EXTENSION = ""
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    flags = (
        {"devices": job.world, "max_epochs": job.epochs, "accumulate_grad_batches": job.accumulate} | quiet | job.flags
    )
    return lightning.Trainer(accelerator="cpu", callbacks=[checkpoints], **flags)


def train(job):
    match job.options.get("given"):
        case "by hooks":
            model, loaders = ModelWithHooks(job), ()
        case "bare":
            model, loaders = Model(job), (job.train, job.dev)
        case _:  # pickled, as `ddp_spawn` sends them
            model, loaders = Model(job), pickle.loads(pickle.dumps((job.train.to_torch(), job.dev.to_torch())))
    trainer = make_trainer(job)
    trainer.fit(model, *loaders, ckpt_path=job.resume)
    trainer.save_checkpoint(job.folder / "final")
    job.ends_with(model)


def evaluate(job):
    trainer, model = make_trainer(job), ModelWithHooks(job)
    for loader in None, job.dev.to_torch():
        for run in trainer.validate, trainer.test:
            job.note("samples", run(model, loader, verbose=False)[0]["samples"])
        job.note("evaluated", [utterance for ids in trainer.predict(model, loader) for utterance in ids])


if __name__ == "__main__":
    serve(train, evaluate)
