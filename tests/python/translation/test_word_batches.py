"""Loading batches from a `words` field."""

import itertools
import pickle

import numpy as np
import pytest
import tokenmill
from tokenmill import Loader
from words import (
    create_words_recipe,
    get_parallel_path,
    load_vocab_cases,
    prepare_words_dataset,
    read_parallel_lines,
)


def collect_example_origins(loader, epochs=1):
    """Return [corpus name, line index] for each example that `loader` yields, in order."""
    names = list(loader.datasets[0].manifest["sources"])
    return [
        [names[corpus], line]
        for _ in range(epochs)
        for batch in loader
        for corpus, line in zip(batch["corpus"].tolist(), batch["indices"].tolist(), strict=True)
    ]


def collect_batches(loader):
    return [
        {key: np.asarray(value).tolist() for key, value in batch.items() if key != "copy_vocab"}
        for batch in loader
    ]


@pytest.mark.parametrize("case", load_vocab_cases("mix"), ids=lambda case: case["id"])
def test_corpora_are_mixed_in_the_expected_order(case, tmp_path):
    inputs = case["input"]
    data = tokenmill.prepare(create_words_recipe(tmp_path, inputs["corpora"]))
    loader = Loader(
        data, batch_size=1, shuffle=False, stride=inputs["stride"], offset=inputs["offset"]
    )
    assert collect_example_origins(loader, epochs=3)[: inputs["take"]] == case["expected"]["order"]


@pytest.mark.parametrize("case", load_vocab_cases("cut"), ids=lambda case: case["id"])
def test_examples_are_grouped_into_the_expected_batches(case, tmp_path):
    inputs = dict(case["input"])
    sides = zip(*(("a " * src, "x " * tgt) for src, tgt in inputs.pop("lengths")), strict=True)
    loader = Loader(prepare_words_dataset(tmp_path, *sides), shuffle=False, **inputs)
    assert [sorted(batch["indices"].tolist()) for batch in loader] == case["expected"]["batches"]


@pytest.mark.parametrize(("stride", "offset"), [(1, 0), (3, 1)])
def test_weights_count_filtered_examples_and_not_empty_ones(tmp_path, stride, offset):
    lines = {
        name: [["a", "a a a", "", "a", "a"][number * step % 5] for number in range(size)]
        for name, size, step in (("big", 1500, 1), ("small", 17, 3))
    }
    weights = {"big": 3, "small": 2}
    corpora = {
        name: {"src": lines[name], "tgt": lines[name], "weight": weights[name]} for name in lines
    }
    recipe = create_words_recipe(tmp_path, corpora, transforms=["filtertoolong"], src_seq_length=2)
    recipe["output"]["shard_size"] = 1024
    cycles = {
        name: itertools.cycle(
            [index for index, line in enumerate(corpus_lines) if line and index % stride == offset]
        )
        for name, corpus_lines in lines.items()
    }
    stream = (
        [name, next(cycles[name])]
        for _ in range(9999)
        for name in lines
        for _ in range(weights[name])
    )
    actual = collect_example_origins(
        Loader(
            tokenmill.prepare(recipe), batch_size=1, shuffle=False, stride=stride, offset=offset
        ),
        epochs=2,
    )
    expected = [[name, index] for name, index in stream if lines[name][index] == "a"]
    assert actual == expected[: len(actual)]
    assert sum(name == "big" for name, _ in actual) == 2 * lines["big"][offset::stride].count("a")


@pytest.fixture(scope="module")
def aligned_dataset(tmp_path_factory):
    corpus = {
        "src": get_parallel_path("src-val.txt"),
        "tgt": get_parallel_path("tgt-val.txt"),
        "align": get_parallel_path("val.src-tgt.talp"),
    }
    corpus_copy = {column: path.read_bytes().decode() for column, path in corpus.items()}
    recipe = create_words_recipe(
        tmp_path_factory.mktemp("aligned"),
        {"a": corpus, "valid": corpus_copy},
        src_vocab_size=500,
        copy_attn=True,
        lambda_align=0.1,
        src_seq_length_trunc=40,
        tgt_seq_length_trunc=30,
    )
    return tokenmill.prepare(recipe)


def test_loader_batches_match_in_memory_encoding(aligned_dataset):
    columns = {
        "src": read_parallel_lines("src-val.txt"),
        "tgt": read_parallel_lines("tgt-val.txt"),
        "align": read_parallel_lines("val.src-tgt.talp"),
    }
    seen_line_indices = []
    for batch in (loader := Loader(aligned_dataset, max_tokens=1000)):
        loader.spec.validate(batch, exact_match=True)
        seen_line_indices += (lines := batch["indices"].tolist())
        expected = aligned_dataset.fields.encode(
            [{key: value[line] for key, value in columns.items()} for line in lines]
        )
        assert batch["copy_vocab"] == expected.pop("copy_vocab")
        assert all(np.array_equal(batch[key], value) for key, value in expected.items())
        assert max(batch["src"].size, batch["tgt"].size) <= 1000
        keys = list(zip(batch["src_lengths"].tolist(), batch["tgt_lengths"].tolist(), strict=True))
        assert keys == sorted(keys, reverse=True)
    assert sorted(seen_line_indices) == list(range(3000))


