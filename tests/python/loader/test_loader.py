"""The loader. In a numbered dataset each id is unique, and identifies its document and position."""

import collections
import gc
import itertools
import json
import os
import pickle
import random
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import tokenizers
import tokenmill
from numbered import PAD_ID, collect_ids, prepare_numbered_dataset
from support import DEMO_DIRECTORY, get_tokenizer_path, prepare, run_cli, write_jsonl
from tokenmill import Loader
from tokenmill.specs import SpecDict, SpecError, TensorSpec


def make_random_options(rng):
    packing = rng.choice(["concat", "best_fit", "pad", "bucket"])
    options = {
        "packing": packing,
        "seed": rng.randrange(9),
        "shuffle": rng.random() < 0.8,
        "pad_id": PAD_ID,
    }
    options |= {
        "length": rng.choice([1, 4, 8, 64, 100]),
        "batch_size": rng.randint(1, 3),
        "padding_free": rng.random() < 0.3,
    }
    if packing != "concat":
        options["overlong"] = rng.choice(["auto", "truncate"])
    if packing in ("pad", "bucket"):
        options["padding_side"] = rng.choice(["left", "right"])
        options["length"] = rng.choice([options["length"], None])
    if packing == "bucket":
        options |= {
            "batch_size": 1,
            "max_tokens": rng.randint(1, 3) * (options["length"] or 100) + 1,
            "pad_to_multiple_of": 1 if options["length"] == 1 else 4,
        }
    return options


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    rng = random.Random(0)
    datasets = []
    for row_count in (90, 300):
        lengths = [rng.choice([0, 1, 3, 8, rng.randint(1, 150)]) for _ in range(row_count)]
        ids = itertools.count(1)
        documents = [list(itertools.islice(ids, length)) for length in lengths]
        data = prepare_numbered_dataset(tmp_path_factory.mktemp("data"), lengths)
        datasets.append((data, documents))
    return datasets


def assert_batch_is_consistent(batch, document_first_ids, options):
    ids, labels, positions = (
        batch[key].tolist() for key in ("input_ids", "labels", "position_ids")
    )
    is_packed = "attention_mask" not in batch
    for row in zip(ids, labels, positions, strict=True):
        row_ids, _, row_positions = row
        for index, (id, label, position) in enumerate(zip(*row, strict=True)):
            continues_document = (
                index > 0 and row_ids[index - 1] == id - 1 and id not in document_first_ids
            )
            if id == PAD_ID:
                assert label == -100
            elif position > 0:
                assert (continues_document, row_positions[index - 1], label) == (
                    True,
                    position - 1,
                    id,
                )
            else:
                assert not continues_document or options["padding_free"]
                assert label == (-100 if is_packed or index > 0 else id)
    if options["padding_free"]:
        segment_boundaries = [*np.flatnonzero(batch["position_ids"][0] == 0).tolist(), len(ids[0])]
        assert (
            batch["cu_seq_lens_q"].tolist() == batch["cu_seq_lens_k"].tolist() == segment_boundaries
        )
        assert len(ids[0]) % options.get("pad_to_multiple_of", 1) == 0
        assert batch["max_length_q"] == max(np.diff(segment_boundaries), default=0)
    elif not is_packed:
        assert (batch["attention_mask"] == (batch["input_ids"] != PAD_ID)).all()
    # Without max_tokens, PAD_ID serves as a bound that no batch reaches.
    assert batch["input_ids"].size <= options.get("max_tokens", PAD_ID)


@pytest.mark.parametrize("seed", range(120))
def test_each_token_is_yielded_once_or_reported_as_dropped(datasets, seed):
    rng = random.Random(seed)
    data, documents = rng.choice(datasets)
    options = make_random_options(rng) | {
        "world_size": rng.randint(1, 3),
        "remainder": rng.choice(["share", "pad", "drop"]),
    }
    loaders = [Loader(data, rank=rank, **options) for rank in range(options["world_size"])]
    report, step_count = loaders[0].report(), len(loaders[0])
    batches_by_rank = [list(loader) for loader in loaders]
    assert [len(batches) for batches in batches_by_rank] == [step_count] * len(batches_by_rank)
    batches = [batch for rank_batches in batches_by_rank for batch in rank_batches]
    document_first_ids = {document[0] for document in documents if document}
    for batch in batches:
        loaders[0].spec.validate(batch, exact_match=True)
        assert_batch_is_consistent(batch, document_first_ids, options)
    ids = collect_ids(batches)
    assert len(set(ids)) == len(ids) == report["tokens"]
    assert len(ids) + report["left_over_tokens"] + report["sources"][0]["cut_tokens"] == sum(
        map(len, documents)
    )
    assert sum(batch["input_ids"].size for batch in batches) - len(ids) == report["padding"]
    assert (
        report["left_over_samples"] == 0
        or options["remainder"] == "drop"
        or (options["remainder"] == "share" and len(batches_by_rank) > 1)
    )
    assert [loader.epoch for loader in loaders] == [1] * len(batches_by_rank)


