"""The cache of plans (compiled tokenizers).

The cache never changes results, even if a plan is corrupt or stale.
"""

import json
import os
import random

import pytest
import sentencepiece
import tokenizers
import tokenmill
from support import (
    get_data_path,
    get_tokenizer_path,
    load_from_plan_cache,
    load_reference_tokenizer,
    load_tokenmill_tokenizer,
)

TEXT = "The mill's 3 stones grind unbelievably, 磨坊 и мельница. " * 3


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE", str(tmp_path))
    return tmp_path / "plans"


def load_and_check(name):
    loaded = tokenmill.Tokenizer.from_file(get_tokenizer_path(name))
    assert loaded.encode_ids(TEXT).tolist() == load_reference_tokenizer(name).encode(TEXT).ids
    return loaded


def save_plan(cache, name):
    existing_plans = set(cache.glob("*.plan"))
    load_from_plan_cache(load_and_check, name)
    (plan,) = set(cache.glob("*.plan")) - existing_plans
    return plan


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "mistral"])
def test_the_second_load_saves_a_plan_and_the_third_uses_it(cache, name):
    first = load_and_check(name)
    assert [path.suffix for path in cache.iterdir()] == [".seen"]
    load_and_check(name)
    (plan,) = cache.iterdir()
    plan_stat = plan.stat()
    assert (plan_stat.st_size > 0, plan_stat.st_mode & 0o077) == (True, 0)
    assert load_and_check(name).to_str() == first.to_str()
    assert plan.stat().st_ino == plan_stat.st_ino


def test_corrupt_plan_is_rebuilt(cache):
    other_plan_content = save_plan(cache, "bert").read_bytes()
    plan = save_plan(cache, "gpt2")
    original, rng = plan.read_bytes(), random.Random(0)
    bit_flipped_contents = [
        original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :]
        for offset in (0, 20, 63, 64, len(original) - 1, *rng.sample(range(len(original)), 5))
    ]
    for content in (
        *bit_flipped_contents,
        original[:10],
        original[:-1],
        original + b"\0",
        bytes(len(original)),
        other_plan_content,
    ):
        plan.unlink()
        plan.write_bytes(content)
        load_and_check("gpt2"), load_and_check("gpt2")
        assert plan.read_bytes() != content
        rebuilt_inode = plan.stat().st_ino
        load_and_check("gpt2")
        assert plan.stat().st_ino == rebuilt_inode


@pytest.mark.parametrize(
    "create_entry", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("nowhere")]
)
def test_load_succeeds_when_plan_path_is_not_a_regular_file(cache, create_entry):
    plan = save_plan(cache, "bert")
    plan.unlink()
    create_entry(plan)
    load_from_plan_cache(load_and_check, "bert")
    assert not list(cache.glob("*.partial"))


def test_marker_file_count_is_bounded(cache):
    """The first load of each tokenizer of at least 128 KiB writes a `.seen` marker file."""
    for number in range(300):
        tokenmill.Tokenizer.from_str(
            load_tokenmill_tokenizer("demo").to_str() + " " * ((128 << 10) + number)
        )
    assert len(list(cache.iterdir())) == 257


def test_modified_file_with_same_size_and_mtime_gets_new_plan(cache, tmp_path):
    content = json.loads(get_tokenizer_path("gpt2").read_text())
    vocab, path = content["model"]["vocab"], tmp_path / "tokenizer.json"
    for _ in range(2):
        vocab["The"], vocab["Ġmill"] = vocab["Ġmill"], vocab["The"]
        path.write_text(json.dumps(content))
        os.utime(path, (0, 0))
        expected = tokenizers.Tokenizer.from_file(str(path)).encode(TEXT).ids
        assert (
            load_from_plan_cache(tokenmill.Tokenizer.from_file, path).encode_ids(TEXT).tolist()
            == expected
        )


@pytest.mark.parametrize("model", ["t5/spiece.model", "llama2/tokenizer.model"])
def test_sentencepiece_model_is_cached_and_matches_reference(cache, model):
    path = get_data_path(f"tokenizers/{model}")
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(TEXT)
    loaded = load_from_plan_cache(tokenmill.Tokenizer.from_file, path)
    assert loaded.encode_ids(TEXT, add_special_tokens=False).tolist() == expected
    assert [plan.stat().st_size > 0 for plan in cache.iterdir()] == [True]


def test_load_succeeds_when_cache_is_disabled_or_cannot_be_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    for directory in ("", "file"):
        monkeypatch.setenv("TOKENMILL_CACHE", directory)
        load_from_plan_cache(load_and_check, "bert")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_eviction_removes_oldest_plans_and_keeps_other_files(cache):
    cache.mkdir()
    for age, name in enumerate(["new.plan", "old.plan", "notes.txt"]):
        with (cache / name).open("wb") as file:
            # Two plans of 600 MiB exceed the cache's limit of 1 GiB.
            file.truncate(600 << 20)
        os.utime(cache / name, (0, 1.7e9 - age))
    load_from_plan_cache(load_and_check, "bert")
    assert [(cache / name).exists() for name in ("new.plan", "old.plan", "notes.txt")] == [
        True,
        False,
        True,
    ]
