"""Ids and text equal those of `tokenizers`."""

import copy
import json

import pytest
import tokenizers
import tokenmill
from hypothesis import given, settings
from hypothesis import strategies as st
from parity import (
    assert_same_encodings,
    assert_same_results,
    encode_with_reference_path,
    get_encoding_columns,
)
from support import (
    CORPORA,
    REAL_TOKENIZERS,
    compute_reference_ids,
    get_tokenizer_path,
    load_corpus,
    load_reference_tokenizer,
    load_tokenmill_tokenizer,
    split_batch_rows,
    texts,
)
from tokenmill import _core

NAMES = ["demo", *REAL_TOKENIZERS]


def iterate_simd_targets():
    """Select each SIMD target in turn, and yield its name."""
    for target in reversed(_core.list_simd_targets()):
        _core.set_simd_target(target)
        yield target


@pytest.mark.parametrize("corpus_name", CORPORA)
@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_corpora_match_reference_on_every_simd_target(name, corpus_name):
    documents = load_corpus(corpus_name)
    assert_same_results(load_tokenmill_tokenizer(name), load_reference_tokenizer(name), documents)
    expected = split_batch_rows(load_tokenmill_tokenizer(name).encode_batch_ids(documents))
    for target in iterate_simd_targets():
        # A changed tokenizer is recompiled, and starts with empty caches.
        recompiled = copy.copy(load_tokenmill_tokenizer(name))
        recompiled.add_tokens([f"<never in {target}>"])
        assert split_batch_rows(recompiled.encode_batch_ids(documents)) == expected, target
        from_plan_cache = tokenmill.Tokenizer.from_file(get_tokenizer_path(name))
        assert split_batch_rows(from_plan_cache.encode_batch_ids(documents)) == expected, target


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=300)
@given(
    documents=st.lists(texts, max_size=8), parse_special=st.booleans(), add_special=st.booleans()
)
def test_generated_strings(name, documents, parse_special, add_special):
    # The reference's Unigram model finds special tokens in the text even if parsing is disabled.
    parse_special |= name == "t5"
    expected = compute_reference_ids(
        load_reference_tokenizer(name),
        documents,
        parse_special=parse_special,
        add_special=add_special,
    )
    for target in iterate_simd_targets():
        batch = load_tokenmill_tokenizer(name).encode_batch_ids(
            documents, add_special, parse_special_tokens=parse_special
        )
        assert split_batch_rows(batch) == expected, target


@pytest.mark.parametrize("name", NAMES)
@given(text=texts)
def test_reference_path_matches_hugging_face(name, text):
    assert get_encoding_columns(
        encode_with_reference_path(load_tokenmill_tokenizer(name), text)
    ) == get_encoding_columns(load_reference_tokenizer(name).encode(text))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=200)
@given(documents=st.lists(texts, min_size=2, max_size=6))
def test_every_column_of_generated_strings(name, documents):
    assert_same_results(load_tokenmill_tokenizer(name), load_reference_tokenizer(name), documents)
    assert_same_encodings(
        load_tokenmill_tokenizer(name), load_reference_tokenizer(name), [tuple(documents[:2])]
    )
    assert_same_encodings(
        load_tokenmill_tokenizer(name),
        load_reference_tokenizer(name),
        [documents],
        is_pretokenized=True,
    )


@pytest.mark.parametrize("name", NAMES)
@given(data=st.data(), skip=st.booleans())
def test_decoding_any_ids(name, data, skip):
    size = load_reference_tokenizer(name).get_vocab_size()
    ids = data.draw(
        st.lists(st.integers(0, 260) | st.integers(0, size) | st.integers(size - 30, size + 5))
    )
    assert load_tokenmill_tokenizer(name).decode(ids, skip) == load_reference_tokenizer(
        name
    ).decode(ids, skip)


@pytest.mark.parametrize("name", ["llama3", "gptoss"])
def test_every_token_alone_and_at_a_split_boundary(name):
    """Some tokens cannot be reached by merges, and match only an entire pre-token."""
    tokens = load_reference_tokenizer(name).decode_batch(
        [[id] for id in range(load_reference_tokenizer(name).get_vocab_size())]
    )
    non_ascii_tokens = [token for token in tokens if not token.isascii()]
    documents = [
        text for token in non_ascii_tokens for text in (token, token + "ᚠ", "ᚠ" + token, token)
    ]
    assert split_batch_rows(
        load_tokenmill_tokenizer(name).encode_batch_ids(documents)
    ) == compute_reference_ids(load_reference_tokenizer(name), documents)


@pytest.mark.parametrize("repeated_text", ["a", " ", "7", "\u0301", "中", "\n ", "ab "])
@pytest.mark.parametrize("name", ["demo", "qwen3", "bert", "t5", "mistral"])
def test_long_repetitions_match_reference(name, repeated_text):
    text = repeated_text * 30_000 + "x"
    assert (
        load_tokenmill_tokenizer(name).encode_ids(text).tolist()
        == load_reference_tokenizer(name).encode(text).ids
    )


