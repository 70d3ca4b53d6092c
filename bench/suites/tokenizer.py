"""Times tokenizer calls on text not seen before, against the fastest peer with correct output."""

import argparse
import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
import inputs
from harness import Measurement
from libraries import PEERS


class Task(NamedTuple):
    title: str
    peers: list[str]
    # Whether the input is the corpus's ids instead of its text.
    takes_ids: bool = False
    # Whether the task is timed at each of `--threads`, instead of only on one thread.
    is_multithreaded: bool = False
    # Bytes per call of the C++ benchmark, or 0 for the whole corpus. Unless None, three variants
    # are also timed: the C++ API, the AVX2 kernels, and a disabled plan cache.
    cpp_bytes_per_call: int | None = None
    # The input file's size in bytes. If set, a whole process is timed.
    file_size: int | None = None
    # A peer that is timed even if much slower, because it has its own performance target.
    baseline_peer: str | None = None


TASKS = {
    "encode": Task(
        "Encode a corpus in one call, MB/s",
        PEERS,
        is_multithreaded=True,
        cpp_bytes_per_call=0,
        baseline_peer="gigatoken",
    ),
    "short": Task("Encode 50 bytes, microseconds a call", PEERS, cpp_bytes_per_call=50),
    "page": Task("Encode 4 KB, microseconds a call", PEERS, cpp_bytes_per_call=4 << 10),
    "book": Task("Encode 1 MB, microseconds a call", PEERS, cpp_bytes_per_call=1 << 20),
    "offsets": Task("Encode and read ids and offsets, MB/s", ["tokenizers"], is_multithreaded=True),
    "decode": Task("Decode a batch of lists, MB/s", PEERS, takes_ids=True, is_multithreaded=True),
    "stream": Task("Decode a stream, microseconds a step", ["tokenizers"], takes_ids=True),
    "load": Task("Load a new tokenizer.json and encode once, microseconds", ["tokenizers"]),
    "reload": Task("Load it again and encode once, microseconds", PEERS),
    "count-short": Task("Count 50 bytes, whole process, microseconds", PEERS, file_size=50),
    "count-page": Task("Count 4 KB, whole process, microseconds", PEERS, file_size=4 << 10),
    "count-book": Task("Count 1 MB, whole process, microseconds", PEERS, file_size=1 << 20),
}
# Each peer (another tokenizer library) first has a trial: one run on one core, whose result is
# cached. Except for `Task.baseline_peer`, a peer whose trial is slower than the fastest correct
# peer's by more than this factor is not timed again.
MAX_SLOWDOWN = 2


