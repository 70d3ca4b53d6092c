"""`verify` and `inspect`."""

import html.parser
import json
import struct

import click.testing
import pytest
import tokenmill
import xxhash
from support import (
    get_tokenizer_path,
    load_corpus,
    prepare,
    recompute_checksum,
    run_cli,
    write_jsonl,
)
from tokenmill.cli import cli


@pytest.fixture
def data(tmp_path):
    path = write_jsonl(
        tmp_path / "a.jsonl", ["ab", "", "<script>alert(1)</script> 磨\x1b[2J", "sack " * 50]
    )
    return prepare(tmp_path / "out", path, tokenizer=get_tokenizer_path("gpt2"))


def patch_file(path, offset, content, *, update_checksum=False):
    """Overwrite the bytes of `path` at `offset` with `content`.

    With `update_checksum`, the manifest gets the new checksum, which simulates a writer bug.
    """
    old = path.read_bytes()
    path.write_bytes(new := old[:offset] + content + old[offset + len(content) :])
    manifest = path.with_name("manifest.json")
    if update_checksum:
        checksums = map(xxhash.xxh3_128_hexdigest, (old, new))
        manifest.write_text(recompute_checksum(manifest.read_text().replace(*checksums)))


@pytest.mark.parametrize(
    ("name", "offset", "content", "update_checksum", "message"),
    [
        ("text-00000.bin", 0, b"\1", False, "text-00000.bin: its checksum"),
        ("origins-00000.runs", 16, b"\7", False, "origins-00000.runs: its checksum"),
        ("tokenizer.json", 12, b"2", False, "not the file"),
        (
            "text-00000.bin",
            0,
            struct.pack("<H", 60000),
            True,
            "has the id 60000, which its tokenizer lacks",
        ),
        ("text-00000.bin", 2, b"\1\0", True, "lacks the BOS or EOS"),
        # The first sequence's length follows the 34-byte header.
        ("text-00000.idx", 34, struct.pack("<i", 1), True, "a gap between them"),
    ],
)
def test_corruption_is_detected(data, tmp_path, name, offset, content, update_checksum, message):
    assert b"are right" in run_cli("verify", data.path).stdout
    patch_file(tmp_path / "out" / name, offset, content, update_checksum=update_checksum)
    assert message in run_cli("verify", data.path, status=1).stderr.decode()


def test_out_of_range_id_fails_text_export(data, tmp_path):
    patch_file(tmp_path / "out/text-00000.bin", 0, struct.pack("<H", 60000), update_checksum=True)
    with pytest.raises(tokenmill.DataError, match="60000"):
        tokenmill.Dataset(data.path).export("text", tmp_path / "a.txt")
    assert not list(tmp_path.glob("a.txt*"))


def test_reference_check_detects_wrong_ids_with_valid_checksums(data, tmp_path):
    assert (
        b"3 rows have the ids of tokenizers" in run_cli("verify", data.path, "--reference").stdout
    )
    patch_file(tmp_path / "out/text-00000.bin", 0, b"\1\0", update_checksum=True)
    run_cli("verify", data.path)
    assert (
        b"a.jsonl:1: row 0 of text has [1, 50256]"
        in run_cli("verify", data.path, "--reference", status=1).stderr
    )
    write_jsonl(tmp_path / "a.jsonl", ["other"])
    assert b"moved or changed" in run_cli("verify", data.path, "--reference", status=1).stderr


@pytest.mark.parametrize(
    ("name", "parse_special_tokens"),
    [("llama3", False), ("gpt2", True), ("bert", False), ("t5", False)],
)
def test_reference_check_passes_on_valid_dataset(name, parse_special_tokens, tmp_path):
    path = write_jsonl(
        tmp_path / "a.jsonl", ["a </s> b<|endoftext|>", *load_corpus("multilingual")[:99]]
    )
    prepare(
        tmp_path / "out",
        path,
        tokenizer=get_tokenizer_path(name),
        field={"parse_special_tokens": parse_special_tokens},
        validation={"fraction": 0.1},
        shard_size=50_000,
    )
    assert (b"1 exempt" in run_cli("verify", tmp_path / "out", "--reference").stdout) == (
        name == "t5"
    )


def test_inspect_reports_statistics(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["a", "a b", "a b 🌾", ""])
    prepare(tmp_path / "out", path, tokenizer=get_tokenizer_path("bert"))
    report = json.loads(run_cli("inspect", tmp_path / "out", "--json").stdout)
    assert report["rows"]["dropped"] == {"empty": 1}
    histogram = [{"from": 2, "to": 3, "rows": 1}, {"from": 4, "to": 7, "rows": 2}]
    lengths = {"least": 3, "most": 5, "total": 12, "histogram": histogram}
    assert report["statistics"] == {
        "text": {"bytes_per_token": 1.0, "unknown_rate": 1 / 12, "lengths": lengths}
    }
    assert b"1 tokens, 8.333%" in run_cli("inspect", tmp_path / "out").stdout


def test_row_is_colored_and_escaped_on_a_terminal(data):
    printed = (
        click.testing.CliRunner()
        .invoke(cli, ["inspect", data.path, "--row", "1"], color=True)
        .output
    )
    assert "a.jsonl:3" in printed
    assert "\x1b[48;5;" in printed
    assert "\x1b[2J" not in printed
    assert "<script>alert(1)</script> 磨\\x1b[2J<|endoftext|>" in click.unstyle(printed)


def test_html_report_is_self_contained_and_escaped(data, tmp_path):
    for _ in range(2):
        run_cli("inspect", data.path, "--row", 1, "--html", tmp_path / "a.html")
    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed((tmp_path / "a.html").read_text())
    assert not {"script", "src", "href"} & set(tags)
    assert "<script>alert(1)</script> 磨" in "".join(texts)
    run_cli("inspect", data.path, "--html", tmp_path / "a.jsonl", status=2)
