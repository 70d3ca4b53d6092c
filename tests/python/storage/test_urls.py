"""Inputs, outputs and datasets at URLs, in fsspec's in-memory file system."""

import gc
import gzip
import json
import pickle
import subprocess
import sys
import uuid

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from fsspec.implementations.memory import MemoryFileSystem
from support import (
    DEMO_DIRECTORY,
    get_tokenizer_path,
    prepare,
    read_directory_files,
    read_stored_ids,
    run_cli,
    write_jsonl,
)

STORE = fsspec.filesystem("memory")
TEXTS = [f"sack {number} of flour " * (number % 90 + 1) for number in range(4000)]


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE", str(tmp_path / "cache"))
    yield (root := f"memory://{uuid.uuid4().hex}")
    if STORE.exists(root):
        STORE.rm(root, recursive=True)


def upload(path, url):
    STORE.put(f"{path}/" if path.is_dir() else str(path), url, recursive=True)
    return url


def test_each_format_reads_from_a_url_as_from_disk(url, tmp_path):
    rows = write_jsonl(tmp_path / "in/a.jsonl", TEXTS)
    (tmp_path / "in/deep").mkdir()
    (tmp_path / "in/deep/b.jsonl.gz").write_bytes(gzip.compress(rows.read_bytes()))
    (tmp_path / "in/c.csv").write_text("text\none\ntwo\n")
    (tmp_path / "in/d.txt").write_text("")
    table = pa.table({"text": TEXTS})
    pq.write_table(table, tmp_path / "in/e.parquet", row_group_size=100)
    for name, writer in ("f.arrow", pa.ipc.new_file), ("g.arrow", pa.ipc.new_stream):
        with writer(tmp_path / "in" / name, table.schema) as file:
            file.write_table(table, 500)
    expected = prepare(tmp_path / "out", tmp_path / "in", shard_size=1 << 20)
    upload(tmp_path / "in", f"{url}/in")
    tokenizer = upload(DEMO_DIRECTORY / "tokenizer.json", f"{url}/model/tokenizer.json")
    data = prepare(f"{url}/out", f"{url}/in", tokenizer=tokenizer, shard_size=1 << 20)
    assert read_stored_ids(data) == read_stored_ids(expected)
    assert data.manifest["shards"] == expected.manifest["shards"]
    assert data.origin(4001) == (f"{url}/in/c.csv", 3)
    assert data.verify() == []
    assert len(prepare(f"{url}/other", f"{url}/i?/**/*.jsonl*")) == 8000
    assert len(pickle.loads(pickle.dumps(data))) == len(data)


def test_a_recipe_file_keeps_its_urls(url, tmp_path):
    upload(write_jsonl(tmp_path / "a.jsonl", ["one"]), f"{url}/a.jsonl")
    recipe = {
        "sources": {"a": {"paths": [f"{url}/a.jsonl"]}},
        "fields": {"text": {"type": "text", "tokenizer": upload(DEMO_DIRECTORY, f"{url}/model")}},
        "output": {"path": f"{url}/out"},
    }
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    assert tokenmill.prepare(tmp_path / "recipe.yaml").path == f"{url}/out"
    with pytest.raises(tokenmill.UsageError, match="other options"):
        tokenmill.prepare(tmp_path / "recipe.yaml", ["fields.text.eos=none"])
    STORE.pipe(f"{url}/out/mine.txt", b"mine")
    tokenmill.prepare(tmp_path / "recipe.yaml", ["fields.text.eos=none"], overwrite=True)
    assert STORE.cat(f"{url}/out/mine.txt") == b"mine"


def test_paths_are_relative_to_a_recipe_at_a_url(url, tmp_path):
    upload(write_jsonl(tmp_path / "a.jsonl", ["one"]), f"{url}/in/a.jsonl")
    upload(DEMO_DIRECTORY, f"{url}/recipes/model")
    recipe = {
        "sources": {"a": {"paths": "../in/*.jsonl"}},
        "fields": {"text": {"type": "text", "tokenizer": "./model"}},
        "output": {"path": "../out"},
    }
    STORE.pipe(f"{url}/recipes/r.yaml", json.dumps(recipe).encode())
    data = tokenmill.prepare(f"{url}/recipes/r.yaml")
    assert (data.path, data.origin(0).file) == (f"{url}/out", f"{url}/in/a.jsonl")


