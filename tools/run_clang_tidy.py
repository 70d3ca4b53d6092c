"""Run clang-tidy on each translation unit whose inputs have changed since it last passed.

Usage: run_clang_tidy.py BUILD_DIRECTORY. A pass is recorded as an empty file in
$XDG_CACHE_HOME/tokenmill/clang-tidy, named by a digest of the unit's inputs, so all clones of the
repository share the records.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
STAMP_DIRECTORY = CACHE_HOME / "tokenmill/clang-tidy"


@functools.cache
def find_includes(path: Path, include_directories: tuple[Path, ...]) -> list[Path]:
    """Return the project's files that `path` includes directly."""
    candidates = (
        directory / name
        for name in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
        for directory in (path.parent, *include_directories)
    )
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def compute_digest(source: Path, command: str, tidy_settings: str) -> str:
    """Return a digest of `command`, `tidy_settings`, `source` and its transitive includes."""
    directories = tuple(Path(flag[2:]) for flag in shlex.split(command) if flag.startswith("-I"))
    inputs, pending = set(), [source]
    while pending:
        if (path := pending.pop()) not in inputs:
            inputs.add(path)
            pending += find_includes(path, directories)
    texts = [tidy_settings, command, *(path.read_text("utf-8") for path in sorted(inputs))]
    return hashlib.sha256("\0".join(texts).replace(str(ROOT), "").encode()).hexdigest()


def main(build_directory: str) -> int:
    # clang-tidy must read the standard library of the compiler in use, not the system's.
    compiler = os.environ.get("CXX", "g++")
    libgcc = subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True)
    gcc_flag = f"--extra-arg=--gcc-install-dir={Path(libgcc.strip()).parent}"
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", gcc_flag]
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    tidy_settings = version + gcc_flag + (ROOT / ".clang-tidy").read_text("utf-8")

    def check_unit(entry: dict[str, str]) -> bool:
        digest = compute_digest(Path(entry["file"]), entry["command"], tidy_settings)
        if (STAMP_DIRECTORY / digest).exists():
            return True
        command = [*tidy, "-p", build_directory, entry["file"]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return False
        (STAMP_DIRECTORY / digest).touch()
        return True

    STAMP_DIRECTORY.mkdir(parents=True, exist_ok=True)
    entries = json.loads(Path(build_directory, "compile_commands.json").read_text("utf-8"))
    entries = [entry for entry in entries if not re.search("/(generated|nanobind)/", entry["file"])]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_unit, entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} translation units pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
