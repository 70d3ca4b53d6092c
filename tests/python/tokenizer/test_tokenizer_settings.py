"""Tokenizer options are preserved across threads, copies and serialization."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece
import tokenizers
import tokenmill
import transformers
from support import DEMO_DIRECTORY, get_data_path, get_tokenizer_path

TEXT = "a [MASK] in the mill " * 3
SETTERS = {
    "truncation": lambda backend: backend.enable_truncation(5),
    "padding": lambda backend: backend.enable_padding(length=40, direction="left"),
    "special tokens": lambda backend: setattr(backend, "encode_special_tokens", True),
}


def load_wrapper():
    """Return a transformers tokenizer, which wraps its `backend_tokenizer`."""
    return transformers.AutoTokenizer.from_pretrained(get_tokenizer_path("bert").parent)


def encode_text(backend):
    return backend.encode(TEXT).ids


@pytest.mark.parametrize("option", SETTERS)
def test_backend_option_applies_on_every_thread(option):
    results = []
    for wrapper in (tokenmill.accelerate(load_wrapper()), load_wrapper()):
        backend = wrapper.backend_tokenizer
        with ThreadPoolExecutor(1) as used_pool, ThreadPoolExecutor(1) as new_pool:
            used_pool.submit(wrapper, TEXT).result()
            SETTERS[option](backend)
            ids = [pool.submit(encode_text, backend).result() for pool in (used_pool, new_pool)]
            ids.append(used_pool.submit(wrapper, TEXT).result().input_ids)
            used_pool.submit(SETTERS[option], backend).result()
        results.append([*ids, encode_text(backend)])
    assert results[0] == results[1]
    assert results[1][0] != results[1][2]


@pytest.mark.parametrize("option", SETTERS)
def test_backend_option_is_preserved_in_copies(option):
    backend, reference_backend = (
        wrapper.backend_tokenizer
        for wrapper in (tokenmill.accelerate(load_wrapper()), load_wrapper())
    )
    SETTERS[option](backend)
    SETTERS[option](reference_backend)
    copies = [copy.deepcopy(backend), pickle.loads(pickle.dumps(backend))]
    backend.no_truncation()
    with ThreadPoolExecutor(1) as pool:
        assert list(pool.map(encode_text, copies)) == [encode_text(reference_backend)] * 2


def test_call_options_and_backend_options_are_independent():
    wrapper = tokenmill.accelerate(load_wrapper())
    backend = wrapper.backend_tokenizer
    encode_batch = backend.encode_batch

    def interleave_other_thread(*arguments, **options):
        with ThreadPoolExecutor(1) as pool:
            assert (
                pool.submit(encode_text, backend).result().count(backend.token_to_id("[MASK]")) == 3
            )
            pool.submit(backend.enable_truncation, 3).result()
        return encode_batch(*arguments, **options)

    backend.encode_batch = interleave_other_thread
    options = {"truncation": True, "max_length": 7, "split_special_tokens": True}
    assert wrapper(TEXT, **options) == load_wrapper()(TEXT, **options)
    assert len(encode_text(backend)) == 3


@pytest.mark.parametrize("model", ["llama2/tokenizer.model", "t5/spiece.model"])
def test_a_saved_sentencepiece_tokenizer_gives_the_same_ids(model, tmp_path):
    path, text = get_data_path(f"tokenizers/{model}"), "a </s> b <unk> ----------"
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(text)
    tokenizer = tokenmill.Tokenizer.from_file(path)
    copy.deepcopy(tokenizer).save(tmp_path / "tokenizer.json")
    # The second load caches the plan, and the third reads it.
    copies = [tokenmill.Tokenizer.from_file(tmp_path) for _ in range(3)]
    copies.append(tokenmill.Tokenizer.from_str(pickle.loads(pickle.dumps(copies[-1])).to_str()))
    for loaded in copies:
        assert loaded.encode(text).ids == loaded.encode_ids(text).tolist() == expected
    assert tokenizers.Tokenizer.from_str(tokenizer.to_str()).token_to_id("</s>") in (1, 2)

    tokenizer.encode_special_tokens = False
    loaded = tokenmill.Tokenizer.from_str(tokenizer.to_str())
    assert loaded.encode(text).ids == tokenizer.encode(text).ids != expected


def test_non_sentencepiece_tokenizer_is_saved_without_encode_special_tokens():
    tokenizer = tokenmill.Tokenizer.from_file(DEMO_DIRECTORY)
    tokenizer.encode_special_tokens = True
    assert "encode_special_tokens" not in tokenizer.to_str()
