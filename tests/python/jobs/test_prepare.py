"""What `prepare` stores."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest
import sentencepiece
import tokenizers
import tokenmill
import xxhash
from support import (
    CORPORA,
    DEMO_DIRECTORY,
    REAL_TOKENIZERS,
    compute_prepared_ids,
    get_tokenizer_path,
    load_corpus,
    prepare,
    read_directory_files,
    read_stored_ids,
    run_cli,
    write_jsonl,
)

EOS_IDS = {"gpt2": 50256, "llama3": 128001, "qwen3": 151643, "deepseek3": 1, "gptoss": 199999}
EOS_IDS |= {"bert": 102, "t5": 1, "mistral": 2, "gemma3": 1}


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", ["Hi", "", "a<|endoftext|>b<|endoftext|>"])


def write_demo_variant(directory, config=None, **changes):
    """Write the demo tokenizer with <|endoftext|> renamed to <end>, and with `changes` applied."""
    directory.mkdir()
    definition = json.loads(
        (DEMO_DIRECTORY / "tokenizer.json").read_text().replace("<|endoftext|>", "<end>")
    )
    (directory / "tokenizer.json").write_text(json.dumps(definition | changes))
    if config:
        (directory / "tokenizer_config.json").write_text(json.dumps(config))
    return directory


@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_shards_hold_the_references_ids_at_any_thread_count(name, tmp_path):
    documents = [text for corpus_name in CORPORA for text in load_corpus(corpus_name)]
    if name == "t5":  # The reference matches control tokens in text, regardless of options.
        documents = [text for text in documents if not re.search("</s>|<pad>|<unk>|<extra", text)]
    path = write_jsonl(tmp_path / "rows.jsonl", documents)
    for threads in (1, 2, 7, 20):
        data = prepare(
            tmp_path / str(threads),
            path,
            tokenizer=get_tokenizer_path(name),
            shard_size=3_000_000,
            threads=threads,
        )
        assert read_directory_files(tmp_path / str(threads)) == read_directory_files(tmp_path / "1")
    assert len(data.manifest["shards"]) > 1
    assert read_stored_ids(data) == compute_prepared_ids(name, documents, EOS_IDS[name])
    assert data[0]["text"].dtype == (
        np.uint16 if name in ("gpt2", "bert", "t5", "mistral") else np.int32
    )


def test_unigram_keeps_control_tokens_out_of_text(tmp_path):
    path = write_jsonl(tmp_path / "rows.jsonl", ["a </s> b"])
    data = prepare(tmp_path / "out", path, tokenizer=get_tokenizer_path("t5"))
    assert read_stored_ids(data)[0].count(EOS_IDS["t5"]) == 1
    assert data.manifest["fields"]["text"]["counts"]["special_texts"] == 1


def test_a_sentencepiece_model_gives_its_own_ids(tmp_path):
    model = str(get_tokenizer_path("mistral").with_name("tokenizer.model"))
    documents = load_corpus("multilingual")[:50]
    path = write_jsonl(tmp_path / "rows.jsonl", documents)
    expected = sentencepiece.SentencePieceProcessor(model).encode(documents, add_eos=True)
    assert read_stored_ids(prepare(tmp_path / "out", path, tokenizer=model)) == expected


@pytest.mark.parametrize(
    ("name", "decoded_text", "is_lossy"),
    [("t5", "if x: y = 2", True), ("gpt2", "if x:\n    y = ２", False)],
)
def test_lossy_round_trip_is_reported(tmp_path, name, decoded_text, is_lossy):
    path = write_jsonl(
        tmp_path / "rows.jsonl", ["if x:\n    y = ２", "Same", "A long one. " * 999 + "End"]
    )
    result = run_cli(
        "prepare", path, "--tokenizer", get_tokenizer_path(name), "--output", tmp_path / "out"
    )
    assert (b"1 of 3 sampled rows decode to other text" in result.stdout) == is_lossy
    data = tokenmill.Dataset(tmp_path / "out")
    assert data.tokenizer().decode(data[0]["text"]) == decoded_text
    assert data.manifest["fields"]["text"]["counts"]["lossy_rows"] == is_lossy


def test_manifest_records_counts_sizes_and_checksums(rows, tmp_path):
    data = prepare(tmp_path / "out", rows)
    assert read_stored_ids(data) == compute_prepared_ids(
        "demo", ["Hi", "a<|endoftext|>b<|endoftext|>"], 0
    )
    assert data.manifest["rows"] == {"read": 3, "kept": 2, "dropped": {"empty": 1}}
    field = data.manifest["fields"]["text"]
    assert field["counts"] == {
        "bytes": 30,
        "special_texts": 2,
        "sampled_rows": 3,
        "lossy_rows": 0,
        "unknown_tokens": 0,
        "tokens": sum(map(len, read_stored_ids(data))),
    }
    for file in data.manifest["shards"][0]["files"]:
        content = (tmp_path / "out" / file["name"]).read_bytes()
        assert (file["size"], file["xxh3_128"]) == (
            len(content),
            xxhash.xxh3_128_hexdigest(content),
        )


def test_parsed_special_tokens_leave_exactly_one_eos(rows, tmp_path):
    data = prepare(
        tmp_path / "out",
        rows,
        tokenizer=get_tokenizer_path("gpt2"),
        field={"parse_special_tokens": True},
    )
    assert read_stored_ids(data) == [[17250, 50256], [64, 50256, 65, 50256]]


@pytest.mark.parametrize(
    ("eos", "ids"),
    [
        ("auto", [128000, 13347, 128001]),
        ("none", [128000, 13347]),
        ("<|eot_id|>", [128000, 13347, 128009]),
    ],
)
def test_eos_option_selects_the_final_token(rows, tmp_path, eos, ids):
    data = prepare(
        tmp_path / "out", rows, tokenizer=get_tokenizer_path("llama3"), field={"eos": eos}
    )
    assert read_stored_ids(data)[0] == ids


def test_encode_batch_and_prepare_add_the_same_bos(rows, tmp_path):
    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("llama3"))
    data = prepare(tmp_path / "out", rows, tokenizer=get_tokenizer_path("llama3"))
    for ids in (
        tokenizer.encode("Hi").ids,
        tokenizer.encode_batch(["Hi"])[0].ids,
        tokenizer.encode_batch_ids(["Hi"]).ids.tolist(),
        read_stored_ids(data)[0][:-1],
    ):
        assert ids == [128000, 13347]
    field = data.manifest["fields"]["text"]
    assert (field["ids_before"], field["ids_after"]) == ([128000], [128001])


def test_number_is_not_split_at_a_block_boundary(tmp_path):
    """Llama 3 groups digits in threes, so "12" and "345" have different ids from "12345"."""
    (path := tmp_path / "a.txt").write_text(text := "12345" * 300_000 + " 12345" * 300_000)
    data = prepare(tmp_path / "out", path, tokenizer=get_tokenizer_path("llama3"), threads=3)
    assert read_stored_ids(data) == compute_prepared_ids("llama3", [text], EOS_IDS["llama3"])


def test_eos_is_read_from_tokenizer_config(rows, tmp_path):
    tokenizer = write_demo_variant(tmp_path / "t", config={"eos_token": {"content": "<end>"}})
    eos = prepare(tmp_path / "out", rows, tokenizer=tokenizer).manifest["fields"]["text"]["eos"]
    assert eos == {"token": "<end>", "id": 0, "chosen_by": "tokenizer_config.json"}


def test_eos_from_the_post_processor_is_not_doubled(rows, tmp_path):
    template = tokenizers.processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", 0)])
    tokenizer = write_demo_variant(
        tmp_path / "t", post_processor=json.loads(template.__getstate__())
    )
    assert read_stored_ids(prepare(tmp_path / "out", rows, tokenizer=tokenizer))[
        :1
    ] == compute_prepared_ids("demo", ["Hi"], 0)


def test_undetermined_eos_error_lists_candidates(rows, tmp_path):
    with pytest.raises(tokenmill.UsageError, match='special tokens: "<end>"'):
        prepare(tmp_path / "out", rows, tokenizer=write_demo_variant(tmp_path / "t"))


def test_saved_truncation_and_padding_are_ignored(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(str(DEMO_DIRECTORY / "tokenizer.json"))
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    documents = ["a", "The mill " * 100]
    data = prepare(
        tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", documents), tokenizer=tmp_path
    )
    assert read_stored_ids(data) == compute_prepared_ids("demo", documents, 0)


@pytest.mark.parametrize(("max_id", "dtype"), [(65535, np.uint16), (65536, np.int32)])
def test_dtype_is_chosen_by_the_maximum_id(rows, tmp_path, max_id, dtype):
    model = json.loads((DEMO_DIRECTORY / "tokenizer.json").read_text())["model"]
    model["vocab"]["H"] = max_id
    tokenizer = write_demo_variant(tmp_path / "t", model=model)
    ids = prepare(tmp_path / "out", rows, tokenizer=tokenizer, field={"eos": "none"})[0]["text"]
    assert (ids[0], ids.dtype) == (max_id, dtype)


def test_too_narrow_dtype_is_rejected_before_writing(rows, tmp_path):
    with pytest.raises(
        tokenmill.UsageError, match="uint16 cannot hold this tokenizer's 128256 ids"
    ):
        prepare(
            tmp_path / "out",
            rows,
            tokenizer=get_tokenizer_path("llama3"),
            field={"dtype": "uint16"},
        )
    assert not (tmp_path / "out").exists()


def test_row_dropped_by_one_field_is_removed_from_all(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text('{"a": "1", "b": "2"}\n{"a": "3", "b": ""}\n{"a": "5", "b": "6"}\n')
    field = {"type": "text", "tokenizer": DEMO_DIRECTORY}
    data = tokenmill.prepare(
        {
            "sources": {"pairs": {"paths": path}},
            "fields": {"a": field, "b": field},
            "output": {"path": tmp_path / "out"},
        }
    )
    assert [[data.tokenizer(name).decode(row[name]) for name in "ab"] for row in data] == [
        ["1", "2"],
        ["5", "6"],
    ]
    assert data.manifest["fields"]["a"]["counts"]["tokens"] == 4


def test_dataset_is_self_contained(rows, tmp_path):
    shutil.copytree(DEMO_DIRECTORY, tmp_path / "t")
    prepare(tmp_path / "out", rows, tokenizer=tmp_path / "t")
    shutil.rmtree(tmp_path / "t")
    data = pickle.loads(
        pickle.dumps(tokenmill.Dataset((tmp_path / "out").rename(tmp_path / "moved")))
    )
    assert data.tokenizer().decode(data[-2]["text"]) == "Hi"
    with pytest.raises(IndexError):
        data[2]
    ids = data[0]["text"]
    del data
    assert ids[-1] == 0
    assert not ids.flags.writeable


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("text-00000.bin", lambda content: content[:-2], "the manifest says"),
        ("text-00000.idx", lambda content: b"x" + content[1:], "no valid header"),
        (
            "manifest.json",
            lambda content: content.replace(b'"version": 1', b'"version": 9'),
            "newer",
        ),
        ("manifest.json", lambda content: content.replace(b'"uint16"', b'"int32"'), "dtype"),
        (
            "manifest.json",
            lambda content: content.replace(b'"text-0', b'"../text-0'),
            "no directory",
        ),
    ],
)
def test_corrupt_dataset_is_rejected(rows, tmp_path, name, corrupt, message):
    prepare(tmp_path / "out", rows)
    path = tmp_path / "out" / name
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(tokenmill.DataError, match=message):
        tokenmill.Dataset(tmp_path / "out")
