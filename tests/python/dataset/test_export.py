"""`export`, checked against the layout of each file format."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import tokenmill
from support import (
    compute_reference_ids,
    get_tokenizer_path,
    load_corpus,
    load_reference_tokenizer,
    prepare,
    read_stored_ids,
    run_cli,
    write_jsonl,
)


@pytest.fixture(scope="module", params=["gpt2", "llama3"])
def prepared_corpus(request, tmp_path_factory):
    """Return the tokenizer's name, the documents, and their dataset."""
    directory = tmp_path_factory.mktemp("export")
    documents = [*load_corpus("multilingual"), *load_corpus("code"), "a<|endoftext|>"]
    path = write_jsonl(directory / "a.jsonl", documents)
    return (
        request.param,
        documents,
        prepare(
            directory / "out", path, tokenizer=get_tokenizer_path(request.param), shard_size=500_000
        ),
    )


def flatten_rows(rows):
    return [id for row in rows for id in row]


def test_text_round_trips(prepared_corpus, tmp_path):
    _, documents, data = prepared_corpus
    data.export("jsonl", tmp_path / "a.jsonl", threads=3)
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == [
        {"text": text} for text in documents
    ]
    printed = run_cli(
        "export", data.path, "--format", "text", "--output", "-", "--separator", r"\0"
    ).stdout
    assert printed.decode() == "\0".join([*documents, ""])


def test_npy_and_parquet_contain_the_stored_ids(prepared_corpus, tmp_path):
    data = prepared_corpus[2]
    ids, offsets = map(np.load, data.export("npy", tmp_path / "a.npy"))
    assert [row.tolist() for row in np.split(ids, offsets[1:-1])] == read_stored_ids(data)
    assert (offsets[0], offsets[-1]) == (0, len(ids))
    data.export("parquet", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {"input_ids": read_stored_ids(data)}


def test_llmc_has_a_delimiter_before_each_document(prepared_corpus, tmp_path):
    name, documents, data = prepared_corpus
    magic, version, dtype, delimiter = (
        (20240520, 1, "<u2", 50256) if name == "gpt2" else (20240801, 7, "<u4", 128000)
    )
    expected = flatten_rows(
        [delimiter, *ids]
        for ids in compute_reference_ids(
            load_reference_tokenizer(name), documents, parse_special=False, add_special=False
        )
    )
    for max_tokens in (2**31 - 1, 100_000, 300_000):
        files = data.export("llmc", tmp_path / "a.bin", tokens_per_file=max_tokens, overwrite=True)
        assert files == sorted(map(str, tmp_path.iterdir()))
        # The header is 256 int32 values: the magic number, version and token count, then zeros.
        ids_by_file = [np.fromfile(file, dtype, offset=1024).tolist() for file in files]
        assert (flatten_rows(ids_by_file), len(files)) == (
            expected,
            -(-len(expected) // max_tokens),
        )
        for file, file_ids in zip(files, ids_by_file, strict=True):
            assert np.fromfile(file, "<i4", 256).tolist() == [
                magic,
                version,
                len(file_ids),
                *[0] * 253,
            ]


def test_datatrove_export_writes_tokens_index_and_metadata(prepared_corpus, tmp_path):
    name, _, data = prepared_corpus
    tokens, index, metadata = data.export("datatrove", tmp_path)
    width, rows = (2 if name == "gpt2" else 4), read_stored_ids(data)
    assert np.fromfile(tokens, f"<u{width}").tolist() == flatten_rows(rows)
    assert np.fromfile(index, "<u8").tolist() == np.cumsum(list(map(len, rows))).tolist()
    lines = (tmp_path / metadata).read_text().split("\n")
    assert lines[:2] == [f"{get_tokenizer_path(name)}|{width}", str(len(flatten_rows(rows)))]


def test_megatron_export_equals_single_shard_output(prepared_corpus, tmp_path):
    name, _, data = prepared_corpus
    prepare(tmp_path / "one", data.origin(0).file, tokenizer=get_tokenizer_path(name))
    for file in data.export("megatron", tmp_path / "merged"):
        assert (tmp_path / file).read_bytes() == (
            tmp_path / f"one/text-00000{file[-4:]}"
        ).read_bytes()


def test_nanogpt_export_writes_uint16_splits(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [f"sack {n}" for n in range(50)])
    data = prepare(tmp_path / "out", path, validation={"fraction": 0.3})
    data.export("nanogpt", tmp_path / "nano")
    assert np.fromfile(tmp_path / "nano/train.bin", "<u2").tolist() == flatten_rows(
        read_stored_ids(data)
    )
    assert np.fromfile(tmp_path / "nano/val.bin", "<u2").tolist() == flatten_rows(
        read_stored_ids(data.validation)
    )
    prepare(tmp_path / "whole", path).export("nanogpt", tmp_path / "nano", overwrite=True)
    assert not (tmp_path / "nano/val.bin").exists()
    large_vocab_data = prepare(tmp_path / "wide", path, tokenizer=get_tokenizer_path("llama3"))
    with pytest.raises(tokenmill.UsageError, match="cannot hold this tokenizer's 128256 ids"):
        large_vocab_data.export("nanogpt", tmp_path / "never")
    assert not (tmp_path / "never").exists()


@pytest.mark.parametrize("format", ["jsonl", "parquet", "llmc", "megatron"])
def test_existing_file_requires_overwrite(format, tmp_path):
    data = prepare(tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", ["sack"]))
    (tmp_path / "mine.bin").write_text("mine")
    with pytest.raises(tokenmill.UsageError, match="`overwrite`"):
        data.export(format, tmp_path / "mine.bin")
    assert (tmp_path / "mine.bin").read_text() == "mine"
    with pytest.raises(tokenmill.UsageError, match="part of a dataset"):
        data.export(format, tmp_path / "out/text-00000.bin", overwrite=True)
    data.export(format, tmp_path / "mine.bin", overwrite=True)
    assert (tmp_path / "mine.bin").read_bytes() != b"mine"
