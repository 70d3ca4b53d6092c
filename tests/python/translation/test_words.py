"""Datasets with a `words` field."""

import json
import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet
import pytest
import tokenmill
from support import read_directory_files, run_cli
from tokenmill import Fields, Loader
from words import (
    collect_examples,
    create_words_recipe,
    get_parallel_path,
    prepare_words_dataset,
    read_parallel_lines,
    read_stored_words,
)


def create_parallel_corpus_recipe(directory, **field):
    corpora = {
        name: {side: get_parallel_path(f"{side}-{split}.txt") for side in ("src", "tgt")}
        for name, split in (("train", "train"), ("valid", "val"))
    }
    return create_words_recipe(directory, corpora, **field)


@pytest.fixture(scope="module")
def parallel_corpus_dataset(tmp_path_factory):
    return tokenmill.prepare(
        create_parallel_corpus_recipe(tmp_path_factory.mktemp("real"), src_vocab_size=2000)
    )


def test_ids_match_a_vocabulary_built_in_python(parallel_corpus_dataset):
    counts = Counter(" ".join(read_parallel_lines("src-train.txt")).split())
    tokens = ["<unk>", "<blank>", *sorted(counts, key=lambda word: (-counts[word], word))[:2000]]
    assert (
        parallel_corpus_dataset.fields.vocabs["src"].tokens
        == parallel_corpus_dataset.validation.fields.vocabs["src"].tokens
        == tokens
    )
    ids = {token: id for id, token in enumerate(tokens)}
    for data, name in (
        (parallel_corpus_dataset, "src-train.txt"),
        (parallel_corpus_dataset.validation, "src-val.txt"),
    ):
        assert [row["words"]["src"].tolist() for row in data] == [
            [ids.get(word, 0) for word in line.split()] for line in read_parallel_lines(name)
        ]
    parallel_corpus_dataset.spec.validate(parallel_corpus_dataset[0], exact_match=True)
    assert parallel_corpus_dataset.verify() == []


def test_exports_round_trip_every_word(parallel_corpus_dataset, tmp_path):
    files = parallel_corpus_dataset.export("text", tmp_path / "back")
    for file, side in zip(files, ("src", "tgt"), strict=True):
        expected = "".join(
            " ".join(line.split()) + "\n" for line in read_parallel_lines(f"{side}-train.txt")
        )
        assert (tmp_path / file).read_bytes().decode() == expected
    first = json.loads(
        run_cli(
            "export", parallel_corpus_dataset.path, "--format", "jsonl", "--output", "-"
        ).stdout.split(b"\n")[0]
    )
    assert first == {side: read_parallel_lines(f"{side}-train.txt")[0] for side in ("src", "tgt")}
    parallel_corpus_dataset.export("parquet", tmp_path / "a.parquet")
    assert (
        pyarrow.parquet.read_table(tmp_path / "a.parquet")["words"][7]["tgt"].as_py()
        == parallel_corpus_dataset[7]["words"]["tgt"].tolist()
    )
    with pytest.raises(tokenmill.UsageError, match=r"`field=words\.src`"):
        parallel_corpus_dataset.export("npy", tmp_path / "a")
    parallel_corpus_dataset.export("npy", tmp_path / "a", field="words.tgt")
    assert len(np.load(tmp_path / "a.npy")) == len(
        " ".join(read_parallel_lines("tgt-train.txt")).split()
    )


def test_inspect_shows_vocabulary_size_and_row_text(parallel_corpus_dataset, tmp_path):
    stdout = run_cli(
        "inspect", parallel_corpus_dataset.path, "--html", tmp_path / "a.html"
    ).stdout.decode()
    assert "unknown to a vocabulary of 2,002" in stdout
    assert "words.tgt: " in stdout
    row = json.loads(run_cli("inspect", parallel_corpus_dataset.path, "--row", 0, "--json").stdout)[
        "words"
    ]
    assert row["tgt"]["text"] == read_parallel_lines("tgt-train.txt")[0]


def test_output_is_independent_of_thread_count(tmp_path):
    directory_contents = []
    for threads in (1, 4):
        recipe = create_parallel_corpus_recipe(
            tmp_path / str(threads), transforms=["filtertoolong"], src_seq_length=30
        )
        recipe["output"]["shard_size"] = 400_000
        tokenmill.prepare(recipe, threads=threads)
        directory_contents.append(read_directory_files(recipe["output"]["path"]))
    assert directory_contents[0] == directory_contents[1]


