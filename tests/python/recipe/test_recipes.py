"""Recipes in YAML, and what is derived from their options."""

import json
import shutil

import jsonschema
import pytest
import tokenmill
import yaml
from support import (
    DEMO_DIRECTORY,
    prepare,
    read_directory_files,
    read_stored_texts,
    run_cli,
    write_jsonl,
)

RECIPE = """\
sources:
  web: {paths: ["data/*.jsonl"]}
fields:
  text: {type: text, tokenizer: tok}
output: {path: out}
"""


@pytest.fixture
def recipe(tmp_path):
    directory = tmp_path / "[v2] job"
    write_jsonl(directory / "data/a.jsonl", [f"sack {n}" for n in range(300)])
    shutil.copytree(DEMO_DIRECTORY, directory / "tok")
    (directory / "r.yaml").write_text(RECIPE)
    return directory / "r.yaml"


def test_paths_are_relative_to_the_recipe_and_overrides_to_the_working_directory(
    recipe, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert tokenmill.prepare(recipe).path == str(recipe.parent / "out")
    data = tokenmill.prepare(
        recipe, ["output.path=here", "fields.text.eos=none", "output.shard_size=0x400"]
    )
    assert data.path == str(tmp_path / "here")
    assert data.manifest["fields"]["text"]["eos"] is None
    assert len(data.manifest["shards"]) > 1
    monkeypatch.chdir(recipe.parent)
    assert b"300 kept" in run_cli("prepare", "r.yaml").stdout
    run_cli("prepare", "r.yaml", "--output", "b", "on_error=skip", "--threads", 1)
    assert tokenmill.Dataset("b").manifest["recipe"]["on_error"] == "skip"


def test_anchors_merge_keys_and_crlf_are_supported(recipe):
    text = RECIPE.replace("text: {", "text: &t {").replace(
        "output", "  again: {<<: *t, column: text, eos: none}\noutput"
    )
    recipe.write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    row = tokenmill.prepare(recipe)[0]
    assert row["again"].tolist() == row["text"][:-1].tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "tokenizer:",
            "tokeniser:",
            r'r.yaml:4:22: fields.text.tokeniser: unknown option \(did you mean "tokenizer"',
        ),
        ("output:", "outptu:", r'r.yaml:5:1: outptu: .*did you mean "output"'),
        ("type: text", "type: txt", r'r.yaml:4:16: fields.text.type: .*did you mean "text"'),
        (
            "path: out",
            "path: out, shard_size: big",
            r"r.yaml:5:33: output.shard_size: expected a non-negative integer",
        ),
        ("tok}", "tok, eos: zzz}", r'r.yaml:4:43: fields.text.eos: .*no token "zzz"'),
        (", tokenizer: tok", "", r"r.yaml:4:9: fields.text: .*no tokenizer"),
        ("output: {path: out}", "output: {path: a}\noutput: {path: b}", r"r.yaml:6:1: .*twice"),
        ("{path: out}", "{path: out", r"r.yaml:\d+:\d+: invalid YAML"),
        ("output: {path: out}", "", "output.path is missing"),
        (RECIPE, "# nothing", "is empty"),
    ],
)
def test_recipe_error_reports_its_location(recipe, old, new, message):
    recipe.write_text(RECIPE.replace(old, new))
    with pytest.raises(tokenmill.UsageError, match=message):
        tokenmill.prepare(recipe)
    assert not (recipe.parent / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["output.pth=x"],
            'override "output.pth=x": output.pth: unknown option (did you mean "path"',
        ),
        (["more.jsonl"], "key.path=value"),
        (["output.path.x=1"], "no keys under it"),
        (["--eos", "none"], "pass fields.NAME.eos=VALUE"),
    ],
)
def test_invalid_override_is_rejected(recipe, arguments, message):
    assert message in run_cli("prepare", recipe, *arguments, status=2).stderr.decode()


def test_check_tries_the_first_rows_and_writes_nothing(recipe):
    assert b"300 kept" in run_cli("config", "check", recipe).stdout
    assert (
        b'a.jsonl:1: no key "body"'
        in run_cli("config", "check", recipe, "fields.text.column=body", status=1).stderr
    )
    run_cli("config", "check", recipe, "fields.text.column=body", "on_error=skip", status=1)
    assert not (recipe.parent / "out").exists()


@pytest.mark.parametrize("kind", ["text", "table"])
def test_recipe_template_is_documented_valid_and_runs(kind, recipe):
    template_path = recipe.with_name("starter.yaml")
    run_cli("config", "init", kind, "--output", template_path)
    run_cli("config", "init", kind, "--output", template_path, status=2)
    assert tokenmill.config.lint(template_path.read_text()) == []
    jsonschema.validate(
        yaml.safe_load(template_path.read_text()), json.loads(run_cli("config", "schema").stdout)
    )
    (recipe.parent / "data/a.csv").write_text("id,text,label\n007,sack 0,1\n")
    assert (
        read_stored_texts(
            tokenmill.prepare(template_path, [f"fields.text.tokenizer={DEMO_DIRECTORY}"])
        )[0]
        == "sack 0"
    )


def test_schema_rejects_the_same_recipes_as_the_parser():
    schema = jsonschema.Draft7Validator(json.loads(run_cli("config", "schema").stdout))
    assert schema.is_valid(yaml.safe_load(RECIPE))
    for old, new in [
        ("tokenizer", "tokeniser"),
        ("type: text", "type: value"),
        ("path: out", "path: 1"),
    ]:
        assert not schema.is_valid(yaml.safe_load(RECIPE.replace(old, new)))


def prepare_split(tmp_path, name, documents, **options):
    """Return the dataset, its training texts and its validation texts."""
    path = write_jsonl(tmp_path / f"{name}.jsonl", documents)
    data = prepare(tmp_path / name, path, validation={"fraction": 0.2} | options, shard_size=4096)
    return data, read_stored_texts(data), read_stored_texts(data.validation)


def test_split_depends_on_content_and_seed(tmp_path):
    documents = [f"sack {n}" for n in range(1000)]
    data, train, held_out = prepare_split(tmp_path, "a", documents)
    assert sorted(train + held_out) == sorted(documents)
    assert 150 < len(held_out) < 250
    assert data.manifest["rows"] == {
        "read": 1000,
        "kept": len(train),
        "dropped": {"validation": len(held_out)},
    }
    assert [
        documents[data.validation.origin(row).line - 1] for row in range(len(held_out))
    ] == held_out
    assert prepare_split(tmp_path, "b", documents[::-1] * 2)[2] == held_out[::-1] * 2
    assert prepare_split(tmp_path, "c", documents, seed=1)[2] != held_out
    assert data.verify() == []


def test_overwrite_clears_the_validation_rows(tmp_path):
    prepare_split(tmp_path, "a", [f"sack {n}" for n in range(100)])
    prepare(tmp_path / "a", tmp_path / "a.jsonl", overwrite=True)
    prepare(tmp_path / "b", tmp_path / "a.jsonl")
    assert read_directory_files(tmp_path / "a") == read_directory_files(tmp_path / "b")
