"""An input that changes while a job reads it."""

import gzip
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from support import write_jsonl

LINES = [f"sack {number} of flour" for number in range(60_000)]


def write_input(path):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"src": LINES}), path, row_group_size=5000, compression="none")
    elif path.suffix == ".csv":
        path.write_text("\n".join(["src", *LINES, ""]))
    else:
        content = write_jsonl(path, LINES).read_bytes().replace(b'"text"', b'"src"')
        path.write_bytes(gzip.compress(content, 0) if path.suffix == ".gz" else content)


def append_to_file(path):
    with path.open("ab") as file:
        file.write(b'{"src": "half a ro')


def truncate_file(path):
    os.truncate(path, path.stat().st_size * 2 // 3)


def edit_file(path):
    with path.open("r+b") as file:
        file.seek(path.read_bytes().rindex(b"flour"))
        file.write(b"grain")


def replace_file(path):
    (new := path.with_name("new")).write_bytes(path.read_bytes().replace(b"flour", b"grain"))
    new.replace(path)


def remove_file(path):
    path.unlink()


class CallbackTransform(tokenmill.transforms.Transform):
    """Calls `callback` once, from within the job, on the example that equals `line`."""

    def __init__(self, line, callback):
        self.words, self.callbacks = line.split(), [callback]

    def apply(self, example):
        if self.callbacks and example.src == self.words:
            self.callbacks.pop()()
        return example


def make_recipe(path, **field):
    # Each test registers a CallbackTransform that changes the input, under the name "meddle".
    field |= {"type": "words", "data_task": "lm", "share_vocab": True, "transforms": ["meddle"]}
    return {
        "sources": {"a": {"paths": path}},
        "fields": {"words": field},
        "output": {"path": path.with_name("out"), "shard_size": 200_000},
    }


@pytest.mark.parametrize(
    "change", [append_to_file, truncate_file, edit_file, replace_file, remove_file]
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.parquet"])
def test_input_change_is_reported_and_no_output_is_written(name, change, tmp_path):
    write_input(path := tmp_path / name)
    tokenmill.transforms.register("meddle", CallbackTransform(LINES[0], lambda: change(path)))
    change_description = "was removed" if change is remove_file else "changed"
    with pytest.raises(
        tokenmill.DataError, match=f"{name}: the file {change_description} while it was read"
    ):
        tokenmill.count_vocab(make_recipe(path, src_vocab=tmp_path / "v", n_sample=-1), threads=1)
    assert not (tmp_path / "v").exists()


@pytest.mark.parametrize(
    "change", [append_to_file, truncate_file, edit_file, replace_file, remove_file]
)
def test_finished_shards_are_reused_after_input_is_restored(change, tmp_path):
    write_input(path := tmp_path / "a.jsonl")
    content, original_timestamps = (
        path.read_bytes(),
        (path.stat().st_atime_ns, path.stat().st_mtime_ns),
    )
    (tmp_path / "v").write_text("sack\nflour\n")
    recipe = make_recipe(path, src_vocab=tmp_path / "v")
    tokenmill.transforms.register("meddle", CallbackTransform(LINES[20_000], lambda: change(path)))
    with pytest.raises(tokenmill.DataError, match="while it was read"):
        tokenmill.prepare(recipe, threads=1)
    modified_time = (tmp_path / "out/origins-00001.runs").stat().st_mtime_ns
    if change is not remove_file:
        with pytest.raises(tokenmill.UsageError, match="changed inputs"):
            tokenmill.prepare(recipe)

    path.write_bytes(content)
    os.utime(path, ns=original_timestamps)
    data = tokenmill.prepare(recipe, threads=1)
    assert (len(data), data.verify()) == (len(LINES), [])
    assert (tmp_path / "out/origins-00001.runs").stat().st_mtime_ns == modified_time
