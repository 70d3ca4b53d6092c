"""The Parquet export's typed JSON columns and extra columns."""

import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill


def prepare_json_texts(tmp_path, texts):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"v": {text}}}\n' for text in texts))
    return tokenmill.prepare(
        {
            "sources": {"rows": {"paths": tmp_path / "a.jsonl"}},
            "fields": {"v": {"type": "value", "optional": True}},
            "output": {"path": tmp_path / "out"},
        }
    )


def export_table(data, tmp_path, **options):
    data.export("parquet", tmp_path / "a.parquet", overwrite=True, **options)
    return pq.read_table(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "texts",
    [
        ["null"],
        ["true", "null", "false"],
        [str(2**63 - 1), str(-(2**63))],
        [str(2**53), "0.5", "-Infinity", "1E3", "1e-400"],
        [r'"é\n\ud83d\ude00\\"', '""', "null"],
        ["[]", "[null]"],
        ["[[1], []]", "null", "[null, [2.5]]"],
        ['{"b": 1, "a": {"c": "x"}}', "{}", "null", '{"d": [true], "b": 0.5}'],
        ['{"a": "x", "b": 1, "a": 2}'],
    ],
    ids=str,
)
def test_json_column_has_the_type_that_pyarrow_infers(texts, tmp_path):
    data = prepare_json_texts(tmp_path, texts)
    expected = pa.array(map(json.loads, texts))
    assert export_table(data, tmp_path)["v"].combine_chunks().equals(expected)
    assert export_table(data, tmp_path, limit=0)["v"].type == expected.type


@pytest.mark.parametrize(
    "texts",
    [
        ["1", "true"],
        ["[1]", '{"a":1}'],
        ['[1,"a"]'],
        [str(2**63)],
        [str(2**53 + 1), "0.5"],
        ['{"a":{}}'],
        [r'{"a\u0000b":1}'],
        ["[" * 63 + "]" * 63],
        ['{"is_true":0.5}', '{"a":1}'],
    ],
    ids=lambda texts: str(texts)[:40],
)
def test_json_column_without_a_common_type_is_text(texts, tmp_path):
    assert export_table(prepare_json_texts(tmp_path, texts), tmp_path)["v"].to_pylist() == texts


def test_extra_columns_keep_their_types_and_can_be_selected(tmp_path):
    data = prepare_json_texts(tmp_path, ["1", "2", "3"])
    dates = [None, datetime.date(2020, 1, 2), datetime.date(2020, 1, 3)]
    extra = {"date": dates, "p": np.arange(6, dtype="float32").reshape(3, 2)}
    table = export_table(data, tmp_path, extra=extra, columns=["p", "date", "v"], limit=2)
    assert list(table.to_pydict().items()) == [
        ("p0", [0, 2]),
        ("p1", [1, 3]),
        ("date", dates[:2]),
        ("v", [1, 2]),
    ]
    assert table["p0"].type == pa.float32()
    with pytest.raises(tokenmill.UsageError, match='"p" has 2 rows, and the table 3'):
        export_table(data, tmp_path, extra={"p": np.zeros((2, 2))})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pack": 0}, "`pack` must be an integer from 1 to 2147483647, got 0"),
        ({"pack": 8, "limit": 1}, "`pack` cannot be combined with `limit`$"),
        ({"limit": -5}, "`limit` must be an integer from -1 .*, got -5"),
        ({"limit": 1.5}, "`limit` must be an integer from -1 .*, got 1.5"),
        ({"extra": [1, 2]}, "`extra` must map column names to values, got a list"),
        ({"extra": {"p": [1, "a"]}}, "no Parquet type holds the column 'p'"),
        ({"extra": {"p": [1, 2**70]}}, "no Parquet type holds the column 'p'"),
        ({"extra": {"p": [[1], [2, 3]]}}, "the rows of 'p' differ in length"),
    ],
)
def test_invalid_option_is_named_and_writes_no_file(tmp_path, options, message):
    data = prepare_json_texts(tmp_path, ["1", "2"])
    with pytest.raises(tokenmill.UsageError, match=message):
        export_table(data, tmp_path, **options)
    assert not (tmp_path / "a.parquet").exists()
