"""Durability after a power failure, inferred from the order of a job's system calls."""

import os
import subprocess
from pathlib import Path

import pytest
from support import DEMO_DIRECTORY, build_cli_command, write_jsonl

# An LD_PRELOAD library that logs "sync INODE SIZE" for each sync, and "name PATH" for each rename.
INTERPOSER_SOURCE = r"""
#include <dlfcn.h>
#include <sys/stat.h>
#include <cstdio>

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

static int log_sync(int descriptor, int result) {
  struct stat info;
  fstat(descriptor, &info);
  dprintf(2, "sync %lu %ld\n", info.st_ino, info.st_size);
  return result;
}
extern "C" int fsync(int descriptor) { return log_sync(descriptor, REAL(fsync)(descriptor)); }
extern "C" int fdatasync(int descriptor) {
  return log_sync(descriptor, REAL(fdatasync)(descriptor));
}
extern "C" int rename(const char* from, const char* to) noexcept {
  dprintf(2, "name %s\n", to);
  return REAL(rename)(from, to);
}
"""


@pytest.fixture
def system_calls(tmp_path):
    interposer_library = tmp_path / "spy.so"
    compile_command = "c++", "-shared", "-fPIC", "-xc++", "-", "-ldl", "-o", interposer_library
    subprocess.run(compile_command, input=INTERPOSER_SOURCE, text=True, check=True)
    rows = write_jsonl(tmp_path / "a.jsonl", ["The mill turns."] * 100)
    options = "--output", tmp_path / "out", "--shard-size", 1024, "--threads", 1
    result = subprocess.run(
        build_cli_command("prepare", rows, "--tokenizer", DEMO_DIRECTORY, *options),
        env=os.environ | {"LD_PRELOAD": str(interposer_library), "TOKENMILL_CACHE": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    return result.stderr.splitlines()


def format_sync_call(path):
    return f"sync {path.stat().st_ino} {path.stat().st_size}"


def test_file_and_directory_are_synced_before_the_record_that_lists_the_file(
    system_calls, tmp_path
):
    out = tmp_path / "out"
    rename_indices = {
        Path(call.removeprefix("name ")).name: index
        for index, call in enumerate(system_calls)
        if call.startswith("name ")
    }
    directory_sync_prefix = f"sync {out.stat().st_ino} "
    assert {"text-00002.bin", "manifest.json"} <= {path.name for path in out.iterdir()}
    for path in out.iterdir():
        assert format_sync_call(path) in system_calls[: rename_indices[path.name]], path
        is_shard = path.stem[-5:].isdigit()
        record = f"receipt-{path.stem[-5:]}.json" if is_shard else "manifest.json"
        record_rename_index = None if path.name == record else rename_indices[record]
        assert any(
            call.startswith(directory_sync_prefix)
            for call in system_calls[rename_indices[path.name] : record_rename_index]
        ), path
    assert any(call.startswith(f"sync {tmp_path.stat().st_ino} ") for call in system_calls)
