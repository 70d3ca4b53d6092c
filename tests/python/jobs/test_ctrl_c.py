"""Ctrl-C interrupts any blocking call. Uninterrupted, each call would block for 30 s or more."""

import contextlib
import itertools
import os
import signal
import subprocess
import threading
import time
import uuid

import fsspec
import pytest
import tokenmill
from fsspec.implementations.memory import MemoryFileSystem
from support import DEMO_DIRECTORY, build_cli_command, prepare, write_jsonl


def send_sigint():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize("name", ["encode", "prepare"])
def test_sigint_stops_command_blocked_on_stdin(name, tmp_path):
    output = ("--output", tmp_path / "out") if name == "prepare" else ()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        build_cli_command(name, "-", "--tokenizer", DEMO_DIRECTORY, *output), **pipes
    ) as process:
        # The data exceeds the pipe buffer, so the write returns only once the command is reading.
        process.stdin.write(b"mill\n" * 100_000)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
        assert process.stderr.read() == (b"\nstopped; a pipe cannot resume\n" if output else b"")


@pytest.mark.parametrize("has_writer", [False, True])
def test_sigint_interrupts_call_blocked_on_a_pipe(has_writer, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = pipe.open("r+b", 0) if has_writer else contextlib.nullcontext()
    with writer, pytest.raises(KeyboardInterrupt):
        prepare(tmp_path / "out", pipe, progress=lambda *_: send_sigint())
    assert not (tmp_path / "out").exists()


def test_sigint_interrupts_slow_iterable(tmp_path):
    exhausted = threading.Event()

    def generate_rows():
        send_sigint()
        for _ in range(600):
            time.sleep(0.05)
            yield ""
        exhausted.set()

    recipe = {
        "sources": {"a": {"data": generate_rows()}},
        "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
        "output": {"path": tmp_path / "out"},
    }
    with pytest.raises(KeyboardInterrupt):
        tokenmill.prepare(recipe)
    assert not exhausted.is_set()


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE", "")
    monkeypatch.setenv("TOKENMILL_RETRY_SECONDS", "60")
    root = f"memory://{uuid.uuid4().hex}"
    rows = write_jsonl(tmp_path / "a.jsonl", ["The mill turns."] * 100)
    fsspec.filesystem("memory").put(str(rows), f"{root}/a.jsonl")
    prepare(f"{root}/data", rows)
    yield root
    fsspec.filesystem("memory").rm(root, recursive=True)


CALLS = {
    "prepare": lambda url, out: prepare(out, f"{url}/a.jsonl", threads=2),
    "verify": lambda url, out: tokenmill.Dataset(f"{url}/data").verify(threads=2),
    "export": lambda url, out: tokenmill.Dataset(f"{url}/data").export("npy", out),
    "row": lambda url, out: tokenmill.Dataset(f"{url}/data")[0],
    "loader": lambda url, out: list(tokenmill.Loader(f"{url}/data", 8, 1)),
}


@pytest.mark.parametrize("hangs", [False, True], ids=["refuses", "hangs"])
@pytest.mark.parametrize("call_name", CALLS)
def test_sigint_interrupts_unresponsive_store(call_name, hangs, url, tmp_path, monkeypatch):
    original_cat_file, released, request_counter = (
        MemoryFileSystem.cat_file,
        threading.Event(),
        itertools.count(),
    )
    timed_out = []

    def cat_file(self, path, **options):
        if not path.endswith((".jsonl", ".bin")):
            return original_cat_file(self, path, **options)
        if next(request_counter) == 0:
            send_sigint()
        if hangs:
            timed_out.append(not released.wait(60))
        raise ConnectionResetError

    monkeypatch.setattr(MemoryFileSystem, "cat_file", cat_file)
    with pytest.raises(KeyboardInterrupt):
        CALLS[call_name](url, tmp_path / "out")
    released.set()
    assert not any(timed_out) and next(request_counter) < 10
    assert not list(tmp_path.glob("out*"))


def test_interrupted_upload_completes_before_the_next(url, tmp_path, monkeypatch):
    data, original_put_file, released = (
        tokenmill.Dataset(f"{url}/data"),
        MemoryFileSystem.put_file,
        threading.Event(),
    )
    uploads = []

    def put_file(self, local, path):
        if not released.is_set() and not uploads:
            uploads.append(None)  # Marks the start of the first upload.
            send_sigint()
            released.wait(60)
        original_put_file(self, local, path)
        uploads.append(self.cat_file(path)[:16])

    monkeypatch.setattr(MemoryFileSystem, "put_file", put_file)
    with pytest.raises(KeyboardInterrupt):
        data.export("text", f"{url}/a.txt", separator="1")
    threading.Timer(0.2, released.set).start()
    data.export("text", f"{url}/a.txt", separator="2")
    assert uploads == [None, b"The mill turns.1", b"The mill turns.2"]
