"""Reading and writing tables."""

import argparse
import functools
import sys

import harness
import inputs


def run(options: argparse.Namespace) -> None:
    harness.print_header("Tables.", ["Work", "MB", "Cores", "tokenmill, s", "Ratios"])
    rounded_table, full_precision_table = (
        inputs.generate_dense_table(500_000, 6),
        inputs.generate_dense_table(250_000, None),
    )
    script = harness.RUNNERS_DIRECTORY / "table_io.py"
    for label, task, path, peers in (
        ("Read CSV, 6 decimals", "read", rounded_table, ["pyarrow"]),
        ("Read CSV, all digits", "read", full_precision_table, ["pyarrow"]),
        ("Write CSV, 6 decimals", "write", rounded_table, ["pyarrow", "pandas"]),
        ("Write CSV, all digits", "write", full_precision_table, ["pyarrow", "pandas"]),
        ("Read svmlight", "svmlight", inputs.generate_sparse_table(130_000), ["scikit-learn"]),
    ):
        for threads in options.threads:
            engines = {
                engine: functools.partial(
                    harness.run_measurement, [sys.executable, script, task, engine, path, threads]
                )
                for engine in ("tokenmill", *peers)
            }
            measurements = harness.run_interleaved(engines, options.repeats)
            ours = measurements.pop("tokenmill")
            ratios = (
                f"{peer} "
                + (
                    harness.describe_failure(theirs, ours[0]["digest"])
                    or f"{harness.compute_speedup(ours, theirs):.1f}x"
                )
                for peer, theirs in measurements.items()
            )
            harness.print_row(
                label,
                round(path.stat().st_size / 1e6),
                threads,
                f"{harness.compute_median(ours):.2f}",
                ", ".join(ratios),
            )
