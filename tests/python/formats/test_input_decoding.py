"""Compressions, encodings, WET files, wrapped JSON, and files with misleading names."""

import bz2
import gzip
import json
import lzma
import random

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    compute_prepared_ids,
    prepare,
    read_directory_files,
    read_stored_ids,
    read_stored_texts,
    run_cli,
)
from tokenmill.records import read_table

_rng = random.Random(0)
_WORDS = ["Größe ", "mill ", "\n", "\r\n\r\nWARC/1.0\r\n", '"', "]}", "\\", "€", "a" * 50]
DOCUMENTS = ["x" + "".join(_rng.choices(_WORDS, k=90)) for _ in range(1200)]
ROWS = [{"text": text} for text in DOCUMENTS]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def write_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def read_texts(tmp_path, name, content, **source):
    path = write_file(tmp_path, name, content)
    return read_stored_texts(prepare(tmp_path / "out", path, source=source, overwrite=True))


def make_warc_record(record_type, content, index=0, content_type="text/plain"):
    headers = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: http://example.com/{index}\r\n"
        f"WARC-Date: 2024-02-20T21:10:55Z\r\nWARC-Record-ID: <urn:uuid:{index}>\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(content.encode())}\r\n\r\n"
    )
    return (headers + content + "\r\n\r\n").encode()


def make_wet_records(documents):
    info = make_warc_record("warcinfo", "format: WARC\r\n", 0, "application/warc-fields")
    return [info, *(make_warc_record("conversion", text, n) for n, text in enumerate(documents))]


def compress_in_halves(compress, padding=b""):
    content = JSONL.encode()
    return compress(content[:500_001]) + padding + compress(b"") + compress(content[500_001:])


# For each file name: a function that returns the content, and the source's options.
FILE_CASES = {
    "a.jsonl.xz": (lambda: compress_in_halves(lambda b: lzma.compress(b, preset=0), bytes(8)), {}),
    "a.jsonl.bz2": (lambda: compress_in_halves(lambda b: bz2.compress(b, 1)), {}),
    "cp1252.jsonl": (lambda: JSONL.encode("cp1252"), {"encoding": "cp1252"}),
    "utf16.json.gz": (lambda: gzip.compress(JSONL.encode("utf-16"), 1), {"encoding": "utf-16"}),
    "gb.jsonl": (lambda: JSONL.encode("gb18030"), {"encoding": "GB18030"}),
    "a.warc.wet.gz": (lambda: b"".join(map(gzip.compress, make_wet_records(DOCUMENTS))), {}),
    "wrapped.json": (lambda: json.dumps({"version": 2, "data": ROWS}), {"row_path": "data"}),
    "nested.json": (
        lambda: json.dumps({"b": ROWS[:99], "a": {"x": {"b": []}, "b": ROWS, "c": 1}}, indent=1),
        {"row_path": "a.b"},
    ),
}


@pytest.mark.parametrize("name", FILE_CASES)
def test_each_file_gives_the_same_shards_whole_and_in_parts(tmp_path, name):
    make_content, source = FILE_CASES[name]
    path = write_file(tmp_path, name, make_content())
    recipe = {
        "sources": {"input": {"paths": path, **source}},
        "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
    }
    whole, split = (
        recipe | {"output": {"path": tmp_path / output, "shard_size": 150_000}}
        for output in ("whole", "split")
    )
    data = tokenmill.prepare(whole, threads=3)
    assert read_stored_ids(data) == compute_prepared_ids("demo", DOCUMENTS, 0)
    assert len(data.manifest["shards"]) > 1
    indices = [0, 700, len(DOCUMENTS) - 1]
    texts = data._data.read_source_texts("text", indices, tokenmill._adapters.sources.Host())
    assert texts == [DOCUMENTS[index] for index in indices]
    if "jsonl" in name:
        assert data.origin(-1).line == len(DOCUMENTS)

    tokenmill.pipeline.prepare_part(split, part=1, parts=2)
    tokenmill.prepare(split, threads=1)
    assert read_directory_files(tmp_path / "split") == read_directory_files(tmp_path / "whole")


