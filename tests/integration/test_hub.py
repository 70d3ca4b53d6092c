"""Tokenizers loaded by their Hugging Face Hub names, compared with `tokenizers`."""

import functools

import pytest
import tokenizers
import tokenmill
from hypothesis import given
from hypothesis import strategies as st
from parity import assert_same_encodings, assert_same_results
from support import CORPORA, load_corpus, run_cli, texts

MODEL_NAMES = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-multilingual-cased",
    "openai/whisper-tiny",
]


@functools.cache
def load_tokenizer_pair(name):
    return tokenmill.Tokenizer.from_pretrained(name), tokenizers.Tokenizer.from_pretrained(name)


@pytest.mark.parametrize("corpus_name", CORPORA)
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_corpora_match_reference(name, corpus_name):
    assert_same_results(*load_tokenizer_pair(name), load_corpus(corpus_name))


@pytest.mark.parametrize("name", MODEL_NAMES)
@given(documents=st.lists(texts, min_size=2, max_size=8))
def test_generated_strings_match_reference(name, documents):
    assert_same_results(*load_tokenizer_pair(name), documents)
    assert_same_encodings(*load_tokenizer_pair(name), [tuple(documents[:2])])


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_vocabulary_matches_reference(name):
    ours, reference = load_tokenizer_pair(name)
    assert (ours.get_vocab(), ours.get_vocab_size()) == (
        reference.get_vocab(),
        reference.get_vocab_size(),
    )


def test_cli_accepts_a_hub_model_name(tmp_path):
    run_cli(
        "prepare", "-", "--tokenizer", "openai-community/gpt2", "--output", tmp_path, stdin=b"Hi"
    )
    assert tokenmill.Dataset(tmp_path)[0]["text"].tolist() == [17250, 50256]