def test_unwritable_cache_is_bypassed(url, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    data = prepare(url, write_jsonl(tmp_path / "a.jsonl", ["one"]))
    assert data.tokenizer().decode(data[0]["text"]) == "one"


def test_cache_stays_within_its_size_limit_and_rows_outlive_the_dataset(url, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE_SIZE", "3")  # In MiB.
    local = prepare(
        tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", TEXTS * 3 + ["mill " * 10**6])
    )
    data = tokenmill.Dataset(upload(tmp_path / "out", url))
    assert not (tmp_path / "cache").exists()
    rows = list(data)
    del data
    gc.collect()
    assert all(np.array_equal(a["text"], b["text"]) for a, b in zip(rows, local, strict=True))
    assert 0 < sum(map(len, read_directory_files(tmp_path / "cache").values())) <= 3 << 20
    assert (tmp_path / "out/text-00000.bin").stat().st_size > 9 << 20


def test_a_dataset_that_is_replaced_is_not_read_as_the_old_one(url, tmp_path):
    data = prepare(url, write_jsonl(tmp_path / "a.jsonl", ["a"]))
    prepare(url, write_jsonl(tmp_path / "b.jsonl", ["b"]), overwrite=True)
    with pytest.raises(tokenmill.DataError, match="changed since it was opened"):
        data[0]
    assert data.tokenizer().decode(tokenmill.Dataset(url)[0]["text"]) == "b"


# For each case: the input file's name, its text, and the recipe's fields.
FIELD_CASES = {
    "sparse": ("a.svm", "1 1:2 7:3\n0 2:5\n" * 40, {"x": {"type": "features"}}),
    "dense": ("a.csv", "a,b\n" + "1,2.5\n3,4\n" * 40, {"x": {"type": "features"}}),
    "words": (
        "a.jsonl",
        '{"src": "a b rare", "tgt": "c d", "id": 7}\n' * 40,
        {"x": {"type": "words", "src_vocab_size": 2}, "id": {"type": "value", "dtype": "int64"}},
    ),
}


@pytest.mark.parametrize("kind", FIELD_CASES)
def test_features_and_words_load_and_export_from_a_url(kind, url, tmp_path):
    name, text, fields = FIELD_CASES[kind]
    (tmp_path / name).write_text(text)
    recipe = {"sources": {"a": {"paths": tmp_path / name}}, "fields": fields}
    results = []
    for directory in tmp_path / "out", url:
        data = tokenmill.prepare(recipe | {"output": {"path": directory}})
        files = [
            data.export(format, f"{directory}/export.{format}")[0]
            for format in ("jsonl", "parquet")
        ]
        batches = list(tokenmill.Loader(data, batch_size=8))
        results.append([repr(batches), *(fsspec.open(file).open().read() for file in files)])
    assert results[0] == results[1]


def test_transient_errors_are_retried_and_permanent_errors_reported(url, tmp_path, monkeypatch):
    source = upload(write_jsonl(tmp_path / "a.jsonl", TEXTS), f"{url}/a.jsonl")
    monkeypatch.setenv("MY_SECRET", "hunter2hunter2")
    error = ConnectionResetError("https://me:pw@store/a?Signature=abc refused hunter2hunter2")
    original, pending_errors = MemoryFileSystem.cat_file, [error] * 2

    def flaky_cat_file(*arguments, **options):
        if pending_errors:
            raise pending_errors.pop()
        return original(*arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "cat_file", flaky_cat_file)
    assert len(prepare(tmp_path / "out", source)) == len(TEXTS)
    pending_errors += [error] * 1000
    monkeypatch.setenv("TOKENMILL_RETRY_SECONDS", "0.5")
    with pytest.raises(
        OSError, match=r"a.jsonl: cannot read: https://store/a refused \*\*\*; when"
    ):
        prepare(tmp_path / "other", source)
    assert len(pending_errors) > 990


def test_job_stops_when_another_job_takes_over_the_output(url, tmp_path, monkeypatch):
    rows = write_jsonl(tmp_path / "a.jsonl", TEXTS)
    original = MemoryFileSystem.put_file

    def put_file_and_replace_job(self, local, path):
        original(self, local, path)
        if path.endswith("receipt-00000.json"):
            STORE.pipe(f"{url}/job.json", b'{"format": "tokenmill job", "id": "other"}')

    monkeypatch.setattr(MemoryFileSystem, "put_file", put_file_and_replace_job)
    with pytest.raises(tokenmill.UsageError, match="another job now owns this output"):
        prepare(url, rows, shard_size=1 << 20, threads=1)
    assert not any(path.endswith("text-00001.bin") for path in STORE.ls(url, detail=False))


@pytest.mark.parametrize(
    "secret_url",
    ["memory://key:hunter2@b/a.txt", "memory://key:hunter2/x@b/a", "memory://b/a?sig=hunter2"],
)
def test_url_with_secret_is_rejected_without_printing_it(secret_url, tmp_path):
    rows = write_jsonl(tmp_path / "a.jsonl", ["a"])
    for source, output in (secret_url, tmp_path / "out"), (rows, secret_url):
        message = run_cli(
            "prepare", source, "--tokenizer", DEMO_DIRECTORY, "--output", output, status=2
        ).stderr
        assert b"credentials in the environment" in message
        assert b"hunter2" not in message


def test_chained_url_is_rejected_without_printing_it(tmp_path):
    with pytest.raises(tokenmill.UsageError, match=r"^a chained URL"):
        prepare(tmp_path, "simplecache::memory://key:hunter2@b/a.txt")


def test_equivalent_directory_urls_find_all_files(url, tmp_path):
    for name in "year=2020/m=1/a.jsonl", "year=2021/m=1/deep/b.jsonl":
        write_jsonl(tmp_path / "in" / name, ["a"])
    upload(tmp_path / "in", f"{url}/in")
    for source in f"{url}/in//", f"{url}/in/year=202?/m=1", f"file://{tmp_path}/in":
        assert len(prepare(tmp_path / "out", source, overwrite=True)) == 2


def test_existing_file_is_rejected_as_output(url, tmp_path):
    source = upload(write_jsonl(tmp_path / "a.jsonl", ["a"]), f"{url}/a.jsonl")
    with pytest.raises(tokenmill.UsageError, match="this is a file"):
        prepare(source, source)
    local = f"file://{tmp_path}/a.jsonl"
    train = "train", tmp_path / "a.jsonl", "--vocab-size", 300, "--overwrite", "--output", local
    assert b"is an input" in run_cli(*train, status=2).stderr
    assert b"exists" in run_cli("config", "init", "--output", local, status=2).stderr


def test_a_receipt_of_another_job_is_not_trusted(url, tmp_path):
    def make_recipe(text):
        return {
            "sources": {"a": {"paths": write_jsonl(tmp_path / f"{text}.jsonl", [text])}},
            "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
            "output": {"path": url},
        }

    tokenmill.prepare_part(make_recipe("a"), part=0, parts=1)
    stale_files = STORE.cat([path for path in STORE.ls(url, detail=False) if "job" not in path])
    STORE.rm(url, recursive=True)
    tokenmill.prepare_part(new := make_recipe("b"), part=0, parts=1)
    STORE.pipe(stale_files)
    with pytest.raises(tokenmill.DataError, match="1 of 1 shards are missing"):
        tokenmill.finish_parts(new)


def test_hanging_request_does_not_block_exit():
    script = """
import threading, fsspec
from tokenmill import _core
started = threading.Event()
class HangingFileSystem(fsspec.AbstractFileSystem):
    def info(self, path):
        started.set()
        threading.Event().wait()
fsspec.register_implementation("silent", HangingFileSystem)
threading.Thread(target=_core.get_file_size, args=["silent://a"], daemon=True).start()
started.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60, check=False).returncode == 0


def test_a_local_job_still_runs_in_a_later_exit_hook(tmp_path):
    """Exit hooks run in reverse order, so the script's hook runs after tokenmill's own."""
    script = """
import atexit, sys
@atexit.register
def prepare_at_exit():
    recipe = {
        "sources": {"rows": {"data": iter(["a mill"] * 50_000)}},
        "fields": {"text": {"type": "text", "tokenizer": sys.argv[1]}},
        "output": {"path": sys.argv[2]},
    }
    print(len(tokenmill.prepare(recipe)))
import tokenmill._adapters.remote
"""
    arguments = sys.executable, "-c", script, get_tokenizer_path("demo"), tmp_path / "out"
    assert subprocess.check_output(arguments, timeout=60) == b"50000\n"
