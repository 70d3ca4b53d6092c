"""Times `tokenmill prepare` as a whole process, from an input file to ids on disk."""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import harness
import inputs
import numpy as np
import tokenmill
from harness import Measurement

OUTPUT_DIRECTORY = harness.WORK_DIRECTORY / "output"
THREAD_COUNT = 2


def time_process(command: Sequence[object]) -> Measurement:
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir(parents=True)
    os.sync()
    start = time.perf_counter()
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if process.returncode != 0:
        sys.exit(process.stderr)
    return {"seconds": time.perf_counter() - start}


def measure_peak_mib(command: Sequence[object]) -> int:
    """Return the peak RSS of `command`.

    A small intermediate process starts it, because a child inherits its parent's peak RSS.
    """
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True);"
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
    )
    report = harness.WORK_DIRECTORY / "peak"
    time_process([sys.executable, "-c", script, report, *command])
    return int(report.read_text()) // 1024


def read_stored_ids() -> np.typing.NDArray[np.uint32]:
    """Return our dataset's ids without BOS and EOS, which the peer does not add."""
    data = tokenmill.Dataset(OUTPUT_DIRECTORY)
    field = data.manifest["fields"]["text"]
    content_slice = slice(len(field["ids_before"]), -len(field["ids_after"]))
    return np.concatenate([row["text"][content_slice] for row in data]).astype(np.uint32)


def build_tokenmill_command(name: str, corpus: Path, threads: int = THREAD_COUNT) -> list[object]:
    options = [
        "--tokenizer",
        harness.get_tokenizer_path(name),
        "--output",
        OUTPUT_DIRECTORY,
        "--threads",
        threads,
    ]
    return [Path(sys.executable).with_name("tokenmill"), "prepare", corpus, *options]


def build_peer_command(peer: str, name: str, corpus: Path) -> list[object]:
    python = harness.CONSUMERS_PYTHON if peer == "datatrove" else harness.get_interpreter(peer)
    arguments = harness.get_tokenizer_path(name), corpus, THREAD_COUNT, OUTPUT_DIRECTORY / "ids"
    return [python, harness.RUNNERS_DIRECTORY / "tokenizer.py", peer, *arguments]


def read_peer_ids(peer: str, name: str) -> np.typing.NDArray[np.uint32]:
    if peer == "gigatoken":
        return np.fromfile(OUTPUT_DIRECTORY / "ids", np.uint32)
    tokenizer = tokenmill.Tokenizer.from_file(harness.get_tokenizer_path(name))
    (file,) = OUTPUT_DIRECTORY.glob("ids/*.ds")
    ids = np.fromfile(file, np.uint16 if tokenizer.get_vocab_size() <= 65536 else np.uint32)
    # Remove the special tokens, which are the ids of an empty text.
    return ids[~np.isin(ids, tokenizer.encode_ids(""))].astype(np.uint32)


def compare_with_peer(peer: str, name: str, corpus: Path, repeats: int) -> None:
    inputs.cache_plan(harness.get_tokenizer_path(name))
    ours, theirs = build_tokenmill_command(name, corpus), build_peer_command(peer, name, corpus)
    our_peak, ids = measure_peak_mib(ours), read_stored_ids()
    measurements = harness.run_interleaved(
        {"ours": lambda: time_process(ours), "peer": lambda: time_process(theirs)}, repeats
    )
    ids_match = np.array_equal(ids, read_peer_ids(peer, name))
    harness.print_row(
        name,
        corpus.name,
        *(
            f"{harness.compute_median(engine_results):.2f}"
            for engine_results in measurements.values()
        ),
        f"{harness.compute_speedup(measurements['ours'], measurements['peer']):.1f}"
        + ("" if ids_match else " (ids differ)"),
        our_peak,
    )


def run(peer: str, options: argparse.Namespace) -> None:
    harness.print_header(
        f"Prepare, whole process, {THREAD_COUNT} threads.",
        ["Tokenizer", "Input", "tokenmill s", f"{peer} s", "Ratio", "tokenmill MiB"],
    )
    corpus = harness.get_corpus_path("english_large", options.half)
    for name in options.tokenizers:
        if peer == "gigatoken" and name in ("bert", "t5"):
            harness.print_row(name, "", "", "cannot load it", "", "")
            continue
        for extension in options.formats:
            compare_with_peer(peer, name, inputs.convert_corpus(corpus, extension), options.repeats)


def run_memory(options: argparse.Namespace) -> None:
    harness.print_header(
        f"Peak memory of prepare, {THREAD_COUNT} threads.",
        ["Tokenizer", "Input", "MB", "MiB at the peak"],
    )
    corpus = harness.get_corpus_path("english_large")
    for name in options.tokenizers:
        for path in (
            corpus,
            inputs.enlarge_corpus(corpus, 10),
            inputs.generate_one_word_rows(corpus, 20_000_000),
        ):
            harness.print_row(
                name,
                path.name,
                path.stat().st_size // 10**6,
                measure_peak_mib(build_tokenmill_command(name, path)),
            )
    shutil.rmtree(OUTPUT_DIRECTORY)


def run_serial(options: argparse.Namespace) -> None:
    """Estimate the part of a job that threads cannot share, as the time of a one-row job.

    The rest of a job is its units, the inputs of one shard each, which share no state.
    """
    harness.print_header(
        "The serial part of prepare: a job of one row, against 2 GB on one thread.",
        ["Tokenizer", "One row, s", "2 GB, s", "Serial share", "2 GB on two threads, s"],
    )
    corpus = harness.get_corpus_path("english_large")
    large = inputs.enlarge_corpus(corpus, 10)
    jobs = {
        "one_row": (inputs.create_prefix_corpus(corpus, 50), 1),
        "one_thread": (large, 1),
        "two_threads": (large, 2),
    }
    for name in options.tokenizers:
        inputs.cache_plan(harness.get_tokenizer_path(name))
        measurements = harness.run_interleaved(
            {
                key: functools.partial(time_process, build_tokenmill_command(name, *job))
                for key, job in jobs.items()
            },
            options.repeats,
        )
        one_row, one_thread, two_threads = (
            f"{harness.compute_median(engine_results):.2f}"
            for engine_results in measurements.values()
        )
        serial_fraction = harness.compute_speedup(
            measurements["one_thread"], measurements["one_row"]
        )
        harness.print_row(name, one_row, one_thread, f"{serial_fraction:.1%}", two_threads)
    shutil.rmtree(OUTPUT_DIRECTORY)
