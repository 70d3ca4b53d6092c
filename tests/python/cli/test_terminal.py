"""Control characters in file names and data are escaped when they are printed to a terminal."""

import contextlib
import json
import os
import pty
import subprocess

import pytest
import tokenmill
from support import DEMO_DIRECTORY, build_cli_command, prepare, run_cli, write_jsonl

# Escape sequences that set the window's title and clear the screen, in 7-bit and 8-bit forms.
CONTROL_SEQUENCES = "\x1b]0;title\x07\x1b[2J\x9b2J"
ESCAPED_SEQUENCES = r"\x1b]0;title\x07\x1b[2J\x9b2J"


def run_on_terminal(*arguments):
    controller, terminal = pty.openpty()
    with subprocess.Popen(build_cli_command(*arguments), stdout=terminal, stderr=terminal):
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):  # Linux reports the end of the output as EIO.
            while chunk := os.read(controller, 65536):
                output += chunk
    os.close(controller)
    return output.decode()


def assert_escaped(output):
    assert "title" in output
    assert not {"\x1b]", "\x07", "\x1b[2J", "\x9b"} & {
        output[index : index + size] for index in range(len(output)) for size in (1, 2, 4)
    }


def test_file_names_are_escaped(tmp_path):
    valid = write_jsonl(tmp_path / f"a{CONTROL_SEQUENCES}.jsonl", ["The mill"])
    invalid = tmp_path / f"b{CONTROL_SEQUENCES}.jsonl"
    invalid.write_text("{\n")
    other = write_jsonl(tmp_path / "c.jsonl", ["Grain"])
    for arguments in (
        ("count", invalid, "--tokenizer", DEMO_DIRECTORY),
        ("count", valid, other, "--tokenizer", DEMO_DIRECTORY),
        ("count", tmp_path / f"missing{CONTROL_SEQUENCES}", "--tokenizer", DEMO_DIRECTORY),
        ("inspect", tmp_path, valid),
    ):
        assert_escaped(run_on_terminal(*arguments))
    with pytest.raises(tokenmill.DataError) as caught:
        prepare(tmp_path / "out", invalid)
    assert ESCAPED_SEQUENCES in str(caught.value)


@pytest.mark.parametrize("format", ["text", "csv", "jsonl"])
def test_export_is_escaped_only_on_a_terminal(tmp_path, format):
    document = f"磨坊\u3000👩‍👧 {CONTROL_SEQUENCES}\r."
    prepare(tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", [document]))
    arguments = "export", tmp_path / "out", "--format", format, "--output", "-"
    output = run_on_terminal(*arguments)
    assert_escaped(output)
    assert "磨坊\u3000👩‍👧 " in output
    assert "\r." not in output
    piped = run_cli(*arguments).stdout.decode()
    assert document in (json.loads(piped)["text"] if format == "jsonl" else piped)


def test_decode_is_escaped_only_on_a_terminal(tmp_path):
    ids = run_cli("encode", "--tokenizer", DEMO_DIRECTORY, stdin=CONTROL_SEQUENCES.encode()).stdout
    (tmp_path / "ids").write_bytes(ids)
    assert (
        run_on_terminal("decode", tmp_path / "ids", "--tokenizer", DEMO_DIRECTORY).strip()
        == ESCAPED_SEQUENCES
    )
    assert (
        run_cli("decode", tmp_path / "ids", "--tokenizer", DEMO_DIRECTORY).stdout.decode()
        == CONTROL_SEQUENCES
    )
