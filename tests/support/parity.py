"""Comparisons with `tokenizers`, for any tokenizer."""

import pytest
from support import split_batch_rows

# The attributes of an `Encoding` that are compared.
ENCODING_COLUMNS = [
    *("ids", "tokens", "offsets", "word_ids", "type_ids", "sequence_ids"),
    *("attention_mask", "special_tokens_mask", "n_sequences"),
]


def get_encoding_columns(encoding):
    values = {name: getattr(encoding, name) for name in ENCODING_COLUMNS}
    return values | {
        "overflowing": [get_encoding_columns(window) for window in encoding.overflowing]
    }


def assert_same_encodings(ours, reference, inputs, **options):
    """Assert that both tokenizers encode `inputs` equally. Return the encodings of `reference`."""
    expected = reference.encode_batch(inputs, **options)
    for item, actual_encoding, expected_encoding in zip(
        inputs, ours.encode_batch(inputs, **options), expected, strict=True
    ):
        assert get_encoding_columns(actual_encoding) == get_encoding_columns(expected_encoding), (
            item
        )
    return expected


def assert_same_results(ours, reference, documents):
    """Compare every encoding column, the result of `encode_batch_ids`, and the decoded text."""
    ids = [encoding.ids for encoding in assert_same_encodings(ours, reference, documents)]
    assert split_batch_rows(ours.encode_batch_ids(documents)) == ids
    for skip_special_tokens in (True, False):
        assert ours.decode_batch(ids, skip_special_tokens) == reference.decode_batch(
            ids, skip_special_tokens
        )


def encode_with_reference_path(tokenizer, text):
    """Encode `text` with tokenmill's reference implementation instead of its optimized plan."""
    options = tokenizer._create_encoding_options(add_special_tokens=True)
    options.use_reference_path = True
    pair, is_pretokenized = None, False
    return tokenizer._compiled.encode(text, pair, is_pretokenized, options)


def capture_outcome(call):
    """Return the result of `call`, "error" if it raises, or None if `tokenizers` panics."""
    try:
        return call()
    except Exception:
        return "error"
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return None


def assert_same_outcome(call, ours, reference):
    """Assert that `call` returns equal results for `ours` and `reference`, or raises for both.

    If `reference` panics, any result or exception from `ours` is accepted.
    """
    expected = capture_outcome(lambda: call(reference))
    if expected == "error":
        with pytest.raises(ValueError):
            call(ours)
    elif expected is None:
        capture_outcome(lambda: call(ours))
    else:
        assert call(ours) == expected
