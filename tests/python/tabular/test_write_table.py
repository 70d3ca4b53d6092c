"""`write_table`, and the formatting of single rows."""

import csv
import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import tokenmill
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from tables import FateVector, deserialize_case_value, load_record_cases
from tokenmill.records import (
    Instance,
    SparseVector,
    Table,
    flatten,
    header,
    read_table,
    row_cells,
    write_table,
)


@pytest.fixture
def write_to_text(tmp_path):
    def write_to_text(rows, schema=None, **options):
        write_table(rows, tmp_path / "out", schema=schema, overwrite=True, **options)
        return (tmp_path / "out").read_bytes().decode()

    return write_to_text


@pytest.mark.parametrize("case", load_record_cases("export"), ids=lambda case: case["id"])
def test_write_table_matches_spec_cases(case, write_to_text, tmp_path):
    case_input, expected = dict(case["input"]), case["expected"]
    rows = deserialize_case_value(case_input.pop("rows"))
    if "error" in expected:
        with pytest.raises(tokenmill.DataError, match=f'"{expected["key"]}".*{expected["error"]}'):
            write_to_text(rows, **case_input)
        assert not list(tmp_path.iterdir())
        return
    assert write_to_text(rows, **case_input) == expected["text"]
    lines = list(
        csv.reader(io.StringIO(expected["text"]), delimiter=case_input.get("delimiter", ","))
    )
    assert header(rows=rows, **case_input) == lines[0]
    assert len(rows) != 1 or row_cells(*rows[0], **case_input) == lines[1]


@pytest.mark.parametrize("case", load_record_cases("flatten"), ids=lambda case: case["id"])
def test_flatten_matches_spec_cases(case):
    actual = [
        flatten(value, case["input"]["delimiter"])
        for value in deserialize_case_value(case["input"]["values"])
    ]
    assert actual == [(entry["text"], entry["extra_columns"]) for entry in case["expected"]]


@given(st.lists(st.floats() | st.floats(width=32) | st.integers(), min_size=1))
def test_numbers_are_printed_as_python_does(numbers):
    assert flatten(numbers)[0] == ",".join(map(repr, numbers))


cell_texts = st.text(st.sampled_from('ab7,;\t|"\r\n =-#é'), max_size=6)


@settings(max_examples=200)
@given(
    names=st.lists(cell_texts.map(lambda word: f"a{word}z"), min_size=2, max_size=2, unique=True),
    rows=st.lists(
        st.tuples(
            cell_texts, cell_texts, st.integers(-(2**63), 2**63 - 1), st.floats(), st.floats()
        ),
        max_size=5,
    ),
    delimiter=st.sampled_from(",;\t|"),
)
def test_write_then_read_round_trips(tmp_path_factory, names, rows, delimiter):
    path = tmp_path_factory.mktemp("identity") / "a.csv"
    schema = {"sid": "id", "match_id_name": "match", "label_name": "y", "header": names}
    pairs = [
        (key, Instance(inst_id=match, label=label, features=features))
        for key, match, label, *features in rows
    ]
    write_table(pairs, path, schema, delimiter=delimiter, raw_text=True)
    table = read_table(path, with_label=True, with_match_id=True, delimiter=delimiter)
    assert table.schema == schema
    assert repr(
        [(key, row.inst_id, row.label, *row.features.tolist()) for key, row in table]
    ) == repr(rows)
    write_table(table, second_path := path.with_name("b.csv"), delimiter=delimiter, raw_text=True)
    assert second_path.read_bytes() == path.read_bytes()


def test_supported_row_types_are_written(write_to_text):
    fate_instance = SimpleNamespace(
        inst_id="", label=np.int8(0), weight=None, features=FateVector([(1, np.float32(0.5))], 2)
    )
    assert write_to_text({"k": fate_instance}) == "sid,inst_id,label,x0,x1\nk,,0,0,0.5\n"
    rows = [
        (1, (1, None)),
        (2, scipy.sparse.csr_matrix([[0, 3]])),
        (3, SparseVector([0], [2], 2)),
        (4, '"a,b",c'),
    ]
    assert write_to_text(rows, header=False) == '1,1,\n2,0,3\n3,2,0\n4,"a,b",c\n'
    assert write_to_text([("k", Instance(label=1))]) == "sid,label\nk,1\n"
    assert write_to_text([("k", "1,2")], {"label_name": "y", "header": "y,a"}) == "sid,y,a\nk,1,2\n"
    assert flatten(["a,b", 'c"'])[0] == '"a,b","c"""'
    for value in (np.zeros((1, 2)), [[1, 2]], Instance(features=[np.zeros(2)])):
        with pytest.raises(tokenmill.DataError, match=r'"k".*one dimension'):
            write_to_text([("k", value)])
    for use_out_of_range_index in (
        lambda: write_to_text([("k", FateVector([(2, 1)], 2))]),
        lambda: SparseVector([2], [1], 2),
    ):
        with pytest.raises(tokenmill.DataError, match="index_out_of_range"):
            use_out_of_range_index()


