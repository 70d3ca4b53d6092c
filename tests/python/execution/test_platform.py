"""Locks, resource limits and extreme rows."""

import fcntl
import json
import resource
import subprocess

import numpy as np
import pytest
import tokenmill
from support import DEMO_DIRECTORY, build_cli_command, prepare, run_cli, write_jsonl


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "a.jsonl", [f"The mill turns {index}" for index in range(3000)])


def test_a_job_locks_a_regular_file_and_removes_it(tmp_path):
    """On NFS and Lustre, other machines see a lock on a regular file, but not on a directory."""
    lock_path, lock_observations = tmp_path / "out/.tokenmill.lock", []

    def generate_rows():
        for _ in range(100_000):
            yield "The mill turns."
        with lock_path.open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        lock_observations.append(True)

    tokenmill.prepare(
        {
            "sources": {"rows": {"data": generate_rows()}},
            "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
            "output": {"path": tmp_path / "out"},
        }
    )
    assert lock_observations
    assert not lock_path.exists()


def test_job_is_rejected_if_only_the_lock_file_is_locked(rows, tmp_path):
    (tmp_path / "out").mkdir()
    with (tmp_path / "out/.tokenmill.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        with pytest.raises(tokenmill.UsageError, match="another job is writing"):
            prepare(tmp_path / "out", rows)
        assert (tmp_path / "out/.tokenmill.lock").exists()
    assert len(prepare(tmp_path / "out", rows)) == 3000


@pytest.mark.parametrize("limit_mib", [400, 1500])
def test_job_with_many_threads_succeeds_under_an_address_space_limit(rows, tmp_path, limit_mib):
    options = "--tokenizer", DEMO_DIRECTORY, "--output", tmp_path / "out", "--shard-size", 4096
    result = subprocess.run(
        build_cli_command("prepare", rows, *options, "--threads", 256),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit_mib << 20,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert len(tokenmill.Dataset(tmp_path / "out")) == 3000


def test_a_deeply_nested_value_can_be_read(tmp_path):
    nested = "[" * 1000 + "7" + "]" * 1000
    (tmp_path / "a.jsonl").write_text(f'{{"tree": {nested}}}\n')
    data = tokenmill.prepare(
        {
            "sources": {"rows": {"paths": tmp_path / "a.jsonl"}},
            "fields": {"tree": {"type": "value"}},
            "output": {"path": tmp_path / "out"},
        }
    )
    value = data[0]["tree"]
    for _ in range(1000):
        (value,) = value
    assert value == 7
    for options in ((), ("--json",), ("--html", tmp_path / "page.html")):
        output = run_cli("inspect", tmp_path / "out", "--row", 0, *options).stdout.decode()
        assert nested in "".join(output.split())
    run_cli("export", tmp_path / "out", "--format", "parquet", "--output", tmp_path / "a.parquet")


def test_a_very_long_row_is_shown_whole(tmp_path):
    document = "The mill turns.\n磨坊\x07 " * 20_000
    data = prepare(tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", [document]))
    output = run_cli("inspect", tmp_path / "out", "--row", 0).stdout.decode()
    assert document.replace("\x07", r"\x07") in output
    lines = run_cli("inspect", tmp_path / "out", "--row", 0, "--json").stdout.splitlines()
    assert len(lines) == 1
    assert json.loads(lines[0])["text"]["ids"] == data[0]["text"].tolist()


def test_llmc_has_no_tiny_last_file(rows, tmp_path):
    data = prepare(tmp_path / "out", rows)
    token_count = data.manifest["fields"]["text"]["counts"]["tokens"]
    max_tokens_per_file = (token_count - 3) // 3
    files = data.export("llmc", tmp_path / "a.bin", tokens_per_file=max_tokens_per_file)
    # The third int32 of an llm.c header is the file's token count.
    file_token_counts = [int(np.fromfile(file, "<i4", 3)[2]) for file in files]
    assert (len(file_token_counts), sum(file_token_counts), file_token_counts[:2]) == (
        4,
        token_count,
        [max_tokens_per_file] * 2,
    )
    assert min(file_token_counts) >= max_tokens_per_file // 2


def test_llmc_files_hold_100_million_tokens_by_default():
    assert tokenmill.Dataset.export.__kwdefaults__["tokens_per_file"] == 10**8
    assert b"100000000" in run_cli("export", "--help").stdout


@pytest.mark.parametrize("other_eos", ["none", "."])
def test_datasets_with_different_eos_are_not_mixed(rows, tmp_path, other_eos):
    datasets = [
        prepare(tmp_path / "a", rows),
        prepare(tmp_path / "b", rows, field={"eos": other_eos}),
    ]
    with pytest.raises(tokenmill.UsageError, match=r"ends documents with.*allow_mixed_eos"):
        tokenmill.Loader(datasets, length=16)
    report = tokenmill.Loader(datasets, length=16, allow_mixed_eos=True).report()
    assert [source["passes"] for source in report["sources"]] == [1, 1]


def test_mixing_requires_equal_vocabularies_but_not_equal_normalizers(rows, tmp_path):
    definition = json.loads((DEMO_DIRECTORY / "tokenizer.json").read_text())

    def prepare_with_tokenizer_changes(name, **changes):
        (tmp_path / f"{name}.json").write_text(json.dumps(definition | changes))
        return prepare(tmp_path / name, rows, tokenizer=tmp_path / f"{name}.json")

    plain, lowercase = (
        prepare_with_tokenizer_changes("plain"),
        prepare_with_tokenizer_changes("lower", normalizer={"type": "Lowercase"}),
    )
    assert len(tokenmill.Loader([plain, lowercase], length=16)) > 0
    vocab = definition["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    with pytest.raises(tokenmill.UsageError, match=rf'id {vocab["b"]} is "b" in one and "a"'):
        tokenmill.Loader([plain, prepare_with_tokenizer_changes("swapped")], length=16)
