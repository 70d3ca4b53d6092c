"""A full or read-only disk, a kill or a closed pipe gives a clear message, and loses no
finished output."""

import ctypes
import functools
import json
import os
import resource
import signal
import subprocess
import sys

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    build_cli_command,
    prepare,
    read_directory_files,
    run_cli,
    write_jsonl,
)
from tokenmill.dataset import EXPORT_FORMATS
from words import prepare_words_dataset

LINES = [f"The mill turns {number} times." for number in range(3000)]


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", LINES)


def make_file_size_limiter(size):
    return functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


def drop_capabilities():
    """Drop CAP_DAC_OVERRIDE before exec, so that file permissions apply even to root."""
    pr_capbset_drop, pr_cap_ambient, pr_cap_ambient_clear_all, cap_dac_override = 24, 47, 4, 1
    prctl = ctypes.CDLL(None).prctl
    prctl(pr_cap_ambient, pr_cap_ambient_clear_all, 0, 0, 0)
    prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)
    # 0x20080522 is _LINUX_CAPABILITY_VERSION_3, and the process id 0 means this process.
    header, empty_capability_sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    ctypes.CDLL(None).capset(header, empty_capability_sets)


def run_expecting_failure(arguments, restrict_process):
    result = subprocess.run(arguments, preexec_fn=restrict_process, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def test_full_disk_keeps_finished_shards(rows, tmp_path):
    # Each byte becomes a 2-byte token id, so this row's shard exceeds the file size limit.
    long_row_path = write_jsonl(tmp_path / "wide.jsonl", ["\x7f" * 300_000])

    def make_job_arguments(output):
        options = (
            "--tokenizer",
            DEMO_DIRECTORY,
            "--shard-size",
            100_000,
            "--threads",
            1,
            "--output",
            output,
        )
        return "prepare", rows, long_row_path, *options

    message = run_expecting_failure(
        build_cli_command(*make_job_arguments(tmp_path / "out")), make_file_size_limiter(400_000)
    )
    assert "text-00001.bin: cannot write: File too large" in message
    assert not list(tmp_path.glob("out/*.partial"))
    inode = (tmp_path / "out/text-00000.bin").stat().st_ino

    run_cli(*make_job_arguments(tmp_path / "out")), run_cli(*make_job_arguments(tmp_path / "clean"))
    assert (tmp_path / "out/text-00000.bin").stat().st_ino == inode
    assert read_directory_files(tmp_path / "out") == read_directory_files(tmp_path / "clean")


def make_python_command(statement):
    lines = "import sys, tokenmill, tokenmill.records", "try:", f"  {statement}"
    script = "\n".join([*lines, "except OSError as error:", "  sys.exit(error.strerror)"])
    return [sys.executable, "-c", script]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("made")
    prepare(directory / "text", write_jsonl(directory / "rows.jsonl", LINES))
    prepare_words_dataset(directory, LINES, LINES)
    return directory


def make_writer_command(name, input_directory, out):
    """Return the command that runs the writer `name`, with its output in the directory `out`."""
    path = str(out / "a")
    if name == "vocab":
        sides = {"src": input_directory / "a.src", "tgt": input_directory / "a.tgt"}
        field = {"type": "words", "src_vocab": out / "a", "tgt_vocab": out / "b"}
        recipe = {"sources": {"a": {"files": sides}}, "fields": {"words": field}}
        (input_directory / "r.yaml").write_text(json.dumps(recipe, default=str))
    export = "export", input_directory / "text", "--output", path, "--overwrite", "--format"
    train = "train", input_directory / "rows.jsonl", "--vocab-size", 300, "--overwrite"
    return {
        "train": build_cli_command(*train, "--output", path),
        "vocab": build_cli_command("vocab", input_directory / "r.yaml", "--overwrite"),
        "html": build_cli_command("inspect", input_directory / "text", "--html", path),
        "Tokenizer.save": make_python_command(
            f"tokenmill.Tokenizer.from_file('{DEMO_DIRECTORY}').save({path!r})"
        ),
        "Fields.save": make_python_command(
            f"tokenmill.Fields.load('{input_directory}/out').save({path!r}, True)"
        ),
        "write_table": make_python_command(
            f"tokenmill.records.write_table(dict.fromkeys(range(999), 1), {path!r}, overwrite=True)"
        ),
    }.get(name) or build_cli_command(*export, name)


WRITERS = [
    *("train", "vocab", "html", "Tokenizer.save", "Fields.save", "write_table"),
    *(format for format in EXPORT_FORMATS if format not in ("svmlight", "tsv")),
]


@pytest.mark.parametrize("name", WRITERS)
def test_full_or_read_only_directory_keeps_existing_files(name, input_directory, tmp_path):
    arguments = make_writer_command(name, input_directory, tmp_path)
    subprocess.run(arguments, check=True, capture_output=True)
    before = read_directory_files(tmp_path)
    inodes = {path: (tmp_path / path).stat().st_ino for path in before}

    # All but the last byte of the largest file fits.
    message = run_expecting_failure(
        arguments, make_file_size_limiter(max(map(len, before.values())) - 1)
    )
    assert f"{tmp_path}/" in message and "cannot write: File too large; raise" in message

    for directory in {(tmp_path / path).parent for path in before}:
        directory.chmod(0o555)
    message = run_expecting_failure(arguments, drop_capabilities)
    assert f"{tmp_path}/" in message and "cannot create: Permission denied; check" in message
    assert ".partial" not in message

    assert read_directory_files(tmp_path) == before
    assert {path: (tmp_path / path).stat().st_ino for path in before} == inodes


def test_a_read_only_dataset_is_read_and_not_replaced(rows, tmp_path):
    job_arguments = "prepare", rows, "--tokenizer", DEMO_DIRECTORY, "--output"
    run_cli(*job_arguments, out := tmp_path / "out")
    before = read_directory_files(out)
    out.chmod(0o555)
    for arguments in ("verify", out), (*job_arguments, out):
        subprocess.run(build_cli_command(*arguments), preexec_fn=drop_capabilities, check=True)
    for arguments in (out, "--overwrite"), (out / "new",):
        assert "Permission denied" in run_expecting_failure(
            build_cli_command(*job_arguments, *arguments), drop_capabilities
        )
    assert read_directory_files(out) == before


def test_pipe_or_directory_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path / "pipe", tmp_path:
        with pytest.raises(OSError, match="this is not a file"):
            tokenmill.Tokenizer.from_file(DEMO_DIRECTORY).save(path)
    assert (tmp_path / "pipe").is_fifo()


def test_a_killed_writer_leaves_no_file(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    rows = "((n, 1) if n < 50_000 else __import__('signal').raise_signal(9) for n in range(50_001))"
    result = subprocess.run(
        make_python_command(f"tokenmill.records.write_table({rows}, '{tmp_path}/a.csv')")
    )
    assert result.returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_export_removes_its_stale_partial_files(format, input_directory, tmp_path):
    for name in "a.0123456789ab.partial", "b.0123456789ab.partial", "a.partial":
        (tmp_path / name).write_text("cut")
    tokenmill.Dataset(input_directory / "text").export(format, tmp_path / "a")
    assert set(map(str, read_directory_files(tmp_path))) == {
        "a",
        "b.0123456789ab.partial",
        "a.partial",
    }


def test_export_can_write_more_files_than_the_descriptor_limit(input_directory, tmp_path):
    limit_descriptors = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (100, 100))
    arguments = *make_writer_command("llmc", input_directory, tmp_path), "--tokens-per-file", "250"
    subprocess.run(arguments, preexec_fn=limit_descriptors, check=True, capture_output=True)
    token_count = sum(len(row["text"]) for row in tokenmill.Dataset(input_directory / "text"))
    # An llm.c file has a header of 1024 bytes, and 2 bytes for each token.
    payload_sizes = [len(content) - 1024 for content in read_directory_files(tmp_path).values()]
    assert len(payload_sizes) > 100 and sum(payload_sizes) == 2 * token_count


@pytest.fixture(params=["encode", "count", "decode", "inspect", "verify", "export"])
def printing_command(request, input_directory):
    name, tokenizer = request.param, ("--tokenizer", DEMO_DIRECTORY)
    if name in ("encode", "count"):
        return build_cli_command(name, input_directory / "rows.jsonl", *tokenizer)
    if name == "decode":
        (input_directory / "ids").write_text("307 323 440\n" * 10_000)
        return build_cli_command(name, input_directory / "ids", *tokenizer)
    options = ("--format", "jsonl", "--output", "-") if name == "export" else ()
    return build_cli_command(name, input_directory / "text", *options)


def test_full_or_closed_stdout_fails_cleanly(printing_command):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        result = subprocess.run(printing_command, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert result.stderr.startswith(b"error: <stdout>: cannot write: No space left")
    assert result.stderr.count(b"\n") == 1

    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(printing_command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode != 0
    assert result.stderr == b""


def test_full_stderr_does_not_stop_a_job():
    script = """
from tokenmill._util import progress
progress._LOG_INTERVAL_SECONDS = 0
with progress.show_progress() as report:
    report(1, 2), report(2, 2)
"""
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        assert subprocess.run([sys.executable, "-c", script], stderr=full).returncode == 0
