"""`Encoding`, and the `Tokenizer` methods that return one."""

import asyncio
import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import tokenmill
from hypothesis import given
from hypothesis import strategies as st
from parity import get_encoding_columns
from support import get_tokenizer_path, load_reference_tokenizer, load_tokenmill_tokenizer, texts


def load_uncached_tokenizer(library, name="demo"):
    return library.Tokenizer.from_file(str(get_tokenizer_path(name)))


def run_queries(encoding):
    token_index_methods = ["token_to_chars", "token_to_word", "token_to_sequence"]
    sequence_index_methods = ["word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"]
    indices = range(len(encoding) + 2)
    return {
        name: [getattr(encoding, name)(index) for index in indices] for name in token_index_methods
    } | {
        name: [
            getattr(encoding, name)(*arguments) for arguments in itertools.product(indices, (0, 1))
        ]
        for name in sequence_index_methods
    }


@pytest.mark.parametrize("name", ["demo", "bert"])
@given(text=texts, pair=st.none() | texts)
def test_alignment_queries_match_reference(name, text, pair):
    assert run_queries(load_tokenmill_tokenizer(name).encode(text, pair)) == run_queries(
        load_reference_tokenizer(name).encode(text, pair)
    )


@given(
    text=texts, other=texts, side=st.sampled_from(["left", "right"]), growing_offsets=st.booleans()
)
def test_truncate_pad_and_merge_match_reference(text, other, side, growing_offsets):
    def run(library, tokenizer):
        first, second = tokenizer.encode(text), tokenizer.encode(other)
        first.truncate(20, 3, side)
        second.pad(7, direction=side, pad_id=5, pad_type_id=1, pad_token="pad")
        second.set_sequence_id(0)
        merged = library.Encoding.merge([first, second], growing_offsets)
        return get_encoding_columns(pickle.loads(pickle.dumps(merged))), get_encoding_columns(
            tokenizer.post_process(first, second)
        )

    assert run(tokenmill, load_tokenmill_tokenizer("demo")) == run(
        tokenizers, load_reference_tokenizer("demo")
    )


def test_lazy_and_eager_offsets_are_equal():
    """Reading offsets makes later calls compute offsets eagerly, with the ids."""
    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("demo"))
    texts = ["The mill grinds 磨坊 " * count for count in (900, 1, 5, 800)]
    expected = [
        encoding.offsets for encoding in load_reference_tokenizer("demo").encode_batch(texts)
    ]
    for _ in range(3):
        assert [encoding.offsets for encoding in tokenizer.encode_batch(texts)] == expected


@pytest.mark.parametrize("widest_char", "z\x80\xffĀ\uffff\U00010000")
def test_decode_returns_strings_of_every_cpython_character_width(widest_char):
    text = "mill " * 30 + widest_char
    assert (
        load_tokenmill_tokenizer("demo").decode(load_tokenmill_tokenizer("demo").encode_ids(text))
        == text
    )


def test_known_offsets():
    assert load_tokenmill_tokenizer("llama3").encode(
        "red fox", add_special_tokens=False
    ).offsets == [(0, 3), (3, 7)]
    assert load_tokenmill_tokenizer("gpt2").encode("a🙂").offsets == [(0, 1), (1, 2), (1, 2)]


def test_offsets_use_tokenizer_state_at_encode_time():
    tokenizer = load_uncached_tokenizer(tokenmill)
    encoding = tokenizer.encode("  The Mill")
    tokenizer.normalizer = tokenmill.normalizers.Strip()
    tokenizer.add_tokens(["Mill"])
    del tokenizer
    assert get_encoding_columns(encoding) == get_encoding_columns(
        load_reference_tokenizer("demo").encode("  The Mill")
    )


def test_truncation_and_padding_can_be_set_per_call():
    tokenizer, text = load_uncached_tokenizer(tokenmill), "The mill grinds. " * 50
    tokenizer.enable_truncation(100, direction="left")
    tokenizer.enable_padding(pad_id=9, length=1)
    full_ids = load_reference_tokenizer("demo").encode(text).ids
    lengths = [8, 16, 32, 64] * 300
    with ThreadPoolExecutor(4) as pool:
        actual = pool.map(lambda length: tokenizer.encode(text, truncation=length).ids, lengths)
        assert list(actual) == [full_ids[-length:] for length in lengths]
    assert tokenizer.encode(text, truncation=False).ids == full_ids
    assert tokenizer.encode(text, truncation={"direction": "right"}, padding=101).ids == [
        *full_ids[:100],
        9,
    ]
    assert {len(encoding) for encoding in tokenizer.encode_batch([text, "a"], padding=True)} == {
        100
    }


