"""Preparing conversations."""

import argparse
import functools
import sys

import harness
import inputs


def run(options: argparse.Namespace) -> None:
    path, script = inputs.generate_conversations(100_000), harness.RUNNERS_DIRECTORY / "chat.py"
    harness.print_header(
        f"100,000 conversations, {path.stat().st_size / 1e6:.0f} MB.",
        ["Template", "Cores", "tokenmill, s", "datasets.map, s", "Ratio"],
    )
    for name in (name for name in ("llama3", "qwen3", "gemma3") if name in options.tokenizers):
        for threads in options.threads:
            arguments = path, harness.get_tokenizer_path(name).parent, threads
            engines = {
                engine: functools.partial(
                    harness.run_measurement, [python, script, engine, *arguments]
                )
                for engine, python in (
                    ("tokenmill", sys.executable),
                    ("datasets", harness.CONSUMERS_PYTHON),
                )
            }
            ours, theirs = harness.run_interleaved(engines, options.repeats).values()
            if harness.describe_failure(ours + theirs, ours[0].get("digest", 0)):
                sys.exit(f"{name}: {ours[0]}, {theirs[0]}")
            times = (
                f"{harness.compute_median(measurements):.1f}" for measurements in (ours, theirs)
            )
            harness.print_row(name, threads, *times, f"{harness.compute_speedup(ours, theirs):.1f}")
