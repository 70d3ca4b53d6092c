"""How files become rows."""

import json
import random

import pytest
import tokenmill
from support import compute_prepared_ids, prepare, read_stored_ids, read_stored_texts, write_jsonl


def read_texts(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_stored_texts(prepare(tmp_path / "out", tmp_path / name, **options))


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "a"}\n{"text": "null"}',
        '\ufeff{"text": "a"}\r\n{"text": "null"}\r\n',
        '\n{"text": "a"}\n \t\n\n  {"text":"null"}  \n\n',
        '{"x": NaN, "text": "\\u0061"}\n{"text": "null", "y": [-Infinity, "NaN\\""]}\n',
        '{"id": 340282366920938463463374607431768211455, "text": "a"}\n\ufeff{"text": "null"}\n',
    ],
)
def test_common_jsonl_variants_are_parsed(tmp_path, content):
    assert read_texts(tmp_path, "ROWS.JSONL", content) == ["a", "null"]


def test_nested_key_is_selected_by_path(tmp_path):
    content = '{"doc": {"body": "a"}}\n{"doc.body": "b"}\n'
    assert read_texts(tmp_path, "a.jsonl", content, field={"column": "doc.body"}) == ["a", "b"]


@pytest.mark.parametrize("convert_text", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("source", "documents"),
    [
        ({}, ["a\u2028b\x85c\x0cd\ne\n \n\n--\nf\rg\n"]),
        ({"split": "line"}, ["a\u2028b\x85c\x0cd", "e", " ", "--", "f\rg"]),
        ({"split": "paragraph"}, ["a\u2028b\x85c\x0cd\ne", "--\nf\rg"]),
        ({"separator": "\n--\n"}, ["a\u2028b\x85c\x0cd\ne\n \n", "f\rg\n"]),
    ],
)
def test_text_is_split_into_documents(tmp_path, convert_text, source, documents):
    content = convert_text("a\u2028b\x85c\x0cd\ne\n \n\n--\nf\rg\n")
    assert read_texts(tmp_path, "a.txt", content, source=source) == documents


def test_crlf_can_be_kept(tmp_path):
    assert read_texts(tmp_path, "a.txt", "a\r\nb", source={"keep_crlf": True}) == ["a\r\nb"]


@pytest.mark.parametrize(
    ("source", "separator"),
    [
        ({}, None),
        ({"split": "line"}, "\n"),
        ({"split": "paragraph"}, "\n\n"),
        ({"separator": " ~ "}, " ~ "),
        (None, None),
    ],
)
def test_huge_documents_keep_their_ids(tmp_path, source, separator):
    """`source` holds the options for a text file, or is None to test a JSONL file."""
    words = ["the", " mill", "'s", " 1234", ".", "  ", "e\u0301", "河水", "<|endoftext|>"]
    choose = random.Random(1).choices
    documents = ["x" + "".join(choose(words, k=count)) + "x" for count in (400_000, 3, 200_000, 5)]
    if source is None:
        documents = [documents[0] * 6, "short"]
        path = write_jsonl(tmp_path / "a.jsonl", documents)
    else:
        documents = documents if separator else documents[:1]
        path = tmp_path / "a.txt"
        path.write_text((separator or "").join(documents))
    data = prepare(tmp_path / "out", path, source=source, threads=3, shard_size=700_000)
    assert read_stored_ids(data) == compute_prepared_ids("demo", documents, 0)
    assert data.manifest["rows"]["read"] == len(documents)


@pytest.mark.filterwarnings("ignore:1 file.s. were not read")
def test_directories_and_globs_are_expanded(tmp_path):
    for name in ("b/2.jsonl", "b/1.jsonl", "b/deep/3.jsonl", "b/.hidden.jsonl", "a.jsonl"):
        write_jsonl(tmp_path / "in" / name, [name])
    (tmp_path / "in/c.txt").write_text("c")
    (tmp_path / "in/README.md").write_text("about")
    (tmp_path / "in/b/loop").symlink_to(tmp_path / "in")

    for _ in range(2):
        data = prepare(tmp_path / "in/out", tmp_path / "in", tmp_path / "in/a.jsonl")
        assert read_stored_texts(data) == [
            "a.jsonl",
            "b/1.jsonl",
            "b/2.jsonl",
            "b/deep/3.jsonl",
            "c",
        ]
    assert data.manifest["passed_over"] == [str(tmp_path / "in/README.md")]
    globbed = prepare(tmp_path / "globbed", tmp_path / "in/**/[23].jsonl")
    assert read_stored_texts(globbed) == ["b/2.jsonl", "b/deep/3.jsonl"]


