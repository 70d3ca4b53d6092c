"""The same documents in every format and compression."""

import csv
import datetime
import decimal
import gzip
import io
import json
import random
import struct

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import tokenmill
import zstandard
from support import (
    DEMO_DIRECTORY,
    FRAGMENTS,
    compute_prepared_ids,
    prepare,
    read_directory_files,
    read_stored_ids,
    read_stored_texts,
    run_cli,
)

_rng = random.Random(0)
_PARTS = [*FRAGMENTS, '"', '""', ",", ";", "\\", "\\\\", "]", "}", "{", "null", "mill " * 40]
DOCUMENTS = ["x" + "".join(_rng.choices(_PARTS, k=_rng.randint(0, 200))) for _ in range(2500)]
ROWS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
TABLE = pa.Table.from_pylist(ROWS)


@pytest.fixture(scope="module")
def expected_ids():
    return compute_prepared_ids("demo", DOCUMENTS, 0)


def to_csv(**options):
    writer = csv.DictWriter(out := io.StringIO(), ["id", "text"], **options)
    writer.writeheader()
    writer.writerows(ROWS)
    return out.getvalue().encode()


def serialize_table(write, **options):
    write(TABLE, out := io.BytesIO(), **options)
    return out.getvalue()


def write_arrow_stream(table, out):
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table, 700)


def compress_in_frames(compress, content):
    return b"".join(
        compress(content[offset : offset + 100_003]) for offset in range(0, len(content), 100_003)
    )


def compress_with_long_window(content):
    parameters = zstandard.ZstdCompressionParameters(
        window_log=30, enable_ldm=True, hash_log=16, ldm_hash_log=16
    )
    writer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return writer.compress(content) + writer.flush()


JSONL = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
CONTENT_FACTORIES = {
    "a.jsonl": lambda: JSONL,
    "lines.json": lambda: JSONL,
    "list.json": lambda: json.dumps(ROWS).encode(),
    "pretty.json": lambda: json.dumps(ROWS, indent=2, ensure_ascii=False).encode(),
    "joined.json": lambda: "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "strings.json": lambda: (json.dumps(DOCUMENTS[:9]) + json.dumps(DOCUMENTS[9:])).encode(),
    "a.csv": to_csv,
    "semicolons.CSV": lambda: to_csv(delimiter=";", quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "a.tsv": lambda: to_csv(delimiter="\t"),
    "a.jsonl.gz": lambda: gzip.compress(JSONL, 1),
    "members.json.gz": lambda: compress_in_frames(gzip.compress, JSONL) + bytes(512),
    "a.jsonl.zst": lambda: zstandard.compress(JSONL),
    "frames.jsonl.zstd": lambda: (
        # A skippable Zstandard frame of one byte precedes the data frames.
        struct.pack("<II", 0x184D2A50, 1) + b"x" + compress_in_frames(zstandard.compress, JSONL)
    ),
    "long.jsonl.zst": lambda: compress_with_long_window(JSONL),
    # In the next two files, the extension disagrees with the compression.
    "unnamed.jsonl": lambda: zstandard.compress(JSONL),
    "unpacked.jsonl.gz": lambda: JSONL,
    "a.csv.gz": lambda: gzip.compress(to_csv(), 1),
    "a.parquet": lambda: serialize_table(pq.write_table, row_group_size=300),
    "one.parquet": lambda: serialize_table(pq.write_table, compression="zstd"),
    "a.feather": lambda: serialize_table(pa.feather.write_feather, chunksize=300),
    "stream.arrow": lambda: serialize_table(write_arrow_stream),
}


@pytest.mark.parametrize("name", CONTENT_FACTORIES)
def test_each_file_gives_the_same_ids_at_any_thread_count(name, expected_ids, tmp_path):
    (tmp_path / name).write_bytes(CONTENT_FACTORIES[name]())
    for threads in (1, 20):
        data = prepare(
            tmp_path / str(threads), tmp_path / name, shard_size=300_000, threads=threads
        )
    assert read_directory_files(tmp_path / "1") == read_directory_files(tmp_path / "20")
    assert read_stored_ids(data) == expected_ids
    assert len(data.manifest["shards"]) > 1 or name in ("one.parquet", "stream.arrow")
    row_indices = list(range(0, len(DOCUMENTS), 97))
    assert (
        data._data.read_source_texts("text", row_indices, tokenmill._adapters.sources.Host())
        == DOCUMENTS[::97]
    )
    if "jsonl" in name or name.endswith(("parquet", "feather", "arrow")):
        assert [data.origin(row_index) for row_index in row_indices] == [
            (str(tmp_path / name), row_index + 1) for row_index in row_indices
        ]


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("a.jsonl.zst", "jsonl"),
        ("a.csv.gz", "csv"),
        ("list.json", "json"),
        ("stream.arrow", "arrow"),
    ],
)
def test_formats_are_read_from_standard_input(name, format, expected_ids, tmp_path):
    run_cli(
        "prepare",
        "-",
        "--format",
        format,
        "--tokenizer",
        DEMO_DIRECTORY,
        "--output",
        tmp_path,
        stdin=CONTENT_FACTORIES[name](),
    )
    assert read_stored_ids(tokenmill.Dataset(tmp_path)) == expected_ids


