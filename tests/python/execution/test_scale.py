"""Jobs that are killed, and jobs that are large."""

import gzip
import random
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    build_cli_command,
    get_tokenizer_path,
    read_directory_files,
    run_cli,
    write_jsonl,
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("inputs"), random.Random(0)
    texts = [f"sack {rng.random()} of grain " * 30 for _ in range(9000)]
    content = write_jsonl(directory / "a.jsonl", texts[:3000]).read_bytes() + b"{\n"
    (directory / "b.jsonl.gz").write_bytes(
        gzip.compress(
            content + write_jsonl(directory / "b.jsonl.gz", texts[3000:6000]).read_bytes(), 1
        )
    )
    pq.write_table(
        pa.table({"text": texts[6000:]}),
        directory / "c.parquet",
        row_group_size=200,
        compression="none",
    )
    return directory


def make_job_arguments(inputs, output, threads):
    options = [
        "--shard-size",
        200_000,
        "--validation",
        0.1,
        "--on-error",
        "skip",
        "--threads",
        threads,
    ]
    return ["prepare", inputs, "--tokenizer", DEMO_DIRECTORY, "--output", output, *options]


def get_finished_shard_inodes(directory):
    finished_shard_numbers = {path.stem[-5:] for path in directory.glob("receipt-*.json")}
    return {
        path: path.stat().st_ino
        for path in directory.rglob("text-*.bin")
        if path.stem[-5:] in finished_shard_numbers
    }


@pytest.mark.parametrize("seed", range(4))
def test_resuming_after_random_kills_matches_a_clean_run(inputs, tmp_path, seed):
    rng, out = random.Random(seed), tmp_path / "out"
    run_cli(*make_job_arguments(inputs, tmp_path / "clean", 2))
    finished_inodes, kill_count = {}, 0
    while not (out / "manifest.json").exists():
        process = subprocess.Popen(
            build_cli_command(*make_job_arguments(inputs, out, rng.choice([1, 2, 7]))),
            stdout=subprocess.DEVNULL,
        )
        target_receipt_count = len(list(out.glob("receipt-*.json"))) + rng.randint(0, 20)
        while process.poll() is None and not (
            (out / "job.json").exists()
            and len(list(out.glob("receipt-*.json"))) >= target_receipt_count
        ):
            time.sleep(0.0005)
        time.sleep(rng.random() / 500)
        process.kill()
        kill_count += process.wait() == -signal.SIGKILL
        assert process.returncode in (0, -signal.SIGKILL)
        finished_inodes = get_finished_shard_inodes(out) | finished_inodes
    run_cli(*make_job_arguments(inputs, out, 3))
    assert kill_count > 0
    assert read_directory_files(out) == read_directory_files(tmp_path / "clean")
    assert finished_inodes
    assert {path: path.stat().st_ino for path in finished_inodes} == finished_inodes


def test_a_changed_tokenizer_is_rejected(inputs, tmp_path):
    arguments = make_job_arguments(inputs, tmp_path, 2)
    run_cli(*arguments)
    arguments[arguments.index(DEMO_DIRECTORY)] = get_tokenizer_path("gpt2")
    assert b"another tokenizer" in run_cli(*arguments, status=2).stderr


def test_reformatted_copy_of_the_tokenizer_is_accepted_as_the_same_job(inputs, tmp_path):
    tokenizer = tokenmill.Tokenizer.from_file(DEMO_DIRECTORY)
    tokenizer.encode("The mill", truncation=1)
    tokenizer.save(str(tmp_path / "pretty.json"), pretty=True)
    arguments = make_job_arguments(inputs, tmp_path / "out", 2)
    run_cli(*arguments)
    arguments[arguments.index(DEMO_DIRECTORY)] = tmp_path / "pretty.json"
    run_cli(*arguments)


def test_four_processes_read_one_dataset(inputs, tmp_path):
    run_cli(*make_job_arguments(inputs, tmp_path, 2))
    readers = [
        subprocess.Popen(build_cli_command("verify", tmp_path), stdout=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert [reader.wait() for reader in readers] == [0] * 4


def measure_peak_mebibytes(*arguments):
    """Return the peak resident memory of the tokenmill command with `arguments`.

    A small intermediate process starts the command, because a child inherits its parent's peak.
    """
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    printed = subprocess.check_output(
        [
            sys.executable,
            "-c",
            script,
            *build_cli_command(*arguments, "--tokenizer", DEMO_DIRECTORY, "--threads", 2),
        ]
    )
    return int(printed.split()[-1]) / 1024


def test_memory_does_not_grow_with_the_number_of_rows(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"mill\nsack\n" * 10_000_000)
    assert (
        measure_peak_mebibytes(
            "prepare", tmp_path / "a.txt", "--split", "line", "--output", tmp_path / "out"
        )
        < 256
    )
    assert tokenmill.Dataset(tmp_path / "out").origin(-1).line == 20_000_000
    for file in (tmp_path / "out").iterdir():
        file.unlink()


def test_memory_does_not_grow_with_distinct_long_words(tmp_path):
    letters = random.Random(0).randbytes(100_000_000).translate(b"jqxz" * 64)
    (tmp_path / "a.txt").write_bytes(
        b"\n".join(letters[offset : offset + 10_000] for offset in range(0, len(letters), 10_000))
    )
    assert measure_peak_mebibytes("count", tmp_path / "a.txt", "--split", "line") < 128


def test_one_long_document_takes_little_memory(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["The mill turns 12 times. " * 160_000])
    assert measure_peak_mebibytes("prepare", path, "--output", tmp_path / "out") < 128
