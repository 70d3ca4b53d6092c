"""`read_table`."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tokenmill
from sklearn.datasets import dump_svmlight_file
from support import get_data_path
from tables import load_record_cases, read_csv_text, serialize_case_value
from tokenmill.records import read_table

PLAIN_CSV = "id,y,a,b\n007,1,1.5,-2\nr2,0,,0.25\n"
SPARSE_OPTIONS, TAG_OPTIONS = {"input_format": "sparse"}, {"input_format": "tag"}


@pytest.mark.parametrize("case", load_record_cases("parse"), ids=lambda case: case["id"])
def test_read_table_matches_spec_cases(case, tmp_path):
    case_input, expected = case["input"], case["expected"]
    if "error" in expected:
        with pytest.raises(
            tokenmill.DataError, match=f":{expected['line']}: .*{expected['error']}"
        ):
            read_csv_text(tmp_path, case_input["text"], **case_input["options"])
        return
    table = read_csv_text(tmp_path, case_input["text"], **case_input["options"])
    actual = {"schema": table.schema, "rows": serialize_case_value(list(table))}
    assert json.dumps(actual, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", ", "),
        'id,y,a,b\n007,1,"1,5",-2\nr2,0,,"0,25"',
        '"id","y"," a ","b"\n"007","1","1.5","-2"\n"r2","0","NA"," .25 "\n',
        "Sales in May\n\n" + PLAIN_CSV,
        "Sales in May,,,\n,,,\n" + PLAIN_CSV + ",,,\n\n",
        "sep=,\n" + PLAIN_CSV,
        PLAIN_CSV.replace("\n", ",\n"),
        gzip.compress(PLAIN_CSV.encode(), mtime=0),
    ],
)
def test_common_csv_variants_are_parsed(tmp_path, text):
    table = read_csv_text(tmp_path, text, with_label=True)
    assert table.schema == {"sid": "id", "label_name": "y", "header": ["a", "b"]}
    assert (table.keys.tolist(), table.labels.tolist()) == (["007", "r2"], [1, 0])
    np.testing.assert_array_equal(table.features, [[1.5, -2], [np.nan, 0.25]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('id,a,b\n"r\n1",1,2\nr2,3\n', {}, ':4: .*no cell for column "b"'),
        ("id,a\nr1,1,2\n", {}, ":2: .*column 3 has no name"),
        ("id,a,\nr1,1,2\n", {}, ":2: .*column 3 has no name"),
        ("id,a,b\nr1,1,2x\n", {}, ':2: the column "b" holds "2x"'),
        ("id;a\nr1;1,234\n", {}, 'column "a" .*set `decimal=comma`'),
        ("id;a;b\nr1;0,5;1.234,5\n", {}, 'column "b" .*remove thousands separators'),
        ("id,a,a\nr1,1,2\n", {}, ':1: the column "a" appears twice'),
        ("id,a,,b\nr1,1,2,3\n", {}, "column 3 has no name"),
        ("7,1.5,2\n8,3,4\n", {}, "no header"),
        ("id a b\nr1 1 2\n", {}, "set `delimiter`"),
        ("", {}, "is empty"),
        ("id,a\nr1,1\n", {"with_label": True}, 'no column "y" for the label'),
        ("id,y,a\nr1,0.5,1\n", {"with_label": True}, ':2: the column "y" holds "0.5"'),
        (
            "id,y,a\nr1,1,1\n",
            {"with_label": True, "with_match_id": True},
            "where the match_id must be",
        ),
        ("id,a\nr1,\n", {"data_type": "int"}, ':2: the column "a" has no value'),
        ("id,a\nr1,1e999\n", {}, 'holds "1e999"'),
        (
            "r1,0:1\nr2,1:1,-1:2\n",
            SPARSE_OPTIONS,
            ':2: item 2 has the index "-1".*index_out_of_range',
        ),
        ("r1,2147483647:1\n", SPARSE_OPTIONS, "index_out_of_range"),
        ("r1,0:1,3:1\n", SPARSE_OPTIONS | {"width": 3}, r"item 2 .*range \[0, 3\)"),
        ("r1,1,0:1\n", SPARSE_OPTIONS, "set `with_label`"),
        ("r1,0:1\n", SPARSE_OPTIONS | {"with_label": True}, 'column "label" holds "0:1"'),
        ("r1,0:1;2:3\n", SPARSE_OPTIONS, "set `item_delimiter`"),
        ("r1,a;b\n", TAG_OPTIONS, 'set `item_delimiter` to ";"'),
        ("r1,a b c\nr2,d e f\n", TAG_OPTIONS, 'set `item_delimiter` to " "'),
        ("r1,a:1 b:2\n", TAG_OPTIONS | {"tag_with_value": True}, 'set `item_delimiter` to " "'),
        ("r1,a:1,b:2\n", TAG_OPTIONS, "set `tag_with_value`"),
        ("r1,a\rr2,b\r", TAG_OPTIONS, "CR alone"),
        ("id;Weight, kg\n1;70,5\n", {}, "may be separated by"),
        ("a7,0.5,0.7\nb7,0.1,0.2\n", {}, "no header"),
        ("133,1,0.25,NA\n134,1,2,3\n", {}, "no header"),
        ("id,\nk1,2\nk2,4\n", {}, "no header"),
        ("#,a,b\nk1,2,3,4\n", {}, "width_mismatch"),
        ("id,x,Y\n1,0,3\n", {"with_label": True}, 'no column "y"'),
        ('id,a\n"1,2","1,234"\n', {}, "set `decimal=comma`"),
        ("z,id,a\n1,2,3\n", {"schema": {"sid": "id", "header": ["a"]}}, "not the first column"),
        ("1 a b\n2 c\n", TAG_OPTIONS, "set `delimiter`"),
        ("A report\nr1,0:1\n", SPARSE_OPTIONS, "remove the title row"),
        ("1,0:1\n2,1:1,2:2\n", SPARSE_OPTIONS | {"with_match_id": True}, "seems to be an item"),
        (
            "1,a=>1\n2,a=>1,b=>2\n",
            TAG_OPTIONS
            | {"with_match_id": True, "tag_with_value": True, "tag_value_delimiter": "=>"},
            "seems to be an item",
        ),
    ],
)
def test_invalid_input_raises_data_error_with_its_cause(tmp_path, text, options, message):
    with pytest.raises(tokenmill.DataError, match=message):
        read_csv_text(tmp_path, text, **options)


def test_column_names_types_and_match_ids_are_applied(tmp_path):
    text = (
        "id,y,Y,mail,phone,n,town,x\nr1,5,1,a@b,555,9007199254740993,NA,1\nr2,6,,c@d,777,2,Oulu,2\n"
    )
    table = read_csv_text(
        tmp_path,
        text,
        delimitor=",",
        with_label=True,
        label_name="Y",
        label_type="long",
        with_match_id=True,
        id_list=["mail", "phone"],
        match_id_name="phone",
        exclusive_data_type={"n": "int64", "town": "str"},
    )
    assert table.schema == {
        "sid": "id",
        "match_id_name": "phone",
        "label_name": "Y",
        "header": ["y", "n", "town", "x"],
    }
    assert (table.match_ids.tolist(), table.labels.tolist()) == (["555", "777"], [1, None])
    assert repr(table.features[0].tolist()) == "[5.0, 9007199254740993, 'NA', 1.0]"
    assert read_csv_text(tmp_path, "id,a\n").features.shape == (0, 1)
    assert read_csv_text(
        tmp_path, "id;a\nr;1,234\n", decimal="comma", data_type="float32"
    ).features[0] == np.float32(1.234)
    with pytest.raises(tokenmill.UsageError, match='did you mean "with_label"'):
        read_csv_text(tmp_path, text, with_lable=True)


def test_sparse_and_tag_items_are_parsed(tmp_path):
    table = read_csv_text(
        tmp_path,
        "r1,m,n,2:1,0:5,2:7,\nr2,o,p\n",
        **SPARSE_OPTIONS,
        with_match_id=True,
        id_range=2,
        match_id_index=1,
    )
    assert (table.match_ids.tolist(), table.features.tolist()) == (
        ["n", "p"],
        [[5, 0, 7], [0, 0, 0]],
    )
    table = read_csv_text(
        tmp_path,
        "r1, http://a:2; b:1;b:3;\n\n",
        **TAG_OPTIONS,
        tag_with_value=True,
        item_delimiter=";",
    )
    assert (table.schema["header"], table.features.tolist()) == (["b", "http://a"], [[3, 2]])
    assert read_csv_text(tmp_path, "r1,a;b\n", **TAG_OPTIONS, item_delimiter=",").schema[
        "header"
    ] == ["a;b"]


def test_standard_svmlight_is_parsed(tmp_path):
    matrix = scipy.sparse.random_array((3000, 200), density=0.1, format="csr", rng=0)
    matrix.data = matrix.data.round(8)
    labels = np.arange(3000) % 3 - 1
    dump_svmlight_file(
        matrix, labels, str(tmp_path / "a"), comment="made, here", query_id=np.arange(3000)
    )
    table = read_table(tmp_path / "a", input_format="svmlight", output_format="sparse")
    assert abs(table.features - matrix).max() < 1e-15
    assert (table.labels.tolist(), table.keys.tolist()) == (labels.tolist(), list(range(3000)))


@pytest.mark.parametrize(
    ("options", "fill_values"),
    [
        ({}, [0, 0]),
        ({"missing_fill_method": "min"}, [1, -4]),
        ({"missing_fill_method": "max"}, [2, 8]),
        ({"missing_fill_method": "mean"}, [1.5, 2]),
        ({"missing_fill_method": "designated", "default_value": 7}, [7, 7]),
        ({"default_value": [7, 0.5]}, [7, 0.5]),
    ],
)
def test_fill_values_are_fitted_and_reused_through_the_schema(tmp_path, options, fill_values):
    text = "id,a,b\nr1,1,none\nr2,2,-4\nr3,,8\nr4,-999.0,NULL\n"
    outliers = {"outlier_replace": True, "outlier_impute": [-999], "outlier_replace_method": "max"}
    table = read_csv_text(tmp_path, text, missing_fill=True, **options, **outliers)
    assert table.features.tolist() == [
        [1, fill_values[1]],
        [2, -4],
        [fill_values[0], 8],
        [2, fill_values[1]],
    ]
    (tmp_path / "schema.json").write_text(json.dumps(table.schema))
    for schema in (table.schema, tmp_path / "schema.json"):
        table_with_saved_schema = read_csv_text(
            tmp_path, "id,b,more,A\nn1,NA,x,na\nn2,100,x,-999\n", schema=schema
        )
        assert table_with_saved_schema.features.tolist() == [fill_values, [2, 100]]
    with pytest.raises(tokenmill.DataError, match=r't\.csv: no column "b"'):
        read_csv_text(tmp_path, "id,a\nn1,1\n", schema=table.schema)


def test_missing_impute_overrides_default_missing_markers(tmp_path):
    table = read_csv_text(
        tmp_path,
        "id,a\nr1,?\nr2,-1\nr3,3\n",
        missing_impute=["?", -1],
        missing_fill=True,
        data_type="int",
    )
    assert table.features.tolist() == [[0], [0], [3]]
    with pytest.raises(tokenmill.DataError, match='holds "NA"'):
        read_csv_text(tmp_path, "id,a\nr1,NA\n", missing_impute=["?"])


def test_schema_ignores_unknown_tags(tmp_path):
    schema = read_csv_text(tmp_path, "r1,b,a\n", **TAG_OPTIONS).schema
    assert read_csv_text(tmp_path, "r1,z,b\n", **TAG_OPTIONS, schema=schema).features.tolist() == [
        [0, 1]
    ]


def test_values_match_pandas_at_any_thread_count(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 8)) * 1e3).add_prefix("c")
    frame.mask(frame > 2e3).to_csv(path := tmp_path / "a.csv")
    expected = pd.read_csv(path, index_col=0)
    np.testing.assert_array_equal(read_table(path).features, expected)
    single_threaded, multithreaded = (
        read_table(path, threads=thread_count, missing_fill=True, missing_fill_method="mean")
        for thread_count in (1, 4)
    )
    assert single_threaded.schema == multithreaded.schema
    np.testing.assert_allclose(single_threaded.features, expected.fillna(expected.mean()))


def test_real_tag_file_is_parsed():
    table = read_table(get_data_path("corpora/tables/tag.csv"), **TAG_OPTIONS)
    assert table.schema["header"] == ["年龄2", "收入8000以上", "有房", "有车", "身高182"]
    assert table.features.tolist() == [[1, 0, 1, 1, 0], [0, 1, 0, 0, 1]]


def test_sparse_table_memory_scales_with_entry_count(tmp_path):
    lines = (
        f"r{row},1," + ",".join(f"{index * 111_111 - row % 2 * index}:1.5" for index in range(10))
        for row in range(5000)
    )
    (tmp_path / "wide").write_text("\n".join(lines))
    script = """