@pytest.mark.parametrize("seed", range(60))
def test_two_ranks_resume_as_three_with_no_repeat_or_gap(datasets, seed):
    rng = random.Random(seed)
    data = rng.choice(datasets)[0]
    options = make_random_options(rng) | {"remainder": "pad"}
    initial_loaders = [Loader(data, rank=rank, world_size=2, **options) for rank in range(2)]
    stop_step = rng.randrange(len(initial_loaders[0]))
    seen_ids = [
        id for loader in initial_loaders for id in collect_ids(itertools.islice(loader, stop_step))
    ]
    state = json.loads(json.dumps(initial_loaders[0].state_dict()))
    assert state == initial_loaders[1].state_dict()
    resumed_loaders = [Loader(data, rank=rank, world_size=3, **options) for rank in range(3)]
    for loader in resumed_loaders:
        loader.load_state_dict(state)
    assert len(set(map(len, resumed_loaders))) == 1
    seen_ids += [id for loader in resumed_loaders for id in collect_ids(loader)]
    assert sorted(seen_ids) == sorted(collect_ids(Loader(data, **options)))


def test_state_resumes_within_an_epoch_and_at_its_end(tmp_path):
    data = prepare_numbered_dataset(tmp_path, [1] * 101)
    uninterrupted = Loader(data, 1, 10, pad_id=PAD_ID)
    epochs = [collect_ids(uninterrupted), collect_ids(uninterrupted)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(1, 102))
    assert epochs[0] != epochs[1]
    for step_count, expected_ids in ((4, epochs[0][40:]), (11, epochs[1])):
        loader, resumed = Loader(data, 1, 10, pad_id=PAD_ID), Loader(data, 1, 7, pad_id=PAD_ID)
        assert len(list(itertools.islice(loader, step_count))) == step_count
        resumed.load_state_dict(loader.state_dict())
        assert (
            collect_ids(resumed)
            == collect_ids(pickle.loads(pickle.dumps(loader)))
            == collect_ids(loader)
            == expected_ids
        )


def test_state_from_another_seed_packing_or_dataset_is_rejected(datasets):
    (data, _), (other, _) = datasets
    state = Loader(data, 8).state_dict()
    for loader, message in (
        (Loader(data, 8, seed=1), "seed 0"),
        (Loader(data, 8, packing="pad"), 'packing "concat"'),
        (Loader(other, 8), "other data"),
    ):
        with pytest.raises(tokenmill.UsageError, match=message):
            loader.load_state_dict(state)
    with pytest.raises(tokenmill.UsageError, match="past the end"):
        Loader(data, 8).load_state_dict(state | {"position": 10**9})


def test_shuffle_is_deterministic_per_seed_and_uncorrelated(tmp_path):
    data = prepare_numbered_dataset(tmp_path, [1] * 1000, first_id=0)
    orders = [collect_ids(Loader(data, 1, 100, seed=seed)) for seed in (0, 1, 0)]
    assert orders[0] == orders[2] != orders[1]
    for order in orders:
        assert sorted(order) == list(range(1000))
        assert abs(np.corrcoef(order, range(1000))[0, 1]) < 0.1
        assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.1
    assert collect_ids(Loader(data, 1, 100, shuffle=False)) == list(range(1000))


