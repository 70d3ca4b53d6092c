"""SentencePiece models and tiktoken rank files, against their own libraries."""

import base64
import functools
import io
import pickle
import random

import pytest
import sentencepiece
import tiktoken
import tokenizers
import tokenmill
from hypothesis import given, settings
from support import (
    CORPORA,
    DEMO_DIRECTORY,
    get_data_path,
    load_corpus,
    run_cli,
    split_batch_rows,
    texts,
)

SENTENCEPIECE_MODELS = ["llama2/tokenizer.model", "mistral/tokenizer.model", "t5/spiece.model"]
CL100K_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


@functools.cache
def load_sentencepiece_pair(path):
    return tokenmill.Tokenizer.from_file(path), sentencepiece.SentencePieceProcessor(str(path))


def assert_matches_sentencepiece(path, documents):
    ours, reference = load_sentencepiece_pair(path)
    expected = reference.encode(documents)
    assert split_batch_rows(ours.encode_batch_ids(documents, add_special_tokens=False)) == expected
    assert [
        encoding.ids for encoding in ours.encode_batch(documents, add_special_tokens=False)
    ] == expected
    rows_without_unk = [ids for ids in expected if reference.unk_id() not in ids]
    assert ours.decode_batch(rows_without_unk) == [
        reference.decode(ids) for ids in rows_without_unk
    ]


@pytest.mark.parametrize("name", SENTENCEPIECE_MODELS)
def test_sentencepiece_on_corpora(name):
    documents = [text for corpus_name in CORPORA for text in load_corpus(corpus_name)[::2]]
    assert_matches_sentencepiece(get_data_path(f"tokenizers/{name}"), documents)


@pytest.mark.parametrize("name", SENTENCEPIECE_MODELS)
@settings(max_examples=500)
@given(text=texts)
def test_sentencepiece_on_generated_strings(name, text):
    assert_matches_sentencepiece(get_data_path(f"tokenizers/{name}"), [text])


@pytest.fixture(
    scope="module",
    params=[
        {"model_type": "bpe", "user_defined_symbols": ["<think>", "the", "▁a"]},
        {"model_type": "bpe", "byte_fallback": True, "add_dummy_prefix": False},
        {
            "model_type": "unigram",
            "user_defined_symbols": ["<think>", "ill"],
            "control_symbols": "<c>",
        },
        {"model_type": "unigram", "byte_fallback": True, "remove_extra_whitespaces": False},
        {
            "model_type": "unigram",
            "normalization_rule_name": "nmt_nfkc_cf",
            "split_by_whitespace": False,
        },
        {"model_type": "char"},
    ],
    ids=range(6),
)
def trained_model(request, tmp_path_factory):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=DEMO_DIRECTORY / "corpus.jsonl",
        model_writer=model,
        vocab_size=600,
        hard_vocab_limit=False,
        minloglevel=2,
        **request.param,
    )
    path = tmp_path_factory.mktemp("trained") / "spiece.model"
    path.write_bytes(model.getvalue())
    return path


@settings(max_examples=300)
@given(text=texts)
def test_sentencepiece_with_other_options(trained_model, text):
    assert_matches_sentencepiece(trained_model, [text, f" the mill<c> a {text}  still "])


def test_sentencepiece_model_matches_after_pickling_and_in_cli():
    path = get_data_path("tokenizers/t5/spiece.model")
    ours, reference = load_sentencepiece_pair(path)
    expected = reference.encode("a </s> b")
    assert (
        pickle.loads(pickle.dumps(ours)).encode_ids("a </s> b", add_special_tokens=False).tolist()
        == expected
    )
    stdout = run_cli(
        "encode", "--tokenizer", path, "--no-add-special-tokens", stdin=b"a </s> b"
    ).stdout
    assert list(map(int, stdout.split())) == expected


def test_corrupt_sentencepiece_model_is_rejected_or_usable(trained_model, tmp_path):
    original, rng = trained_model.read_bytes(), random.Random(0)
    rejected_count = 0
    for _ in range(40):
        corrupted = bytearray(original[: rng.choice([len(original), rng.randrange(len(original))])])
        for _ in range(8):
            corrupted[rng.randrange(min(len(corrupted), rng.choice([9_000, len(original)])))] = (
                rng.randrange(256)
            )
        (tmp_path / "bad.model").write_bytes(corrupted)
        try:
            tokenmill.Tokenizer.from_file(tmp_path / "bad.model").encode("The ﬁne Mühle")
        except tokenmill.DataError:
            rejected_count += 1
    assert rejected_count > 10


@functools.cache
def load_tiktoken_pair(pattern):
    path = get_data_path("tokenizers/cl100k/cl100k_base.tiktoken")
    lines = map(bytes.split, path.read_bytes().splitlines())
    reference = tiktoken.Encoding(
        "cl100k",
        pat_str=CL100K_PATTERN if pattern == "cl100k_base" else pattern,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
        special_tokens={"<|endoftext|>": 100257},
    )
    special_tokens = None if pattern == "cl100k_base" else {"<|endoftext|>": 100257}
    return tokenmill.Tokenizer.from_tiktoken(path, pattern, special_tokens), reference


def assert_matches_tiktoken(pattern, documents):
    ours, reference = load_tiktoken_pair(pattern)
    expected = [reference.encode(text, allowed_special="all") for text in documents]
    assert split_batch_rows(ours.encode_batch_ids(documents)) == expected
    assert ours.decode_batch(expected, skip_special_tokens=False) == reference.decode_batch(
        expected
    )


@pytest.mark.parametrize("name", CORPORA)
def test_tiktoken_on_corpora(name):
    assert_matches_tiktoken("cl100k_base", [".data", *load_corpus(name)])


@pytest.mark.parametrize(
    "pattern", ["cl100k_base", CL100K_PATTERN, r"^\w+|\p{N}{2}+| ?[a-z]+|\s+$"], ids=range(3)
)
@settings(max_examples=300)
@given(text=texts)
def test_tiktoken_on_generated_strings(pattern, text):
    assert_matches_tiktoken(pattern, [text])


def test_tokens_added_to_a_rank_file_keep_their_ids_when_saved():
    path = get_data_path("tokenizers/cl100k/cl100k_base.tiktoken")
    ours = tokenmill.Tokenizer.from_tiktoken(path, "cl100k_base")
    ours.add_special_tokens([f"<y{n}>" for n in range(20)])
    for library in (tokenmill, tokenizers):
        saved = library.Tokenizer.from_str(ours.to_str())
        assert saved.encode("<y0><y15><|endofprompt|>").ids == [100277, 100292, 100276]


def test_tiktoken_pattern_must_be_explicit():
    path = get_data_path("tokenizers/cl100k/cl100k_base.tiktoken")
    with pytest.raises(tokenmill.UsageError, match="from_tiktoken"):
        tokenmill.Tokenizer.from_file(path)
    with pytest.raises(tokenmill.UsageError, match="cl100k_base"):
        tokenmill.Tokenizer.from_tiktoken(path, "cl100k")


def test_invalid_rank_file_line_is_reported(tmp_path):
    (tmp_path / "ranks").write_text("YQ== 0\nYg==\n")
    with pytest.raises(tokenmill.DataError, match="ranks:2"):
        tokenmill.Tokenizer.from_tiktoken(tmp_path / "ranks", r"\w+")
