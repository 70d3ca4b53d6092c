import json

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    compute_prepared_ids,
    load_reference_tokenizer,
    read_stored_ids,
    run_cli,
    write_jsonl,
)

TEXT = "The mill\r\n磨坊 🌾\n"


def test_inspect_shows_the_summary_and_rows_of_a_prepared_dataset(tmp_path):
    out = tmp_path / "out"
    rows = write_jsonl(tmp_path / "a.jsonl", ["The mill\x1b[2J", ""])
    summary = run_cli("prepare", rows, "--tokenizer", DEMO_DIRECTORY, "--output", out).stdout
    assert b"1 kept of 2 read, 1 dropped as empty" in summary
    assert b"<|endoftext|> = 0" in summary
    assert run_cli("inspect", out).stdout.startswith(summary)
    assert json.loads(run_cli("inspect", out, "--json").stdout)["rows"]["kept"] == 1
    assert run_cli("inspect", out, "--row", 0).stdout.endswith(b"The mill\\x1b[2J<|endoftext|>\n")
    assert b"no row 5" in run_cli("inspect", out, "--row", 5, status=2).stderr


def test_prepare_from_a_pipe_with_a_separator(tmp_path):
    arguments = [
        "prepare",
        "-",
        "--tokenizer",
        DEMO_DIRECTORY,
        "--output",
        tmp_path,
        "--separator",
        r"\n=\n",
    ]
    run_cli(*arguments, stdin=b"a\n=\nb")
    assert read_stored_ids(tokenmill.Dataset(tmp_path)) == compute_prepared_ids(
        "demo", ["a", "b"], 0
    )
    assert b"--overwrite" in run_cli(*arguments, stdin=b"c", status=2).stderr


@pytest.mark.parametrize("text", [TEXT, "", TEXT * 60_000], ids=["short", "empty", "huge"])
def test_encode_and_count_match_the_reference_and_decode_round_trips(text):
    ids = load_reference_tokenizer("demo").encode(text).ids
    printed = run_cli("encode", "--tokenizer", DEMO_DIRECTORY, stdin=text.encode()).stdout
    assert printed == f"{' '.join(map(str, ids))}\n".encode()
    assert int(run_cli("count", "--tokenizer", DEMO_DIRECTORY, stdin=text.encode()).stdout) == len(
        ids
    )
    assert run_cli("decode", "--tokenizer", DEMO_DIRECTORY, stdin=printed).stdout == text.encode()


def test_encode_and_count_keep_document_boundaries(tmp_path):
    rows = write_jsonl(tmp_path / "a.jsonl", ["a", "", "b<|endoftext|>"])
    assert run_cli("encode", "--tokenizer", DEMO_DIRECTORY, rows).stdout == b"65\n\n66 0\n"
    (tmp_path / "b.txt").write_text("a")
    counts = run_cli(
        "count", "--tokenizer", DEMO_DIRECTORY, rows, tmp_path / "b.txt"
    ).stdout.decode()
    assert counts == f"3 {rows}\n1 {tmp_path / 'b.txt'}\n4 total\n"


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (b"1\n[2, 60000]", b"<stdin>:2: this tokenizer has no id 60000"),
        (b"1 -2", b'"-2" is not a token id'),
    ],
)
def test_decode_rejects_invalid_ids(ids, message):
    assert message in run_cli("decode", "--tokenizer", DEMO_DIRECTORY, stdin=ids, status=1).stderr


@pytest.mark.parametrize(
    ("rows", "tokenizer", "message"),
    [
        (b'{"text": "a"}\n{"text": \n', None, "a.jsonl:2: invalid JSON"),
        (b'{"text": "\xff"}\n', None, "a.jsonl:1: invalid UTF-8"),
        (b'{"body": "a"}\n', None, 'a.jsonl:1: no key "text"'),
        (None, None, "a.jsonl: cannot open: No such file"),
        (b"", '{"model": {"type": "Other"}}', 't.json: model.type: "Other" is not supported'),
    ],
)
def test_failure_prints_one_line_and_leaves_no_output_directory(tmp_path, rows, tokenizer, message):
    if rows is not None:
        (tmp_path / "a.jsonl").write_bytes(rows)
    (tmp_path / "t.json").write_text(tokenizer or (DEMO_DIRECTORY / "tokenizer.json").read_text())
    result = run_cli(
        "prepare",
        tmp_path / "a.jsonl",
        "--tokenizer",
        tmp_path / "t.json",
        "--output",
        tmp_path / "out",
        status=1,
    )
    (line,) = result.stderr.decode().splitlines()
    assert message in line
    assert not result.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "invalid_flags", [["--threads", "0"], ["--split", "separator"], ["--eos", "<no>"]]
)
def test_bad_usage_is_status_2(tmp_path, invalid_flags):
    result = run_cli(
        "prepare",
        DEMO_DIRECTORY / "corpus.jsonl",
        "--tokenizer",
        DEMO_DIRECTORY,
        "--output",
        tmp_path,
        *invalid_flags,
        status=2,
    )
    assert invalid_flags[0].removeprefix("--").encode() in result.stderr


def test_piped_jsonl_is_not_parsed_as_plain_text(tmp_path):
    arguments = ["prepare", "-", "--tokenizer", DEMO_DIRECTORY, "--output", tmp_path]
    assert b"--format jsonl" in run_cli(*arguments, stdin=b'{"text": "a"}', status=2).stderr
    run_cli(*arguments, "--text-key", "text", stdin=b'{"text": "a"}')
    assert read_stored_ids(tokenmill.Dataset(tmp_path)) == [[65, 0]]
