"""Checks a dataset's ids by encoding its source rows again with Hugging Face `tokenizers`."""

from __future__ import annotations

import bisect
import itertools
import json
import os
import random
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill import _core
from tokenmill._adapters.sources import Host
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.dataset import Dataset

# The input of each sampled shard must be read again, so this bounds the time of a check.
_MAX_SAMPLED_SHARDS = 16


class Comparison(NamedTuple):
    compared_count: int
    # Rows that differ, but contain a special token that `tokenizers` cannot treat as text.
    exempt_count: int
    errors: list[str]


def _sample_rows(dataset: Dataset, sample_size: int) -> list[int]:
    rng = random.Random(0)
    starts = [0, *itertools.accumulate(shard["rows"] for shard in dataset.manifest["shards"])]
    shards = [range(*bounds) for bounds in itertools.pairwise(starts)]
    if sample_size >= len(dataset):
        return list(range(len(dataset)))
    shards = rng.sample(shards, min(len(shards), _MAX_SAMPLED_SHARDS, sample_size))
    return sorted(
        row
        for rows in shards
        for row in rng.sample(rows, min(len(rows), sample_size // len(shards)))
    )


def _load_reference(dataset: Dataset, name: str) -> tuple[Any, list[str]]:
    """Return the reference tokenizer, and the special tokens that it cannot treat as text."""
    library = import_optional("tokenizers", "reference", "--reference")
    stored_name = dataset.manifest["fields"][name]["tokenizer"]["file"]
    text = _core.read_file(os.path.join(dataset.path, stored_name))
    stored = json.loads(text)
    if "sentencepiece" in stored["model"]:
        raise UsageError(
            f"--reference: tokenizers cannot reproduce the SentencePiece model of {name}"
        )
    reference = library.Tokenizer.from_buffer(text)
    reference.no_truncation()
    reference.no_padding()
    reference.encode_special_tokens = not dataset.manifest["recipe"]["fields"][name][
        "parse_special_tokens"
    ]
    always_matches_special = (
        reference.encode_special_tokens and stored["model"]["type"] == "Unigram"
    )
    return reference, [
        token["content"]
        for token in stored["added_tokens"]
        if token["special"] and always_matches_special
    ]


def _encode_affixes(reference: Any, affixes: list[str | None]) -> list[int]:
    """Return the ids of prefixes or suffixes, in which special tokens are always matched."""
    saved_encode_special_tokens, reference.encode_special_tokens = (
        reference.encode_special_tokens,
        False,
    )
    ids: list[int] = []
    for affix in filter(None, affixes):
        id = reference.token_to_id(affix)
        ids += reference.encode(affix, add_special_tokens=False).ids if id is None else [id]
    reference.encode_special_tokens = saved_encode_special_tokens
    return ids


def _compute_expected_ids(
    reference: Any, text: str, eos: int | None, options: dict[str, Any]
) -> list[int]:
    content = reference.encode(text, add_special_tokens=False)
    content_length = len(content)
    # Remove trailing EOS tokens from the content, if the EOS is an added token.
    while (
        content_length
        and content.ids[content_length - 1] == eos
        and eos in reference.get_added_tokens_decoder()
    ):
        content_length -= 1
    content.truncate(content_length)
    processed = reference.post_process(content, None, options["add_special_tokens"])
    content_start = (
        processed.special_tokens_mask.index(0)
        if content_length
        else min(
            len(processed),
            len(options["ids_before"]) - len(_encode_affixes(reference, options["prefix"])),
        )
    )
    prefix = _encode_affixes(reference, [*options["prefix"], options["source_prefix"]])
    suffix = _encode_affixes(reference, [options["source_suffix"], *options["suffix"]])
    ids: list[int] = [
        *processed.ids[:content_start],
        *prefix,
        *content.ids,
        *suffix,
        *processed.ids[content_start + content_length :],
    ]
    return ids if eos is None or ids[-1:] == [eos] else [*ids, eos]


def compare_with_reference(dataset: Dataset, name: str, sample_size: int) -> Comparison:
    """Encode up to `sample_size` source rows of the text field `name`, and compare the ids."""
    reference, always_matched_tokens = _load_reference(dataset, name)
    eos = (dataset.manifest["fields"][name]["eos"] or {}).get("id")
    options = dataset.manifest["fields"][name] | dataset.manifest["recipe"]["fields"][name]
    sources = list(dataset.manifest["recipe"]["sources"].values())
    source_end_rows = list(
        itertools.accumulate(
            source_entry["rows"] for source_entry in dataset.manifest["sources"].values()
        )
    )
    rows = _sample_rows(dataset, sample_size)
    exempt_count, errors = 0, []
    for row, text in zip(rows, dataset._data.read_source_texts(name, rows, Host()), strict=True):
        source = sources[bisect.bisect(source_end_rows, row)]
        for affix in ("prefix", "suffix"):
            options[f"source_{affix}"] = source.get(f"{options['column'] or name}_{affix}")
        ids, expected = (
            dataset[row][name].tolist(),
            _compute_expected_ids(reference, text, eos, options),
        )
        if ids == expected:
            continue
        if any(token in text for token in always_matched_tokens):
            exempt_count += 1
            continue
        mismatch_index = next(
            index for index, (a, b) in enumerate(itertools.zip_longest(ids, expected)) if a != b
        )
        file, line = dataset.origin(row)
        errors.append(
            f"{file}:{line}: row {row} of {name} has"
            f" {ids[mismatch_index : mismatch_index + 4]} at token {mismatch_index},"
            f" and the reference {expected[mismatch_index : mismatch_index + 4]}"
        )
    return Comparison(len(rows) - exempt_count, exempt_count, errors)
