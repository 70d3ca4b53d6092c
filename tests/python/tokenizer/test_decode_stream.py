"""`DecodeStream`, which decodes ids incrementally. `skip` is `skip_special_tokens`."""

import copy
import time

import numpy as np
import pytest
import tokenizers
import tokenmill
from hypothesis import given
from hypothesis import strategies as st
from support import (
    REAL_TOKENIZERS,
    get_tokenizer_path,
    load_reference_tokenizer,
    load_tokenmill_tokenizer,
    texts,
)
from tokenmill.decoders import DecodeStream


def decode_chunks(name, ids, prompt=None, skip=False):
    stream = DecodeStream(prompt, skip)
    return [
        chunk
        for chunk in [
            *(stream.step(load_tokenmill_tokenizer(name), id) for id in ids),
            stream.flush(),
        ]
        if chunk
    ]


@pytest.mark.parametrize("name", ["demo", *REAL_TOKENIZERS])
@given(ids=st.lists(st.integers(0, 600) | st.integers(0, 31_000), max_size=30), skip=st.booleans())
def test_concatenated_chunks_equal_full_decode(name, ids, skip):
    actual, expected = (
        "".join(decode_chunks(name, ids, skip=skip)),
        load_reference_tokenizer(name).decode(ids, skip),
    )
    if name in ("mistral", "gemma3") and "\ufffd" in expected:
        # If a run of byte tokens has an invalid byte, `decode` replaces the whole run with U+FFFD.
        # The stream has already returned the run's earlier characters, so `actual` may have more.
        remaining = iter(actual)
        assert all(char in remaining for char in expected.replace("\ufffd", ""))
        assert "\ufffd" in actual
    else:
        assert actual == expected


@pytest.mark.parametrize("name", ["demo", "gpt2", "mistral", "gemma3", "t5"])
@given(text=texts, prompt_fraction=st.floats(0, 1))
def test_stream_omits_partial_characters_and_prompt(name, text, prompt_fraction):
    ids = load_reference_tokenizer(name).encode(text.replace("\ufffd", "")).ids
    prompt_length = int(prompt_fraction * len(ids))
    full_text, streamed = (
        load_reference_tokenizer(name).decode(ids, False),
        "".join(decode_chunks(name, ids[prompt_length:], ids[:prompt_length])),
    )
    prompts = (
        load_reference_tokenizer(name).decode(ids[:end], False)
        for end in range(prompt_length, -1, -1)
    )
    stable_prefix = next(
        p
        for prompt in prompts
        for p in (prompt, prompt[:-1])
        if full_text.startswith(p) and "\ufffd" not in p
    )
    assert full_text.endswith(streamed)
    assert len(streamed) <= len(full_text) - len(stable_prefix)
    assert (
        "\ufffd" in load_reference_tokenizer(name).decode(ids[:prompt_length], False)
        or stable_prefix + streamed == full_text
    )


def collect_steps(library, tokenizer, steps, prompt=None, skip=False):
    stream = library.decoders.DecodeStream(prompt, skip)
    return [stream.step(tokenizer, step) for step in steps]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("name", ["mistral", "gemma3", "t5", "gpt2"])
def test_each_character_is_returned_when_tokenizers_returns_it(name, skip):
    text = "Done 🦜\n\n\t𠜎 a" + "🦜𓀀\n" * 20 + "🦜</s>"
    ids = load_reference_tokenizer(name).encode(text).ids
    # `tokenizers` repeats a prompt that ends inside a character, so these prompts end at a
    # character boundary.
    long_prompt_length = len(load_reference_tokenizer(name).encode(text[:50]).ids)
    for prompt_length, step_size in [(0, 1), (0, 3), (0, 37), (1, 1), (long_prompt_length, 1)]:
        prompt, generated = ids[:prompt_length], ids[prompt_length:]
        steps = [generated[i : i + step_size] for i in range(0, len(generated), step_size)]
        expected = collect_steps(tokenizers, load_reference_tokenizer(name), steps, prompt, skip)
        assert (
            collect_steps(tokenmill, load_tokenmill_tokenizer(name), steps, prompt, skip)
            == expected
        )


