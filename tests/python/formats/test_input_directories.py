"""Which files a directory or a glob expands to, and the columns that Hive partitions add."""

import datetime
import gzip
import json
import lzma
import re

import fsspec
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import tokenmill
import tokenmill.records
from clusters import SequentialCluster
from support import DEMO_DIRECTORY, prepare, read_stored_texts, write_jsonl
from tokenmill._run import create_run_options

pytestmark = pytest.mark.filterwarnings("ignore:.* (not read|skipped as bad)")

LFS_POINTER = (
    "version https://git-lfs.github.com/spec/v1\noid sha256:" + "4d7a" * 16 + "\nsize 12345\n"
)


def write_files(directory, names):
    """Write a file for each of `names`, with one row whose text is that name."""
    for name in names:
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.table({"text": [name]})
        if name.endswith(".parquet"):
            pq.write_table(table, path)
        elif name.endswith(".arrow"):
            with pa.ipc.new_stream(str(path), table.schema) as writer:
                writer.write_table(table)
        elif name.endswith((".txt", ".md", ".py")):
            path.write_text(name)
        else:
            write_jsonl(path, [name])
    return directory


def read_texts(tmp_path, pattern, **source):
    return read_stored_texts(
        prepare(tmp_path / "out", tmp_path / pattern, source=source, overwrite=True)
    )


def write_saved_dataset(directory, shards):
    """Write the files `shards` in the layout of Hugging Face's `Dataset.save_to_disk`."""
    write_files(directory, shards)
    (directory / "dataset_info.json").write_text("{}")
    state = {"_data_files": [{"filename": name} for name in shards], "_split": None}
    (directory / "state.json").write_text(json.dumps(state, indent=2))


@pytest.mark.parametrize("pattern", ["in", "in/saved", "in/saved/*", "in/**/*.arrow", "in/*"])
def test_state_json_decides_the_rows_of_a_saved_dataset(tmp_path, pattern):
    shards = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    write_saved_dataset(tmp_path / "in/saved", shards)
    leftovers = ["cache-1b2c3d4e5f607182.arrow", "data-00000-of-00001.arrow", "tmpk3_x9qzv"]
    write_files(tmp_path / "in/saved", leftovers)
    data = prepare(tmp_path / "out", tmp_path / pattern)
    assert (read_stored_texts(data), data.manifest["passed_over"]) == (shards, [])


def test_a_saved_dataset_that_lacks_a_shard_is_an_error(tmp_path):
    write_saved_dataset(tmp_path / "in", ["a.arrow", "b.arrow"])
    (tmp_path / "in/b.arrow").unlink()
    with pytest.raises(tokenmill.DataError, match=r"b\.arrow: .*state\.json lists this file"):
        read_texts(tmp_path, "in")


