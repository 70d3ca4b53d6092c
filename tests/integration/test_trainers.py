"""Real trainers on a tiny Llama. A plain loop over a loader gives the expected batches."""

from pathlib import Path

import pytest
import tokenmill
from support import DEMO_DIRECTORY, prepare, run_consumer

TRAINERS = ["Trainer", "SFTTrainer"]
MAX_ROUNDING_ERROR = 1e-3


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("trainers") / "out", DEMO_DIRECTORY / "corpus.jsonl")


@pytest.fixture(scope="module")
def get_results(data):
    results = run_consumer(Path(__file__).parent / "scripts/trainers.py", data.path)

    def get_results(name, process_count=1):
        """Return the result of each rank."""
        result = results[f"{name}-{process_count}"]
        assert isinstance(result, list), result
        return result

    return get_results


def read_epochs(loader, count):
    return [[batch["input_ids"].tolist() for batch in loader] for _ in range(count)]


def flatten(lists):
    return [item for items in lists for item in items]


@pytest.mark.parametrize("process_count", [1, 2])
def test_accelerate_resumes_exactly(get_results, data, process_count):
    for rank, runs in enumerate(get_results("resume_accelerate", process_count)):
        epochs = read_epochs(tokenmill.Loader(data, 16, 2, rank=rank, world_size=process_count), 2)
        assert runs["unbroken"]["batches"] == flatten(epochs)
        assert runs["stopped"]["batches"] == epochs[0] + epochs[1][:4]
        assert runs["resumed"]["batches"] == runs["loaded"]["batches"] == epochs[1][4:]
        assert runs["resumed"]["weights"] == pytest.approx(runs["unbroken"]["weights"], abs=1e-6)


@pytest.mark.parametrize("process_count", [1, 2])
def test_accelerate_synchronizes_gradients_at_the_end_of_an_epoch(get_results, process_count):
    syncs = get_results("resume_accelerate", process_count)[0]["unbroken"]["syncs"]
    step_count = len(syncs) // 2
    assert step_count % 4
    assert syncs == 2 * [step % 4 == 0 or step == step_count for step in range(1, step_count + 1)]


def test_accelerate_moves_batches_to_its_device(get_results):
    assert get_results("move_batches_to_device") == [["meta", "cpu"]]


@pytest.mark.parametrize("process_count", [1, 2])
def test_lightning_resumed_at_40_of_100_trains_40_to_99(get_results, data, process_count):
    options = {"samples": 200 * process_count, "repeat": True, "world_size": process_count}
    for rank, runs in enumerate(get_results("resume_lightning", process_count)):
        epochs = read_epochs(tokenmill.Loader(data, 16, 2, rank=rank, **options), 2)
        assert len(epochs[0]) == 100
        steps = [[epoch, batch] for epoch in (0, 1) for batch in epochs[epoch]][:110]
        for name, step in [("unbroken", 0), ("bare", 40), ("dataloader", 40), ("last_batch", 100)]:
            assert runs[name]["steps"] == steps[step:], name
            assert runs[name]["weights"] == pytest.approx(runs["unbroken"]["weights"], abs=1e-6)


def test_lightning_trains_full_epochs_of_any_length(get_results, data):
    (runs,) = get_results("run_lightning_epochs")
    loader = tokenmill.Loader([data, data], packing="bucket", max_tokens=160, weights=[0.7, 0.3])
    epochs = read_epochs(loader, 4)
    assert len(epochs[0]) < len(epochs[1])
    steps = [[epoch, batch] for epoch in range(4) for batch in epochs[epoch]]
    assert runs["unbroken"]["steps"] == runs["reloaded"]["steps"] == runs["stock"]["steps"] == steps
    for run in (runs["last_batch"], *runs["stateful"]):
        assert run["steps"] == steps[len(epochs[0]) :]
    assert runs["resumed"]["steps"] == steps[len(epochs[0]) + len(epochs[1]) :]