def test_blank_lines_drop_the_pair(tmp_path):
    src, tgt = ["a", "", "c", "\u3000", "e"], ["v", "w", " ", "y", "z"]
    with pytest.warns(UserWarning, match="3 row.* empty line"):
        data = prepare_words_dataset(tmp_path, src, tgt, skip_empty_level="warning")
    assert (read_stored_words(data), read_stored_words(data, "tgt")) == (
        [["a"], ["e"]],
        [["v"], ["z"]],
    )
    assert data.manifest["rows"] == {"read": 5, "kept": 2, "dropped": {"empty": 3}}
    assert next(iter(Loader(data, training=False)))["indices"].tolist() == [0, 4]
    with pytest.raises(tokenmill.DataError, match=r"a\.src:2: .*empty"):
        prepare_words_dataset(tmp_path, src, tgt, skip_empty_level="error")


def test_line_count_mismatch_leaves_no_output(tmp_path):
    (tmp_path / "v").write_text("a\n")
    for field in ({}, {"src_vocab": tmp_path / "v", "share_vocab": True}):
        with pytest.raises(tokenmill.DataError, match=r"has 2 lines, and .* has 3"):
            prepare_words_dataset(tmp_path, ["a", "b"], ["x", "y", "z"], **field)
        assert not (tmp_path / "out").exists()


def test_separate_and_inline_features_are_equivalent(tmp_path):
    directory = get_parallel_path("features")
    separate = prepare_words_dataset(
        tmp_path / "a",
        directory / "src-train.txt",
        directory / "tgt-train.txt",
        source={"feat0": directory / "src-train.feat0"},
        src_feats=["feat0"],
    )
    inline = prepare_words_dataset(
        tmp_path / "b",
        directory / "src-train-with-feats.txt",
        directory / "tgt-train.txt",
        n_src_feats=1,
    )
    labels = [line.split() for line in (directory / "src-train.feat0").read_text().splitlines()]
    assert (
        collect_examples(Loader(separate), "feat0")
        == collect_examples(Loader(inline), "feat0")
        == labels
    )
    assert inline[1]["words"]["src_feats"].shape == (5, 1)
    inline.export("parquet", tmp_path / "a.parquet")
    assert len(pyarrow.parquet.read_table(tmp_path / "a.parquet")["words"][1]["src_feats"]) == 5
    data = prepare_words_dataset(
        tmp_path, ["a￨N￨1", "b"], ["x", "y"], n_src_feats=2, src_feats_defaults="V￨0"
    )
    assert collect_examples(Loader(data), "feat0", "feat1") == [[["N"], ["1"]], [["V"], ["0"]]]


@pytest.mark.parametrize(
    ("source", "field", "message"),
    [
        ({"pos": ["N", "N"]}, {"src_feats": ["pos"]}, '"pos" has 1 labels for 2 words'),
        ({"src": ["a￨N", "b￨N c"]}, {"n_src_feats": 1}, '"c" needs 1 feature'),
        ({"src": ["a￨N", "b￨N￨V"]}, {"n_src_feats": 1}, "needs 1 feature"),
        ({"align": ["0-0", "0:0"]}, {"lambda_align": 1}, "is not source-target"),
        ({"align": ["0-0", "1-1"]}, {"lambda_align": 1}, "beyond the 2 source and 1 target"),
    ],
)
def test_invalid_row_error_includes_line_number(tmp_path, source, field, message):
    recipe = create_words_recipe(
        tmp_path, {"a": {"src": ["a", "b c"], "tgt": ["x", "y"], **source}}, **field
    )
    with pytest.raises(tokenmill.DataError, match=f":2: .*{message}"):
        tokenmill.prepare(recipe)
    data = tokenmill.prepare(recipe | {"on_error": "skip"})
    assert data.manifest["rows"] == {"read": 2, "kept": 1, "dropped": {"bad": 1}}


@pytest.mark.parametrize(
    ("column", "line"),
    [("src", ""), ("tgt", ""), ("pos", "N N"), ("case", "L L"), ("align", ""), ("align", "0-5")],
)
def test_invalid_row_error_names_the_offending_file(tmp_path, column, line):
    valid_row = {"src": "a", "tgt": "x", "pos": "N", "case": "L", "align": "0-0"}
    corpus = {name: [value, line if name == column else value] for name, value in valid_row.items()}
    recipe = create_words_recipe(
        tmp_path, {"a": corpus}, src_feats=["pos", "case"], lambda_align=1, skip_empty_level="error"
    )
    with pytest.raises(tokenmill.DataError, match=rf"a\.{column}:2: "):
        tokenmill.prepare(recipe)
    tokenmill.prepare(recipe | {"on_error": "skip"})
    reject = json.loads((tmp_path / "out/rejects-00000.jsonl").read_text())
    assert (reject["file"], reject["line"]) == (str(tmp_path / f"a.{column}"), 2)


