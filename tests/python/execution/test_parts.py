"""A job divided among processes, with `--part I/N` or on the workers of a cluster."""

import gzip
import json
import subprocess

import pytest
import tokenmill
from clusters import SequentialCluster
from support import DEMO_DIRECTORY, build_cli_command, read_directory_files, run_cli, write_jsonl
from tokenmill import _core, pipeline
from tokenmill._run import create_run_options


@pytest.fixture
def job_arguments(tmp_path):
    """Write a single-process reference to "whole", and return the same command for "out"."""
    rows = write_jsonl(tmp_path / "rows.jsonl", [f"sack number {n}" for n in range(300)])
    arguments = "prepare", rows, "--tokenizer", DEMO_DIRECTORY, "--shard-size", 1024, "--output"
    run_cli(*arguments, tmp_path / "whole")
    return *arguments, tmp_path / "out"


@pytest.mark.parametrize("part_numbers", [[0, 1, 2], [3, 2, 1], [1, 1, 0, 0, 2, 2]])
def test_concurrent_parts_match_single_machine_output(part_numbers, job_arguments, tmp_path):
    processes = [
        subprocess.Popen(build_cli_command(*job_arguments, "--part", f"{part}/3"))
        for part in part_numbers
    ]
    assert {process.wait() for process in processes} == {0}
    assert not (tmp_path / "out/manifest.json").exists()
    run_cli(*job_arguments, "--finish")
    run_cli(*job_arguments, "--part", "0/3")
    assert read_directory_files(tmp_path / "out") == read_directory_files(tmp_path / "whole")


def test_finish_reports_missing_shards(job_arguments, tmp_path):
    assert b"no part has run" in run_cli(*job_arguments, "--finish", status=1).stderr
    assert b"3 of 9 shards" in run_cli(*job_arguments, "--part", "0/3").stdout
    run_cli(*job_arguments, "--part", "2/3")
    (tmp_path / "out/text-00007.bin").write_bytes(b"cut")
    message = run_cli(*job_arguments, "--finish", status=1).stderr
    assert b"4 of 9 shards are missing or incomplete (3, 4, 5, 7)" in message
    run_cli(*job_arguments)
    assert read_directory_files(tmp_path / "out") == read_directory_files(tmp_path / "whole")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--part", "4/3"], "no part 4/3"),
        (["--part", "0/0"], "no part 0/0"),
        (["--part", "one"], "expected I/N"),
        (["--part", "1/3", "--overwrite"], "remove each other's"),
        (["--part", "1/3", "--finish"], "cannot be combined with --part"),
        (["--part", "1/3", "--engine", "ray"], "cannot be combined with --engine ray"),
        (["--part", "1/3", "--eos", "none"], "other options"),
        (["--address", "127.0.0.1:1"], "--address requires --engine ray"),
    ],
)
def test_invalid_part_options_are_rejected(flags, message, job_arguments):
    run_cli(*job_arguments, "--part", "0/3")
    assert message in run_cli(*job_arguments, *flags, status=2).stderr.decode()


def prepare_on_cluster(cluster, recipe, directory):
    """Prepare `recipe` on `cluster`, or locally if it is None, and return the output's files."""
    loaded_recipe, host = pipeline.load_recipe(
        recipe | {"output": {"path": directory, "shard_size": 1024}}
    )
    _core.prepare(loaded_recipe, create_run_options(host, 0, cluster=cluster))
    return read_directory_files(directory)


CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Ho"}]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|endoftext|>{% endfor %}"


@pytest.mark.parametrize("kind", ["text", "chat", "words", "noisy words", "features"])
def test_workers_match_single_machine_output(kind, tmp_path):
    rows = [
        {
            "src": f"w{n % 37} w{n} x",
            "tgt": f"v{n % 11} w{n % 5}",
            "messages": CHAT,
            "a": n if n % 7 else None,
        }
        for n in range(200)
    ]
    sources = {name: {"paths": tmp_path / f"{name}.jsonl"} for name in ("one", "two", "valid")}
    for source in sources.values():
        source["paths"].write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "t.jinja").write_text(TEMPLATE)
    words = {"type": "words", "n_sample": -1, "share_vocab": True, "profile": "v3"}
    field = {
        "text": {"type": "text", "column": "src", "tokenizer": DEMO_DIRECTORY},
        "chat": {
            "type": "chat",
            "column": "messages",
            "tokenizer": DEMO_DIRECTORY,
            "template": tmp_path / "t.jinja",
        },
        "words": words,
        "noisy words": words | {"transforms": ["tokendrop"]},
        "features": {
            "type": "features",
            "columns": ["a"],
            "missing_fill": True,
            "missing_fill_method": "mean",
        },
    }[kind]
    recipe = {"sources": sources, "fields": {"x": field}}
    assert prepare_on_cluster(SequentialCluster(), recipe, tmp_path / "out") == prepare_on_cluster(
        None, recipe, tmp_path / "one"
    )


def test_distributed_training_matches_local_training(tmp_path):
    rows = write_jsonl(tmp_path / "a.jsonl", [f"sack number {n}" for n in range(900)] + [1])
    results = []
    for cluster in None, SequentialCluster():
        loaded_recipe, host = pipeline.load_recipe(
            {
                "sources": {"a": {"paths": rows}},
                "fields": {"text": {"type": "text"}},
                "output": {"path": tmp_path / "t.json", "shard_size": 1024},
                "on_error": "skip",
            }
        )
        template = _core.TokenizerTemplate("Unigram", [])
        template.configure('{"vocab_size": 400, "holdout": 0.1}')
        report = _core.train_tokenizer(
            loaded_recipe, template, create_run_options(host, 0, overwrite=True, cluster=cluster)
        )
        results.append((json.loads(report), (tmp_path / "t.json").read_bytes()))
    assert results[0] == results[1]
    assert results[1][0]["dropped"] == {"bad": 1}


def make_text_recipe(*paths):
    return {
        "sources": {"a": {"paths": paths}},
        "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
    }


def test_a_compressed_file_is_not_read_again_for_each_shard(tmp_path):
    plain = write_jsonl(tmp_path / "a.jsonl", [str(n * n * 7919) for n in range(400)])
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    prepare_on_cluster(
        cluster := SequentialCluster(),
        make_text_recipe(plain, tmp_path / "b.jsonl.gz"),
        tmp_path / "out",
    )
    # A task is a range of units, one unit for each shard. The gzip file is the last task.
    *single_unit_tasks, (begin, end) = cluster.tasks
    assert single_unit_tasks == [(unit, unit + 1) for unit in range(begin)]
    assert end - begin > 5


def test_a_worker_with_another_tokenizer_writes_nothing(tmp_path):
    other = tokenmill.Tokenizer.from_file(DEMO_DIRECTORY)
    other.add_tokens(["sack"])
    other.save(tmp_path / "other.json")
    recipe = make_text_recipe(write_jsonl(tmp_path / "a.jsonl", ["sack"]))
    with pytest.raises(tokenmill.UsageError, match="not the driver's"):
        prepare_on_cluster(
            SequentialCluster(lambda _: str(tmp_path / "other.json")), recipe, tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


def test_pipe_input_is_rejected_with_parts(tmp_path):
    arguments = "prepare", "-", "--tokenizer", DEMO_DIRECTORY, "--output", tmp_path, "--part", "0/2"
    assert b"cannot read a pipe" in run_cli(*arguments, stdin=b"text", status=2).stderr