def test_packing_matches_known_results(tmp_path):
    data = prepare_numbered_dataset(tmp_path / "a", [9, 3, 2])
    (batch,) = Loader(data, 4, 4, shuffle=False, pad_id=0)
    assert batch["input_ids"].tolist() == [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
        [9, 10, 11, 12],
        [13, 14, 0, 0],
    ]
    assert batch["position_ids"].tolist()[2:] == [[0, 0, 1, 2], [0, 1, 0, 1]]
    assert sorted(collect_ids(Loader(data, 4, packing="best_fit", pad_id=PAD_ID))) == list(
        range(1, 15)
    )
    dropping = Loader(data, 4, packing="best_fit", overlong="drop")
    assert dropping.report()["sources"] == [
        {
            "name": "0",
            "samples": 2,
            "drawn": 2,
            "tokens": 5,
            "passes": 1,
            "cut_tokens": 9,
            "dropped_rows": 1,
        }
    ]
    with pytest.raises(tokenmill.DataError, match=r"a.parquet:1: row 0 has 9 tokens"):
        Loader(data, 4, packing="pad", overlong="error")
    assert (
        len(Loader(prepare_numbered_dataset(tmp_path / "b", [4] * 4), 9, packing="best_fit")) == 2
    )


@pytest.mark.parametrize("length", [7, 64, 65, 5000])
def test_best_fit_matches_the_best_fit_decreasing_algorithm(tmp_path, length):
    lengths = [random.Random(n).randint(1, length) for n in range(150)]
    bin_sizes = []
    for size in sorted(lengths, reverse=True):
        fitting_bin_indices = [
            index for index, used in enumerate(bin_sizes) if used + size <= length
        ]
        if not fitting_bin_indices:
            bin_sizes.append(0)
        bin_sizes[max(fitting_bin_indices, key=bin_sizes.__getitem__, default=-1)] += size
    loader = Loader(
        prepare_numbered_dataset(tmp_path, lengths, shard_size=1 << 18),
        length,
        packing="best_fit",
        padding_free=True,
        shuffle=False,
    )
    assert sorted(batch["input_ids"].size for batch in loader) == sorted(bin_sizes)
    assert len(Loader(loader.datasets, length, packing="best_fit")) == len(bin_sizes)


def test_mixture_follows_weights_and_repeat(tmp_path):
    sources = [
        prepare_numbered_dataset(tmp_path / name, [1] * 10, first_id)
        for name, first_id in (("a", 0), ("b", 100))
    ]

    def count_draws(**options):
        """Return the number of passes over each source, and how often each id is drawn."""
        loader = Loader(sources, 1, **options)
        return [source["passes"] for source in loader.report()["sources"]], collections.Counter(
            collect_ids(loader)
        )

    assert count_draws()[0] == [1, 1]
    assert count_draws(weights=[0.99, 0.01])[0] == [1, 0]
    with pytest.raises(tokenmill.UsageError, match=r"would draw 20 of its 10 samples.*repeat=True"):
        count_draws(weights=[0.99, 0.01], samples=20)
    assert count_draws(weights=[0.99, 0.01], samples=20, repeat=True) == (
        [2, 0],
        dict.fromkeys(range(10), 2),
    )
    passes, counts = count_draws(weights=[5, 2], repeat=True)
    assert passes == [2.5, 1]
    assert sorted(counts.values()) == [1] * 10 + [2] * 5 + [3] * 5
    partial_pass_loader = Loader(sources, 1, weights=[2, 1])
    assert {id for _ in range(20) for id in collect_ids(partial_pass_loader)} == {
        *range(10),
        *range(100, 110),
    }


def test_datasets_with_different_tokenizers_are_not_mixed(tmp_path):
    rows = write_jsonl(tmp_path / "a.jsonl", ["Hi"])
    sources = [
        prepare(tmp_path / name, rows, tokenizer=get_tokenizer_path(name))
        for name in ("demo", "gpt2")
    ]
    with pytest.raises(tokenmill.UsageError, match="another tokenizer"):
        Loader(sources, 4)
    (batch,) = Loader(sources[1], 3, packing="pad")
    assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == (
        [[17250, 50256, 50256]],
        [[17250, 50256, -100]],
    )