@pytest.mark.parametrize(("compress", "name"), [(lzma.compress, "xz"), (bz2.compress, "bzip2")])
def test_corrupt_xz_and_bzip2_cannot_be_skipped(tmp_path, compress, name):
    content = compress(b'{"text": "a"}\n' * 100)
    flipped = content[:30] + bytes([content[30] ^ 4]) + content[31:]
    for damaged in content[:-1], content[:20], flipped, content + b"trailing garbage":
        with pytest.raises(tokenmill.DataError, match=f"{name} data is (truncated|damaged)"):
            prepare(tmp_path / "out", write_file(tmp_path, "a.jsonl", damaged), on_error="skip")


def test_a_header_that_is_not_utf8_needs_its_encoding(tmp_path):
    path = write_file(tmp_path, "a.csv", "id,Größe\nr1,2\n".encode("cp1252"))
    with pytest.raises(tokenmill.DataError, match=r"a\.csv:1: invalid UTF-8.*`encoding`"):
        read_table(path)
    with pytest.raises(tokenmill.DataError, match=r"a\.csv:1: invalid UTF-8"):
        prepare(tmp_path / "out", path, field={"column": "Größe"})
    assert read_table(path, encoding="latin-1").schema["header"] == ["Größe"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"a\nb\n\x81", "cp1252", r"a\.txt:3: the byte 0x81 is not valid"),
        ("a\nb".encode("utf-16")[:-1], "utf-16", r"a\.txt:2: the byte"),
        ("ö".encode("utf-8-sig"), "cp1252", "byte order mark of UTF-8"),
        ("ö".encode("utf-16"), "cp1252", "byte order mark of UTF-16"),
        ("\ufeffhi".encode("utf-16-be"), "utf-16le", "`encoding=UTF-16BE`"),
        ("\ufeffhi".encode("utf-32-le"), "utf-16", "`encoding=UTF-32LE`"),
        ("\ufeffabc".encode("utf-16-le"), "utf-32", "`encoding=UTF-16LE`"),
        (b"a", "klingon", '"klingon", which is unknown'),
        (b"a", "ascii//IGNORE", "which is unknown"),
    ],
)
def test_a_wrong_encoding_is_an_error(tmp_path, content, encoding, message):
    with pytest.raises(tokenmill.Error, match=message):
        read_texts(tmp_path, "a.txt", content, encoding=encoding)


@pytest.mark.parametrize("byte_order", ["LE", "BE"])
@pytest.mark.parametrize("name", ["UTF-16", "UTF-32"])
def test_a_matching_byte_order_mark_is_dropped(tmp_path, name, byte_order):
    content = "\ufeffhi".encode(name + byte_order)
    for encoding in name, name + byte_order:
        assert read_texts(tmp_path, "a.txt", content, encoding=encoding) == ["hi"]


@pytest.mark.parametrize("encoding", ["shift_jis", "SJIS"])
def test_shift_jis_keeps_ascii(tmp_path, encoding):
    text = 'C:\\a ~ "表"\n\uffe5\uffe3\u301c'
    row = json.dumps({"text": text}, ensure_ascii=False)
    for name, content in ("a.txt", text), ("a.jsonl", row):
        assert read_texts(tmp_path, name, content.encode(encoding), encoding=encoding) == [text]


def test_aligned_files_are_decompressed_and_transcoded(tmp_path):
    files = {
        "src": write_file(tmp_path, "a.de.xz", lzma.compress("Größe\nMühle\n".encode("cp1252"))),
        "tgt": write_file(tmp_path, "a.fr.bz2", bz2.compress("été\nblé\n".encode("cp1252"))),
    }
    recipe = {
        "sources": {"input": {"files": files, "encoding": "cp1252"}},
        "fields": {name: {"type": "value", "dtype": "string"} for name in files},
        "output": {"path": tmp_path / "out"},
    }
    rows = [(row["src"], row["tgt"]) for row in tokenmill.prepare(recipe)]
    assert rows == [("Größe", "été"), ("Mühle", "blé")]


def test_row_path_and_encoding_flags_apply_to_standard_input():
    content = '{"data": [{"text": "Größe"}, {"text": "b"}]}'.encode("cp1252")
    flags = "--row-path", "data", "--encoding", "cp1252"
    printed = run_cli(
        "encode", "--tokenizer", DEMO_DIRECTORY, *flags, stdin=content
    ).stdout.splitlines()
    expected = [ids[:-1] for ids in compute_prepared_ids("demo", ["Größe", "b"], 0)]
    assert [list(map(int, line.split())) for line in printed] == expected