BAD_ROWS = [
    (b'{"text": "cut', "invalid JSON: a string is never closed"),
    (b'{"text": "a"} {"text": "b"}', "invalid JSON"),
    (b'{"text": "a"}\r{"text": "b"}\r', "its lines end with CR alone; convert them to LF"),
    (b'{"text": "a", "other": [1,}', "invalid JSON"),
    (b'{"text": "a\xffb"}', "invalid UTF-8 at byte 12"),
    (b'{"text": "a\\ud83db"}', ".*lone surrogate"),
    (b'{"Text": "a"}', r'no key "text" among \["Text"\].*`column`'),
    (b'{"text": null}', 'the key "text" holds null'),
    (b'{"text": ["a"]}', 'the key "text" holds a list'),
    (b'{"text": 340282366920938463463374607431768211455}', 'the key "text" holds'),
    (b'{"text": "a", "text": "b"}', 'the key "text" appears twice'),
    (b'[{"text": "a"}]', "expected an object, found a list"),
    (b"[" * 100_000, "(invalid JSON|the JSON is nested too deeply)"),
]


@pytest.mark.parametrize(("row", "message"), BAD_ROWS, ids=range(len(BAD_ROWS)))
def test_a_bad_row_stops_the_job(tmp_path, row, message):
    with pytest.raises(tokenmill.DataError, match=rf"a\.jsonl:3: {message}"):
        read_texts(tmp_path, "a.jsonl", b'{"text": "fine"}\n\n' + row + b"\n")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("threads", [1, 20])
def test_first_bad_line_is_reported_in_large_files(tmp_path, threads):
    content = b'{"text": "fine"}\n' * 200_000 + b"{\n" + b'{"text": "fine"}\n{\n' * 100_000
    with pytest.raises(tokenmill.DataError, match=r"a\.jsonl:200001: "):
        read_texts(tmp_path, "a.jsonl", content, shard_size=2_000_000, threads=threads)
    assert (tmp_path / "out/text-00000.idx").exists()
    with pytest.raises(tokenmill.DataError, match="not a finished dataset"):
        tokenmill.Dataset(tmp_path / "out")


def test_skipped_rows_go_to_a_rejects_file(tmp_path):
    content = b"".join(b'{"text": "fine"}\n' + row + b"\n" for row, _ in BAD_ROWS)
    assert read_texts(tmp_path, "a.jsonl", content, on_error="skip") == ["fine"] * len(BAD_ROWS)
    assert tokenmill.Dataset(tmp_path / "out").manifest["rows"]["dropped"] == {"bad": len(BAD_ROWS)}
    rejects = [
        json.loads(line)
        for line in (tmp_path / "out/rejects-00000.jsonl").read_bytes().splitlines()
    ]
    assert [(row["line"], row["row"]) for row in rejects] == [
        (2 * number, row.decode(errors="replace")) for number, (row, _) in enumerate(BAD_ROWS, 1)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"one\ntwo\nthr\xe9e", r"a\.txt:3: invalid UTF-8"),
        ("a.txt", "text".encode("utf-16"), "UTF-16"),
        ("a.txt", "\ufefftext".encode("utf-32-be"), "UTF-32"),
        ("a.jsonl", b"\x1f\x8b\x08", "gzip"),
        ("train", b'{"text": "a"}', "looks like JSON.*`format=jsonl`"),
        ("a.jsonl", b'{"text": ""}', r'no document to keep \(dropped: {"empty":1}'),
    ],
)
def test_unreadable_file_error_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(tokenmill.Error, match=message):
        read_texts(tmp_path, name, content)


@pytest.mark.parametrize("keep_crlf", [False, True])
@pytest.mark.parametrize("source", [{"separator": "\r\n\r\n"}, {"split": "paragraph"}])
def test_crlf_separates_documents(tmp_path, source, keep_crlf):
    assert read_texts(
        tmp_path, "a.txt", "a\r\n\r\nb", source=source | {"keep_crlf": keep_crlf}
    ) == ["a", "b"]


def test_error_names_the_first_bad_row_if_every_row_is_skipped(tmp_path):
    with pytest.raises(tokenmill.DataError, match=r'a\.jsonl:1: no key "text"'):
        read_texts(tmp_path, "a.jsonl", '{"body": "a"}', on_error="skip")


def test_lines_that_end_with_cr_alone_are_read_as_json(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b'{"text": "a"}\r{"text": "b"}\r')
    assert read_stored_texts(prepare(tmp_path / "out", path, source={"format": "json"})) == [
        "a",
        "b",
    ]


def test_skipped_files_emit_a_warning(tmp_path):
    for name in "a.jsonl", "part-00001":
        write_jsonl(tmp_path / "in" / name, ["a"])
    with pytest.warns(UserWarning, match="1 file.* were not read, such as .*part-00001"):
        prepare(tmp_path / "out", tmp_path / "in")
