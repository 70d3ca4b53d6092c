"""The CLI and the Python API give the same warnings."""

import json
import warnings

import pytest
import tokenmill
from support import DEMO_DIRECTORY, prepare, run_cli, write_jsonl


@pytest.fixture
def directory(tmp_path):
    """An input directory with a JSONL file, and a file of unknown format that is not read."""
    write_jsonl(tmp_path / "in/a.jsonl", [f"The mill turns {index}" for index in range(50)])
    (tmp_path / "in/b.dat").write_text("Grain")
    return tmp_path / "in"


@pytest.mark.parametrize("name", ["count", "encode", "prepare", "train", "check"])
def test_every_command_warns_once_of_unread_files(directory, tmp_path, name):
    recipe = {
        "sources": {"web": {"paths": "in"}},
        "fields": {"text": {"type": "text", "tokenizer": str(DEMO_DIRECTORY)}},
        "output": {"path": "out"},
    }
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    arguments = {
        "count": ("count", directory, "--tokenizer", DEMO_DIRECTORY),
        "encode": ("encode", directory, "--tokenizer", DEMO_DIRECTORY),
        "prepare": ("prepare", tmp_path / "recipe.yaml", "--part", "0/2"),
        "train": ("train", directory, "--vocab-size", 265, "--output", tmp_path / "t.json"),
        "check": ("config", "check", tmp_path / "recipe.yaml"),
    }
    lines = run_cli(*arguments[name]).stderr.decode().splitlines()
    assert len(lines) == 1
    assert lines[0].startswith("warning: 1 file(s)")
    assert str(directory / "b.dat") in lines[0]


def test_skipped_rows_warning_matches_in_cli_and_python(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"text": "The mill"}\n' + '{"body": "Grain"}\n' * 999)
    with pytest.warns(UserWarning, match="999 of 1000 rows were skipped") as caught:
        prepare(tmp_path / "out", path, on_error="skip")
    assert [(warning.filename.rpartition("/")[2], warning.category) for warning in caught] == [
        ("support.py", tokenmill.DataWarning)
    ]
    options = "--tokenizer", DEMO_DIRECTORY, "--output", tmp_path / "out", "--on-error", "skip"
    assert run_cli("prepare", path, *options).stderr.decode() == f"warning: {caught[0].message}\n"


def test_dropping_most_rows_gives_a_warning(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["The mill", *[""] * 999])
    with pytest.warns(UserWarning, match=r'999 of 1000 rows were dropped.*"empty"'):
        prepare(tmp_path / "out", path)


def test_training_warns_of_skipped_rows_and_a_short_vocabulary(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "The mill"}\n{"body": "Grain"}\n')
    recipe = {
        "sources": {"web": {"paths": tmp_path / "a.jsonl"}},
        "fields": {"text": {"type": "text"}},
        "output": {"path": tmp_path / "tokenizer.json"},
        "on_error": "skip",
    }
    with pytest.warns(UserWarning) as caught:
        tokenmill.train_tokenizer(recipe, 1000, holdout=0)
    skipped_rows_warning, small_vocab_warning = (str(warning.message) for warning in caught)
    assert skipped_rows_warning.startswith("1 bad row(s) were skipped")
    assert small_vocab_warning.startswith("the text has only enough for")


@pytest.mark.parametrize("format", ["jsonl", "parquet", "npy", "megatron", "llmc"])
def test_export_warns_of_omitted_validation_rows(directory, tmp_path, format):
    data = prepare(tmp_path / "out", directory / "a.jsonl", validation={"fraction": 0.3})
    with pytest.warns(UserWarning, match="the validation rows are not included") as caught:
        data.export(format, tmp_path / "a")
    result = run_cli("export", tmp_path / "out", "--format", format, "--output", tmp_path / "b")
    assert result.stderr.decode() == f"warning: {caught[0].message}\n"


def test_nanogpt_warns_only_without_validation_rows(directory, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = prepare(tmp_path / "split", directory / "a.jsonl", validation={"fraction": 0.3})
        data.export("nanogpt", tmp_path / "a")
    with pytest.warns(UserWarning, match=r"no val\.bin"):
        prepare(tmp_path / "whole", directory / "a.jsonl").export("nanogpt", tmp_path / "b")


def test_a_warning_can_be_made_an_error(directory, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match=r"b\.dat"):
            prepare(tmp_path / "out", directory)


@pytest.mark.parametrize(("name", "expected"), [("count", b"1\n"), ("encode", b"65\n")])
def test_count_and_encode_warn_of_skipped_rows(tmp_path, name, expected):
    (tmp_path / "a.jsonl").write_text('{"text": null}\n{"text": "a"}\n')
    arguments = name, tmp_path / "a.jsonl", "--tokenizer", DEMO_DIRECTORY
    assert b"--on-error skip" in run_cli(*arguments, status=1).stderr
    result = run_cli(*arguments, "--on-error", "skip")
    assert result.stdout == expected
    assert result.stderr.startswith(b"warning: 1 bad row(s) were skipped")