def test_wet_record_has_four_columns_and_its_origin_is_its_first_line(tmp_path):
    path = write_file(tmp_path, "a.wet", b"".join(make_wet_records(["one\ntwo", "three"])))
    recipe = {
        "sources": {"input": {"paths": path}},
        "fields": {name: {"type": "value"} for name in ("text", "url", "id", "date")},
        "output": {"path": tmp_path / "out"},
    }
    data = tokenmill.prepare(recipe)
    assert data[1] == {
        "text": "three",
        "url": "http://example.com/1",
        "id": "<urn:uuid:1>",
        "date": "2024-02-20T21:10:55Z",
    }
    record_start_lines = [
        n for n, line in enumerate(path.read_bytes().split(b"\n"), 1) if line == b"WARC/1.0\r"
    ]
    assert [data.origin(row).line for row in (0, 1)] == record_start_lines[1:]


WET = b"".join(make_wet_records(["one", "two"]))
HTML_WARC = make_warc_record("response", "HTTP/1.1 200 OK\r\n\r\n<html>", 0, "application/http")


@pytest.mark.parametrize(
    ("name", "content", "source", "message"),
    [
        ("a.warc.gz", gzip.compress(HTML_WARC), {}, "WARC of HTML"),
        ("a.warc", HTML_WARC, {"format": "wet"}, 'type "response"'),
        ("a.txt", WET, {}, "`format=wet`"),
        ("a.wet", WET[:-6], {}, "truncated"),
        ("a.wet", WET.replace(b"Length: 3", b"Length: 2"), {}, "Content-Length"),
        ("a.wet", WET, {"encoding": "cp1252"}, "encoding does not apply"),
        ("a.txt", '{"body": "a"}\n{"body": "b"}\n', {}, "looks like JSON"),
        ("a.txt", '{"text": "a"}\n', {"split": "line"}, "looks like JSON"),
        ("a.txt", '[\n {"text": "a"}\n]', {}, "looks like JSON"),
        ("a.txt", '"one\rtwo\rthree\r', {"split": "line"}, "CR alone"),
        ("a.txt.gz", gzip.compress(b"one\r\rtwo\n"), {"split": "paragraph"}, "CR alone"),
        ("a.json", '{"v": 2, "a": {"b": [{"text": "a"}]}}', {}, r"`row_path=a\.b`"),
        ("a.json", '{"v": 2, "data": []}', {"row_path": "dat"}, r'"dat" among \["v", "data"\]'),
        ("a.json", '{"data": {"text": "a"}}', {"row_path": "data"}, "holds no list"),
        ("a.json", '{"data": ["a"], "data": ["b"]}', {"row_path": "data"}, "twice"),
        ("a.json", '{"data": ["a"], "v": ', {"row_path": "data"}, "truncated"),
        ("a.json", '[{"text": "a"}]', {"row_path": "data"}, "expected a JSON object"),
        ("a.json", '{\n"v": [\n],\n"data": [\n"a",\n7]}', {"row_path": "data"}, r"a\.json:6: "),
        ("a.csv", "text\na\n", {"row_path": "data"}, "row_path applies to JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_would_be_misread_names_the_cause(tmp_path, name, content, source, message):
    with pytest.raises(tokenmill.Error, match=message):
        read_texts(tmp_path, name, content, **source)


@pytest.mark.parametrize(
    ("content", "source", "expected"),
    [
        ('{"text": "a"}\n{"text": "b"}', {"format": "text"}, None),
        ('{"a": 1} is an example of JSON.', {}, None),
        ("BZh9 is how it starts", {}, None),
        ("one\rtwo", {}, None),
        ("a\r" + "b" * 70_000 + "\nc", {"split": "line"}, ["a\r" + "b" * 70_000, "c"]),
    ],
    ids=range(5),
)
def test_text_that_resembles_another_format_is_read(tmp_path, content, source, expected):
    assert read_texts(tmp_path, "a.txt", content, **source) == (expected or [content])


def test_row_path_applies_to_each_line_of_jsonl(tmp_path):
    content = '{"d\\u0061ta": ["a", "b"]}\n{"data": []}\n{"x": "\\\\", "data": [{"text": "c"}]}\n'
    assert read_texts(tmp_path, "a.jsonl", content, row_path="data") == ["a", "b", "c"]