@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_large_text_encoded_in_parallel_matches_reference(name):
    text = "".join(
        document for corpus_name in CORPORA for document in load_corpus(corpus_name)[:30]
    )
    assert len(text) > 600_000
    assert (
        load_tokenmill_tokenizer(name).encode_ids(text, threads=3).tolist()
        == compute_reference_ids(load_reference_tokenizer(name), [text])[0]
    )


def make_split(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def make_byte_level(add_prefix_space=False, use_regex=False):
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


@pytest.mark.parametrize(
    "stages",
    [
        [make_byte_level(add_prefix_space=True, use_regex=True)],
        [make_byte_level(add_prefix_space=True)],
        [make_split(r"(?<=a)b|\b\w+?|\s*"), make_byte_level()],
        [make_split(r"\p{N}"), make_split(r"(?<![a-z])\p{L}"), make_byte_level(use_regex=True)],
        [make_split(r"\s+", "Removed"), make_byte_level(add_prefix_space=True, use_regex=True)],
        [make_split(r" ?\w+|\S", "Removed", invert=True), make_byte_level()],
        [
            make_split(r"\p{P}", "Contiguous"),
            make_byte_level(use_regex=True),
            make_split(r"[0-9][0-9]|Ġ"),
        ],
        [
            make_split(r"\s", "MergedWithNext"),
            make_split(r"\d", "MergedWithPrevious"),
            make_byte_level(),
        ],
    ],
    ids=range(8),
)
@settings(max_examples=60)
@given(
    documents=st.lists(texts, max_size=8),
    added=st.lists(
        st.tuples(
            st.sampled_from(["a", " the", "  ", "e\u0301", "<|", "的"]), *[st.booleans()] * 4
        ),
        max_size=3,
        unique_by=lambda t: t[0],
    ),
    form=st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]),
)
def test_other_pipelines(stages, documents, added, form):
    definition = json.loads(get_tokenizer_path("demo").read_text())
    definition["normalizer"] = {"type": form}
    definition["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": stages}
    for content, single_word, lstrip, rstrip, normalized in added:
        strips = not content.isspace() and not content.startswith(" ")
        definition["added_tokens"].append(
            {
                "id": 0,
                "content": content,
                "single_word": single_word,
                "lstrip": lstrip and strips,
                "rstrip": rstrip and strips,
                "normalized": normalized,
                "special": False,
            }
        )
    expected = compute_reference_ids(
        tokenizers.Tokenizer.from_str(json.dumps(definition)), documents
    )
    tokenizer = tokenmill.Tokenizer.from_str(json.dumps(definition))
    assert split_batch_rows(tokenizer.encode_batch_ids(documents)) == expected


def test_unigram_tie_breaking_matches_reference_after_saving():
    documents = [char * count for char in "-=*.0a" for count in range(80)]
    saved = tokenmill.Tokenizer.from_str(load_tokenmill_tokenizer("t5").to_str())
    for tokenizer in (load_tokenmill_tokenizer("t5"), saved):
        assert split_batch_rows(tokenizer.encode_batch_ids(documents)) == compute_reference_ids(
            load_reference_tokenizer("t5"), documents
        )


@pytest.mark.parametrize("name", NAMES)
def test_serialized_tokenizer_is_equivalent_in_reference(name):
    assert (
        tokenizers.Tokenizer.from_str(load_tokenmill_tokenizer(name).to_str()).to_str()
        == load_reference_tokenizer(name).to_str()
    )


@pytest.mark.parametrize("unk_token", [None, "?"])
@given(text=st.text("磨坊のя🌾 a", max_size=12))
def test_a_vocabulary_that_lacks_some_lead_bytes(unk_token, text):
    """The neighbors of a dropped byte become adjacent, and may merge."""
    pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    first_char, second_char, third_char = (
        pre_tokenizer.pre_tokenize_str(char)[0][0] for char in "磨坊の"
    )
    tokens = sorted(set(pre_tokenizer.alphabet()) - {second_char[0], "ð"})
    merges = [
        (first_char[2], second_char[1]),
        (second_char[2], third_char[0]),
        (second_char[1], second_char[2]),
        (first_char[0], first_char[1]),
    ]
    vocab = {token: id for id, token in enumerate(tokens + [a + b for a, b in merges])}
    reference_tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocab, merges, unk_token=unk_token)
    )
    reference_tokenizer.pre_tokenizer = pre_tokenizer
    actual = tokenmill.Tokenizer.from_str(reference_tokenizer.to_str()).encode_ids(text)
    assert actual.tolist() == reference_tokenizer.encode(text).ids