@pytest.mark.parametrize(
    "build_chain",
    [
        lambda decoders: [decoders.ByteFallback()],
        lambda decoders: [decoders.ByteFallback(), decoders.Metaspace()],
        lambda decoders: [
            decoders.Metaspace(prepend_scheme="first"),
            decoders.ByteFallback(),
            decoders.Fuse(),
        ],
        lambda decoders: [decoders.ByteFallback(), decoders.Fuse(), decoders.Replace("▁", " ")],
    ],
)
def test_other_byte_fallback_decoders_stream_as_in_tokenizers(build_chain):
    steps_by_library = []
    for library in (tokenmill, tokenizers):
        tokenizer = library.Tokenizer.from_file(str(get_tokenizer_path("mistral")))
        tokenizer.decoder = library.decoders.Sequence(build_chain(library.decoders))
        ids = tokenizer.encode("Done 🦜\n a" + "𓀀\n" * 20, add_special_tokens=False).ids
        steps_by_library.append(collect_steps(library, tokenizer, ids))
    assert steps_by_library[0] == steps_by_library[1]


def test_invalid_byte_does_not_retract_returned_character():
    """In Mistral, 13 is the byte 0x0A, 231 is the lead byte 0xE4, and 28708 is "a"."""
    assert collect_steps(tokenmill, load_tokenmill_tokenizer("mistral"), [13, 231, 28708]) == [
        "\n",
        None,
        "\ufffda",
    ]


def test_invalid_byte_invalidates_rest_of_long_run():
    """In Mistral, 28708 is "a", 255 is the invalid byte 0xFC, and 13 is the byte 0x0A."""
    ids = [28708, 255, *[13] * 100, 28708, 13]
    assert decode_chunks("mistral", ids) == ["a", "\ufffd" * 101 + "a", "\n"]


def test_multiple_ids_per_step_and_stream_copy():
    first, *rest = load_tokenmill_tokenizer("demo").encode_ids("🌾")
    stream = DecodeStream()
    assert stream.step(load_tokenmill_tokenizer("demo"), first) is None
    clone = copy.copy(stream)
    assert stream.step(load_tokenmill_tokenizer("demo"), np.array(rest)) == "🌾"
    assert (clone.flush(), clone.flush(), stream.flush()) == ("\ufffd", None, None)


@pytest.mark.parametrize("name", ["demo", "gpt2", "mistral"])
def test_a_long_run_of_replacement_characters_takes_linear_time(name):
    def measure_seconds(count):
        ids = load_reference_tokenizer(name).encode("\ufffd" * count + "🌾 a").ids
        start = time.process_time()
        streamed = decode_chunks(name, ids)
        elapsed = time.process_time() - start
        assert "".join(streamed) == load_reference_tokenizer(name).decode(ids, False)
        return elapsed

    measure_seconds(1)  # Warm-up.
    # The input is 16 times as long, so quadratic time would give a ratio of 256.
    assert measure_seconds(80_000) < 64 * measure_seconds(5000)


def test_pending_ids_unknown_to_next_tokenizer_are_tolerated():
    stream, large_tokenizer = DecodeStream(), load_tokenmill_tokenizer("gptoss")
    incomplete_id = next(
        id for id in range(190_000, 200_000) if large_tokenizer.decode([id])[-1:] == "\ufffd"
    )
    assert [
        stream.step(large_tokenizer, id) for id in (large_tokenizer.token_to_id("a"), incomplete_id)
    ] == ["a", None]
    assert stream.step(
        load_tokenmill_tokenizer("demo"), load_tokenmill_tokenizer("demo").token_to_id("b")
    ).endswith("b")
