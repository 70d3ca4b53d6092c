"""`tokenmill train`, and comparing tokenizers with `count`."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
import tokenmill
from hypothesis import given
from support import (
    DEMO_DIRECTORY,
    REAL_TOKENIZERS,
    get_tokenizer_path,
    load_corpus,
    load_reference_tokenizer,
    run_cli,
    texts,
    write_jsonl,
)

SAMPLE = "The mill's  wheel turns\n\tat 12.5 rpm, 水车 <0x41> 🙂"


def train_tokenizer(directory, *paths, vocab_size=2000, source=None, **options):
    recipe = {
        "sources": {"input": {"paths": paths, **(source or {})}},
        "fields": {"text": {"type": "text"}},
        "output": {"path": directory / "tokenizer.json"},
    }
    return tokenmill.train_tokenizer(recipe, vocab_size, overwrite=True, **options)


def load_reference(directory):
    return tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))


@pytest.fixture(scope="module")
def english_path(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("text") / "english.jsonl", load_corpus("english"))


@pytest.mark.parametrize("model", ["bpe", "wordpiece", "unigram", "wordlevel"])
def test_each_model_loads_in_the_reference_and_prepares(model, english_path, tmp_path):
    result = run_cli(
        "train", english_path, "--model", model, "--vocab-size", 3000, "--output", tmp_path
    )
    assert b"3,000 tokens" in result.stdout
    assert b"bytes per token" in result.stdout
    assert load_reference(tmp_path).get_vocab_size() == 3000
    assert (
        tokenmill.Tokenizer.from_file(tmp_path).encode(SAMPLE).ids
        == load_reference(tmp_path).encode(SAMPLE).ids
    )
    run_cli(
        "prepare",
        DEMO_DIRECTORY / "corpus.jsonl",
        "--tokenizer",
        tmp_path,
        "--output",
        tmp_path / "data",
    )


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_default_pipeline_is_lossless(model, tmp_path):
    train_tokenizer(
        tmp_path, write_jsonl(tmp_path / "a.jsonl", ["<0x41> a mill"] * 50), model=model
    )
    tokenizer = load_reference(tmp_path)

    @given(texts.filter(lambda text: model == "bpe" or not ("▁" in text or "<unk>" in text)))
    def check_round_trip(text):
        assert tokenizer.decode(tokenizer.encode(text).ids, skip_special_tokens=False) == text

    check_round_trip()


def test_merges_match_reference_without_holdout(english_path, tmp_path):
    train_tokenizer(tmp_path, english_path, holdout=0)
    expected = tokenizers.ByteLevelBPETokenizer()
    expected.train_from_iterator(load_corpus("english"), 2000, 0, False, ["<|endoftext|>"])
    assert (
        json.loads(load_reference(tmp_path).to_str())["model"]
        == json.loads(expected.to_str())["model"]
    )


def test_held_out_text_is_measured_and_not_trained_on(tmp_path):
    rows = [f"w{number} the the<eos>" for number in range(1000)]
    report = train_tokenizer(
        tmp_path, write_jsonl(tmp_path / "a.jsonl", rows), model="wordlevel", holdout=0.1
    )
    tokenizer = load_reference(tmp_path)
    held_out = [row for row in rows if tokenizer.token_to_id(row.split()[0]) is None]
    assert 60 < len(held_out) < 140
    assert report["text"] | {"base_size": 0} == {
        "bytes": len("".join(rows)) - len("".join(held_out)),
        "words": 3 * (1000 - len(held_out)),
        "distinct_words": 1001 - len(held_out),
        "base_size": 0,
        "held_out_bytes": len("".join(held_out)),
        "held_out_tokens": sum(map(len, tokenizer.encode_batch(held_out))),
        "held_out_unknown": len(held_out),
    }


def test_all_input_formats_produce_identical_tokenizer(english_path, tmp_path):
    rows = load_corpus("english")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(english_path.read_bytes(), 1))
    pq.write_table(pa.table({"text": rows}), tmp_path / "a.parquet")
    files = set()
    for path, threads in (
        (english_path, 1),
        (tmp_path / "a.jsonl.gz", 5),
        (tmp_path / "a.parquet", 2),
    ):
        train_tokenizer(tmp_path, path, threads=threads)
        files.add((tmp_path / "tokenizer.json").read_bytes())
    stdin_arguments = (
        "train",
        "-",
        "--format",
        "jsonl",
        "--vocab-size",
        2000,
        "--output",
        tmp_path / "piped.json",
    )
    run_cli(*stdin_arguments, stdin=english_path.read_bytes())
    assert files == {(tmp_path / "piped.json").read_bytes()}


def test_long_text_read_in_fragments_has_same_word_count(tmp_path):
    text = "\n".join(load_corpus("english")).replace("\r", "")
    (tmp_path / "plain.txt").write_text(text)
    (tmp_path / "windows.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    report = train_tokenizer(tmp_path, tmp_path / "plain.txt", holdout=0.05)
    assert 0.01 < report["text"]["held_out_bytes"] / len(text) < 0.1
    assert train_tokenizer(tmp_path, tmp_path / "windows.txt", holdout=0.05) == report
    words = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str(text)
    assert train_tokenizer(tmp_path, tmp_path / "plain.txt", holdout=0)["text"]["words"] == len(
        words
    )


@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_like_option_keeps_the_stages_and_special_tokens(name, english_path, tmp_path):
    train_tokenizer(
        tmp_path,
        english_path,
        vocab_size=4000,
        like=get_tokenizer_path(name),
        special_tokens=["<mine>"],
    )
    ours, base_tokenizer = load_reference(tmp_path), load_reference_tokenizer(name)
    trained_definition, base_definition = (
        json.loads(ours.to_str()),
        json.loads(base_tokenizer.to_str()),
    )
    for stage in "normalizer", "pre_tokenizer", "decoder":
        assert trained_definition[stage] == base_definition[stage]
    special = {token["content"] for token in base_definition["added_tokens"] if token["special"]}
    assert {token["content"] for token in trained_definition["added_tokens"]} == special | {
        "<mine>"
    }
    assert sorted(ours.get_vocab().values()) == list(range(4000))
    assert [ours.id_to_token(id) for id in ours.encode("", "").ids] == base_tokenizer.encode(
        "", ""
    ).tokens
    text = SAMPLE if name not in ("bert", "t5") else "The mill turns"
    assert ours.decode(ours.encode(text).ids) == base_tokenizer.decode(
        base_tokenizer.encode(text).ids
    )
    assert not any("▁" in token.lstrip("▁") for token in ours.get_vocab().keys() - special)


def test_special_tokens_replace_unneeded_defaults(english_path, tmp_path):
    train_tokenizer(tmp_path, english_path, model="wordpiece", special_tokens=["<a>", "[SEP]"])
    added = [
        token.content for token in load_reference(tmp_path).get_added_tokens_decoder().values()
    ]
    assert sorted(added) == ["<a>", "[CLS]", "[SEP]", "[UNK]"]
    assert load_reference(tmp_path).encode("").ids == [3, 1]


@pytest.mark.parametrize(
    ("rows", "flags", "status", "message"),
    [
        ([], [], 1, "no text to train on"),
        (["", ""], [], 1, "no text to train on"),
        (["text"], ["--vocab-size", 100], 2, "need 257 ids; raise"),
        (["text"], ["--vocab-size", 100, "--model", "unigram"], 2, "not large enough"),
        (["text"], ["--limit-alphabet", 100], 2, "needs an alphabet"),
        (["text"], ["--holdout", 0.9999], 2, "all the text was held out"),
        (["text", 1], [], 1, "a.jsonl:2"),
        (["text"], ["--like", DEMO_DIRECTORY, "--model", "unigram"], 2, "has a BPE model"),
        (["text"], ["--model", "wordlevel", "--limit-alphabet", 9], 2, "does not apply"),
    ],
)
def test_rejected_command_writes_nothing(rows, flags, status, message, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    output = "--output", tmp_path / "tokenizer.json"
    result = run_cli("train", path, "--vocab-size", 300, *output, *flags, status=status)
    assert message in result.stderr.decode()
    assert list(tmp_path.iterdir()) == [path]


def test_invalid_rows_can_be_skipped_and_replacing_requires_overwrite(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["text", 1])
    command = "train", path, "--vocab-size", 300, "--on-error", "skip", "--output"
    result = run_cli(*command, tmp_path / "t.json")
    assert b"dropped: 1 rows (bad)" in result.stdout
    assert b"only enough for 260 tokens" in result.stderr
    assert b"--overwrite" in run_cli(*command, tmp_path / "t.json", status=2).stderr
    assert b"is an input" in run_cli(*command, path, "--overwrite", status=2).stderr


def test_count_compares_tokenizers(tmp_path):
    documents = {"a.jsonl": [SAMPLE, "two"], "b.txt": ["\n".join(load_corpus("english"))[:700_000]]}
    write_jsonl(tmp_path / "a.jsonl", documents["a.jsonl"])
    (tmp_path / "b.txt").write_bytes(documents["b.txt"][0].encode())
    documents["total"] = documents["a.jsonl"] + documents["b.txt"]
    flags = [
        item for name in ("gpt2", "bert") for item in ("--tokenizer", get_tokenizer_path(name))
    ]
    lines = (
        run_cli("count", tmp_path / "a.jsonl", tmp_path / "b.txt", *flags)
        .stdout.decode()
        .splitlines()
    )
    expected = []
    for rows in documents.values():
        for name in "gpt2", "bert":
            tokens = [
                token
                for item in load_reference_tokenizer(name).encode_batch(rows)
                for token in item.tokens
            ]
            byte_count, unknown_count = len("".join(rows).encode()), tokens.count("[UNK]")
            expected.append(
                [
                    f"{len(tokens):,}",
                    f"{byte_count / len(tokens):.3f}",
                    f"{unknown_count / len(tokens):.3%}",
                ]
            )
    assert lines[0].split() == ["input", "tokenizer", "tokens", "bytes/token", "unknown"]
    assert [line.split()[2:] for line in lines[1:]] == expected


def test_no_piece_is_learned_that_decodes_as_a_byte(tmp_path):
    rows = [f"{chr(0x4E00 + index)}<0xff>{chr(0x5E00 + index)}" for index in range(300)]
    train_tokenizer(tmp_path, write_jsonl(tmp_path / "a.jsonl", rows), model="unigram", holdout=0)
    assert (
        load_reference(tmp_path).decode(load_reference(tmp_path).encode("z<0xff>z").ids)
        == "z<0xff>z"
    )