def test_saved_truncation_and_padding_apply_to_encode_but_not_encode_ids(tmp_path):
    reference_tokenizer = load_uncached_tokenizer(tokenizers)
    reference_tokenizer.enable_truncation(8, stride=2, strategy="only_first", direction="left")
    reference_tokenizer.enable_padding(length=9, pad_to_multiple_of=2)
    reference_tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokenizer, text = tokenmill.Tokenizer.from_file(tmp_path), "The mill grinds. " * 50
    assert (tokenizer.truncation, tokenizer.padding) == (
        reference_tokenizer.truncation,
        reference_tokenizer.padding,
    )
    assert get_encoding_columns(tokenizer.encode(text)) == get_encoding_columns(
        reference_tokenizer.encode(text)
    )
    assert tokenizer.encode_ids(text).tolist() == load_reference_tokenizer("demo").encode(text).ids


def test_adding_tokens_matches_reference():
    def add_tokens_and_get_state(library):
        tokenizer, token_class = load_uncached_tokenizer(library), library.AddedToken
        counts = (
            tokenizer.add_tokens(["sack", token_class("<a>", special=True), "a", "sack"]),
            tokenizer.add_special_tokens(
                ["<b>", token_class("<c>"), token_class("<d>", normalized=True)]
            ),
        )
        added_tokens = {
            id: (repr(added_token), added_token.__getstate__())
            for id, added_token in tokenizer.get_added_tokens_decoder().items()
        }
        return (
            counts,
            added_tokens,
            tokenizer.get_vocab_size(),
            tokenizer.get_vocab_size(with_added_tokens=False),
        )

    assert add_tokens_and_get_state(tokenmill) == add_tokens_and_get_state(tokenizers)


def test_copies_preserve_encode_special_tokens():
    tokenizer = load_uncached_tokenizer(tokenmill)
    tokenizer.encode_special_tokens = True
    for clone in (pickle.loads(pickle.dumps(tokenizer)), copy.deepcopy(tokenizer)):
        assert clone.encode("<|endoftext|>").ids == tokenizer.encode("<|endoftext|>").ids
        assert len(clone.encode_ids("<|endoftext|>")) > 2


def test_async_calls_match_reference():
    async def call_async_methods(tokenizer):
        encoding = await tokenizer.async_encode("The mill", "grinds")
        batch = await tokenizer.async_encode_batch(["The", ("mill", "grinds")])
        fast_batch = await tokenizer.async_encode_batch_fast(["sacks"])
        return (
            get_encoding_columns(encoding),
            list(map(get_encoding_columns, batch)),
            await tokenizer.async_decode_batch([fast_batch[0].ids]),
        )

    assert asyncio.run(call_async_methods(load_tokenmill_tokenizer("demo"))) == asyncio.run(
        call_async_methods(load_reference_tokenizer("demo"))
    )


def test_numpy_arrays_and_id_batches_are_accepted_as_input():
    words = np.array([["The", "mill"], ["grinds", "grain"]])
    for is_pretokenized in (False, True):
        actual = load_tokenmill_tokenizer("demo").encode_batch(words, is_pretokenized)
        expected = load_reference_tokenizer("demo").encode_batch(words.tolist(), is_pretokenized)
        assert list(map(get_encoding_columns, actual)) == list(map(get_encoding_columns, expected))
    assert load_tokenmill_tokenizer("demo").decode_batch(
        load_tokenmill_tokenizer("demo").encode_batch_ids(["a", "", "mill"])
    ) == [
        "a",
        "",
        "mill",
    ]


@pytest.mark.parametrize(
    ("inputs", "is_pretokenized"),
    [
        ("text", False),
        ([None], False),
        ([("a", "b", "c")], False),
        (["a"], True),
        ([("a", None)], False),
    ],
)
def test_invalid_input_type_is_rejected(inputs, is_pretokenized):
    with pytest.raises(TypeError, match="expected"):
        load_tokenmill_tokenizer("demo").encode_batch(inputs, is_pretokenized)
