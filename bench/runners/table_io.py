"""One measurement on a table: `table_io.py TASK ENGINE PATH THREADS`."""

import json
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import load_svmlight_file
from tokenmill.records import read_table, write_table


def read_with_pyarrow(path: str) -> Any:
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=pa.cpu_count() > 1))


def extract_features(table: Any) -> Any:
    """Return the columns after the key and the label, as a matrix."""
    return np.column_stack([column.to_numpy() for column in table.columns[2:]])


def create_benchmark(
    task: str, engine: str, path: str
) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """Return the function to time, and a function that extracts the values from its result."""
    is_tokenmill = engine == "tokenmill"
    if task == "svmlight" and is_tokenmill:
        options: dict[str, Any] = {"input_format": "svmlight", "output_format": "sparse"}
        return lambda: read_table(path, **options).features, lambda matrix: matrix.data
    if task == "svmlight":
        return lambda: load_svmlight_file(path, zero_based=True)[0], lambda matrix: matrix.data
    if task == "read" and is_tokenmill:
        return lambda: read_table(path, with_label=True).features, np.asarray
    if task == "read":
        return lambda: read_with_pyarrow(path), extract_features
    output_path = path + ".out"
    table = read_table(path, with_label=True) if is_tokenmill else read_with_pyarrow(path)
    frame = pd.DataFrame.from_arrow(table) if engine == "pandas" else None
    Path(output_path).unlink(missing_ok=True)
    writers: dict[str, Callable[[], Any]] = {
        "tokenmill": lambda: write_table(table, output_path),
        "pyarrow": lambda: pyarrow.csv.write_csv(table, output_path),
        "pandas": lambda: frame is not None and frame.to_csv(output_path, index=False),
    }
    return writers[engine], lambda _: extract_features(read_with_pyarrow(output_path))


def main(task: str, engine: str, path: str, threads: str) -> None:
    harness.pin_to_cores(threads)
    pa.set_cpu_count(int(threads))
    timed_function, extract_values = create_benchmark(task, engine, path)
    start = time.perf_counter()
    result = timed_function()
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "digest": zlib.crc32(extract_values(result).tobytes())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