import sys, tokenmill
from tokenmill.records import read_table, write_table
path = sys.argv[1]
table = read_table(path, input_format="sparse", with_label=True)
assert (len(table), table.width, table[7][1].features.sum()) == (5000, 1_000_000, 15)
write_table(table, path + ".csv", limit=30, threads=2)
source = {"paths": path, "format": "svmlight", "with_label": True}
fields = {"x": {"type": "features"}}
recipe = {"sources": {"a": source}, "fields": fields, "output": {"path": path + ".out"}}
data = tokenmill.prepare(recipe, threads=2)
assert sum(len(batch["x_values"]) for batch in tokenmill.Loader(data, batch_size=1000)) == 50_000
data.export("svmlight", path + ".svm")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    assert (
        # The script prints its peak resident memory in KiB.
        int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "wide"])) < 300 << 10
    )


@pytest.mark.parametrize(
    ("text", "options", "keys", "features"),
    [
        ("1 0:1;1:3\n", SPARSE_OPTIONS | {"item_delimiter": ";"}, ["1"], [[1, 3]]),
        ("#a1,0:1\na#2,0:2\n", SPARSE_OPTIONS, ["#a1", "a#2"], [[1], [2]]),
        ("1,1\n2,0\n", SPARSE_OPTIONS | {"with_label": True}, ["1", "2"], [[], []]),
        ("id,2023,2024\nk,1,2\n", {}, ["k"], [[1, 2]]),
        ("id,m,M\nk,1,2\n", {"exclude": ["m"]}, ["k"], [[2]]),
        ("id;Weight, kg\n1;70,5\n", {"decimal": "comma"}, ["1"], [[70.5]]),
        (
            "id;a;m\nk;1;x\n",
            {
                "with_match_id": True,
                "delimiter": ";",
                "schema": {"match_id_name": "m", "header": "a"},
            },
            ["k"],
            [[1]],
        ),
    ],
)
def test_ambiguous_files_are_parsed_correctly(tmp_path, text, options, keys, features):
    table = read_csv_text(tmp_path, text, **options)
    assert (table.keys.tolist(), table.features.tolist()) == (keys, features)


