"""Weights, stages, cursors, and changes of plan during a run."""

import itertools
import json
import random

import numpy as np
import pytest
import tokenmill
from chats import create_conversation, prepare_chat_dataset
from numbered import PAD_ID, collect_ids, create_rank_loaders, get_ids, prepare_numbered_dataset
from support import DEMO_DIRECTORY, get_tokenizer_path, prepare, write_jsonl
from tokenmill import Loader


def count_tokens(data):
    return sum(len(row["ids"]) for row in data)


class UseCounter:
    """Counts the uses of each id, and checks that a source's passes do not overlap."""

    def __init__(self, sources):
        self.counts = [np.zeros(count_tokens(data), np.int32) for data in sources.values()]
        self.totals = [0] * len(sources)

    def add_step(self, batches):
        ids = np.concatenate([get_ids(batch) for batch in batches])
        for index, counts in enumerate(self.counts):
            used = ids[ids // 10**7 == index] % 10**7
            np.add.at(counts, used, 1)
            self.totals[index] += len(used)
            pass_count = -(-self.totals[index] // len(counts))
            assert counts[used].max(initial=0) <= pass_count

    def assert_no_gap(self):
        for counts, total in zip(self.counts, self.totals, strict=True):
            assert counts.min() == total // len(counts)


def make_random_plan(rng, sources, packing):
    """Return datasets and options. Every plan has "small", so that its state always loads."""
    names = [name for name in sources if name == "small" or rng.random() < 0.8]
    rng.shuffle(names)

    def make_weights():
        return {name: rng.choice([0, 0.3, 1, 4]) + (name == "small") / 9 for name in names}

    options = {"packing": packing, "length": rng.choice([300, 512, 2000]), "remainder": "pad"}
    if packing == "bucket":
        options["max_tokens"] = rng.choice([8000, 30000])
    else:
        options["batch_size"] = rng.choice([7, 16, 32])
    kind = rng.choice(["once", "weights", "samples"] + ["stages"] * 2 * (packing != "bucket"))
    if kind == "stages":
        options["stages"] = [
            {
                "tokens": rng.randint(1, 4_000_000),
                "weights": make_weights(),
                "length": rng.choice([None, 700, 1024]),
                "batch_size": rng.choice([None, 9]),
            }
            for _ in range(rng.randint(1, 3))
        ]
    elif kind != "once":
        options["weights"] = make_weights()
    if kind == "samples":
        options |= {"samples": rng.randint(50, 9000), "repeat": True}
    return {name: sources[name] for name in names}, options


@pytest.mark.parametrize("packing", ["concat", "best_fit", "pad", "bucket"])
@pytest.mark.parametrize("seed", range(5))
def test_random_changes_of_plan_neither_repeat_nor_skip(sources, packing, seed):
    rng, counter, state = random.Random(f"{packing}{seed}"), UseCounter(sources), None
    for _ in range(10):
        data, options = make_random_plan(rng, sources, packing)
        loaders = create_rank_loaders(data, rng.randint(1, 5), state, **options)
        for _ in range(rng.randint(1, 2)):
            step_count = rng.choice([1, 20, 60])
            for batches in zip(
                *(itertools.islice(one, step_count) for one in loaders), strict=True
            ):
                counter.add_step(batches)
        state = json.loads(json.dumps(loaders[0].state_dict()))
        assert state == loaders[-1].state_dict()
        counter.assert_no_gap()
    assert counter.totals[0] + counter.totals[1] > 500_000


@pytest.mark.parametrize("packing", ["concat", "best_fit", "pad", "bucket"])
@pytest.mark.parametrize("seed", range(4))
def test_resumed_run_and_report_match_an_unbroken_run(sources, packing, seed):
    rng = random.Random(f"{seed}{packing}")
    data, options = make_random_plan(rng, sources, packing)
    options["remainder"] = rng.choice(["pad", "drop"]) if "samples" not in options else "pad"
    unbroken = create_rank_loaders(data, 2, **options)
    unbroken[1].set_epoch(2)
    unbroken[0].skip_steps(len(unbroken[0]))
    unbroken[0].skip_steps(len(unbroken[0]))
    report = unbroken[0].report()
    batches, other_batches = (list(loader) for loader in unbroken)
    assert len(batches) == report["steps"] == sum(stage["steps"] for stage in report["stages"])
    ids = np.concatenate([get_ids(batch) for batch in batches + other_batches])
    assert sum(batch["input_ids"].size for batch in batches + other_batches) == (
        report["tokens"] + report["padding"]
    )
    for name, source in report["sources"].items():
        assert source["tokens"] == (ids // 10**7 == list(sources).index(name)).sum()
    stop_step = rng.randrange(len(batches))
    unbroken[0].set_epoch(2)
    unbroken[0].skip_steps(stop_step)
    resumed = create_rank_loaders(data, 2, unbroken[0].state_dict(), **options)[0]
    assert (resumed.epoch, resumed.step, len(resumed)) == (2, stop_step, len(batches))
    assert resumed.report() == report
    assert np.array_equal(resumed[0]["input_ids"], batches[0]["input_ids"])
    for batch, expected in zip(resumed, batches[stop_step:], strict=True):
        resumed.spec.validate(batch, exact_match=True)
        assert np.array_equal(batch["input_ids"], expected["input_ids"])
    assert resumed.state_dict() == unbroken[1].state_dict()


@pytest.fixture(scope="module")
def single_token_sources(tmp_path_factory):
    return {
        name: prepare_numbered_dataset(tmp_path_factory.mktemp(name), [1] * size, first_id, 1 << 20)
        for name, size, first_id in (("a", 100_000, 0), ("b", 100_000, 10**6), ("c", 1000, 10**7))
    }


def test_annealing_does_not_replay_the_first_stage(single_token_sources):
    data = [single_token_sources[name] for name in "ab"]
    first = Loader(data, 1, 1000, weights=[0.9, 0.1], samples=50_000)
    seen_ids = collect_ids(first)
    annealing = Loader(data, 1, 1000, weights=[0.5, 0.5], samples=10_000)
    annealing.load_state_dict(first.state_dict())
    annealing_ids = collect_ids(annealing)
    assert sum(id < 10**6 for id in annealing_ids) == 5000
    assert len({*seen_ids, *annealing_ids}) == 60_000
    assert len({*seen_ids, *collect_ids(first)}) == 100_000


def test_each_pass_ends_before_the_next_starts(single_token_sources):
    loader = Loader(single_token_sources, 1, 100, weights=[1, 0, 1], samples=22_000, repeat=True)
    passes = np.reshape([id for id in collect_ids(loader) if id >= 10**7], (11, 1000))
    assert (np.sort(passes) == np.arange(10**7, 10**7 + 1000)).all()
    assert len(set(map(tuple, passes))) == 11
    assert [source["passes"] for source in loader.report()["sources"].values()] == [0.11, 0, 11]


def test_stages_round_up_to_steps_and_set_the_shape(single_token_sources):
    stages = [
        {"tokens": 1e3, "weights": {"a": 3, "b": 1, "c": 0}},
        {"tokens": 500, "weights": {"c": 1}, "length": 16, "batch_size": 2},
    ]
    loader = Loader(single_token_sources, 8, 4, stages=stages, source_ids=True)
    report, batches = loader.report(), list(loader)
    assert [batch["input_ids"].shape for batch in batches] == [(4, 8)] * 32 + [(2, 16)] * 16
    assert [
        {name: source["tokens"] for name, source in stage["sources"].items()}
        for stage in report["stages"]
    ] == [{"a": 768, "b": 256, "c": 0}, {"a": 0, "b": 0, "c": 512}]
    for batch in batches:
        assert (batch["source_ids"] == np.digitize(batch["input_ids"], [10**6, 10**7])).all()


@pytest.mark.parametrize("stop_step", [10, 32])
def test_a_longer_plan_applies_from_the_saved_token_count(single_token_sources, stop_step):
    stages = [{"tokens": 1024, "weights": [1, 0, 0]}, {"tokens": 640, "weights": [0, 1, 0]}]
    first = Loader(single_token_sources, 8, 4, stages=stages[:1])
    seen_ids = collect_ids(itertools.islice(first, stop_step))
    longer = Loader(single_token_sources, 16, 4, stages=stages)
    longer.load_state_dict(first.state_dict())
    assert (longer.epoch, longer.step) == (0, stop_step)
    assert len(longer) == stop_step + (32 - stop_step) // 2 + 10
    with pytest.raises(IndexError, match="precedes the change of plan"):
        longer[0]
    ids = seen_ids + collect_ids(longer)
    assert len(set(ids)) == len(ids)
    assert [id // 10**6 for id in ids] == [0] * 1024 + [1] * 640


def test_a_cursor_follows_its_data_through_renaming_and_removal(single_token_sources):
    a, b, c = single_token_sources.values()
    state, seen_ids = None, []
    for data in ([c, a], [a], {"web": a, "code": c}, [b, a, c]):
        (loader,) = create_rank_loaders(
            data, 1, state, length=1, batch_size=100, weights=[1] * len(data), repeat=True
        )
        seen_ids += collect_ids(itertools.islice(loader, 5))
        state = loader.state_dict()
    assert len(set(seen_ids)) == len(seen_ids) == 2000
    with pytest.raises(tokenmill.UsageError, match='source "1" is from other data'):
        Loader([b, c], 1).load_state_dict(Loader([b, a], 1).state_dict())


@pytest.mark.parametrize("world_size", [1, 8, 100])
def test_shares_hold_within_every_300_samples(sources, world_size):
    weights = np.array([0.55, 0.3, 0.14, 0.01])
    options = {"length": 8, "weights": weights, "samples": 60_000, "repeat": True}
    loaders = create_rank_loaders(sources, world_size, batch_size=-(-10 // world_size), **options)
    steps = zip(*(itertools.islice(loader, 300) for loader in loaders), strict=False)
    drawn = np.concatenate([batch["input_ids"][:, 0] // 10**7 for step in steps for batch in step])
    window = 304 if world_size == 8 else 300
    counts = np.array(
        [
            np.bincount(part, minlength=4)
            for part in np.split(drawn, range(window, len(drawn), window))[:-1]
        ]
    )
    # Independent draws would deviate by 8.6 on average for the first source.
    assert np.abs(counts - window * weights).max() <= 7


@pytest.mark.parametrize("packing", ["concat", "best_fit"])
@pytest.mark.parametrize("name", ["small", "medium"])
def test_documents_share_samples_anew_in_each_pass(sources, name, packing):
    def list_neighbours(loader):
        samples = (row for step in range(len(loader)) for row in loader.get_origins(step))
        return {(a.row, b.row) for sample in samples for a, b in itertools.pairwise(sample)}

    loader = Loader(sources[name], 2048, 8, packing)
    first = list_neighbours(loader)
    loader.set_epoch(1)
    for other in (loader, Loader(sources[name], 2048, 8, packing, seed=1)):
        assert len(first & list_neighbours(other)) < 0.5 * len(first)
    assert sum(abs(a - b) == 1 for a, b in first) < 0.05 * len(first)


def test_the_order_does_not_depend_on_the_world_size(sources):
    def list_steps(world_size):
        loaders = create_rank_loaders(sources, world_size, length=512, batch_size=12 // world_size)
        return [
            sorted(id for batch in batches for id in batch["input_ids"][:, 0])
            for batches in zip(*(itertools.islice(loader, 50) for loader in loaders), strict=True)
        ]

    assert list_steps(1) == list_steps(3) == list_steps(4)


def test_any_step_of_15_trillion_tokens_is_computed_directly(sources):
    data = {f"source{n}": sources["medium" if n % 2 else "large"] for n in range(30)}
    stages = [
        {"tokens": 14e12, "weights": list(range(1, 31))},
        {"tokens": 1e12, "weights": list(range(30)), "length": 16384},
    ]
    loader = Loader(data, 4096, 4, rank=3, world_size=8, stages=stages, pad_id=PAD_ID)
    report = loader.report()
    assert 0 <= report["tokens"] + report["padding"] - 15e12 < 32 * (4096 + 16384)
    loader.skip_steps(len(loader) - 1)
    assert next(iter(loader))["input_ids"].shape == (4, 16384)


def test_recipe_weights_are_floats_that_the_loader_overrides_by_name(tmp_path):
    data = tokenmill.prepare(
        {
            "sources": {
                "a": {"data": ["mill"] * 50, "weight": 0.7},
                "b": {"data": ["grain"] * 50, "weight": 0.3},
            },
            "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
            "output": {"path": tmp_path},
        }
    )

    def count_draws(datasets=data, **options):
        loader = Loader(datasets, packing="pad", samples=100, **options)
        names = [loader.get_origins(step)[0][0].source for step in range(100)]
        return {name: names.count(name) for name in set(names)}

    assert count_draws() == {"a": 70, "b": 30}
    assert count_draws(weights={"a": 0.1, "b": 0.9}) == {"a": 10, "b": 90}
    assert count_draws(weights={"b": 0}) == {"a": 100}
    staged = Loader(data, 4, stages=[{"tokens": 400}, {"tokens": 400, "weights": {"b": 1}}])
    assert [
        [source["drawn"] for source in stage["sources"]] for stage in staged.report()["stages"]
    ] == [[70, 30], [0, 100]]
    assert count_draws({"x": data, "y": data}, weights={"x": 0.5, "y/b": 0.5, "y/a": 0}) == {
        "x/a": 35,
        "x/b": 15,
        "y/b": 50,
    }
    with pytest.raises(tokenmill.UsageError, match='"y/a" has no weight'):
        Loader({"x": data, "y": data}, 4, weights={"x": 1})


def test_text_is_concatenated_and_conversations_stay_whole_in_one_mixture(tmp_path):
    rows = [{"messages": create_conversation(f"Q{n}", "A " * n)} for n in range(1, 21)]
    chats = prepare_chat_dataset(tmp_path, rows, "llama3")
    texts = write_jsonl(tmp_path / "texts.jsonl", ["grain " * 200] * 3)
    text = prepare(tmp_path / "text", texts, tokenizer=get_tokenizer_path("llama3"))
    for data in ({"text": text, "chats": chats}, {"chats": chats, "text": text}):
        loader = Loader(data, 128)
        assert loader.report()["sources"]["text"]["samples"] == 5
        for step in range(len(loader)):
            labels, offset = loader[step]["labels"][0], 0
            for origin in loader.get_origins(step)[0]:
                size = origin.stop - origin.start
                expected = [0] + [1] * (size - 1)
                if origin.source == "chats":
                    expected = chats[origin.row]["chat"]["loss_mask"].tolist()
                assert (labels[offset : offset + size] != -100).tolist() == expected
                offset += size
    with pytest.raises(tokenmill.UsageError, match="would split its conversations"):
        Loader(chats, 128, packing="concat")
    with pytest.raises(tokenmill.UsageError, match="another tokenizer"):
        Loader([chats, prepare(tmp_path / "demo", texts)], 128)