@pytest.fixture
def table(tmp_path):
    """A dataset with two text fields and five value fields."""
    rows = [
        {
            "text": "The mill",
            "to": "a",
            "label": 1,
            "w": None,
            "id": "007",
            "info": {"k": [1]},
            "v": [0.5],
        },
        {
            "text": "grinds grain to flour",
            "to": "b c d",
            "label": 0,
            "w": 2,
            "id": "x",
            "info": None,
            "v": [1, 2],
        },
        {"text": "a", "to": "e", "label": 1, "w": 3, "id": "y", "info": 1, "v": []},
    ]
    values = {
        "label": {"dtype": "int64"},
        "w": {"dtype": "float32", "optional": True},
        "id": {"dtype": "string"},
        "info": {},
        "v": {"dtype": "float64", "list": True},
    }
    fields = {name: {"type": "text", "tokenizer": DEMO_DIRECTORY} for name in ("text", "to")} | {
        name: {"type": "value", **options} for name, options in values.items()
    }
    return tokenmill.prepare(
        {"sources": {"rows": {"data": rows}}, "fields": fields, "output": {"path": tmp_path}}
    )


def test_every_field_type_is_batched(table):
    for row in table:
        table.spec.validate(row, exact_match=True)
    assert table.spec["text"] == TensorSpec("length_of_text", "uint16").within(
        0, table.tokenizer().get_vocab_size()
    )
    loader = Loader(table, batch_size=2, packing="pad", shuffle=False, labels="label")
    first, last = loader
    assert [loader.spec.mismatches(batch, exact_match=True) for batch in (first, last)] == [[], []]
    assert (first["id"], first["info"], first["labels"].tolist(), last["labels"].tolist()) == (
        ["007", "x"],
        [{"k": [1]}, None],
        [1, 0],
        [1],
    )
    assert (first["w"].tolist(), first["w_is_null"].tolist()) == ([0, 2], [True, False])
    assert (first["v"].tolist(), first["v_mask"].tolist()) == ([[0.5, 0], [1, 2]], [[1, 0], [1, 1]])
    assert first["to"][1].tolist() == table[1]["to"].tolist()
    (batch,) = Loader(table, batch_size=3, packing="pad", shuffle=False, labels="to", fields=[])
    assert list(batch) == ["input_ids", "position_ids", "attention_mask", "labels"]
    assert batch["labels"][0].tolist()[:3] == [*table[0]["to"].tolist(), -100]
    with pytest.raises(tokenmill.DataError, match="set `overlong`"):
        Loader(table, 2, packing="pad")


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"length": 8}, [[-100, -100, 3, 4, 5, -100, -100, -100]]),
        (
            {"packing": "pad", "batch_size": 2, "padding_side": "left"},
            [[-100, -100, 3, 4, 5], [-100] * 5],
        ),
        (
            {"packing": "pad", "batch_size": 3, "length": 3},
            [[-100, -100, 3], [4, 5, -100], [6, -100, -100]],
        ),
    ],
)
def test_stored_labels_stay_aligned_with_their_ids(tmp_path, options, labels):
    rows = [
        {"labels": [-100, -100, 3, 4, 5], "ids": [1, 2, 3, 4, 5]},
        {"labels": [6, -100], "ids": [6, 7]},
    ]
    fields = {name: {"type": "value", "dtype": "int32", "list": True} for name in rows[0]}
    data = tokenmill.prepare(
        {"sources": {"rows": {"data": rows}}, "fields": fields, "output": {"path": tmp_path}}
    )
    (batch,) = loader = Loader(data, shuffle=False, **options)
    loader.spec.validate(batch, exact_match=True)
    assert batch["labels"].tolist() == labels


def test_rewind_repeats_the_same_batches(datasets):
    loader = Loader(datasets[0][0], 8)
    first = collect_ids(itertools.islice(loader, 3))
    loader.rewind()
    assert collect_ids(itertools.islice(loader, 3)) == first


