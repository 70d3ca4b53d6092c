"""Scenarios for Lightning's Trainer."""

import lightning
import tokenmill
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from scenarios import capture_error, create_model, read_weights, register_scenario
from torchdata.stateful_dataloader import StatefulDataLoader


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = create_model()
        self.steps = []
        self.validations = []

    def training_step(self, batch):
        self.steps.append([self.current_epoch, batch["input_ids"].tolist()])
        return self.model(**batch).loss

    def on_validation_start(self):
        self.validations.append([])

    def validation_step(self, batch):
        self.validations[-1].append(batch["input_ids"].tolist())

    def predict_step(self, batch):
        return batch["input_ids"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def create_trainer(context, checkpoint=None, **options):
    return lightning.Trainer(
        accelerator="cpu",
        devices=context.process_count,
        strategy="ddp" if context.process_count > 1 else "auto",
        callbacks=[checkpoint] if checkpoint else [],
        enable_checkpointing=checkpoint is not None,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=context.directory,
        **options,
    )


def fit(context, source, validation_source=None, path=None, module=None, **options):
    module = module or Module()
    create_trainer(context, **options).fit(module, source, validation_source, ckpt_path=path)
    weights = read_weights(module.model)
    return {"steps": module.steps, "validations": module.validations, "weights": weights}


@register_scenario(1, 2)
def resume_lightning(context):
    """Resume at step 40 of an epoch of 100, and train ten steps of the next epoch."""
    options = {"samples": 200 * context.process_count, "repeat": True}
    early_loader = context.create_loader(**options)
    context.init_process_group()
    checkpoint = ModelCheckpoint(context.directory, "{step}", every_n_train_steps=20, save_top_k=-1)
    result = {
        "unbroken": fit(
            context, early_loader.dataloader(num_workers=1), checkpoint=checkpoint, max_steps=110
        )
    }
    for name, source, step in [
        ("bare", context.create_loader(**options), 40),
        ("dataloader", context.create_loader(**options).dataloader(), 40),
        ("last_batch", context.create_loader(world_size=1, **options).dataloader(), 100),
    ]:
        path = context.directory / f"step={step}.ckpt"
        result[name] = fit(context, source, path=path, max_steps=110)
    return result


@register_scenario()
def run_lightning_epochs(context):
    """Train epochs whose lengths differ, with a validation after each."""

    def create_loader():
        return tokenmill.Loader(
            2 * [context.data_path],
            packing="bucket",
            max_tokens=160,
            weights=[0.7, 0.3],
            framework="torch",
        )

    class ReloadingModule(Module):
        def train_dataloader(self):
            return create_loader()

    def train_stateful_epoch(worker_count):
        """Return a checkpoint of the first epoch's last batch, and a new dataloader."""
        first, second = (
            StatefulDataLoader(create_loader(), None, num_workers=worker_count) for _ in range(2)
        )
        saved = ModelCheckpoint(context.directory, "stateful", every_n_train_steps=len(first))
        fit(context, first, checkpoint=saved, max_epochs=1)
        return saved, second

    checkpoint = ModelCheckpoint(context.directory, "{epoch}", save_top_k=-1)
    validation = context.create_loader(length=128).dataloader()
    path = context.directory / "epoch=1.ckpt"
    step_count = len(create_loader())
    last_batch = ModelCheckpoint(context.directory, "last_batch", every_n_train_steps=step_count)
    fit(context, create_loader(), checkpoint=last_batch, max_epochs=1)
    stock_dataloader = torch.utils.data.DataLoader(create_loader(), None, num_workers=2)
    return {
        "stateful": [
            fit(context, dataloader, path=stateful.best_model_path, max_epochs=4)
            for stateful, dataloader in map(train_stateful_epoch, (0, 2))
        ],
        "stock": fit(context, stock_dataloader, max_epochs=4),
        "last_batch": fit(context, create_loader(), path=last_batch.best_model_path, max_epochs=4),
        "unbroken": fit(context, create_loader(), validation, checkpoint=checkpoint, max_epochs=4),
        "resumed": fit(context, create_loader().dataloader(), path=path, max_epochs=4),
        "reloaded": fit(
            context,
            None,
            module=ReloadingModule(),
            max_epochs=4,
            reload_dataloaders_every_n_epochs=1,
        ),
        "predictions": create_trainer(context).predict(Module(), validation),
    }


@register_scenario()
def misuse_lightning(context):
    dataloader = torch.utils.data.DataLoader(context.create_loader().to_torch_dataset(), 2)
    return capture_error(lambda: fit(context, dataloader, max_steps=1))


@register_scenario()
def resume_stock_dataloader(context):
    def create_dataloader():
        return torch.utils.data.DataLoader(context.create_loader(), batch_size=None)

    checkpoint = ModelCheckpoint(context.directory, "{step}", every_n_train_steps=3, save_top_k=-1)
    fit(context, create_dataloader(), checkpoint=checkpoint, max_steps=4)
    path = context.directory / "step=3.ckpt"
    return capture_error(lambda: fit(context, create_dataloader(), path=path, max_steps=6))