def test_lightning_evaluates_the_whole_epoch_after_its_sanity_check(get_results, data):
    (runs,) = get_results("run_lightning_epochs")
    (batches,) = read_epochs(tokenmill.Loader(data, 128, 2), 1)
    assert len(batches) > 2
    assert runs["unbroken"]["validations"] == [batches[:2], *4 * [batches]]
    assert runs["predictions"] == batches


@pytest.mark.parametrize("process_count", [1, 2])
@pytest.mark.parametrize("trainer", TRAINERS)
def test_trainer_shards_once_and_resumes_exactly(get_results, data, trainer, process_count):
    epochs = [flatten(epoch) for epoch in read_epochs(tokenmill.Loader(data, 32, 1), 3)]
    for rank, result in enumerate(get_results("resume_trainers", process_count)):
        unbroken, resumed = result[trainer]
        expected = []
        for rows in epochs:
            # accelerate fills the last step of several processes from the start of the epoch.
            filled = rows + rows[: -len(rows) % 6] if process_count == 2 else rows
            starts = range(3 * rank, len(filled), 3 * process_count)
            expected += [filled[start : start + 3] for start in starts]
        assert unbroken["batches"] == expected
        assert resumed["batches"] == expected[len(expected) // 3 + 2 :]
        assert resumed["weights"] == pytest.approx(unbroken["weights"], abs=1e-6)


def test_trainer_skips_no_sample_after_a_partial_epoch(get_results, data):
    first, second = map(flatten, read_epochs(tokenmill.Loader(data, 32, 1), 2))
    assert get_results("continue_after_partial_epoch") == [first[-6:] + second[:15]]


def test_model_call_isolates_documents_under_every_attention(get_results):
    ((leaks, control_leak),) = get_results("isolate_documents")
    assert leaks == pytest.approx(dict.fromkeys(leaks, 0), abs=MAX_ROUNDING_ERROR)
    assert control_leak > 0.1


def test_default_collators_isolate_documents(get_results):
    (leaks,) = get_results("isolate_under_trainers")
    assert leaks == pytest.approx(dict.fromkeys(leaks, 0), abs=MAX_ROUNDING_ERROR)


def test_evaluation_isolates_documents(get_results):
    ((losses, expected),) = get_results("evaluate_under_trainers")
    assert losses == pytest.approx([expected, expected], rel=1e-5)


def test_default_collators_pad_documents(get_results, data):
    expected = flatten(read_epochs(tokenmill.Loader(data, None, 1, "pad"), 1)[0])[:3]
    assert get_results("pad_under_trainers") == [dict.fromkeys(TRAINERS, expected)]


@pytest.mark.parametrize(
    ("scenario", "case", "remedy"),
    [
        ("misuse_trainers", "Trainer", "`loader.to_torch_dataset()`"),
        ("misuse_trainers", "SFTTrainer", "`loader.to_torch_dataset()`"),
        ("misuse_trainers", "shifted", "`shift_labels=False`"),
        ("misuse_trainers", "masking", "omit `data_collator`"),
        ("misuse_trainers", "flattening", "omit `data_collator`"),
        ("misuse_accelerate", "stock", "prepare `loader.dataloader()`"),
        ("misuse_accelerate", "bare", "prepare `loader.dataloader()`"),
        ("misuse_accelerate", "skip", "`loader.skip_steps(count)`"),
    ],
)
def test_misuse_is_reported_with_the_remedy(get_results, scenario, case, remedy):
    assert remedy in get_results(scenario)[0][case]


def test_lightning_rejects_the_unsharded_dataset(get_results):
    assert "`loader.dataloader()`" in get_results("misuse_lightning")[0]


def test_a_trainer_checkpoint_continues_under_another_plan_only_through_its_state(get_results):
    error, ids, expected_ids = get_results("change_plan_after_checkpoint")[0]
    assert "tokenmill_loader.json" in error
    assert ids == expected_ids


def test_lightning_rejects_resuming_a_stock_dataloader_inside_an_epoch(get_results):
    assert "`loader.skip_steps(3)`" in get_results("resume_stock_dataloader")[0]
