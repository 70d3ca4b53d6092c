"""Jobs whose output directory is not empty."""

import fcntl
import os

import pytest
import tokenmill
from support import DEMO_DIRECTORY, prepare, read_directory_files, read_stored_texts, write_jsonl


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", [f"sack number {n}" for n in range(200)])


def test_a_stopped_job_resumes_without_redoing_shards(rows, tmp_path):
    out = tmp_path / "out"
    # A number in place of the text makes one row bad.
    rows.write_text(rows.read_text().replace('"sack number 150"', "15000000000000000"))
    prepare(tmp_path / "clean", rows, shard_size=1024, on_error="skip")
    with pytest.raises(tokenmill.DataError):
        prepare(out, rows, shard_size=1024, threads=1)
    modified_time = (out / "text-00002.bin").stat().st_mtime_ns
    (out / "text-00004.bin.0123456789ab.partial").write_bytes(b"left by a kill")
    (out / "text-00001.bin").write_bytes(b"cut")

    prepare(out, rows, shard_size=1024, threads=2, on_error="skip")
    assert read_directory_files(out) == read_directory_files(tmp_path / "clean")
    assert (out / "text-00002.bin").stat().st_mtime_ns == modified_time


def test_job_with_other_options_or_inputs_is_rejected(rows, tmp_path):
    out = tmp_path / "out"
    prepare(out, rows)
    before = read_directory_files(out)
    with pytest.raises(tokenmill.UsageError, match=r"other options.*`overwrite`"):
        prepare(out, rows, field={"eos": "none"})
    rows.write_text(rows.read_text().replace("sack", "pack"))
    with pytest.raises(tokenmill.UsageError, match="changed inputs"):
        prepare(out, rows)
    assert read_directory_files(out) == before


def test_overwrite_removes_only_dataset_files(rows, tmp_path):
    out = tmp_path / "out"
    prepare(out, rows, shard_size=1024)
    (out / "text-00099.bin").write_text("mine")
    data = prepare(out, write_jsonl(tmp_path / "new.jsonl", ["new"]), overwrite=True)
    assert read_stored_texts(data) == ["new"]
    assert sorted(path.name for path in out.glob("text-*")) == [
        "text-00000.bin",
        "text-00000.idx",
        "text-00099.bin",
    ]


@pytest.mark.parametrize("name", ["tokenizer.json", "manifest.json", "job.json", "text-00000.bin"])
def test_a_users_file_is_never_replaced(rows, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(tokenmill.UsageError, match="did not write this file"):
        prepare(tmp_path, rows, overwrite=True)
    assert (tmp_path / name).read_text() == "{}"


def test_locked_output_directory_is_rejected(rows, tmp_path):
    descriptor = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with pytest.raises(tokenmill.UsageError, match="another job is writing"):
        prepare(tmp_path, rows)
    os.close(descriptor)


def test_inputs_may_be_in_the_output_directory(rows, tmp_path):
    for _ in range(2):
        assert len(prepare(tmp_path, tmp_path, tmp_path / "*.json*")) == 200
    assert len(prepare(tmp_path / "second", tmp_path)) == 200


def test_failed_overwrite_keeps_the_dataset(rows, tmp_path):
    out = tmp_path / "out"
    rows.write_text(rows.read_text() + "{\n")
    prepare(out, rows, on_error="skip")
    before = read_directory_files(out)
    with pytest.raises(tokenmill.DataError, match='no key "txt"'):
        prepare(out, rows, field={"column": "txt"}, overwrite=True)
    with pytest.raises(tokenmill.UsageError, match="would remove this input"):
        prepare(out, out / "rejects-00000.jsonl", field={"column": "row"}, overwrite=True)
    with pytest.raises(tokenmill.UsageError, match="skipped bad rows"):
        prepare(out, rows)
    assert read_directory_files(out) == before


@pytest.mark.parametrize("repeat_count", [60_000, 80_000])
def test_job_resumes_with_skip_after_a_document_larger_than_a_shard(tmp_path, repeat_count):
    short_paragraph = b"the mill " * 100 + b"\n\n"
    (tmp_path / "a.txt").write_bytes(
        short_paragraph * 200
        + b"the mill grinds grain " * repeat_count
        + b"\n\n"
        + short_paragraph * 1000
        + b"\xff\n\n"
        + short_paragraph * 1000
    )
    options = {"source": {"split": "paragraph"}, "shard_size": 600_000}
    with pytest.raises(tokenmill.DataError, match="invalid UTF-8"):
        prepare(tmp_path / "out", tmp_path / "a.txt", **options)
    data = prepare(tmp_path / "out", tmp_path / "a.txt", on_error="skip", **options)
    assert data.manifest["rows"] == {"read": 2202, "kept": 2201, "dropped": {"bad": 1}}
    assert [data.origin(row).line for row in (200, 201, 2200)] == [401, 403, 4403]


def test_a_file_that_moves_to_another_source_is_rejected(tmp_path):
    x, y, z = (tmp_path / f"{name}.txt" for name in "xyz")
    for path in x, y, z:
        path.write_text("a\nb\n")
    recipe = {
        "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
        "output": {"path": tmp_path / "out"},
    }
    tokenmill.prepare(
        recipe | {"sources": {"a": {"paths": [x], "split": "line"}, "b": {"paths": [y, z]}}}
    )
    with pytest.raises(tokenmill.UsageError, match="changed inputs"):
        tokenmill.prepare(
            recipe | {"sources": {"a": {"paths": [x, y], "split": "line"}, "b": {"paths": [z]}}}
        )


def test_job_stopped_by_a_bad_row_resumes_with_skip(rows, tmp_path):
    out = tmp_path / "out"
    rows.write_text(rows.read_text() + "{\n")
    with pytest.raises(tokenmill.DataError, match=":201: "):
        prepare(out, rows, shard_size=1024)
    modified_time = (out / "text-00000.bin").stat().st_mtime_ns
    assert len(prepare(out, rows, shard_size=1024, on_error="skip")) == 200
    assert (out / "text-00000.bin").stat().st_mtime_ns == modified_time
