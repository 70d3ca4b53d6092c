"""Datasets of features: from tables to batches, and back."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tokenmill
from sklearn.datasets import load_svmlight_file
from support import DEMO_DIRECTORY, get_data_path, read_directory_files, run_cli
from tokenmill import Loader
from tokenmill.records import read_table

STRING_FIELD, INT64_FIELD = (
    {"type": "value", "dtype": "string"},
    {"type": "value", "dtype": "int64"},
)
# For each file: the source's options, which are empty for a dense CSV, and the label column.
TABLES = {
    "breast_hetero_guest": ({}, "y"),
    "breast_hetero_host": ({}, None),
    "breast_hetero_host_tag_value": (
        {"format": "tag", "tag_with_value": True, "item_delimiter": ";"},
        None,
    ),
    "mock_tag_hetero_host": ({"format": "tag", "item_delimiter": ";"}, None),
    "svmlight_guest": ({"format": "svmlight", "with_label": True}, "label"),
    "tag": ({"format": "tag"}, None),
}


def prepare_features(
    directory, paths, fields=None, source=None, features=None, threads=None, **recipe_options
):
    recipe = {
        "sources": {"table": {"paths": paths, **(source or {})}},
        "fields": {**(fields or {}), "x": {"type": "features", **(features or {})}},
        "output": {"path": directory / "out", "shard_size": 100_000},
    }
    return tokenmill.prepare(recipe | recipe_options, overwrite=True, threads=threads)


def write_file(path, text):
    path.write_text(text)
    return path


def parse_reference_table(path, source_options, label_name):
    """Parse `path` without tokenmill. A sparse table's key column is "sid" (FATE's sample id)."""
    if not source_options:
        return pd.read_csv(path, dtype={"id": str})
    rows = []
    for line in filter(None, path.read_text().splitlines()):
        key, *items = filter(None, map(str.strip, line.replace(";", ",").split(",")))
        rows.append(row := {"sid": key} | ({label_name: int(items.pop(0))} if label_name else {}))
        for name, _, value in (item.partition(":") for item in items):
            row[f"x{name}" if label_name else name] = float(value or 1)
    return pd.DataFrame(rows).fillna(0)


@pytest.mark.parametrize("name", TABLES)
def test_real_tables_round_trip(tmp_path, name):
    (source_options, label_name), path = TABLES[name], get_data_path(f"corpora/tables/{name}.csv")
    expected, key_name = (
        parse_reference_table(path, source_options, label_name),
        "sid" if source_options else "id",
    )
    data = prepare_features(
        tmp_path,
        path,
        {key_name: STRING_FIELD} | ({label_name: INT64_FIELD} if label_name else {}),
        source_options,
    )
    assert data.verify() == []
    data.spec.validate(data[0], exact_match=True)
    readers = {
        "csv": lambda path: pd.read_csv(path, dtype={key_name: str}),
        "tsv": lambda path: pd.read_csv(path, sep="\t", dtype={key_name: str}),
        "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
        "parquet": pd.read_parquet,
    }
    for format, read in readers.items():
        run_cli("export", data.path, "--format", format, "--output", tmp_path / format)
        actual = read(tmp_path / format)
        pd.testing.assert_frame_equal(
            actual, expected, check_dtype=False, check_like=True, check_exact=True
        )
    expected_features = expected[actual.columns[2 if label_name else 1 :]].to_numpy()
    data.export("svmlight", tmp_path / "svm")
    matrix, labels = load_svmlight_file(
        tmp_path / "svm", zero_based=True, n_features=expected_features.shape[1]
    )
    np.testing.assert_array_equal(matrix.toarray(), expected_features)
    assert labels.tolist() == (expected[label_name].tolist() if label_name else [0] * len(expected))

    loader, feature_batches = Loader(data, batch_size=100, shuffle=False), []
    for batch in loader:
        loader.spec.validate(batch, exact_match=True)
        if source_options:
            csr = batch["x_values"], batch["x_indices"], batch["x_indptr"]
            batch["x"] = scipy.sparse.csr_array(
                csr, (len(batch[key_name]), expected_features.shape[1])
            ).toarray()
        feature_batches.append(batch["x"])
    np.testing.assert_array_equal(np.concatenate(feature_batches), expected_features)


def test_text_and_features_are_batched_and_predictions_exported(tmp_path):
    path = write_file(
        tmp_path / "a.csv",
        'id;review;y;w;stars;age\n007;"Good;\nmill";1;0,5;4,5;\n=8;Bad;0;1;1;30\n',
    )
    fields = {
        "id": STRING_FIELD,
        "review": {"type": "text", "tokenizer": DEMO_DIRECTORY},
        "y": INT64_FIELD,
        "w": {"type": "value", "dtype": "float32"},
    }
    data = prepare_features(
        tmp_path,
        path,
        fields,
        features={"missing_fill": True, "missing_fill_method": "mean", "data_type": "float32"},
    )
    batch = next(iter(Loader(data, batch_size=2, labels="y", shuffle=False)))
    assert (batch["x"].dtype, batch["x"].tolist()) == (np.float32, [[4.5, 30], [1, 30]])
    assert (batch["labels"].tolist(), batch["w"].tolist(), batch["input_ids"].shape[0]) == (
        [1, 0],
        [0.5, 1],
        2,
    )
    assert "2 columns of float32, dense, 1 missing" in run_cli("inspect", data.path).stdout.decode()
    options = {"columns": ["id", "y", "score"], "extra": {"score": np.array([0.75, 0.125])}}
    with pytest.warns(UserWarning, match="1 text cell"):
        data.export("csv", tmp_path / "p.csv", **options)
    assert (tmp_path / "p.csv").read_text() == "id,y,score\n007,1,0.75\n'=8,0,0.125\n"
    data.export("parquet", tmp_path / "p.parquet", limit=1, **options)
    assert pd.read_parquet(tmp_path / "p.parquet").to_dict("records") == [
        {"id": "007", "y": 1, "score": 0.75}
    ]
    flags = "--columns", "review, age", "--limit", 1, "--delimiter", "|", "--no-header"
    assert (
        run_cli("export", data.path, "--format", "csv", "--output", "-", *flags).stdout
        == b'"Good;\nmill"|30.0\n'
    )


def test_other_formats_give_the_same_features(tmp_path):
    frame = pd.DataFrame(
        {"id": ["a", "b"], "p": [1.5, None], "q": [True, False], "note": ["x", "y"]}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    lists = write_file(
        tmp_path / "b.jsonl", '{"id": "a", "v": [1.5, 1]}\n{"id": "b", "v": [null, 0]}\n'
    )
    for path, features in (
        (tmp_path / "a.parquet", {"exclude": ["note"]}),
        (tmp_path / "a.csv", {"exclude": ["note"]}),
        (tmp_path / "a.jsonl", {"columns": ["p", "q"]}),
        (tmp_path / "a.parquet", {"columns": ["p", "q"]}),
        (lists, {"column": "v"}),
    ):
        data = prepare_features(tmp_path, path, {"id": STRING_FIELD}, features=features)
        np.testing.assert_array_equal([row["x"] for row in data], [[1.5, 1], [np.nan, 0]])
    data = prepare_features(
        tmp_path, None, features={"columns": ["q", "p"]}, sources={"a": {"data": frame}}
    )
    assert data[0]["x"].tolist() == [1, 1.5]
    with pytest.raises(tokenmill.UsageError, match="set `columns` or `column`"):
        prepare_features(tmp_path, lists)


def test_columns_of_several_files_are_matched_by_name_and_a_schema_is_reused(tmp_path):
    first, second = (
        write_file(tmp_path / "1.csv", "a,b\n1,2\n3,\n"),
        write_file(tmp_path / "2.csv", "b,a\n6,5\n"),
    )
    data = prepare_features(
        tmp_path, [first, second], features={"missing_fill": True, "missing_fill_method": "mean"}
    )
    assert [row["x"].tolist() for row in data] == [[1, 2], [3, 4], [5, 6]]
    wider = write_file(tmp_path / "3.csv", "c,b,a\n0,,\n")
    new = prepare_features(tmp_path / "new", wider, features={"schema": data.path})
    assert (
        new[0]["x"].tolist() == read_table(wider, schema=data.path).features[0].tolist() == [3, 4]
    )
    assert len(next(iter(Loader([data, new], batch_size=4)))["x"]) == 4
    with pytest.raises(tokenmill.UsageError, match="other columns"):
        Loader([data, prepare_features(tmp_path / "new", second)])
    with pytest.raises(
        tokenmill.DataError, match=r"3\.csv: it has columns that the first file lacks"
    ):
        prepare_features(tmp_path, [first, wider])


def test_validation_rows_extend_width_but_are_not_fitted(tmp_path):
    def make_sources(train, valid, **options):
        return {
            name: {"paths": write_file(tmp_path / f"{name}.csv", text), **options}
            for name, text in (("a", train), ("valid", valid))
        }

    fill = {"missing_fill": True, "missing_fill_method": "max"}
    data = prepare_features(
        tmp_path, None, features=fill, sources=make_sources("p,q\n1,1\n", "p,q\n9,9\n,0\n")
    )
    assert data.validation[1]["x"].tolist() == [1, 0]
    data = prepare_features(
        tmp_path,
        None,
        features={"output_format": "dense"},
        sources=make_sources("1 0:1\n", "0 2:1\n", format="svmlight"),
    )
    assert (data[0]["x"].tolist(), data.validation[0]["x"].tolist()) == ([1, 0, 0], [0, 0, 1])


def test_bad_rows_are_skipped_identically_at_any_thread_count(tmp_path):
    text = "".join(
        f"{row % 2} qid:{row} {row % 50}:{'x' if row == 70 else row} # k{row}\n"
        for row in range(30_000)
    )
    path, fields = (
        write_file(tmp_path / "a.svm", text),
        {"label": INT64_FIELD, "qid": INT64_FIELD, "comment": STRING_FIELD},
    )
    with pytest.raises(tokenmill.DataError, match=r'a\.svm:71: the column "x20" holds "x"'):
        prepare_features(tmp_path, path, fields)
    single_threaded, multithreaded = (
        prepare_features(
            tmp_path / str(thread_count), path, fields, threads=thread_count, on_error="skip"
        )
        for thread_count in (1, 3)
    )
    assert read_directory_files(tmp_path / "1/out") == read_directory_files(tmp_path / "3/out")
    assert (len(single_threaded), multithreaded.manifest["rows"]["dropped"]) == (29_999, {"bad": 1})
    single_threaded.export("svmlight", tmp_path / "back", limit=2)
    assert (tmp_path / "back").read_text() == "0 qid:0 0:0.0 49:0 # k0\n1 qid:1 1:1.0 # k1\n"


def test_a_repeated_header_is_counted_as_a_dropped_row(tmp_path):
    data = prepare_features(tmp_path, write_file(tmp_path / "a.csv", "a,b\n1,2\na,b\n3,4\n"))
    assert data.manifest["rows"] == {"read": 3, "kept": 2, "dropped": {"header": 1}}
    assert data.origin(1).line == 4


@pytest.mark.parametrize("name", ["sid", "label"])
def test_field_name_disambiguates_number_before_tab(tmp_path, name):
    path = write_file(tmp_path / "a.svm", "7\t0:1\n")
    assert (
        prepare_features(tmp_path, path, {name: INT64_FIELD}, {"format": "svmlight"})[0][name] == 7
    )


def test_infinities_and_missing_features_round_trip_through_jsonl(tmp_path):
    data = prepare_features(tmp_path, write_file(tmp_path / "a.csv", "a,b,c\ninf,-inf,\n"))
    data.export("jsonl", tmp_path / "a.jsonl")
    reloaded = prepare_features(
        tmp_path, tmp_path / "a.jsonl", features={"columns": ["a", "b", "c"]}
    )
    np.testing.assert_array_equal(reloaded[0]["x"], [np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", '{"a": 1}\n'), ("a.csv", "a,b\n1,2\n")])
@pytest.mark.parametrize(
    ("field", "remedy"),
    [
        ({"type": "features", "columns": ["a", "v"]}, "add it, or correct the field's columns"),
        ({"type": "features", "column": "v"}, "name it with `column`"),
        ({"type": "value"}, "name it with the field's column, or set `optional=true`"),
        ({"type": "words", "src_column": "v"}, "name it with `src_column`"),
    ],
)
def test_a_missing_key_has_the_remedy_of_its_field(tmp_path, name, text, field, remedy):
    recipe = {
        "sources": {"a": {"paths": write_file(tmp_path / name, text)}},
        "fields": {"v": field},
        "output": {"path": tmp_path / "out"},
    }
    with pytest.raises(tokenmill.DataError, match=f'no (key|column) "v" among .*; {remedy}$'):
        tokenmill.prepare(recipe)


@pytest.mark.parametrize(("format", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_column_selection_is_the_same_in_every_format(tmp_path, format, read):
    data = prepare_features(tmp_path, write_file(tmp_path / "a.csv", "age,b\n1,2\n"))
    path, extra = tmp_path / "chosen", {"p": np.array([[3, 4]])}
    with pytest.raises(tokenmill.UsageError, match='did you mean "age"'):
        data.export(format, path, columns=["agee"])
    with pytest.raises(tokenmill.UsageError, match='two columns "b"'):
        data.export(format, path, columns=["x", "b"])
    data.export(format, path, columns=["p", "x"], extra=extra)
    assert list(read(path).iloc[0].items()) == [("p0", 3), ("p1", 4), ("age", 1), ("b", 2)]