def test_batches_stay_within_a_bucket_and_the_report_counts_their_padding(aligned_dataset):
    loader = Loader(aligned_dataset, bucket_size=640)
    report, batches = loader.report(), list(loader)
    assert [len(batch["src"]) for batch in batches].count(64) == 46
    assert all(len(set((batch["indices"] // 640).tolist())) == 1 for batch in batches)
    tokens = sum(int(batch["src_lengths"].sum() + batch["tgt_lengths"].sum()) for batch in batches)
    padded_token_count = sum(batch["src"].size + batch["tgt"].size for batch in batches)
    assert (report["samples"], report["tokens"], report["padding"]) == (
        3000,
        tokens,
        padded_token_count - tokens,
    )
    assert (
        Loader(aligned_dataset, bucket_size=640, pool_factor=1).report()["padding"]
        > 2 * report["padding"]
    )


def test_validation_is_read_once_in_order(aligned_dataset):
    loader = Loader(aligned_dataset.validation, batch_size=8)
    for _ in range(2):
        batches = [sorted(batch["indices"].tolist()) for batch in loader]
        assert batches == [list(range(first, first + 8)) for first in range(0, 3000, 8)]


def test_batches_are_reproducible_across_epochs_ranks_and_resuming(tmp_path):
    data = prepare_words_dataset(
        tmp_path,
        get_parallel_path("src-val.txt"),
        get_parallel_path("tgt-val.txt"),
        transforms=["tokendrop"],
    )
    loader = Loader(data, max_tokens=2000)
    first, second = collect_batches(loader), collect_batches(loader)
    assert first == collect_batches(Loader(data, max_tokens=2000)) != second
    assert first != collect_batches(Loader(data, max_tokens=2000, seed=1))
    ranks = [
        collect_batches(Loader(data, max_tokens=2000, rank=rank, world_size=3)) for rank in range(3)
    ]
    assert [batch for step in zip(*ranks, strict=True) for batch in step] == first[
        : len(first) // 3 * 3
    ]
    last = collect_batches(Loader(data, batch_size=2048, rank=2, world_size=3, remainder="pad"))
    assert [batch["src"] for batch in last] == [[]]

    loader.set_epoch(1)
    list(itertools.islice(loader, 5))
    resumed = Loader(data, max_tokens=2000)
    resumed.load_state_dict(loader.state_dict())
    assert (
        collect_batches(pickle.loads(pickle.dumps(resumed)))
        == collect_batches(resumed)
        == second[5:]
    )
    with pytest.raises(tokenmill.UsageError, match="batch_size 2000"):
        Loader(data, max_tokens=1000).load_state_dict(loader.state_dict())


def test_duplicate_source_lines_are_kept_in_batch(tmp_path):
    data = prepare_words_dataset(tmp_path, ["a"] * 5, ["x"] * 5, profile="v3")
    assert len(next(iter(Loader(data)))["src"]) == 5


def test_loader_weights_and_samples_options_set_the_corpus_order(tmp_path):
    data = tokenmill.prepare(
        create_words_recipe(tmp_path, {name: {"src": ["a"] * 4} for name in "ab"}, share_vocab=True)
    )
    loader = Loader(data, batch_size=1, shuffle=False, weights=[1, 3], samples=5)
    assert "".join(name for name, _ in collect_example_origins(loader, epochs=2)) == "abbbabbbab"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 8}, "do not apply to a words field"),
        ({"batch_size": 0}, "at least 1"),
        ({"stride": 2, "offset": 2}, "offset must"),
        ({"weights": [0.5]}, "must be an integer"),
        ({"weights": [1, 1]}, "one weight for each"),
        ({"max_tokens": 9, "batch_size": 2}, "set only one of them"),
        ({"max_tokens": 9, "batch_type": "sents"}, "set `batch_size`, or omit `batch_type`"),
    ],
)
def test_invalid_options_are_rejected(aligned_dataset, options, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        Loader(aligned_dataset, **options)


def test_ranks_together_get_every_validation_row(aligned_dataset):
    loaders = [Loader(aligned_dataset.validation, rank=rank, world_size=8) for rank in range(8)]
    assert sorted(
        line for loader in loaders for _, line in collect_example_origins(loader)
    ) == list(range(3000))