def prepare_from_memory(directory, data, **fields):
    fields = fields or {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}}
    return tokenmill.prepare(
        {"sources": {"rows": {"data": data}}, "fields": fields, "output": {"path": directory}}
    )


IN_MEMORY_SOURCE_FACTORIES = {
    "strings": lambda: DOCUMENTS,
    "generator": lambda: (row | {"image": object()} for row in ROWS),
    "table": lambda: TABLE,
    "sliced": lambda: pa.concat_tables([TABLE.slice(0, 7), TABLE.slice(7)]),
    "array": lambda: pa.array(DOCUMENTS, pa.string_view()),
    "dictionary": lambda: pa.table({"text": TABLE["text"].dictionary_encode()}),
    "large": lambda: pa.table({"text": TABLE["text"].cast(pa.large_binary())}),
    "pandas": lambda: pd.DataFrame(ROWS).assign(mixed=[1, "z"] * (len(ROWS) // 2)),
}


@pytest.mark.parametrize("kind", IN_MEMORY_SOURCE_FACTORIES)
def test_in_memory_sources_give_the_same_ids(kind, expected_ids, tmp_path):
    data = prepare_from_memory(tmp_path, IN_MEMORY_SOURCE_FACTORIES[kind]())
    assert read_stored_ids(data) == expected_ids
    assert data.origin(-1) == ("<rows>", len(DOCUMENTS))


def test_an_iterables_exception_reaches_the_caller(tmp_path):
    with pytest.raises(ZeroDivisionError):
        prepare_from_memory(tmp_path / "out", (str(1 / (5 - n)) for n in range(9)))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name",
    ["members.json.gz", "a.jsonl.zst", "frames.jsonl.zstd", "list.json", "a.parquet", "a.feather"],
)
@pytest.mark.parametrize("removed_byte_count", [1, 5, 60_000])
def test_truncated_file_is_an_error_even_with_skip(name, removed_byte_count, tmp_path):
    (tmp_path / name).write_bytes(
        CONTENT_FACTORIES[name]().removesuffix(bytes(512))[:-removed_byte_count]
    )
    with pytest.raises(tokenmill.DataError, match=f"{name}.*(truncated|cannot be read)"):
        prepare(tmp_path / "out", tmp_path / name, on_error="skip")
    assert not (tmp_path / "out").exists()


def test_wrong_gzip_checksum_is_rejected(tmp_path):
    content = bytearray(gzip.compress(JSONL[:5000].rpartition(b"\n")[0]))
    # A gzip member ends with four bytes of CRC-32 and four of size.
    content[-6] ^= 1
    (tmp_path / "a.jsonl.gz").write_bytes(content)
    with pytest.raises(tokenmill.DataError, match="gzip data is damaged"):
        prepare(tmp_path / "out", tmp_path / "a.jsonl.gz")


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv", "a.json", "a.parquet"])
def test_line_numbers_are_correct_in_large_files(name, tmp_path):
    texts = [f"sack {n} " * 20 for n in range(20_000)]
    rows = [{"id": n, "text": None if n == 17_000 else text} for n, text in enumerate(texts)]
    path, first_line = tmp_path / name, 1
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=999)
    elif name == "a.csv":
        first_line = 4
        path.write_text(
            "Title\n\nid,text\n" + "".join(f"{row['id']},{row['text'] or 'a,b'}\n" for row in rows)
        )
    elif name == "a.json":
        first_line = 2
        path.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]")
    else:
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode(), 1))
    with pytest.raises(tokenmill.DataError, match=f"{name}:( row )?{17_000 + first_line}: "):
        prepare(tmp_path / "out", path, shard_size=100_000)
    data = prepare(tmp_path / "out", path, shard_size=100_000, on_error="skip")
    (rejects,) = (tmp_path / "out").glob("rejects-*")
    assert json.loads(rejects.read_text())["line"] == 17_000 + first_line
    assert [data.origin(row).line - first_line for row in (0, 9_999, 16_999, 17_000, -1)] == [
        0,
        9_999,
        16_999,
        17_001,
        19_999,
    ]


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1,null\n2,NA\n3,007\n",
        "\ufeffid;Text\r\n1;null\r\n;\r\n\r\n2;NA\r\n3;007",
        "Text,\nFrom the mill,\n\nid, TEXT ,\n1,null,\n2,NA\n3,007,,\n",
        'sep=|\n"id"|"text"\n1|"null"\n2|NA\nid|text\n3|007\n',
        'id, "text"\n1, null\n2, "NA"\n3,007\n',
        "text\nnull\nNA\n\n007\n",
        "A title\n\ntext\nnull\nNA\n007\n",
    ],
)
def test_common_csv_variants_are_parsed(content, tmp_path):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert read_stored_texts(prepare(tmp_path / "out", tmp_path / "a.csv")) == ["null", "NA", "007"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "id;txt\n1;a\n",
            r':1: no column "text" among \["id", "txt"\] \(did you mean "txt"',
        ),
        ("a.csv", "a,b\nc,text\n", 'no column "text"'),
        ("a.csv", "text,text\na,b\n", ":1: .*twice"),
        ("a.csv", "id,text\n1,a,b\n", ":2: the row has 3 cells and the header has 2"),
        ("a.csv", "id,text\n1\n", ":2: the row has 1 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', ":2: a quote is never closed"),
        ("a.csv", "id,text\r1,a\r", "CR alone"),
        ("a.csv", '"text","id"\r"a",1\r', "CR alone"),
        ("a.csv", "text,id\ra,1\r", "CR alone"),
        ("a.csv", "word\na\nb\n\ntext\nc\n", 'no column "text"'),
        ("a.tsv", 'id\ttext\n1\t"Hi," he said\n', ":2: .*`quoting=false`"),
        ("a.json", '[{"text": "a"}] x', "more data follows"),
        ("a.json", '[{"text": "a"},\n["b"]]', ":2: expected an object, found a list"),
        ("a.jsonl", '[\n{"text": "a"}]', "`format=json`"),
        ("a.parquet", "text", "cannot be read as Parquet"),
    ],
)
def test_malformed_file_error_names_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    with pytest.raises(tokenmill.DataError, match=message):
        prepare(tmp_path / "out", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.tsv",
            "text\na\nimages, text, and audio\nred, green, blue\n",
            ["a", "images, text, and audio", "red, green, blue"],
        ),
        ("a.csv", ",text\n0,Text\n1,b\n", ["Text", "b"]),
    ],
)
def test_data_row_is_not_parsed_as_header(name, content, texts, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_stored_texts(prepare(tmp_path / "out", tmp_path / name)) == texts


def test_quotes_are_literal_when_quoting_is_disabled(tmp_path):
    (tmp_path / "a.tsv").write_text('id\ttext\n1\t"Hi," he said\n2\t"\n')
    data = prepare(tmp_path / "out", tmp_path / "a.tsv", source={"quoting": False})
    assert read_stored_texts(data) == ['"Hi," he said', '"']


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"body": ["a"]}, r'a.parquet: no column "text" among \["body"\]'),
        ({"text": ["a", None]}, 'row 2: the column "text" holds null, not a string'),
        ({"text": [7]}, 'row 1: the column "text" holds 7, not a string'),
        ({"text": [["a"]]}, "holds a list, not a string"),
        ({"text": [b"\xff"]}, "not UTF-8"),
    ],
)
def test_missing_null_or_mistyped_column_is_rejected(columns, message, tmp_path):
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.raises(tokenmill.DataError, match=message):
        prepare(tmp_path / "out", tmp_path / "a.parquet")