@pytest.mark.parametrize(
    "options", [{"missing_fill_method": "mean"}, {"outlier_impute": [1]}, {"label_name": "y"}]
)
def test_option_without_its_prerequisite_is_rejected(tmp_path, options):
    with pytest.raises(tokenmill.UsageError, match="need"):
        read_csv_text(tmp_path, PLAIN_CSV, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,a\nk,b\nid,a\n", {"data_type": "str"}),
        ("id,2023,2024\nk,1,2\nid,2023,2024\n", {}),
        ("id,y\nk,b\nid,y\n", {"with_label": True, "label_type": "str"}),
    ],
)
def test_a_row_that_may_be_data_or_the_header_is_rejected(tmp_path, text, options):
    with pytest.raises(tokenmill.DataError, match=r":3: .*header again.*rename the key's"):
        read_csv_text(tmp_path, text, **options)
    assert read_csv_text(tmp_path, "key" + text[2:], **options).keys.tolist() == ["k", "id"]


def test_a_header_that_cannot_be_data_may_repeat(tmp_path):
    assert read_csv_text(tmp_path, PLAIN_CSV * 2).keys.tolist() == ["007", "r2"] * 2
    assert read_csv_text(tmp_path, "id,y\nk,1\n" * 2, with_label=True).labels.tolist() == [1, 1]


