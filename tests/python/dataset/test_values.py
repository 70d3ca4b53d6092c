"""The `value` field."""

import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
import tokenmill.records

FIELDS = {
    "id": {"dtype": "string"},
    "label": {"dtype": "int64"},
    "weight": {"dtype": "float32", "optional": True},
    "ids": {"dtype": "uint16", "list": True},
    "ok": {"dtype": "bool"},
    "note": {"dtype": "string", "optional": True},
}
ROWS = [
    {"id": "007", "label": -(2**63), "weight": 0.25, "ids": [1, 65535], "ok": True, "note": "é\n"},
    {"id": "NA", "label": 3, "weight": None, "ids": [], "ok": False, "note": None},
]


def prepare_values(tmp_path, name, content, fields, **recipe_options):
    """Write `content` to the file `name` and prepare it. If `content` is None, the file exists."""
    if content is not None:
        (tmp_path / name).write_text(content)
    return tokenmill.prepare(
        {
            "sources": {"rows": {"paths": tmp_path / name}},
            "fields": {key: {"type": "value", **options} for key, options in fields.items()},
            "output": {"path": tmp_path / "out"},
            **recipe_options,
        }
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(ROWS, indent=1)),
        (
            "a.csv",
            f'id,label,weight,ids,ok,note\n007,{-(2**63)},.25,"[1, 65535]",TRUE,"é\n"\n'
            "NA, 3.0,,[],0,\n",
        ),
        ("a.parquet", None),
    ],
)
def test_values_round_trip(name, content, tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    data = prepare_values(tmp_path, name, content, FIELDS)
    assert [row | {"ids": row["ids"].tolist()} for row in data] == ROWS
    assert data.verify() == []
    data.export("jsonl", tmp_path / "b.jsonl")
    assert list(map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())) == ROWS
    data.export("parquet", tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet").to_pylist() == ROWS


def test_json_keeps_every_digit_key_order_and_nan(tmp_path):
    value = '{"z": 340282366920938463463374607431768211455, "a": [NaN, 0.10, "\\"}"], "m": null}'
    data = prepare_values(
        tmp_path,
        "a.jsonl",
        f'{{"k\\"": "}}", "o": {{"v": {value}}}}}',
        {"v": {"column": "o.v"}, "w": {"optional": True}},
    )
    assert list(data[0]["v"]) == ["z", "a", "m"]
    assert data[0]["v"]["z"] == 2**128 - 1
    assert math.isnan(data[0]["v"]["a"][0])
    assert data[0]["w"] is None


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        ({"dtype": "int32"}, "2147483648", 'holds "2147483648", which is not int32'),
        ({"dtype": "int64"}, "1.5", "which is not int64"),
        ({"dtype": "int64"}, "null", "holds null.*optional=true"),
        ({"dtype": "int64"}, "[1]", "list=true"),
        ({"dtype": "uint16", "list": True}, "[1, -1]", 'holds "-1", which is not a list of uint16'),
        ({"dtype": "uint16", "list": True}, "[[1]]", "not a list of uint16"),
        ({"dtype": "float32"}, "1e39", "which is not float32"),
        ({"dtype": "string"}, "7", "holds 7, not a string"),
        ({"column": "w"}, "7", 'no key "w"'),
    ],
)
def test_value_that_does_not_match_dtype_is_rejected(options, value, message, tmp_path):
    with pytest.raises(tokenmill.DataError, match=f"a.jsonl:1: .*{message}"):
        prepare_values(tmp_path, "a.jsonl", f'{{"v": {value}}}', {"v": options})


@pytest.mark.parametrize(
    ("dtype", "make_value"), [("int64", lambda n: n), ("json", lambda n: f"é{n}")]
)
def test_value_gets_the_same_split_in_every_format(dtype, make_value, tmp_path):
    files = {
        "a.jsonl": "".join(json.dumps({"u": make_value(n)}) + "\n" for n in range(200)),
        "a.csv": "u\n" + "".join(f"{make_value(n)}\n" for n in range(200)),
    }
    training_splits = []
    for name, content in files.items():
        (directory := tmp_path / name).mkdir()
        training_splits.append(
            list(
                prepare_values(
                    directory,
                    name,
                    content,
                    {"u": {"dtype": dtype}},
                    validation={"fraction": 0.2, "by": "u"},
                )
            )
        )
    assert training_splits[0] == training_splits[1]
    assert 140 < len(training_splits[0]) < 180


def test_skipped_row_is_removed_from_all_fields_and_saved_to_rejects(tmp_path):
    fields = {"a": {"dtype": "int32", "list": True}, "b": {}}
    data = prepare_values(
        tmp_path, "a.jsonl", '{"a": [1, "x"], "b": 1}\n{"a": [2], "b": 2}', fields, on_error="skip"
    )
    assert [(row["a"].tolist(), row["b"]) for row in data] == [([2], 2)]
    reject = json.loads((tmp_path / "out/rejects-00000.jsonl").read_text())
    assert json.loads(reject["row"]) == {"a": [1, "x"], "b": 1}


@pytest.mark.parametrize(
    ("values", "expected"),
    [([{"a": [1]}, None], None), ([1, "a"], ["1", '"a"']), ([1.5, True], ["1.5", "true"])],
)
def test_json_values_export_to_parquet_as_text_unless_they_share_a_type(values, expected, tmp_path):
    data = prepare_values(
        tmp_path, "a.json", json.dumps([{"v": value} for value in values]), {"v": {}}
    )
    data.export("parquet", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["v"].to_pylist() == (expected or values)


def test_exported_json_has_no_bare_nan_or_infinity(tmp_path):
    row = r'{"v": {"NaN": [NaN, -Infinity, "\\", "\"Infinity"]}, "w": [Infinity, NaN, -1.5]}'
    data = prepare_values(
        tmp_path, "a.jsonl", row, {"v": {}, "w": {"dtype": "float32", "list": True}}
    )
    data.export("jsonl", tmp_path / "b.jsonl")
    assert json.loads((tmp_path / "b.jsonl").read_text(), parse_constant=pytest.fail) == {
        "v": {"NaN": [None, "-Infinity", "\\", '"Infinity']},
        "w": ["Infinity", None, -1.5],
    }


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_single_column_with_delimiters_round_trips(format, tmp_path):
    values = ["a;b", "c;d", "e|f", "g,h", "i\tj", " ", "k l"]

    def prepare_strings(source, name):
        fields = {"v": {"type": "value", "dtype": "string"}}
        output = {"path": tmp_path / name}
        return tokenmill.prepare({"sources": {"a": source}, "fields": fields, "output": output})

    (path,) = prepare_strings({"data": values}, "first").export(format, tmp_path / f"a.{format}")
    assert [row["v"] for row in prepare_strings({"paths": path}, "second")] == values
    assert tokenmill.records.read_table(path).keys.tolist() == values
