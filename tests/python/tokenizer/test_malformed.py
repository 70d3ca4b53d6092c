"""A corrupt tokenizer.json either raises an error that names the key, or loads and runs."""

import json
import random

import tokenizers
import tokenmill
from pipelines import PipelineGenerator, build_tokenizer

INVALID_VALUES = [
    None,
    -1,
    0,
    2**32 - 1,
    2**64 - 1,
    0.5,
    "",
    "x",
    "☃☃",
    True,
    [],
    [[]],
    [1, 2],
    {},
    {"type": "x"},
]


def corrupt_definition(rng, definition):
    parent, key = definition, rng.choice([key for key in definition if definition[key]])
    while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.85:
        parent, key = (
            child,
            rng.choice(list(child) if isinstance(child, dict) else range(len(child))),
        )
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(INVALID_VALUES)


def exercise_tokenizer(tokenizer):
    text = "the Hello ab 中文 é <s>"
    try:
        tokenizer.decode(tokenizer.encode_ids(text))
        if (tokenizer.padding or {}).get("length") is None:
            assert len((encoding := tokenizer.encode(text, text, padding=False)).offsets) == len(
                encoding.tokens
            )
    except tokenmill.Error:
        pass


def test_corrupt_definition_is_rejected_or_usable():
    rng, rejected_count = random.Random(0), 0
    for seed in range(100):
        tokenizer = build_tokenizer(tokenizers, PipelineGenerator(seed).generate_pipeline())
        tokenizer.enable_truncation(9)
        tokenizer.enable_padding()
        saved = tokenizer.to_str()
        for _ in range(30):
            corrupt_definition(rng, definition := json.loads(saved))
            try:
                loaded = tokenmill.Tokenizer.from_str(json.dumps(definition))
            except tokenmill.DataError as error:
                rejected_count += 1
                assert any(key in str(error) for key in json.loads(saved)), str(error)
            else:
                exercise_tokenizer(loaded)
    assert rejected_count > 1500
