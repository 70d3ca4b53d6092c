"""Counting a vocabulary, and batching parallel text."""

import argparse
import functools
import sys

import harness
import inputs

_TASKS = {
    "count": "Count, and write both vocabularies",
    "batch": "`prepare`, then an epoch of batches",
    "epoch": "Each further epoch",
}


def run(options: argparse.Namespace) -> None:
    files = inputs.generate_parallel_text(200).values()
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    harness.print_header(
        f"{megabytes:.0f} MB of parallel text. Python has one process.",
        ["Work", "Python, s", "Python, MiB", "Cores", "tokenmill, s", "tokenmill, MiB", "Ratio"],
    )

    def measure(task: str, engine: str, threads: int) -> harness.Measurement:
        script = harness.RUNNERS_DIRECTORY / "words.py"
        return harness.run_measurement([sys.executable, script, task, engine, *files, threads])

    for task, label in _TASKS.items():
        if (
            task == "batch"
            and len({measure("check", name, 2)["digest"] for name in ("python", "tokenmill")}) > 1
        ):
            sys.exit("the batches of Python and tokenmill have different ids")
        engines = {"python": functools.partial(measure, task, "python", 1)} | {
            str(threads): functools.partial(measure, task, "tokenmill", threads)
            for threads in options.threads
        }
        measurements = harness.run_interleaved(engines, options.repeats)
        theirs = measurements.pop("python")
        for threads, ours in measurements.items():
            if failure := harness.describe_failure(ours, theirs[0]["digest"]):
                sys.exit(f"{task}: {failure}")
            python_cells, our_cells = (
                [
                    f"{harness.compute_median(engine_results):.3g}",
                    f"{harness.compute_median(engine_results, 'peak'):.0f}",
                ]
                for engine_results in (theirs, ours)
            )
            harness.print_row(
                label,
                *python_cells,
                threads,
                *our_cells,
                f"{harness.compute_speedup(ours, theirs):.1f}",
            )
