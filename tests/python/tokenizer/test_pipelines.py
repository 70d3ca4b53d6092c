"""Random pipelines of all components, against `tokenizers`."""

import itertools
import json
import os
import random
import re

import pytest
import tokenizers
import tokenmill
from parity import (
    assert_same_outcome,
    capture_outcome,
    encode_with_reference_path,
    get_encoding_columns,
)
from pipelines import PipelineGenerator, build_tokenizer
from support import load_from_plan_cache

SEED_COUNT = 20_000 if os.environ.get("TOKENMILL_TEST_ALL") else 1_000
GROUP_COUNT = 10


def check_texts(rng, ours, reference):
    for _ in range(8):
        text, add_special = rng.generate_text(), rng.random() < 0.8
        ours.encode_special_tokens = reference.encode_special_tokens = rng.random() < 0.2
        assert_same_outcome(
            lambda tokenizer: get_encoding_columns(
                tokenizer.encode(text, add_special_tokens=add_special)
            ),
            ours,
            reference,
        )
        expected = capture_outcome(lambda: reference.encode(text))
        if expected not in (None, "error"):
            assert get_encoding_columns(
                encode_with_reference_path(ours, text)
            ) == get_encoding_columns(expected), text
            assert ours.encode_special_tokens or ours.encode_ids(text).tolist() == expected.ids


def check_truncation_and_padding(rng, ours, reference):
    sides = ["left", "right"]
    truncation = {
        "max_length": rng.randint(6, 20),
        "stride": rng.randint(0, 2),
        "strategy": rng.choice(["longest_first", "only_first", "only_second"]),
        "direction": rng.choice(sides),
    }
    padding = {
        "direction": rng.choice(sides),
        "length": rng.choice([None, 12]),
        "pad_to_multiple_of": rng.choice([None, 4]),
    }
    is_pretokenized = rng.random() < 0.3
    generate_sequence = (
        (lambda: [rng.generate_text(3) for _ in range(rng.randint(1, 4))])
        if is_pretokenized
        else lambda: rng.generate_text(9)
    )
    inputs = [
        (generate_sequence(), generate_sequence()) if rng.random() < 0.7 else generate_sequence()
        for _ in range(2)
    ]

    def encode_truncated_and_padded(tokenizer):
        tokenizer.enable_truncation(**truncation)
        tokenizer.enable_padding(pad_id=1, pad_type_id=3, pad_token="<s>", **padding)
        return [
            get_encoding_columns(encoding)
            for encoding in tokenizer.encode_batch(inputs, is_pretokenized=is_pretokenized)
        ]

    assert_same_outcome(encode_truncated_and_padded, ours, reference)


def check_decoding(rng, ours, reference):
    vocab_size = reference.get_vocab_size()
    for _ in range(6):
        ids = [rng.randrange(rng.choice([24, vocab_size + 2])) for _ in range(rng.randint(0, 10))]
        (skip_special_tokens,) = rng.generate_flags(1)
        assert_same_outcome(
            lambda tokenizer: tokenizer.decode(ids, skip_special_tokens), ours, reference
        )
        check_stream(ours, reference, ids * 3, skip_special_tokens)


def check_stream(ours, reference, ids, skip_special_tokens):
    if re.search("CTC|(Fuse|ByteLevel).*(ByteLevel|Replace)", repr(reference.decoder)):
        return  # These decoders' output depends on more than the last few tokens.
    prefixes = capture_outcome(
        lambda: [reference.decode(ids[:end], skip_special_tokens) for end in range(len(ids) + 1)]
    )
    if isinstance(prefixes, list) and all(b.startswith(a) for a, b in itertools.pairwise(prefixes)):
        stream = tokenmill.decoders.DecodeStream(skip_special_tokens=skip_special_tokens)
        pieces = [*(stream.step(ours, id) for id in ids), stream.flush()]
        assert "".join(filter(None, pieces)) == prefixes[-1], ids


def reload_from_cache(tokenizer):
    """Reload `tokenizer` from a cached plan, padding its JSON to 128 KiB so it is cached."""
    return load_from_plan_cache(
        tokenmill.Tokenizer.from_str, tokenizer.to_str() + " " * (128 << 10)
    )


def check_serialization(ours, reference):
    assert json.loads(ours.to_str()) == json.loads(reference.to_str())
    assert ours.get_vocab() == reference.get_vocab()
    assert ours.get_vocab_size() == reference.get_vocab_size()
    reference_loaded = tokenmill.Tokenizer.from_str(reference.to_str())
    ours_loaded = tokenizers.Tokenizer.from_str(ours.to_str(pretty=True))
    assert json.loads(reference_loaded.to_str()) == json.loads(ours_loaded.to_str())


