"""Benchmarks of the loader, best-fit packing and spec validation."""

import argparse
import functools
import itertools
import json
import sys
from pathlib import Path

import harness
import tokenmill
from harness import Measurement

_MAX_LINE_COUNT = 1_000_000


def prepare_dataset(name: str) -> Path:
    """Prepare a dataset from the english_large corpus, and return its directory.

    If `name` is "documents", each row is a document. Otherwise the rows are the first million
    non-blank lines, truncated to 400 characters.
    """
    directory = harness.WORK_DIRECTORY / f"dataset-{name}"
    corpus = harness.get_corpus_path("english_large")
    if not (directory / "manifest.json").exists():
        with corpus.open("rb") as rows:
            lines = (
                line[:400]
                for row in rows
                for line in json.loads(row)["text"].split("\n")
                if line.strip()
            )
            source = (
                {"paths": corpus}
                if name == "documents"
                else {"data": itertools.islice(lines, _MAX_LINE_COUNT)}
            )
            field = {"type": "text", "tokenizer": harness.get_tokenizer_path("llama3")}
            tokenmill.prepare(
                {
                    "sources": {name: source},
                    "fields": {"text": field},
                    "output": {"path": directory},
                },
                overwrite=True,
            )
    return directory


def measure(
    task: str, peer: str, *arguments: object, repeats: int, with_torch: bool = False
) -> list[list[Measurement]]:
    """Return tokenmill's measurements and the peer's. Exit on a failure or a digest mismatch."""
    python = harness.CONSUMERS_PYTHON if with_torch else sys.executable
    script = harness.RUNNERS_DIRECTORY / "loader.py"
    engines = {
        engine: functools.partial(
            harness.run_measurement, [python, script, task, engine, *arguments]
        )
        for engine in ("tokenmill", peer)
    }
    ours, theirs = harness.run_interleaved(engines, repeats).values()
    if any(
        "error" in measurement or measurement.get("digest") != ours[0].get("digest")
        for measurement in ours + theirs
    ):
        sys.exit(f"{task}: {ours[0]}, {theirs[0]}")
    return [ours, theirs]


def print_times(
    label: str, peer: str, measurements: list[list[Measurement]], unit: str = "s", note: str = ""
) -> None:
    times = (
        f"{harness.compute_median(engine_results) * (1 if unit == 's' else 1e6):.3g} {unit}"
        for engine_results in measurements
    )
    harness.print_row(
        label,
        peer,
        *times,
        f"{harness.compute_speedup(measurements[0], measurements[1]):.1f}",
        note,
    )


def run(options: argparse.Namespace) -> None:
    harness.print_header(
        "The loader and specs.", ["Work", "Peer", "tokenmill", "Peer's", "Ratio", "Padding"]
    )
    for name, workload, peer in (
        ("documents", "concat", "NumPy"),
        ("documents", "verified", "NumPy"),
        ("documents", "ids", "LitData"),
        ("lines", "concat", "NumPy"),
        ("lines", "pad", "NumPy"),
    ):
        for cores in options.threads:
            measurements = measure(
                "loader",
                peer.lower(),
                prepare_dataset(name),
                workload,
                cores,
                repeats=options.repeats,
                with_torch=peer == "LitData",
            )
            print_times(f"An epoch of {name}, {workload}, {cores} core(s)", peer, measurements)
    measurements = measure(
        "packing", "trl", prepare_dataset("lines"), 2048, repeats=options.repeats, with_torch=True
    )
    padding = " against ".join(
        f"{engine_results[0]['padding']:.3%}" for engine_results in measurements
    )
    print_times(
        f"Best fit of {len(tokenmill.Dataset(prepare_dataset('lines'))):,} lines",
        "TRL",
        measurements,
        note=padding,
    )
    for framework in ("np", "torch"):
        measurements = measure(
            "spec", "python", framework, repeats=options.repeats, with_torch=framework == "torch"
        )
        print_times(f"Validate 10 {framework} tensors", "Python", measurements, "µs")