@pytest.mark.parametrize("text", ["7\t0:1\t1:2\n8\t1:3\n", "7\n8\t1:3\n", "7\t0:1 1:2\n"])
def test_ambiguous_key_or_label_before_tab_is_rejected(tmp_path, text):
    with pytest.raises(tokenmill.DataError, match=r"a key or a label; set `delimiter`.*with_label"):
        read_csv_text(tmp_path, text, **SPARSE_OPTIONS)


def test_options_disambiguate_number_before_tab(tmp_path):
    def read_keys_and_labels(text, **options):
        table = read_csv_text(tmp_path, text, **SPARSE_OPTIONS, **options)
        assert table.features.tolist() == [[1, 2]]
        return table.keys.tolist(), table.labels if table.labels is None else table.labels.tolist()

    assert read_keys_and_labels("7\t0:1\t1:2\n", delimiter="\t") == (["7"], None)
    assert read_keys_and_labels("7\t0:1\t1:2\n", with_label=True) == ([0], [7])
    assert read_keys_and_labels("7\t1\t0:1\t1:2\n", with_label=True) == (["7"], [1])
    assert read_keys_and_labels("7\tqid:3\t0:1\t1:2\n") == ([0], [7])


@pytest.mark.parametrize(
    "text",
    ["id:a\nr1:1\n", '"id,a"\n"r1,1"\n', "Title\nid a\nr1 1\n", "Title\n\nid\nk\n", "7\n8\n"],
)
def test_malformed_files_are_not_parsed_as_key_only_tables(tmp_path, text):
    with pytest.raises(tokenmill.DataError, match=r"set `delimiter`|no header"):
        read_csv_text(tmp_path, text)
