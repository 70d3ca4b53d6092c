"""When a job accepts the output that another release of tokenmill wrote for the same recipe.

The job record, job.json, has a revision number for the input readers, each field and the split. A
bug fix that changes results increments the revision, and a missing revision is 1.
"""

import json

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    get_tokenizer_path,
    read_directory_files,
    recompute_checksum,
    run_cli,
    write_jsonl,
)

DOCUMENTS = [f"The mill turns {index} times." for index in range(200)]


@pytest.fixture
def recipe(tmp_path):
    return {
        "sources": {"web": {"paths": str(write_jsonl(tmp_path / "web.jsonl", DOCUMENTS))}},
        "fields": {"text": {"type": "text", "tokenizer": str(DEMO_DIRECTORY)}},
        "validation": {"fraction": 0.1},
        "output": {"path": str(tmp_path / "out"), "shard_size": 2048},
    }


def edit_record(directory, edit):
    """Rewrite the job record and the receipts, as another release would have written them."""
    record = json.loads((directory / "job.json").read_text())
    old_id = record["id"]
    edit(record)
    text = recompute_checksum(json.dumps(record, indent=2), "id")
    (directory / "job.json").write_text(text)
    for receipt in directory.glob("receipt-*.json"):
        receipt.write_text(
            recompute_checksum(receipt.read_text().replace(old_id, json.loads(text)["id"]))
        )


def downgrade_record(record):
    """Remove the options and revisions that an earlier release did not write."""
    del record["options"]["sources"]["web"]["quoting"]
    del record["options"]["fields"]["text"]["keep_empty"]
    record["options"]["validation"] = {"fraction": 0.1, "source": "valid"}
    record.pop("revisions", None)


def test_finished_output_without_newer_options_is_kept(recipe, tmp_path):
    tokenmill.prepare(recipe)
    edit_record(tmp_path / "out", downgrade_record)
    before = read_directory_files(tmp_path / "out")
    assert len(tokenmill.prepare(recipe)) > 150
    assert read_directory_files(tmp_path / "out") == before


@pytest.mark.parametrize("in_parts", [False, True])
def test_unfinished_job_without_newer_options_resumes(recipe, tmp_path, in_parts):
    tokenmill.prepare_part(recipe, part=0, parts=2)
    edit_record(tmp_path / "out", downgrade_record)
    modified_time = (tmp_path / "out/text-00000.bin").stat().st_mtime_ns
    if in_parts:
        tokenmill.prepare_part(recipe, part=1, parts=2)
    data = (tokenmill.finish_parts if in_parts else tokenmill.prepare)(recipe)
    assert (tmp_path / "out/text-00000.bin").stat().st_mtime_ns == modified_time
    assert data.verify() == []
    expected = tokenmill.prepare(recipe | {"output": recipe["output"] | {"path": tmp_path / "new"}})
    assert data.manifest["shards"] == expected.manifest["shards"]


def test_absent_option_differs_from_a_value_that_is_not_the_default(recipe, tmp_path):
    tokenmill.prepare(recipe)
    edit_record(tmp_path / "out", downgrade_record)
    recipe["fields"]["text"]["keep_empty"] = True
    with pytest.raises(
        tokenmill.UsageError, match=r"fields\.text\.keep_empty was false, and is now true"
    ):
        tokenmill.prepare(recipe)


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record["options"]["fields"]["text"].update(future_option=1),
        lambda record: record.update(revisions={"fields.text": 99}),
    ],
    ids=["option", "revision"],
)
def test_job_of_a_newer_release_is_rejected(recipe, tmp_path, edit):
    tokenmill.prepare_part(recipe, part=0, parts=2)
    edit_record(tmp_path / "out", edit)
    with pytest.raises(tokenmill.UsageError, match="a newer version of tokenmill"):
        tokenmill.prepare(recipe)
    assert tokenmill.prepare(recipe, overwrite=True).verify() == []


def test_changed_split_key_rejects_resuming_but_keeps_a_finished_output(recipe, tmp_path):
    recipe["fields"]["key"] = {"type": "value", "column": "text"}
    recipe["validation"]["by"] = "key"
    tokenmill.prepare_part(recipe, part=0, parts=2)
    edit_record(tmp_path / "out", lambda record: record.pop("revisions", None))
    with pytest.raises(tokenmill.UsageError, match=r"earlier version.*validation.*key order"):
        tokenmill.prepare(recipe)
    row_count = len(tokenmill.prepare(recipe, overwrite=True))
    edit_record(tmp_path / "out", lambda record: record.pop("revisions", None))
    assert len(tokenmill.prepare(recipe)) == row_count


def test_changed_field_revision_rejects_the_job_but_the_output_opens(tmp_path):
    messages = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": messages}))
    recipe = {
        "sources": {"rows": {"paths": tmp_path / "a.jsonl"}},
        "fields": {"chat": {"type": "chat", "tokenizer": get_tokenizer_path("qwen3").parent}},
        "output": {"path": tmp_path / "out"},
    }
    tokenmill.prepare(recipe)
    edit_record(tmp_path / "out", lambda record: record.pop("revisions", None))
    with pytest.raises(tokenmill.UsageError, match=r"earlier version.*fields\.chat.*`overwrite`"):
        tokenmill.prepare(recipe)
    assert tokenmill.Dataset(tmp_path / "out").verify() == []


def test_changed_input_revision_rejects_the_job(recipe, tmp_path):
    write_jsonl(tmp_path / "in/lang=de/a.jsonl", DOCUMENTS)
    recipe["sources"]["web"]["paths"] = tmp_path / "in"
    recipe["fields"]["lang"] = {"type": "value", "optional": True}
    tokenmill.prepare(recipe)
    edit_record(tmp_path / "out", lambda record: record.pop("revisions", None))
    with pytest.raises(tokenmill.UsageError, match="Hive partitions are now columns"):
        tokenmill.prepare(recipe)


def test_output_that_trained_on_a_validation_source_is_rejected(recipe, tmp_path):
    recipe["sources"]["dev"] = {"paths": str(write_jsonl(tmp_path / "dev.jsonl", ["Flour"]))}
    recipe["validation"]["train_on"] = "dev"
    tokenmill.prepare(recipe)
    edit_record(tmp_path / "out", downgrade_record)
    assert tokenmill.prepare(recipe).manifest["sources"]["dev"]["rows"] == 1
    del recipe["validation"]["train_on"]
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    message = run_cli("prepare", tmp_path / "recipe.yaml", status=2).stderr.decode()
    assert 'validation.source was [], and is now ["dev"]' in message
    assert tokenmill.Dataset(tmp_path / "out").verify() == []