def check_pipeline(seed, allow_precompiled=False):
    rng = PipelineGenerator(seed)
    pipeline = rng.generate_pipeline(allow_precompiled)
    ours, reference = build_tokenizer(tokenmill, pipeline), build_tokenizer(tokenizers, pipeline)
    added = [
        token.content for token in reference.get_added_tokens_decoder().values() if token.normalized
    ]
    normalized_tokens = (
        list(map(reference.normalizer.normalize_str, added)) if reference.normalizer else added
    )
    if len(set(normalized_tokens) - {""}) < len(added):
        return  # The reference picks among duplicate tokens at random, and matches "" everywhere.
    try:
        check_texts(rng, ours, reference)
        if seed % 3 == 0:
            reloaded = tokenizers.Tokenizer.from_str(reference.to_str())
            check_texts(PipelineGenerator(seed), reload_from_cache(ours), reloaded)
        check_decoding(rng, ours, reference)
        check_truncation_and_padding(rng, ours, reference)
        check_serialization(ours, reference)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {reference}") from error


@pytest.mark.parametrize("group", range(GROUP_COUNT))
def test_random_pipelines_match_reference(group):
    for seed in range(group, SEED_COUNT, GROUP_COUNT):
        check_pipeline(seed)


def test_metaspace_replaces_spaces_after_a_split():
    def encode_ids(library):
        tokenizer = library.Tokenizer(library.models.BPE({" ": 0, "▁": 1, "a": 2}, []))
        stages = library.pre_tokenizers
        tokenizer.pre_tokenizer = stages.Sequence(
            [stages.Digits(), stages.Metaspace("▁", "never", False)]
        )
        return tokenizer.encode("a a").ids

    assert encode_ids(tokenmill) == encode_ids(tokenizers) == [2, 1, 2]


def test_arbitrarily_ordered_merges_of_partial_characters_match_reference():
    pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    for seed in range(SEED_COUNT // 3):
        rng = random.Random(seed)
        chars = rng.sample("a éжмกาि中😀𐍈", 4)
        texts = ["".join(rng.choices(chars, k=rng.randint(1, 70) // 3 + 1)) for _ in range(40)]
        texts.append("".join(texts)[: rng.randint(20, 90)])
        merges = {}
        for text in texts[: rng.randint(2, 12)]:
            parts = list(pre_tokenizer.pre_tokenize_str(text[:4])[0][0])
            while len(parts) > 1:
                index = rng.randrange(len(parts) - 1)
                merges[parts[index], parts[index + 1]] = None
                parts[index : index + 2] = [parts[index] + parts[index + 1]]
        # Merges that produce short tokens mostly come first, as in a trained model.
        jitter = rng.choice([0.5, 3, 30])
        merges = sorted(merges, key=lambda pair: len("".join(pair)) + jitter * rng.random())
        tokens = dict.fromkeys([*sorted(pre_tokenizer.alphabet()), *map("".join, merges)])
        reference = tokenizers.Tokenizer(
            tokenizers.models.BPE({token: index for index, token in enumerate(tokens)}, merges)
        )
        reference.pre_tokenizer = pre_tokenizer
        ours = tokenmill.Tokenizer.from_str(reference.to_str())
        for text in texts:
            assert ours.encode_ids(text).tolist() == reference.encode(text).ids, (seed, text)


@pytest.mark.parametrize("prepend", ["always", "never"])
@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize("first_stage", ["WhitespaceSplit", "Digits"])
def test_words_containing_metaspace_marker_match_reference(first_stage, split, prepend):
    def encode_ids(library):
        tokens = "?", "▁", "a", "1", "▁a", "a▁", "▁▁", "a▁a"
        tokenizer = library.Tokenizer(
            library.models.Unigram([(symbols, -1.0) for symbols in tokens], 0)
        )
        stages = library.pre_tokenizers
        tokenizer.pre_tokenizer = stages.Sequence(
            [getattr(stages, first_stage)(), stages.Metaspace("▁", prepend, split)]
        )
        return [
            tokenizer.encode("".join(symbols)).ids
            for symbols in itertools.product("a ▁1", repeat=5)
        ]

    assert encode_ids(tokenmill) == encode_ids(tokenizers)


def test_random_pipelines_with_a_real_character_map():
    for seed in range(SEED_COUNT // 5):
        check_pipeline(seed, allow_precompiled=True)


def test_chunking_long_text_preserves_ids():
    """A text of this size is split across threads, and the plan encodes it in chunks."""
    for seed in range(SEED_COUNT // 25):
        rng = PipelineGenerator(seed)
        ours = build_tokenizer(tokenmill, rng.generate_pipeline())
        text = "".join(rng.choices([rng.generate_text() for _ in range(300)], k=25_000))
        expected = capture_outcome(lambda: encode_with_reference_path(ours, text).ids)
        assert capture_outcome(lambda: ours.encode_ids(text, threads=3).tolist()) == expected, seed