@pytest.mark.parametrize("pattern", ["in", "in/*", "in/**"])
def test_a_dataset_dict_lists_its_splits(tmp_path, pattern):
    for split in "train", "test":
        write_saved_dataset(tmp_path / "in" / split, [f"{split}.arrow"])
    (tmp_path / "in/dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(tokenmill.DataError, match=f"{tmp_path}/in/train, {tmp_path}/in/test"):
        read_texts(tmp_path, pattern)
    assert read_texts(tmp_path, "in/train") == ["train.arrow"]


def test_a_hub_snapshot_does_not_mix_its_splits(tmp_path):
    shards = ["data/test-00000-of-00001.parquet", "data/train-00000-of-00001.parquet"]
    write_files(tmp_path / "in", [*shards, "README.md", "dataset_infos.json"])
    with pytest.raises(tokenmill.DataError, match=r"data/test\* .*data/train\*"):
        read_texts(tmp_path, "in")
    assert read_texts(tmp_path, "in/data/train-*") == shards[1:]
    assert read_texts(tmp_path, "in/data/*.parquet") == shards


@pytest.mark.parametrize(
    "names",
    [
        ["test.jsonl", "train.jsonl"],
        ["wiki.train.txt", "wiki.valid.txt"],
        ["c4-train.00000-of-01024.jsonl", "c4-validation.00000-of-00008.jsonl"],
        ["dev/a.jsonl", "train/b.jsonl"],
    ],
)
def test_splits_in_one_directory_are_not_mixed(tmp_path, names):
    write_files(tmp_path / "in", names)
    (held_out_name,) = (name for name in names if "train" not in name)
    with pytest.raises(tokenmill.DataError, match=f"{held_out_name}: this held-out split"):
        read_texts(tmp_path, "in")


def get_suggested_paths(tmp_path):
    """Read the directory "in", and return the paths that the error suggests for each split."""
    with pytest.raises(tokenmill.DataError, match="each split to read") as error:
        read_texts(tmp_path, "in")
    choices = re.findall(r" (.*?) \((.*?)\);?", str(error.value).partition("to read:")[2])
    return {description: paths.split(" and ") for paths, description in choices}


def assert_suggested_splits(tmp_path, expected):
    suggested = get_suggested_paths(tmp_path)
    assert suggested.keys() == expected.keys()
    for description, paths in suggested.items():
        data = prepare(tmp_path / "out", *paths, overwrite=True)
        assert sorted(read_stored_texts(data)) == sorted(expected[description])


@pytest.mark.parametrize(
    "splits",
    [
        {
            "train": ["data/train_sft-00000-of-00001.parquet"],
            "test": ["data/test_sft-00000-of-00001.parquet"],
        },
        {
            "no split name": ["00.jsonl", "01.jsonl"],
            "validation": ["val.jsonl"],
            "test": ["test.jsonl"],
        },
        {"no split name": ["corpus.jsonl", "valuable.jsonl"], "validation": ["val.jsonl"]},
        {"no split name": ["a.jsonl"], "test": ["test/b.jsonl"]},
        {"validation": ["dev.jsonl"], "test": ["Test.jsonl"]},
        {"train": ["de/train.jsonl", "en/train.jsonl"], "test": ["de/test.jsonl", "en/test.jsonl"]},
        {"train": ["train.jsonl", "train_extra.jsonl", "x/train/a.jsonl"], "test": ["test.jsonl"]},
        {"train": ["train/train.jsonl"], "test/train": ["test/train.jsonl"]},
        {"train": ["eval/train.jsonl"], "test": ["eval/test.jsonl"]},
    ],
)
def test_the_split_error_suggests_paths_that_cover_each_split(tmp_path, splits):
    for names in splits.values():
        write_files(tmp_path / "in", names)
    assert_suggested_splits(tmp_path, splits)


@pytest.mark.parametrize(
    "names",
    [
        ["test.jsonl"],
        ["de/test-0.jsonl", "en/test-1.jsonl"],
        ["a.txt", "b.txt", "test.txt"],
        ["a.jsonl", "latest.jsonl", "train.jsonl"],
    ],
)
def test_a_directory_with_one_split_is_read(tmp_path, names):
    write_files(tmp_path / "in", names)
    assert read_texts(tmp_path, "in") == names


def write_dataset_card(directory, data_files):
    front_matter = f"configs:\n- config_name: default\n  data_files:{data_files}\ntags:\n- a"
    (directory / "README.md").write_text(f"---\n{front_matter}\n---\npath: c.jsonl\n")


@pytest.mark.parametrize(
    "data_files",
    [
        "\n  - split: train\n    path: a*.jsonl\n  - split: test\n    path: b.jsonl",
        "\n    - path:\n      - a1.jsonl # first\n      - 'a2.jsonl'\n      split: train"
        '\n    - path: ["b.jsonl"]\n      split: test',
        ' [{split: train, path: [a1.jsonl, a2.jsonl]}, {split: test, path: "**/b.jsonl"}]',
        "\n    train: a[12].jsonl\n    test: b.jsonl",
    ],
)
def test_a_dataset_card_lists_its_splits(tmp_path, data_files):
    write_dataset_card(
        write_files(tmp_path / "in", ["a1.jsonl", "a2.jsonl", "b.jsonl"]), data_files
    )
    expected = {"train": ["a1.jsonl", "a2.jsonl"], "test": ["b.jsonl"]}
    assert_suggested_splits(
        tmp_path, {f"config default, split {split}": names for split, names in expected.items()}
    )
    (tmp_path / "in/b.jsonl").unlink()
    assert read_texts(tmp_path, "in") == expected["train"]


def test_files_that_a_dataset_card_omits_are_not_read(tmp_path):
    directory = write_files(tmp_path / "in", ["clean/a.jsonl", "raw/a.jsonl"])
    write_dataset_card(directory, " clean/*.jsonl")
    assert_suggested_splits(tmp_path, {"config default, split train": ["clean/a.jsonl"]})
    write_dataset_card(directory, " data/*")
    with pytest.raises(tokenmill.DataError, match="match no data file"):
        read_texts(tmp_path, "in")
    assert len(read_texts(tmp_path, "in/*/*.jsonl")) == 2


@pytest.mark.parametrize("name", ["a.snappy.parquet", "a.zstd.parquet", "a.gz.parquet"])
def test_a_codec_in_the_name_does_not_hide_a_duplicate(tmp_path, name):
    write_files(tmp_path / "in", ["a.jsonl", name])
    with pytest.raises(tokenmill.DataError, match="differ only in the extension"):
        read_texts(tmp_path, "in")


def test_documents_with_split_words_in_their_names_are_read(tmp_path):
    names = ["a/train.txt", "b/test.txt", "latest.txt", "test drive.txt", "train.txt"]
    write_files(tmp_path / "in", names)
    assert read_texts(tmp_path, "in") == names


@pytest.mark.parametrize("source", [{}, {"format": "parquet"}])
@pytest.mark.parametrize("pattern", ["in", "in/*", "in/**", "in/**/*.parquet"])
def test_a_spark_directory_gives_the_same_rows_as_pyarrow(tmp_path, pattern, source):
    names = ["part-0.parquet", "more/part-1.parquet", "_SUCCESS", "_metadata", "_common_metadata"]
    names += ["_temporary/0/part-0.parquet", ".part-0.parquet.crc", "_old.parquet", "_started_12"]
    directory = write_files(tmp_path / "in", [*names, "_staging/part-2.parquet"])
    expected = ds.dataset(directory).to_table()["text"].to_pylist()
    assert read_texts(tmp_path, pattern, **source) == expected


@pytest.mark.parametrize("source", [{}, {"format": "jsonl"}])
@pytest.mark.parametrize("pattern", ["in", "in/*"])
def test_temporary_and_metadata_files_are_skipped(tmp_path, pattern, source):
    reported_names = ["a.jsonl~", "a.jsonl.bak", "#a.jsonl#", "b.jsonl.part", "b.jsonl.crdownload"]
    reported_names += ["README.md", "LICENSE.txt", "a.jsonl.sha256", "config.json"]
    unreported_names = [
        "__MACOSX/a.jsonl",
        "dataset_infos.json",
        "Thumbs.db",
        "~$a.csv",
        "_SUCCESS",
    ]
    write_files(tmp_path / "in", ["a.jsonl", *reported_names, *unreported_names])
    data = prepare(tmp_path / "out", tmp_path / pattern, source=source)
    assert read_stored_texts(data) == ["a.jsonl"]
    assert sorted(data.manifest["passed_over"]) == sorted(
        f"{tmp_path}/in/{n}" for n in reported_names
    )


@pytest.mark.parametrize(
    ("names", "pattern", "source"),
    [
        (["README.md", "guide.md"], "in/*.md", {}),
        (["__init__.py", "_posts/a.py", "config.py"], "in", {"format": "text"}),
        (["_first.jsonl", "second.jsonl"], "in", {}),
        (["a.txt", "license.txt"], "in", {}),
        (["a.jsonl.bak"], "in/*.bak", {"format": "jsonl"}),
        (["_temporary/a.jsonl"], "in/_temporary", {}),
    ],
)
def test_data_file_named_like_a_metadata_or_temporary_file_is_read(
    tmp_path, names, pattern, source
):
    write_files(tmp_path / "in", names)
    assert read_texts(tmp_path, pattern, **source) == names


@pytest.mark.parametrize("pattern", ["in", "in/a*"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a.jsonl", "a.jsonl.gz"),
        ("a.jsonl.gz", "a.jsonl.xz"),
        ("a.json.gz", "a.jsonl"),
        ("a (1).jsonl", "a.jsonl"),
        ("a-00000-of-00001.jsonl", "a-00000-of-00002.jsonl"),
    ],
)
def test_duplicate_versions_of_one_file_are_rejected(tmp_path, first, second, pattern):
    paths = [tmp_path / "in" / name for name in (first, second)]
    for path in paths:
        compress = {".gz": gzip.compress, ".xz": lzma.compress}.get(path.suffix, bytes)
        path.write_bytes(compress(write_jsonl(path, ["a"]).read_bytes()))
    with pytest.raises(tokenmill.DataError, match="same rows") as error:
        read_texts(tmp_path, pattern)
    assert all(f"{path} " in str(error.value) for path in paths)
    assert read_stored_texts(prepare(tmp_path / "named", *paths)) == ["a", "a"]


@pytest.mark.parametrize("name", ["b.txt", "b.jsonl.gz", "b.parquet", "b.csv"])
def test_a_git_lfs_pointer_is_an_error(tmp_path, name):
    (write_files(tmp_path / "in", ["a.txt"]) / name).write_text(LFS_POINTER)
    with pytest.raises(tokenmill.DataError, match=f"{name}: this is a Git LFS pointer"):
        prepare(tmp_path / "out", tmp_path / "in", on_error="skip")


def test_incomplete_files_are_an_error(tmp_path):
    write_files(tmp_path / "in", ["a.jsonl", "a.jsonl.aria2"])
    with pytest.raises(tokenmill.DataError, match="download is unfinished"):
        read_texts(tmp_path, "in")
    (tmp_path / "in/b.jsonl").symlink_to("nowhere")
    with pytest.raises(OSError, match=r"b\.jsonl"):
        read_texts(tmp_path, "in/*.jsonl")


def write_delta_table(directory, commits):
    (directory / "_delta_log").mkdir(parents=True)
    for version, actions in commits.items():
        lines = "".join(json.dumps(action) + "\n" for action in actions)
        (directory / f"_delta_log/{version:020}.json").write_text(lines)


@pytest.mark.parametrize("pattern", ["in", "in/*.parquet"])
def test_a_delta_table_gives_its_current_rows(tmp_path, pattern):
    write_files(tmp_path / "in", ["a.parquet", "b c.parquet", "d.parquet", "uncommitted.parquet"])
    first = [{"add": {"path": "a.parquet"}}, {"add": {"path": "b%20c.parquet"}}]
    second = [{"remove": {"path": "a.parquet"}}, {"add": {"path": "d.parquet"}}]
    write_delta_table(tmp_path / "in", {0: first, 1: second})
    assert read_texts(tmp_path, pattern) == ["b c.parquet", "d.parquet"]


@pytest.mark.parametrize(
    ("commits", "message"),
    [
        ({7: [{"add": {"path": "a.parquet"}}]}, "lacks commit 0"),
        ({0: [{"add": {"path": "a.parquet", "deletionVector": {}}}]}, "deletion vectors"),
    ],
)
def test_unsupported_delta_table_is_rejected(tmp_path, commits, message):
    write_delta_table(write_files(tmp_path / "in", ["a.parquet"]), commits)
    with pytest.raises(tokenmill.DataError, match=message):
        read_texts(tmp_path, "in")


@pytest.mark.parametrize(
    ("marker", "tool"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_iceberg_and_hudi_tables_are_rejected(tmp_path, marker, tool):
    write_files(tmp_path / "in", ["data/a.parquet", marker])
    with pytest.raises(tokenmill.DataError, match=f"{tool} table"):
        read_texts(tmp_path, "in/**/*.parquet")


def prepare_fields(tmp_path, pattern, fields, **options):
    recipe = {"sources": {"input": {"paths": tmp_path / pattern}}, "fields": fields, **options}
    return tokenmill.prepare(recipe | {"output": {"path": tmp_path / "out"}}, overwrite=True)


@pytest.mark.parametrize("pattern", ["run=1/in", "run=1/in/*/*/*"])
@pytest.mark.parametrize("format", ["parquet", "csv", "arrow"])
def test_hive_partitions_give_the_same_columns_as_pyarrow(tmp_path, format, pattern):
    columns = {
        "text": list("abcde"),
        "lang": ["de", "zh/Hant = 100%", None, "007", "ü"],
        "year": [2020, -1, 2021, None, 2020],
    }
    partitioning = {"partitioning": ["lang", "year"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.table(columns), tmp_path / "run=1/in", format=format, **partitioning)
    expected = ds.dataset(tmp_path / "run=1/in", format=format, partitioning="hive").to_table()
    fields = {name: {"type": "value"} for name in columns}
    fields["run"] = {"type": "value", "optional": True}
    rows = list(prepare_fields(tmp_path, pattern, fields))
    assert rows == [row | {"run": None} for row in expected.to_pylist()]


def test_partitions_of_jsonl_can_be_typed_skipped_and_read_again(tmp_path):
    for name in "__HIVE_DEFAULT_PARTITION__", "01", "12":
        write_jsonl(tmp_path / f"in/month={name}/part.jsonl", [name, "x"])
    fields = {
        "text": {"type": "text", "tokenizer": DEMO_DIRECTORY},
        "number": {"type": "value", "column": "month", "dtype": "int32"},
        "month": {"type": "text", "tokenizer": DEMO_DIRECTORY},
    }
    data = prepare_fields(tmp_path, "in", fields, on_error="skip")
    assert [row["number"] for row in data] == [1, 1, 12, 12]
    assert data.manifest["rows"]["dropped"] == {"bad": 2}
    assert data._data.read_source_texts("month", [1, 2], tokenmill._adapters.sources.Host()) == [
        "01",
        "12",
    ]


def test_features_include_partition_columns_that_no_other_field_reads(tmp_path):
    table = pa.table({"a": [0.5, 1.5], "y": [0, 1], "year": [2020, 2021]})
    pq.write_to_dataset(table, tmp_path / "in", partition_cols=["y", "year"])
    fields = {"y": {"type": "value", "dtype": "int64"}, "x": {"type": "features"}}
    rows = [(row["y"], row["x"].tolist()) for row in prepare_fields(tmp_path, "in", fields)]
    assert rows == [(0, [0.5, 2020]), (1, [1.5, 2021])]


def test_a_stored_pandas_index_is_not_a_feature(tmp_path):
    table = pa.table({"id": [1], "a": [0.5], "__index_level_0__": [7]})
    pq.write_table(table, tmp_path / "a.parquet")
    fields = {"id": {"type": "value"}, "x": {"type": "features"}}
    assert prepare_fields(tmp_path, "a.parquet", fields)[0]["x"].tolist() == [0.5]
    excluding = {"id": fields["id"], "x": fields["x"] | {"exclude": ["__index_level_0__"]}}
    (tmp_path / "b").mkdir()
    pq.write_table(table, tmp_path / "b/a.parquet")
    assert prepare_fields(tmp_path / "b", "a.parquet", excluding)[0]["x"].tolist() == [0.5]
    assert tokenmill.records.Table.from_arrow(table).features.tolist() == [[0.5]]
    (tmp_path / "a.csv").write_text(",id,a\n7,1,0.5\n")
    with pytest.raises(tokenmill.DataError, match=r"pandas.*`columns`"):
        prepare_fields(tmp_path, "a.csv", fields)
    fields["x"]["columns"] = ["a"]
    assert prepare_fields(tmp_path, "a.csv", fields)[0]["x"].tolist() == [0.5]


def test_a_partition_may_repeat_a_column_but_not_contradict_it(tmp_path):
    table = pa.table({"lang": ["de"], "day": [datetime.date(2024, 1, 2)], "n": [1]})
    (directory := tmp_path / "in/lang=de/day=2024-01-02/n=01").mkdir(parents=True)
    pq.write_table(table, directory / "a.parquet")
    fields = {name: {"type": "value"} for name in table.column_names}
    assert list(prepare_fields(tmp_path, "in", fields)) == [
        {"lang": "de", "day": "2024-01-02", "n": 1}
    ]
    (tmp_path / "in/lang=de").rename(tmp_path / "in/lang=en")
    with pytest.raises(tokenmill.DataError, match=r'"lang" holds "de", but .* says "en"'):
        prepare_fields(tmp_path, "in", fields, on_error="skip")


def test_a_worker_gets_the_partitions_and_options_of_its_driver(tmp_path):
    for lang in "de", "fr":
        (directory := tmp_path / f"in/lang={lang}").mkdir(parents=True)
        (directory / "a.jsonl").write_bytes('{"rows": [{"text": "é"}]}'.encode("cp1252"))
    recipe, host = tokenmill.pipeline.load_recipe(
        {
            "sources": {"a": {"paths": tmp_path / "in", "encoding": "cp1252", "row_path": "rows"}},
            "fields": {"text": {"type": "value"}, "lang": {"type": "value"}},
            "output": {"path": tmp_path / "out"},
        }
    )
    tokenmill._core.prepare(recipe, create_run_options(host, 0, cluster=SequentialCluster()))
    rows = list(tokenmill.Dataset(tmp_path / "out"))
    assert rows == [{"text": "é", "lang": "de"}, {"text": "é", "lang": "fr"}]


def test_url_glob_does_not_access_paths_above_its_root(tmp_path, monkeypatch):
    store, root = fsspec.filesystem("memory"), f"{tmp_path}/team/data"
    store.pipe({f"{root}/{name}.jsonl": f'"{name}"'.encode() for name in "ab"})
    for method_name in "info", "ls":
        method = getattr(type(store), method_name)

        def call_within_root(self, path, *arguments, method=method, **options):
            if root not in path:
                raise PermissionError(path)
            return method(self, path, *arguments, **options)

        monkeypatch.setattr(type(store), method_name, call_within_root)
    assert read_stored_texts(prepare(tmp_path / "out", f"memory:/{root}/*.jsonl")) == ["a", "b"]


@pytest.mark.parametrize("pattern", [".", "*", "**/*.jsonl", "*/", "./k=1/../*/*.jsonl", "../in//"])
def test_relative_paths_find_the_same_partitions(tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(write_files(tmp_path / "in", ["k=1/a.jsonl", "k=2/a.jsonl"]))
    recipe = {"sources": {"input": {"paths": pattern}}, "fields": {"k": {"type": "value"}}}
    data = tokenmill.prepare(recipe | {"output": {"path": tmp_path / "out"}})
    assert list(data) == [{"k": 1}, {"k": 2}]


def test_a_hub_cache_gives_one_revision(tmp_path):
    cache = write_files(tmp_path / "in", ["blobs/9f2c", "blobs/41ab", "refs/main"])

    def add_snapshot(revision, blob):
        (cache / "snapshots" / revision).mkdir(parents=True)
        (cache / "snapshots" / revision / "a.jsonl").symlink_to(f"../../blobs/{blob}")

    add_snapshot("c1", "9f2c")
    assert read_texts(tmp_path, "in", format="jsonl") == ["blobs/9f2c"]
    add_snapshot("c2", "41ab")
    with pytest.raises(tokenmill.DataError, match=r"snapshots/c1, .*snapshots/c2"):
        read_texts(tmp_path, "in")


def test_a_job_does_not_read_its_own_output(tmp_path):
    directory = write_files(tmp_path / "in", ["a.jsonl"])
    for _ in range(2):
        data = prepare(directory / "out", directory / "**", source={"format": "jsonl"})
        assert (read_stored_texts(data), data.manifest["passed_over"]) == (["a.jsonl"], [])