def test_nested_column_is_selected_by_path(tmp_path):
    pq.write_table(pa.table({"doc": [{"n": 1, "body": "a"}, None]}), tmp_path / "a.parquet")
    data = prepare(
        tmp_path / "out", tmp_path / "a.parquet", field={"column": "doc.body"}, on_error="skip"
    )
    assert (read_stored_texts(data), data.manifest["rows"]["dropped"]) == (["a"], {"bad": 1})


def test_arrow_types_are_converted_to_json_values(tmp_path):
    timestamp = datetime.datetime(1969, 12, 31, 23, 59, 58, 250000)
    columns = {
        "unsigned": (pa.array([0, 2**64 - 1], pa.uint64()), 2**64 - 1),
        "small": (pa.array([0, -3], pa.int8()), -3),
        "truth": (pa.array([False, True]), True),
        "real": (pa.array([0, 0.5], pa.float32()), 0.5),
        "nested": (
            pa.array([None, {"a": [[1, None], []], "b": None}]),
            {"a": [[1, None], []], "b": None},
        ),
        "fixed": (pa.array([[1, 2], [3, 4]], pa.list_(pa.int16(), 2)), [3, 4]),
        "map": (pa.array([[], [("k", 1)]], pa.map_(pa.string(), pa.int8())), {"k": 1}),
        "moment": (pa.array([None, timestamp]), timestamp.isoformat()),
        "day": (pa.array([None, timestamp.date()]), "1969-12-31"),
        "exact": (pa.array([None, decimal.Decimal("-1.25")]), -1.25),
        "nothing": (pa.nulls(2), None),
    }
    table = pa.table({name: array for name, (array, _) in columns.items()}).slice(1)
    data = prepare_from_memory(tmp_path, table, **{name: {"type": "value"} for name in columns})
    assert list(data) == [{name: value for name, (_, value) in columns.items()}]