class Cell:
    """One cell of a results table: a task, with one tokenizer and one corpus."""

    def __init__(self, task: str, name: str, corpus: str, half: str | None) -> None:
        self.task, self.name = task, name
        self.corpus_path = inputs.get_corpus(corpus, half)
        if size := TASKS[task].file_size:
            self.corpus_path = inputs.create_prefix_corpus(self.corpus_path, size)
        self.input_path = (
            inputs.convert_to_ids(self.corpus_path, name)
            if TASKS[task].takes_ids
            else self.corpus_path
        )
        self.tokenizer = harness.get_tokenizer_path(name)
        self.is_reload = task == "reload" or TASKS[task].file_size is not None
        if self.is_reload:
            self.tokenizer = inputs.copy_tokenizer(name)
        self.label = f"{task}-{harness.get_base_name(name)}-{self.corpus_path.stem}"
        # `tokenizers` is the reference. A core count of 0 means no limit.
        reference = harness.run_cached(self.label, self.create_runner("tokenizers", 0))
        self.expected_digest = reference["digest"]

    def create_runner(
        self, library: str, cores: int, **environment: str
    ) -> Callable[[], Measurement]:
        arguments = [self.tokenizer, self.input_path, cores]
        script = [harness.get_interpreter(library), harness.RUNNERS_DIRECTORY / "tokenizer.py"]
        if TASKS[self.task].file_size is None:
            command = [*script, self.task, library, *arguments]
            return functools.partial(harness.run_measurement, command, environment)
        command = [*script, "count", library, *arguments]
        if library == "tokenmill":
            program = Path(sys.executable).with_name("tokenmill")
            options = ["--no-add-special-tokens", "--tokenizer", self.tokenizer]
            command = [program, "count", self.input_path, *options]
        return functools.partial(harness.measure_process, command)

    def run_trial(self, peer: str) -> Measurement:
        def run() -> Measurement:
            if self.is_reload:
                self.create_runner(peer, 1)()  # Lets the peer save its compiled form.
            return self.create_runner(peer, 1)()

        return harness.run_cached(f"{self.label}-{peer}", run)

    def measure(self, threads: int, repeats: int) -> Measurement:
        """Return the cell's results.

        "figures" has each engine's `compute_metric`, and "best" names the fastest correct peer.
        "ratios" has the speedup of each tokenmill variant over the fastest peer and, under the
        baseline peer's name, the speedup over that peer. "faults" has each peer's trial failure.
        """
        trials = {peer: self.run_trial(peer) for peer in TASKS[self.task].peers}
        failures = {
            peer: harness.describe_failure([trial], self.expected_digest)
            for peer, trial in trials.items()
        }
        correct_seconds = {
            peer: trial["seconds"] for peer, trial in trials.items() if not failures[peer]
        }
        baseline_peer = TASKS[self.task].baseline_peer
        max_seconds = MAX_SLOWDOWN * min(correct_seconds.values(), default=0)
        peers = [
            peer
            for peer in correct_seconds
            if correct_seconds[peer] <= max_seconds or peer == baseline_peer
        ]

        ours = {"Python": self.create_runner("tokenmill", threads)}
        if (size := TASKS[self.task].cpp_bytes_per_call) is not None:
            driver = harness.ROOT / "build/cmake/bench/bench_encode"
            ours["C++"] = functools.partial(
                harness.run_measurement, [driver, self.tokenizer, self.input_path, threads, size]
            )
            ours["AVX2"] = self.create_runner("tokenmill", threads, TOKENMILL_SIMD="AVX2")
            ours["No cached plan"] = self.create_runner("tokenmill", threads, TOKENMILL_CACHE="")
        if self.task != "load":
            inputs.cache_plan(self.tokenizer)
        measurements = harness.run_interleaved(
            ours | {peer: self.create_runner(peer, threads) for peer in peers}, repeats
        )
        if failed := [
            key
            for key, engine_results in measurements.items()
            if harness.describe_failure(engine_results, self.expected_digest)
        ]:
            sys.exit(f"{self.label}: {measurements[failed[0]]}")

        best = min(peers, key=lambda peer: harness.compute_median(measurements[peer]), default=None)
        ratios = {
            key: min(
                harness.compute_speedup(measurements[key], measurements[peer]) for peer in peers
            )
            for key in (ours if peers else ())
        }
        if baseline_peer and baseline_peer in peers:
            ratios[baseline_peer] = harness.compute_speedup(
                measurements["Python"], measurements[baseline_peer]
            )
        metrics = {
            key: self.compute_metric(engine_results) for key, engine_results in measurements.items()
        }
        return {"figures": metrics, "ratios": ratios, "best": best, "faults": failures}

    def compute_metric(self, measurements: list[Measurement]) -> float:
        """Return microseconds per call if the runner counted its calls, or else MB/s."""
        if call_count := measurements[0].get("units"):
            return float(harness.compute_median(measurements) * 1e6 / call_count)
        return harness.count_text_megabytes(self.corpus_path) / harness.compute_median(measurements)


def _format_result(result: Measurement) -> str:
    value = result["figures"]["Python"]
    formatted = f"{value:.0f}" if value >= 10 else f"{value:.2f}"
    if not result["best"]:
        return f"{formatted}, no exact peer"
    return f"{formatted}, {result['ratios']['Python']:.1f}x {result['best']}"


def _print_summary(table: dict[str, dict[str, Measurement]], baseline_peer: str | None) -> None:
    results = [result for row in table.values() for result in row.values()]
    print()
    for key in ("Python", "C++", "AVX2", "No cached plan"):
        harness.print_mean(
            key, [result["ratios"][key] for result in results if key in result["ratios"]]
        )
    for corpus in next(iter(table.values())):
        ratios = [row[corpus]["ratios"].get(baseline_peer) for row in table.values()]
        harness.print_mean(f"Against {baseline_peer}, {corpus}", list(filter(None, ratios)))
    failures: dict[str, set[str]] = {}
    for name, row in table.items():
        for result in row.values():
            for peer, failure in result["faults"].items():
                failures.setdefault(f"{peer} {failure}" if failure else "", set()).add(name)
    for failure in sorted(filter(None, failures)):
        print(f"{failure}: {', '.join(sorted(failures[failure]))}.")


def get_results_path(task: str, threads: int) -> Path:
    return harness.WORK_DIRECTORY / f"results-{task}-{threads}.json"


def run(task: str, options: argparse.Namespace) -> None:
    # The load and reload tasks do not read the corpus, so one column is enough.
    corpora = options.corpora[: 1 if task.endswith("load") else None]
    for threads in options.threads if TASKS[task].is_multithreaded else [1]:
        peer = "the best exact peer" if len(TASKS[task].peers) > 1 else "tokenizers 0.23"
        harness.print_header(
            f"{TASKS[task].title}, {threads} core(s); and the ratio to {peer}.",
            ["Tokenizer", *corpora],
        )
        table = {}
        for name in options.tokenizers:
            table[name] = {
                corpus: Cell(task, name, corpus, options.half).measure(threads, options.repeats)
                for corpus in corpora
            }
            harness.print_row(name, *map(_format_result, table[name].values()))
        _print_summary(table, TASKS[task].baseline_peer)
        get_results_path(task, threads).write_text(json.dumps(table))
