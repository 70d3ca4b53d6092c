"""The loader under torch's and torchdata's DataLoaders. A plain loop gives the expected batches."""

from pathlib import Path

import pytest
import tokenmill
from support import DEMO_DIRECTORY, prepare, run_consumer

WORKERS = ["none", "forked", "persistent"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("dataloaders") / "out", DEMO_DIRECTORY / "corpus.jsonl")


@pytest.fixture(scope="module")
def get_result(data):
    results = run_consumer(Path(__file__).parent / "scripts/workers.py", data.path)

    def get_result(name):
        result = results[f"{name}-1"]
        assert isinstance(result, list), result
        return result[0]

    return get_result


def read_epochs(loader, count):
    return [[batch["input_ids"].tolist() for batch in loader] for _ in range(count)]


@pytest.fixture(scope="module")
def epochs(data):
    epochs = read_epochs(tokenmill.Loader(data, 16, 2), 7)
    assert epochs[0] != epochs[1]
    return epochs


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("dataloader", ["DataLoader", "StatefulDataLoader"])
def test_each_loop_is_a_new_full_epoch_unless_one_is_set(get_result, epochs, dataloader, workers):
    loops, next_epoch = get_result("read_stock_epochs")[f"{dataloader}-{workers}"]
    assert loops == [epochs[0][-5:], *(epochs[epoch] for epoch in (1, 2, 1, 1, 4, 5, 6))]
    assert next_epoch == 3


def test_spawned_workers_share_the_epoch(get_result, epochs):
    expected = [epochs[0][-5:], epochs[1], epochs[2], epochs[1], epochs[2]]
    assert get_result("read_with_spawned_workers") == expected


def test_a_stock_dataloader_without_workers_keeps_the_state_exact(get_result, epochs):
    result = get_result("leave_stock_loop_early")["none"]
    assert (result["error"], result["next"]) == (None, epochs[0][3:])


@pytest.mark.parametrize("workers", WORKERS[1:])
def test_the_state_is_an_error_after_stock_workers_read_ahead(get_result, data, epochs, workers):
    result = get_result("leave_stock_loop_early")[workers]
    assert "`loader.dataloader(num_workers=...)`" in result["error"]
    assert result["next"] == epochs[1]
    loader = tokenmill.Loader(data, 16, 2)
    loader.load_state_dict(result["state"])
    assert (loader.epoch, loader.step) == (7, 0)


def test_stateful_dataloader_resumes_exactly(get_result, epochs):
    result = get_result("resume_stateful_dataloader")
    for name, batches in result.items():
        assert batches == [batch for epoch in epochs[:4] for batch in epoch], name


@pytest.mark.parametrize("workers", WORKERS)
def test_the_loaders_own_dataloader_resumes_exactly(get_result, data, workers):
    expected = read_epochs(tokenmill.Loader(data, 16, 2, rank=1, world_size=2), 2)
    assert get_result("resume_tracking_dataloader")[workers] == [expected, expected]


@pytest.mark.parametrize("workers", WORKERS)
def test_the_torch_dataset_has_every_ranks_samples_from_the_position(get_result, data, workers):
    ranks = [
        read_epochs(tokenmill.Loader(data, 16, 2, rank=rank, world_size=2), 3) for rank in (0, 1)
    ]
    result = get_result("read_samples")
    assert result[workers] == result["none"]
    for rows, epoch, first_step in zip(result[workers], (1, 2), (2, 0), strict=True):
        expected = [row for rank in ranks for batch in rank[epoch][first_step:] for row in batch]
        # An epoch's last batch is filled with rows of padding, which are not samples.
        assert sorted(rows) == sorted(row for row in expected if len(set(row)) > 1)


def test_a_loader_that_was_created_before_importing_torch_is_iterable(get_result):
    assert get_result("misuse_dataloaders")["is_iterable_dataset"]


@pytest.mark.parametrize(
    ("case", "remedy"),
    [
        ("sampler", "remove the DataLoader's `sampler`"),
        ("shuffle", "remove the DataLoader's `shuffle`"),
        ("batch_size", "pass `batch_size=4` to the Loader"),
        ("wrapper", "`loader.dataloader(collate_fn=...)`"),
        ("other_options", "use `loader.dataloader()` and its state"),
    ],
)
def test_misuse_is_an_error_that_names_the_remedy(get_result, case, remedy):
    assert remedy in get_result("misuse_dataloaders")[case]