def test_row_with_empty_alignment_is_dropped(tmp_path):
    data = prepare_words_dataset(
        tmp_path, ["a", "b"], ["x", "y"], source={"align": ["", "0-0"]}, lambda_align=1
    )
    assert data.manifest["rows"]["dropped"] == {"empty": 1}
    data.export("jsonl", tmp_path / "a.jsonl")
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {
        "src": "b",
        "tgt": "y",
        "align": "0-0",
    }


def test_saved_fields_take_precedence_over_options(tmp_path):
    # The format of vocab.json in eole, the successor of OpenNMT-py.
    saved_vocabs = {
        "src": ["b", "<unk>", "<blank>", "a"],
        "tgt": ["x", "<unk>", "<blank>", "<s>", "</s>"],
    }
    (tmp_path / "vocab.json").write_text(json.dumps(saved_vocabs))
    data = prepare_words_dataset(
        tmp_path, ["a b c"], ["x"], vocab_from=tmp_path / "vocab.json", src_vocab_size=1
    )
    batch = next(iter(Loader(data)))
    assert (batch["src"].tolist(), batch["tgt"].tolist()) == ([[3, 0, 1]], [[3, 0, 4]])
    with pytest.warns(UserWarning, match=r"are \[filtertoolong\]"):
        reused = prepare_words_dataset(
            tmp_path / "b", ["a"], ["x"], vocab_from=data.path, transforms=["filtertoolong"]
        )
    assert Fields.load(reused.path).vocabs["src"].tokens == saved_vocabs["src"]
    with pytest.raises(tokenmill.UsageError, match='lack "<mask>"'):
        prepare_words_dataset(
            tmp_path / "b", ["a"], ["x"], vocab_from=data.path, transforms=["tokenmask"]
        )


def test_changed_vocabulary_prevents_resume(tmp_path):
    recipe = create_words_recipe(
        tmp_path, {"a": {"src": ["a b"]}}, src_vocab=tmp_path / "v", share_vocab=True
    )
    (tmp_path / "v").write_text("a\nb\n")
    tokenmill.prepare(recipe)
    tokenmill.prepare(recipe)
    (tmp_path / "v").write_text("b\na\n")
    with pytest.raises(tokenmill.UsageError, match="vocabulary"):
        tokenmill.prepare(recipe)


def test_corruption_is_detected(parallel_corpus_dataset, tmp_path):
    shutil.copytree(parallel_corpus_dataset.path, directory := tmp_path / "copy")
    with (directory / "words.src-00000.bin").open("r+b") as file:
        file.write(b"\xff\xff")
    assert any("row 0: " in error for error in tokenmill.Dataset(directory).verify())
    (directory / "fields.json").write_text("{}")
    with pytest.raises(tokenmill.DataError, match="not the file that made"):
        Loader(directory)


def test_table_rows_with_value_field_and_validation_split(tmp_path):
    rows = [{"en": f"w{number} a", "de": "x", "score": number} for number in range(200)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    recipe = {
        "sources": {"a": {"paths": tmp_path / "a.jsonl"}},
        "fields": {
            "words": {"type": "words", "src_column": "en", "tgt_column": "de"},
            "score": {"type": "value", "dtype": "int64"},
        },
        "validation": {"fraction": 0.2},
        "output": {"path": tmp_path / "out"},
    }
    data = tokenmill.prepare(recipe)
    assert len(data.fields.vocabs["src"]) == len(data) + 3, "held-out words are not counted"
    for batch in (loader := Loader(data, batch_size=16)):
        loader.spec.validate(batch, exact_match=True)
        assert batch["score"].tolist() == batch["indices"].tolist()
    recipe |= {"sources": {"a": {"data": rows}}, "output": {"path": tmp_path / "other"}}
    with pytest.raises(tokenmill.UsageError, match="read the data twice"):
        tokenmill.prepare(recipe)
    recipe["fields"]["words"]["vocab_from"] = data.path
    assert read_stored_words(tokenmill.prepare(recipe)) == read_stored_words(data)


def test_single_text_file_is_rejected_as_parallel_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("a\n")
    recipe = create_words_recipe(tmp_path, {}) | {
        "sources": {"a": {"paths": tmp_path / "a.txt", "split": "line"}}
    }
    with pytest.raises(tokenmill.UsageError, match="name it under files"):
        tokenmill.prepare(recipe)
