"""Which sources and rows are held out."""

import gzip
import json
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from support import DEMO_DIRECTORY, read_stored_texts, write_jsonl

TEXT_FIELD = {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}}


def prepare_sources(directory, names, **validation):
    sources = {name: {"paths": write_jsonl(directory / f"{name}.jsonl", [name])} for name in names}
    output = {"path": directory / "out"}
    return tokenmill.prepare(
        {"sources": sources, "fields": TEXT_FIELD, "validation": validation, "output": output}
    )


@pytest.mark.parametrize(
    "name",
    ["valid", "validation", "val", "dev", "Validation", "DEV", "val_set", "dev2010", "ValData"],
)
def test_conventional_validation_name_is_held_out(tmp_path, name):
    data = prepare_sources(tmp_path, ["train", name])
    assert (read_stored_texts(data), read_stored_texts(data.validation)) == (["train"], [name])


def test_several_sources_are_held_out(tmp_path):
    names = ["val", "web", "test", "dev", "eval"]
    data = prepare_sources(tmp_path, names, source=["test", "eval"])
    assert read_stored_texts(data) == ["web"]
    assert read_stored_texts(data.validation) == ["val", "test", "dev", "eval"]


@pytest.mark.parametrize(
    "name",
    [
        "test",
        "eval",
        "Test",
        "test_set",
        "holdout",
        "valid_de",
        "wiki_test",
        "wiki-dev",
        "testset",
        "held_out",
    ],
)
def test_ambiguous_source_name_requires_an_explicit_split(tmp_path, name):
    names = ["wiki_train", name]
    with pytest.raises(tokenmill.UsageError, match=rf'"{name}".*validation\.source.*train_on'):
        prepare_sources(tmp_path, names)
    assert not (tmp_path / "out").exists()
    assert read_stored_texts(prepare_sources(tmp_path / "a", names, source=name).validation) == [
        name
    ]
    assert read_stored_texts(prepare_sources(tmp_path / "b", names, train_on=name)) == names


def test_other_names_are_trained_on(tmp_path):
    names = ["latest", "devices", "interval", "dev_docs", "unit_test"]
    data = prepare_sources(tmp_path, names, source="valid")
    assert (read_stored_texts(data), data.validation) == (names, None)


@pytest.mark.parametrize("name", ["test", "dev"])
def test_single_source_is_not_held_out(tmp_path, name):
    assert read_stored_texts(prepare_sources(tmp_path, [name])) == [name]


@pytest.mark.parametrize(
    ("names", "validation", "message"),
    [
        (["web", "dev"], {"train_on": "deev"}, 'there is no source "deev"'),
        (["web", "dev"], {"train_on": "dev", "source": "dev"}, "in both"),
        (["val", "dev"], {}, "add one to train on"),
    ],
)
def test_contradictory_options_are_rejected(tmp_path, names, validation, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        prepare_sources(tmp_path, names, **validation)


@pytest.mark.parametrize("training_path", ["data", "data/*.jsonl", "link.jsonl"])
@pytest.mark.parametrize("name", ["valid", "extra"])
def test_file_in_both_splits_is_rejected(tmp_path, training_path, name):
    write_jsonl(tmp_path / "data/web.jsonl", ["The mill"])
    held_out = write_jsonl(tmp_path / f"data/{name}.jsonl", ["Grain"])
    (tmp_path / "link.jsonl").symlink_to(held_out)
    sources = {"train": {"paths": tmp_path / training_path}, "valid": {"paths": held_out}}
    with pytest.raises(
        tokenmill.Error, match=rf"({name}|link)\.jsonl( is in both|: this held-out)"
    ):
        tokenmill.prepare(
            {"sources": sources, "fields": TEXT_FIELD, "output": {"path": tmp_path / "out"}}
        )


def prepare_by_key(path, fraction=0.3):
    return tokenmill.prepare(
        {
            "sources": {"rows": {"paths": path}},
            "fields": {"id": {"type": "value", "dtype": "int64"}, "key": {"type": "value"}},
            "validation": {"fraction": fraction, "by": "key"},
            "output": {"path": f"{path}.out"},
        }
    )


def write_rows(path, rows, **options):
    path.write_text("".join(json.dumps(row, **options) + "\n" for row in rows))
    return path


def test_object_key_gets_the_same_split_in_every_format(tmp_path):
    rows = [
        {
            "id": index,
            "key": {"user": index, "scores": [1, 0.5]} | ({"a": "x"} if index % 2 else {}),
        }
        for index in range(300)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    paths = [
        write_rows(tmp_path / "rows.jsonl", rows),
        write_rows(tmp_path / "sorted.jsonl", rows, sort_keys=True),
        tmp_path / "rows.parquet",
    ]
    first, *others = ([row["id"] for row in prepare_by_key(path).validation] for path in paths)
    assert 60 < len(first) < 120
    assert others == [first, first]


def test_split_by_a_label_gives_a_warning(tmp_path):
    rows = [{"id": index, "key": "ABCD"[index % 4]} for index in range(1200)]
    with pytest.warns(UserWarning, match=r"fraction is 0\.1, but (0|300|600) of 1200 rows"):
        prepare_by_key(write_rows(tmp_path / "labels.jsonl", rows), 0.1)
    rows = [{"id": index, "key": index // 4} for index in range(1200)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        prepare_by_key(write_rows(tmp_path / "groups.jsonl", rows), 0.1)


@pytest.mark.parametrize("training_name", ["wiki", "train"])
def test_source_name_with_a_test_suffix_requires_an_explicit_split(tmp_path, training_name):
    with pytest.raises(tokenmill.UsageError, match=r'"wiki_test".*train_on'):
        prepare_sources(tmp_path, [training_name, "wiki_test"])


def test_compressed_copy_in_the_other_split_is_rejected(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["The mill"])
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
    sources = {"train": {"paths": path}, "valid": {"paths": f"{path}.gz"}}
    with pytest.raises(tokenmill.UsageError, match=r"a\.jsonl is in both"):
        tokenmill.prepare(
            {"sources": sources, "fields": TEXT_FIELD, "output": {"path": tmp_path / "out"}}
        )


def test_one_json_file_can_hold_both_splits(tmp_path):
    (tmp_path / "a.json").write_text('{"train": [{"text": "a"}], "val": [{"text": "b"}]}')
    sources = {name: {"paths": tmp_path / "a.json", "row_path": name} for name in ("train", "val")}
    data = tokenmill.prepare(
        {"sources": sources, "fields": TEXT_FIELD, "output": {"path": tmp_path / "out"}}
    )
    assert (read_stored_texts(data), read_stored_texts(data.validation)) == (["a"], ["b"])


def test_holding_out_every_row_names_the_cause(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"id": index, "key": "A"} for index in range(20)])
    with pytest.raises(tokenmill.DataError, match=r"held out together.*validation\.by"):
        prepare_by_key(path, 0.999)
