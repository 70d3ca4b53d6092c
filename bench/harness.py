"""The rules that every benchmark follows. docs/performance.md gives the reasons.

An engine is an implementation that is timed: tokenmill, or a peer, which is another library that
does the same work. A runner is a script that makes one measurement in a fresh process.
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WORK_DIRECTORY = ROOT / "build/bench"
RUNNERS_DIRECTORY = ROOT / "bench/runners"
# The environment with the libraries that consume tokenmill's output, such as torch and TRL.
CONSUMERS_PYTHON = ROOT / "build/consumers/bin/python"

# The JSON object that a runner prints. Its common keys are:
# - "seconds": the duration of the timed part.
# - "digest": a checksum of the output, which is equal for engines that agree.
# - "units": the number of calls in "seconds". If nonzero, the time per call is reported.
# - "peak": the peak RSS in MiB.
# - "error": if the runner failed, the last line of its stderr, in place of the other keys.
Measurement = dict[str, Any]

# Without this limit, NumPy's idle threads busy-wait after the import, on the cores being timed.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.setdefault("TOKENMILL_CACHE", str(WORK_DIRECTORY / "cache"))
# Runners import from bench/, but are started as scripts, some in other Python environments.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(ROOT / "bench"), os.environ.get("PYTHONPATH")])
)


def get_data_path(relative_path: str) -> Path:
    directory = os.environ.get("TOKENMILL_TEST_DATA")
    if not directory:
        sys.exit("set TOKENMILL_TEST_DATA to the directory of real tokenizers and corpora")
    return Path(directory, relative_path)


def get_base_name(name: str) -> str:
    """Return a tokenizer's `name` without the `owner/` prefix of a Hub model."""
    return name.rpartition("/")[2]


@functools.cache
def get_tokenizer_path(name: str) -> Path:
    """Return the path of a tokenizer. A `name` with a slash is a model on the Hub."""
    if "/" in name:
        from tokenmill import hub

        return Path(hub.download(name))
    return get_data_path(f"tokenizers/{name}/tokenizer.json")


@functools.cache
def get_corpus_path(name: str, half: str | None = None) -> Path:
    """Return a corpus, or its "even" documents (for tuning) or "odd" ones (for reporting)."""
    full_path = get_data_path(f"corpora/{name}.jsonl")
    if half is None:
        return full_path
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    half_path = WORK_DIRECTORY / f"{name}-{half}.jsonl"
    with full_path.open("rb") as lines:
        half_path.write_bytes(b"".join(lines.readlines()[half == "odd" :: 2]))
    return half_path


@functools.cache
def count_text_megabytes(corpus: Path) -> float:
    with corpus.open("rb") as lines:
        return sum(len(json.loads(line)["text"].encode()) for line in lines) / 1e6


def get_interpreter(library: str) -> object:
    """Return the interpreter for `library`. Peers and `tokenizers` 1 have separate environments."""
    directory = "next" if library == "tokenizers 1" else "peers"
    return sys.executable if library == "tokenmill" else ROOT / "build" / directory / "bin/python"


def run_measurement(
    command: Sequence[object], environment: Mapping[str, str] | None = None
) -> Measurement:
    """Run `command`, and return the measurement on the last line of its output.

    If that line is only a number, it is the digest. If `command` fails, the measurement has an
    "error", so that the engine is reported and not dropped.
    """
    process = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode != 0:
        return {"error": (process.stderr.strip().splitlines() or ["crashed"])[-1]}
    result = json.loads(process.stdout.splitlines()[-1])
    return result if isinstance(result, dict) else {"digest": result}


def measure_process(command: Sequence[object]) -> Measurement:
    """Time the whole process of `command`, which prints a number to use as the digest."""
    start = time.perf_counter()
    return run_measurement(command) | {"seconds": time.perf_counter() - start, "units": 1}


@functools.cache
def list_installed_peers() -> list[str]:
    """Return "name==version" for each package in the peers' environments."""
    # The pattern matches build/next and build/peers.
    directories = ROOT.glob("build/[np]*/lib/*/site-packages/*.dist-info")
    return sorted(directory.stem.replace("-", "==") for directory in directories)


def run_cached(name: str, run: Callable[[], Measurement]) -> Measurement:
    """Run a peer once, and cache the result until a peer's version or libraries.py changes."""
    key = zlib.crc32(
        str(list_installed_peers()).encode() + (ROOT / "bench/libraries.py").read_bytes()
    )
    path = WORK_DIRECTORY / f"peers-{key:x}/{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run()))
    cached: Measurement = json.loads(path.read_text())
    return cached


def pin_to_cores(core_count: int | str) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(core_count)])


def get_peak_mib() -> float:
    """Return this process's peak RSS. `getrusage` would include the parent process's peak."""
    with Path("/proc/self/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def run_interleaved(
    engines: Mapping[str, Callable[[], Measurement]], repeats: int
) -> dict[str, list[Measurement]]:
    """Run the engines round-robin, so that a temporary slowdown affects all of them."""
    rounds = [{name: run() for name, run in engines.items()} for _ in range(repeats)]
    return {name: [results[name] for results in rounds] for name in engines}


def compute_median(measurements: list[Measurement], key: str = "seconds") -> float:
    return float(statistics.median(measurement[key] for measurement in measurements))


def compute_speedup(
    ours: list[Measurement], peer: list[Measurement], key: str = "seconds"
) -> float:
    """Return the median, over the rounds, of the peer's value of `key` divided by ours."""
    return float(statistics.median(b[key] / a[key] for a, b in zip(ours, peer, strict=True)))


def describe_failure(measurements: list[Measurement], digest: int) -> str | None:
    """Return a description if a measurement failed or its digest is not `digest`, or else None."""
    for measurement in measurements:
        if "error" in measurement or measurement["digest"] != digest:
            return "fails" if "error" in measurement else "is wrong"
    return None


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_mean(name: str, ratios: list[float]) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{name}: geometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}.")


def print_header(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n{title}\n")
    print_row(*names)
    print_row(*["---"] * len(names))
