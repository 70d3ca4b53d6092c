"""`prepare` on Ray, against the local engine and Ray Data, on the same cores."""

import argparse
import functools
import os
import shutil
import sys
from pathlib import Path

import harness
import inputs

from suites.prepare import OUTPUT_DIRECTORY, THREAD_COUNT


def _measure(engine: str, source: Path) -> harness.Measurement:
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    os.sync()
    script, tokenizer = (
        harness.RUNNERS_DIRECTORY / "ray_prepare.py",
        harness.get_tokenizer_path("llama3"),
    )
    result = harness.run_measurement(
        [sys.executable, script, engine, source, tokenizer, OUTPUT_DIRECTORY, THREAD_COUNT]
    )
    if "error" in result:
        sys.exit(f"{engine}: {result['error']}")
    return result


def run(options: argparse.Namespace) -> None:
    corpus = inputs.enlarge_corpus(harness.get_corpus_path("english_large"), 10)
    few_files, many_files = (
        inputs.split_into_files(corpus, file_count) for file_count in (16, 10_000)
    )
    harness.print_header(
        f"2 GB with Llama 3, on {THREAD_COUNT} cores.",
        ["Files", "Local, s", "Ray, s", "Ray's share of the local speed", "Driver MiB: idle, peak"],
    )
    for file_count, source in (1, corpus), (10_000, many_files), (16, few_files):
        engines = {name: functools.partial(_measure, name, source) for name in ("local", "ray")}
        local, ours = harness.run_interleaved(engines, options.repeats).values()
        harness.print_row(
            file_count,
            *(f"{harness.compute_median(measurements):.2f}" for measurements in (local, ours)),
            harness.describe_failure(ours, local[0]["digest"])
            or f"{harness.compute_speedup(ours, local):.2f}",
            ", ".join(f"{harness.compute_median(ours, key):.0f}" for key in ("before", "peak")),
        )
    theirs = _measure("ray.data", few_files)
    ratio = (
        harness.describe_failure(ours, theirs["digest"])
        or f"{theirs['seconds'] / harness.compute_median(ours):.0f}x"
    )
    print(f"\nRay Data with tokenizers, once, on 16 files: {theirs['seconds']:.0f} s, {ratio}.")
    shutil.rmtree(OUTPUT_DIRECTORY)
