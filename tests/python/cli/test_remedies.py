"""Error messages name options by their keys, and the CLI replaces each key with its flag."""

import json

import click
import pytest
import tokenmill
from support import DEMO_DIRECTORY, prepare, run_cli, write_jsonl
from tokenmill.cli import cli, remedies


def select_command(name):
    context = click.Context(cli)
    context.invoked_subcommand = name
    remedies.select_subcommand(context)


@pytest.mark.parametrize(
    ("command_name", "key", "expected"),
    [
        ("prepare", "`overwrite`", "--overwrite"),
        ("prepare", "`overwrite=True`", "--overwrite"),
        ("prepare", "`format=csv`", "--format csv"),
        ("prepare", "`quoting=false`", "--no-quoting"),
        ("prepare", "`multiline_cells=true`", "--multiline-cells"),
        ("prepare", "`column`", "--text-key"),
        ("prepare", "`fraction`", "--validation"),
        ("count", "`tokenizer`", "--tokenizer"),
        ("export", "`format=parquet`", "--format parquet"),
    ],
)
def test_option_of_the_command_becomes_its_flag(command_name, key, expected):
    select_command(command_name)
    assert remedies.translate_options(f"set {key}, or stop") == f"set {expected}, or stop"


@pytest.mark.parametrize(
    ("command_name", "key"),
    [
        ("prepare", "`max_length=8`"),
        ("prepare", "`sources.web.format=csv`"),
        ("prepare", "`overwrite=false`"),
        ("prepare", "`git lfs pull`"),
        ("verify", "`overwrite`"),
    ],
)
def test_other_backticked_text_is_unchanged(command_name, key):
    select_command(command_name)
    assert remedies.translate_options(f"set {key}") == f"set {key}"


def test_rerun_with_other_options_names_overwrite_for_each_front_end(tmp_path):
    source, output = write_jsonl(tmp_path / "a.jsonl", ["The mill"]), tmp_path / "out"
    prepare(output, source)

    arguments = (
        "prepare",
        source,
        "--tokenizer",
        DEMO_DIRECTORY,
        "--output",
        output,
        "--eos",
        "none",
    )
    message = run_cli(*arguments, status=2).stderr.decode()
    assert "--overwrite" in message
    assert "`overwrite`" not in message

    with pytest.raises(tokenmill.UsageError, match="`overwrite`") as raised:
        prepare(output, source, field={"eos": "none"})
    assert "--overwrite" not in str(raised.value)


def test_recipe_file_keeps_its_keys_and_translates_run_options(tmp_path):
    source, output = tmp_path / "a.jsonl", tmp_path / "out"
    source.write_text('{"body": "The mill"}\n')
    recipe = {
        "sources": {"input": {"paths": [str(source)]}},
        "fields": {"text": {"type": "text", "tokenizer": str(DEMO_DIRECTORY)}},
        "output": {"path": str(output)},
    }
    recipe_path = tmp_path / "recipe.yaml"
    recipe_path.write_text(json.dumps(recipe))

    flags = "--tokenizer", DEMO_DIRECTORY, "--output", tmp_path / "from_flags"
    assert b"--text-key" in run_cli("prepare", source, *flags, status=1).stderr
    message = run_cli("prepare", recipe_path, status=1).stderr.decode()
    assert "`column`" in message
    assert "--text-key" not in message

    arguments = "prepare", recipe_path, "fields.text.column=body", "--output", tmp_path / "valid"
    run_cli(*arguments)
    assert b"--overwrite" in run_cli(*arguments, "fields.text.eos=none", status=2).stderr


def test_recipe_file_gets_a_remedy_in_yaml_syntax(tmp_path):
    source = tmp_path / "a.json"
    source.write_text('{"data": [{"text": "The mill"}]}')
    recipe = {
        "sources": {"input": {"paths": [str(source)]}},
        "fields": {"text": {"type": "text", "tokenizer": str(DEMO_DIRECTORY)}},
        "output": {"path": str(tmp_path / "out")},
    }
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    assert b"`row_path: data`" in run_cli("prepare", tmp_path / "recipe.yaml", status=1).stderr
