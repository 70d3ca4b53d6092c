"""Scenarios for torch's DataLoader, torchdata's StatefulDataLoader and `Loader.dataloader`."""

import copy
import itertools
import sys

import tokenmill

assert "torch" not in sys.modules or __name__ != "__main__"
EARLY_LOADER = tokenmill.Loader(sys.argv[1], 16, 2)

import torch  # noqa: E402
from scenarios import capture_error, read_ids, register_scenario, run_scenarios  # noqa: E402
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset  # noqa: E402
from torchdata.stateful_dataloader import StatefulDataLoader  # noqa: E402

FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}
WORKER_OPTIONS = {"none": {}, "forked": FORKED, "persistent": FORKED | {"persistent_workers": True}}


def create_loader_near_end(context):
    """Return a loader that was resumed five steps before the end of epoch 0."""
    first, resumed = context.create_loader(), context.create_loader()
    first.skip_steps(len(first) - 5)
    resumed.load_state_dict(first.state_dict())
    return resumed


@register_scenario()
def read_stock_epochs(context):
    result = {}
    for dataloader_class in (DataLoader, StatefulDataLoader):
        for name, options in WORKER_OPTIONS.items():
            loader = create_loader_near_end(context)
            dataloader = dataloader_class(loader, batch_size=None, **options)
            epochs = [read_ids(dataloader) for _ in range(3)]
            next_epoch = loader.epoch
            for epoch in (1, 1, 4):
                loader.set_epoch(epoch)
                epochs.append(read_ids(dataloader))
            epochs += [read_ids(loader), read_ids(dataloader)]
            result[f"{dataloader_class.__name__}-{name}"] = [epochs, next_epoch]
    return result


@register_scenario()
def read_with_spawned_workers(context):
    options = {"num_workers": 1, "multiprocessing_context": "spawn"}
    loader = create_loader_near_end(context)
    epochs = [read_ids(DataLoader(loader, batch_size=None, **options))]
    options |= {"num_workers": 2, "persistent_workers": True}
    dataloader = DataLoader(loader, batch_size=None, **options)
    epochs += [read_ids(dataloader), read_ids(dataloader)]
    loader.set_epoch(1)
    epochs.append(read_ids(dataloader))
    return [*epochs, read_ids(loader.dataloader(**options | {"num_workers": 1}))]


@register_scenario()
def leave_stock_loop_early(context):
    result = {}
    for name, options in WORKER_OPTIONS.items():
        loader = context.create_loader()
        dataloader = DataLoader(loader, batch_size=None, **options)
        read_ids(itertools.islice(dataloader, 3))
        result[name] = {"error": capture_error(loader.state_dict), "next": read_ids(dataloader)}
        loader.set_epoch(7)
        result[name]["state"] = loader.state_dict()
    return result


@register_scenario()
def resume_stateful_dataloader(context):
    """Stop inside epoch 1, after its last batch, and after its loop, and read on to epoch 3."""
    step_count = len(context.create_loader())
    result = {}
    for name, options in WORKER_OPTIONS.items():
        for stop in (3, step_count, step_count + 1):
            dataloader = StatefulDataLoader(context.create_loader(), batch_size=None, **options)
            batches = read_ids(dataloader) + read_ids(itertools.islice(dataloader, stop))
            state = copy.deepcopy(dataloader.state_dict())
            dataloader = StatefulDataLoader(context.create_loader(), batch_size=None, **options)
            dataloader.load_state_dict(state)
            while len(batches) < 4 * step_count:
                batches += read_ids(dataloader)
            result[f"{name}-{stop}"] = batches
    return result


@register_scenario()
def resume_tracking_dataloader(context):
    result = {}
    for name, options in WORKER_OPTIONS.items():
        dataloader = context.create_loader(rank=1, world_size=2).dataloader(**options)
        assert isinstance(dataloader, DataLoader)
        first_batches = read_ids(itertools.islice(dataloader, 3))
        resumed = context.create_loader(rank=1, world_size=2).dataloader(**options)
        resumed.load_state_dict(dataloader.state_dict())
        random_state = torch.get_rng_state()
        result[name] = [
            [first_batches + read_ids(source), read_ids(source)] for source in (dataloader, resumed)
        ]
        assert torch.equal(random_state, torch.get_rng_state())
    return result


@register_scenario()
def read_samples(context):
    result = {}
    for name, options in WORKER_OPTIONS.items():
        loader = context.create_loader(rank=1, world_size=2)
        loader.skip_steps(len(loader) + 2)
        dataset = loader.to_torch_dataset()
        loader.skip_steps(1)
        dataloader = DataLoader(dataset, batch_size=3, **options)
        result[name] = []
        for epoch in (0, 1):
            dataset.set_epoch(epoch)
            rows = [row for batch in read_ids(dataloader) for row in batch]
            assert len(rows) == len(dataset)
            result[name].append(rows)
    return result


class Wrapper(IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return iter(self.loader)


@register_scenario()
def misuse_dataloaders(context):
    loader = context.create_loader(rank=0, world_size=2)
    saved = StatefulDataLoader(context.create_loader(batch_size=4), batch_size=None, **FORKED)
    next(iter(saved))
    resumed = StatefulDataLoader(context.create_loader(), batch_size=None, **FORKED)
    resumed.load_state_dict(saved.state_dict())
    sampler = DistributedSampler(loader, num_replicas=2, rank=0)
    return {
        "is_iterable_dataset": isinstance(EARLY_LOADER, IterableDataset),
        "sampler": capture_error(lambda: DataLoader(loader, sampler=sampler)),
        "shuffle": capture_error(lambda: StatefulDataLoader(loader, shuffle=True)),
        "batch_size": capture_error(lambda: loader.dataloader(batch_size=4)),
        "wrapper": capture_error(lambda: list(DataLoader(Wrapper(loader), None, **FORKED))),
        "other_options": capture_error(lambda: list(resumed)),
    }


if __name__ == "__main__":
    run_scenarios()