def test_an_iterator_is_streamed_and_its_first_rows_determine_the_columns(write_to_text):
    def generate_rows(weight):
        return (
            (row, Instance(features=[row], weight=weight if row == 9000 else None))
            for row in range(9001)
        )

    assert write_to_text(generate_rows(None)) == "sid,x0\n" + "".join(
        f"{row},{row}\n" for row in range(9001)
    )
    assert write_to_text(generate_rows(1), limit=2) == "sid,x0\n0,0\n1,1\n"
    with pytest.raises(tokenmill.DataError, match='"9000": it has a weight'):
        write_to_text(generate_rows(1))
    assert write_to_text(list(generate_rows(1))).endswith("\n8999,,8999\n9000,1,9000\n")


def test_spreadsheet_formulas_are_escaped(tmp_path, write_to_text):
    rows, schema = (
        [("=1+1", ["-5", "-x", "@a,b", "\tc", -1.5])],
        {"header": ["+a", "b", "c", "d", "e"]},
    )
    assert write_to_text(rows, schema) == "sid,'+a,b,c,d,e\n'=1+1,-5,'-x,\"'@a,b\",'\tc,-1.5\n"
    assert write_table(rows, tmp_path / "a.tsv", schema) == (1, 5)
    assert (
        write_to_text(rows, schema, raw_text=True) == 'sid,+a,b,c,d,e\n=1+1,-5,-x,"@a,b",\tc,-1.5\n'
    )
    assert json.loads(write_to_text(rows, schema, format="jsonl"))["sid"] == "=1+1"
    with pytest.raises(tokenmill.UsageError, match="exists"):
        write_table(rows, tmp_path / "a.tsv", schema)


def test_array_backed_tables_round_trip(write_to_text, tmp_path):
    dense = np.array([[0, 1.5], [2, 0]], np.float32)
    table_arguments = {
        "keys": np.array(["007", "é"]),
        "labels": np.array([1, 0], np.uint8),
        "weights": [0.5, None],
    }
    schema = {"sid": "id", "label_name": "y", "header": ["a", "b"]}
    table = Table(np.asfortranarray(dense), **table_arguments, schema=schema)
    assert write_to_text(table) == "id,y,weight,a,b\n007,1,0.5,0.0,1.5\né,0,,2.0,0.0\n"
    assert (
        write_to_text(Table.from_arrow(pa.table(table), schema, weight="weight"))
        == write_to_text(table)
        == write_to_text(list(table), schema)
    )
    assert write_to_text(dense) == "sid,x0,x1\n0,0.0,1.5\n1,2.0,0.0\n"
    assert (
        write_to_text(pd.DataFrame({"k": ["a"], "n": [2**60], "t": ["x"]}))
        == f"k,n,t\na,{2**60},x\n"
    )
    sparse = Table(scipy.sparse.coo_array(dense), **table_arguments, schema=schema)
    assert write_to_text(sparse, columns=["b", "id"], limit=1) == "b,id\n1.5,007\n"
    assert sparse.to_arrow()["indices"].to_pylist() == [[1], [0]]
    scores = {"score": np.array([0.25, 0.75]), "p": np.eye(2, dtype=int)}
    assert (
        write_to_text(sparse, extra=scores, columns=["id", "y", "score", "p"])
        == "id,y,score,p0,p1\n007,1,0.25,1,0\né,0,0.75,0,1\n"
    )
    assert write_to_text(table, format="svmlight") == "1 1:1.5 # 007 0.5\n0 0:2.0 # é null\n"
    matrix, labels = load_svmlight_file(tmp_path / "out", zero_based=True)
    assert (matrix.toarray().tolist(), labels.tolist()) == (dense.tolist(), [1, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": {"header": ["a"]}}, "width_mismatch"),
        ({"schema": {"header": ["a", "sid"]}}, 'two columns "sid"'),
        ({"columns": ["x2"]}, 'no column "x2"'),
        ({"delimiter": "."}, "delimiter must not be"),
        ({"extra": {"score": [1]}}, "has 1 rows, and the table 2"),
    ],
)
def test_invalid_options_are_rejected(write_to_text, options, message):
    with pytest.raises(tokenmill.Error, match=message):
        write_to_text(np.eye(2), **options)