def test_loader_spec_is_validated_against_expect(table):
    expected_specs = {
        "input_ids": TensorSpec("b, 16", "int64").within(0, 1000),
        "labels": TensorSpec("b, 16"),
    }
    Loader(table, 16, field="text", expect=SpecDict(expected_specs, tie=True))
    expected_specs |= {
        "labels": TensorSpec("b, t").within(0, 100, ignore=-100),
        "attention_mask": None,
    }
    with pytest.raises(
        SpecError,
        match=r"input_ids: expected shape \(b, 16\), found \(1, 8\);"
        r" labels: expected values.*attention_mask",
    ):
        Loader(table, 8, field="text", expect=expected_specs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a length"),
        ({"length": -1}, "length: expected a non-negative integer"),
        ({"length": 4, "packing": "bestfit"}, 'did you mean "best_fit"'),
        ({"length": 4, "rank": 2, "world_size": 2}, "rank must be"),
        ({"length": 4, "fields": ["label"]}, "no other fields"),
        ({"length": 4, "field": "id"}, "holds no token ids"),
        ({"length": 4, "field": "txt"}, 'did you mean "text"'),
        ({"max_tokens": 8, "batch_size": 2}, "replaces batch_size"),
        ({"length": 4096, "world_size": 2, "field": "text"}, "too few samples"),
        ({"length": 4}, 'would omit "to"'),
        ({"length": 4, "labels": "label"}, "not have one label per token"),
        ({"length": 4, "weights": [1], "shuffle": False}, "set `shuffle=True`"),
        ({"length": 4, "weights": [float("nan")]}, "finite"),
        ({"length": 4, "field": "text", "weights": [0]}, "sum above 0"),
        ({"length": 4, "field": "text", "weights": {"row": 1}}, 'did you mean "rows"'),
        ({"length": 4, "lenght": 4}, 'did you mean "length"'),
        ({"length": 4, "stride": 2}, "only to a words field"),
        ({"length": 4, "stages": [{"length": 4}]}, "tokens"),
        ({"length": 4, "stages": [{"tokens": 0}]}, "from 1 to"),
        ({"length": 4, "stages": [{"tokens": 8, "seed": 1}]}, "seed: unknown"),
        ({"length": 4, "stages": [{"tokens": 8}], "samples": 2}, "omit `samples`"),
        ({"packing": "pad", "stages": [{"tokens": 8}]}, "set `length`"),
        ({"max_tokens": 8, "length": 4, "stages": [{"tokens": 8}]}, "fixed size"),
        ({"packing": "pad", "labels": "label", "shift_labels": True}, "one label for each"),
        ({"length": 4, "transforms": [{"type": "fin"}]}, 'did you mean "fim"'),
    ],
)
def test_invalid_options_are_rejected(table, options, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        Loader(table, **options)


def test_batches_outlive_the_loader_and_iteration_continues_after_fork(datasets):
    loader = Loader(datasets[0][0].path, 8, pad_id=PAD_ID)
    expected = collect_ids(loader[step] for step in range(len(loader)))
    batches = iter(loader)
    first = next(batches)
    if (child := os.fork()) == 0:
        os._exit(collect_ids([first, *batches]) != expected)
    retained_batches = [first, *batches]
    del loader, batches
    gc.collect()
    assert collect_ids(retained_batches) == expected
    assert os.waitpid(child, 0)[1] == 0


def test_packed_parquet_export_has_trl_columns(datasets, tmp_path):
    data, documents = datasets[1]
    run_cli(
        "export",
        data.path,
        "--format",
        "parquet",
        "--pack",
        150,
        "--output",
        tmp_path / "a.parquet",
    )
    exported = []
    for row in pq.read_table(tmp_path / "a.parquet").to_pylist():
        assert len(row["input_ids"]) == sum(row["seq_lengths"]) <= 150
        boundaries = np.cumsum(row["seq_lengths"])[:-1]
        exported += [part.tolist() for part in np.split(row["input_ids"], boundaries)]
        assert [part.tolist() for part in np.split(row["labels"], boundaries)] == [
            [-100, *row_ids[1:]] for row_ids in exported[-len(boundaries) - 1 :]
        ]
    assert sorted(exported) == [row_ids for row_ids in documents if row_ids]


def test_padding_free_row_is_padded_to_a_multiple(tmp_path):
    data = prepare_numbered_dataset(tmp_path, [3, 2])
    options = {"padding_free": True, "pad_to_multiple_of": 8, "shuffle": False, "pad_id": 0}
    (batch,) = loader = Loader(data, None, 2, "pad", source_ids=True, **options)
    assert {key: np.asarray(value).tolist() for key, value in batch.items()} == {
        "input_ids": [[1, 2, 3, 4, 5, 0, 0, 0]],
        "labels": [[-100, 2, 3, -100, 5, -100, -100, -100]],
        "position_ids": [[0, 1, 2, 0, 1, 0, 1, 2]],
        "source_ids": [[0, 0, 0, 0, 0, -1, -1, -1]],
        "cu_seq_lens_q": [0, 3, 5, 8],
        "cu_seq_lens_k": [0, 3, 5, 8],
        "max_length_q": 3,
        "max_length_k": 3,
    }
    assert loader.report()["padding"] == 3


def test_shifted_labels_do_not_cross_documents(tmp_path):
    data = prepare_numbered_dataset(tmp_path, [3, 4])
    (batch,) = loader = Loader(data, 4, 2, shuffle=False, shift_labels=True, pad_id=0)
    loader.spec.validate(batch, exact_match=True)
    assert "labels" not in batch
    assert batch["input_ids"].tolist() == [[1, 2, 3, 4], [5, 6, 7, 0]]
    assert batch["shift_labels"].tolist() == [[2, 3, -100, -100], [6, 7, -100, -100]]


@pytest.mark.parametrize("name", ["bert", "t5", "albert"])
def test_truncation_and_padding_match_an_encoder_tokenizer(tmp_path, name):
    texts = ["The mill grinds grain to flour all day and all night", "Rye"]
    rows = write_jsonl(tmp_path / "a.jsonl", texts)
    data = prepare(tmp_path / "out", rows, tokenizer=get_tokenizer_path(name))
    reference = tokenizers.Tokenizer.from_file(str(get_tokenizer_path(name)))
    reference.enable_truncation(8)
    reference.enable_padding(pad_id=reference.token_to_id("[PAD]" if name == "bert" else "<pad>"))
    loader = Loader(data, 8, 2, "pad", overlong="truncate", shuffle=False)
    assert loader[0]["input_ids"].tolist() == [row.ids for row in reference.encode_batch(texts)]
    row_length = len(data[0]["text"])
    assert [(origin.start, origin.stop) for origin in loader.get_origins(0)[0]] == [
        (0, 7),
        (row_length - 1, row_length),
    ]


def test_every_validation_row_is_seen_on_eight_ranks(tmp_path):
    rows = [f"sack {number}" for number in range(109)]
    data = tokenmill.prepare(
        {
            "sources": {"train": {"data": ["mill"]}, "held_out": {"data": rows}},
            "validation": {"source": "held_out"},
            "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
            "output": {"path": tmp_path / "out"},
        }
    )
    loaders = [Loader(data.validation, packing="pad", rank=n, world_size=8) for n in range(8)]
    assert sum(batch["attention_mask"].any() for loader in loaders for batch in loader) == 109


@pytest.mark.parametrize("seed", range(12))
def test_origins_give_the_ids_of_each_row(datasets, seed):
    data, documents = datasets[1]
    loader = Loader({"numbers": data}, **make_random_options(random.Random(seed)))
    for step in (0, len(loader) // 2, -1):
        for row, origins in zip(loader[step]["input_ids"], loader.get_origins(step), strict=True):
            assert row[row != PAD_ID].tolist() == [
                id for origin in origins for id in documents[origin.row][origin.start : origin.stop]
            ]
            for origin in origins:
                assert (origin.source, origin.line) == ("numbers", origin.row + 1)
                assert origin.file.endswith("a.parquet")


def test_skipped_steps_are_omitted_inside_and_outside_a_loop(datasets):
    unbroken = Loader(datasets[0][0], 64)
    expected = [batch["input_ids"].tolist() for _ in range(2) for batch in unbroken]
    loader = Loader(datasets[0][0], 64)
    loader.skip_steps(2)
    seen = []
    for batch in loader:
        seen.append(batch["input_ids"].tolist())
        if len(seen) == 1:
            loader.skip_steps(3)
    assert seen == [expected[2], *expected[6 : len(loader)]]
    loader.set_epoch(0)
    loader.skip_steps(len(loader) + 1)
    assert (loader.epoch, loader.step) == (1, 1)
    assert next(iter(loader))["input_ids"].tolist() == expected[len(loader) + 1]


def test_options_are_documented_from_their_declarations():
    assert "allow_mixed_eos (boolean; default false): Mix text" in Loader.__doc__
    page = Path(__file__).parents[3] / "docs/loader-options.md"
    assert run_cli("config", "docs", "--loader").stdout == page.read_bytes()
