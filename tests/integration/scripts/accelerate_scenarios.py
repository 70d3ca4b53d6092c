"""Scenarios for a training loop under accelerate."""

import warnings

import accelerate
import torch
from scenarios import capture_error, create_model, read_weights, register_scenario


def train(loader, epoch_count=2, stop=None, checkpoint=None, **options):
    """Train until batch `stop` and save to `checkpoint`, or else resume from it."""
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=4)
    model = create_model(attention_dropout=0.1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model, optimizer, dataloader = accelerator.prepare(
        model, optimizer, loader.dataloader(**options)
    )
    if checkpoint and stop is None:
        accelerator.load_state(checkpoint)
    run = {"batches": [], "syncs": []}
    while loader.epoch < epoch_count:
        for batch in dataloader:
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch).loss)
                optimizer.step()
                optimizer.zero_grad()
            run["batches"].append(batch["input_ids"].tolist())
            run["syncs"].append(accelerator.sync_gradients)
            if (loader.epoch, loader.step) == stop:
                accelerator.save_state(checkpoint)
                accelerator.wait_for_everyone()
                return run
    return run | {"weights": read_weights(accelerator.unwrap_model(model))}


@register_scenario(1, 2)
def resume_accelerate(context):
    early_loader = context.create_loader()
    context.init_process_group()
    checkpoint = context.directory / "checkpoint"
    stopped_loader, loaded_loader = context.create_loader(), context.create_loader(world_size=1)
    result = {
        "unbroken": train(early_loader),
        "stopped": train(stopped_loader, stop=(1, 4), checkpoint=checkpoint, num_workers=2),
        "resumed": train(context.create_loader(), checkpoint=checkpoint),
    }
    loaded_loader.load_state_dict(stopped_loader.state_dict())
    return result | {"loaded": train(loaded_loader)}


class MetaAccelerator(accelerate.Accelerator):
    """An accelerator whose device is not the CPU, on a machine without a GPU."""

    device = torch.device("meta")


@register_scenario()
def move_batches_to_device(context):
    accelerator = MetaAccelerator(cpu=True)
    dataloaders = [
        accelerator.prepare(context.create_loader().dataloader(), device_placement=[is_placed])
        for is_placed in (None, False)
    ]
    return [next(iter(dataloader))["input_ids"].device.type for dataloader in dataloaders]


@register_scenario()
def misuse_accelerate(context):
    accelerator, loader = accelerate.Accelerator(cpu=True), context.create_loader()
    stock_dataloader = torch.utils.data.DataLoader(loader, batch_size=None)
    dataloader = accelerator.prepare(loader.dataloader())
    with warnings.catch_warnings(record=True) as caught:
        accelerator.prepare(loader)
    return {
        "stock": capture_error(lambda: accelerator.prepare(stock_dataloader)),
        "skip": capture_error(lambda: accelerator.skip_first_batches(dataloader, 3)),
        "bare": str(caught[0].message),
    }