def test_each_arrow_column_keeps_its_type(write_to_text):
    table = pa.table({"id": [1, 2], "n": [2**60 + 1, None], "f": [0.5, 1.0], "b": [True, False]})
    assert write_to_text(table) == f"id,n,f,b\n1,{2**60 + 1},0.5,True\n2,,1.0,False\n"
    assert Table.from_arrow(table).features[0, 0] == 2**60 + 1
    frame = pd.DataFrame({"t": pd.to_datetime(["2020-01-01"]), "id": ["k"]}).set_index("id")
    assert write_to_text(frame) == "id,t\nk,2020-01-01 00:00:00\n"


def test_headers_limits_and_empty_rows_are_written(write_to_text, tmp_path):
    assert write_to_text(np.eye(2), {"header": "a;b"}, delimiter=";", limit=0) == "sid;a;b\n"
    assert write_to_text([("k", Instance(features=[1], weight=2))], limit=0) == "sid,weight,x0\n"
    assert (
        write_to_text(Table([[1.5]], labels=[1], schema={"sid": "id"}), {"label_name": "z"})
        == "id,z,x0\n0,1,1.5\n"
    )
    write_to_text([("", [None]), ("a", [1.0])])
    assert read_table(tmp_path / "out").keys.tolist() == ["", "a"]
    with pytest.raises(tokenmill.UsageError, match="is written as"):
        write_table([], tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "convert_matrix", [np.array, scipy.sparse.csr_array, lambda m: list(enumerate(m))]
)
@pytest.mark.parametrize(
    ("matrix", "text"),
    [
        ([[1, 0, 0], [0, 2, 0]], "0 0:1 2:0 # 0\n0 1:2 # 1\n"),
        ([[0, 0, 0], [0, 2, 0]], "0 0:0 2:0 # 0\n0 1:2 # 1\n"),
        ([[0, 1, 0], [3, 0, 2]], "0 1:1 # 0\n0 0:3 2:2 # 1\n"),
        ([[0], [0]], "0 0:0 # 0\n0 # 1\n"),
    ],
)
def test_svmlight_keeps_first_and_last_columns_that_are_all_zero(
    write_to_text, tmp_path, convert_matrix, matrix, text
):
    assert write_to_text(convert_matrix(matrix), format="svmlight") == text
    assert read_table(tmp_path / "out", input_format="svmlight").features.tolist() == matrix
    assert load_svmlight_file(tmp_path / "out")[0].toarray().tolist() == matrix
    write_to_text(convert_matrix(matrix), format="svmlight", limit=1)
    assert load_svmlight_file(tmp_path / "out")[0].toarray().tolist() == matrix[:1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_jsonl_is_valid_with_non_finite_numbers(write_to_text, dtype):
    assert (
        write_to_text(np.array([[np.nan, np.inf, -np.inf, 0.5]], dtype), format="jsonl")
        == '{"sid":0,"x0":null,"x1":"Infinity","x2":"-Infinity","x3":0.5}\n'
    )


@settings(max_examples=200)
@given(
    name=st.sampled_from(["id", "user id", "编号", "a:b"]),
    keys=st.lists(cell_texts | st.just("id"), max_size=5),
    format=st.sampled_from(["csv", "tsv"]),
)
def test_key_only_table_round_trips(tmp_path_factory, name, keys, format):
    path = tmp_path_factory.mktemp("keys") / "a"
    write_table([(key, []) for key in keys], path, {"sid": name}, format=format, raw_text=True)
    table = read_table(path)
    assert (table.schema["sid"], table.keys.tolist()) == (name, keys)
    assert table.features.shape == (len(keys), 0)


def test_key_only_output_is_quoted_for_every_input_type(write_to_text, tmp_path):
    keys = ["a;b", "c;d"]
    for rows, columns in (
        (Table(np.zeros((2, 0)), keys), None),
        (Table(np.eye(2), keys), ["sid"]),
        (pa.table({"sid": keys}), None),
    ):
        assert write_to_text(rows, columns=columns) == 'sid\n"a;b"\n"c;d"\n'
        assert write_to_text(read_table(tmp_path / "out")) == 'sid\n"a;b"\n"c;d"\n'
