"""The loader at scale: streaming from a store, long plans, and the quality of the shuffle."""

import argparse
import contextlib
import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pyarrow as pa
import tokenmill

from suites.loader import prepare_dataset


@contextlib.contextmanager
def serve_from_s3(directory: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the URL of a copy of `directory` on a local S3 server, and the variables to read it."""
    sys.path.append(str(harness.ROOT / "tests/integration"))
    from services import S3Server, create_isolated_environment

    with tempfile.TemporaryDirectory() as home:
        server = S3Server(Path(home))
        try:
            server.start()
            server.create_client().put(f"{directory}/", "mill/data", recursive=True)
            variables = create_isolated_environment(Path(home))
            yield "s3://mill/data", variables | {"AWS_ENDPOINT_URL": server.url}
        finally:
            server.kill()


def print_streaming_row(
    name: str, url: str, variables: dict[str, str], packing: str, world_size: int
) -> None:
    """Run the ranks one after another, each with an empty cache of a tenth of the data."""
    data_size = sum(file.stat().st_size for file in prepare_dataset(name).glob("text-*"))
    ranks = []
    for rank in range(world_size):
        with tempfile.TemporaryDirectory() as cache:
            script = harness.RUNNERS_DIRECTORY / "loader.py"
            ranks.append(
                harness.run_measurement(
                    [sys.executable, script, "streaming", url, packing, rank, world_size],
                    variables
                    | {
                        "TOKENMILL_CACHE": cache,
                        "TOKENMILL_CACHE_SIZE": str(data_size // 10 >> 20),
                    },
                )
            )
        if "error" in ranks[-1]:
            sys.exit(ranks[-1]["error"])
    total = {key: sum(measurement[key] for measurement in ranks) for key in ranks[0]}
    harness.print_row(
        f"{name}, {packing}",
        url.partition(":")[0],
        world_size,
        f"{total['tokens'] / total['seconds'] / 1e6:.1f}",
        f"{total['bytes'] / data_size:.2f}",
        total["requests"],
        f"{total['peak'] / world_size:.0f}",
    )


def run_streaming(_: argparse.Namespace) -> None:
    harness.print_header(
        "A shuffled epoch from a store with 30 ms a request.",
        ["Data", "Store", "Ranks", "M tokens/s a rank", "Bytes", "Requests", "Peak MiB"],
    )
    for name, packing, world_size in (
        ("documents", "concat", 1),
        ("documents", "concat", 8),
        ("documents", "best_fit", 1),
        ("documents", "best_fit", 8),
        ("lines", "concat", 1),
        ("lines", "concat", 8),
    ):
        print_streaming_row(name, f"local://{prepare_dataset(name)}", {}, packing, world_size)
    with serve_from_s3(prepare_dataset("documents")) as (url, variables):
        for world_size in (1, 8):
            print_streaming_row("documents", url, variables, "concat", world_size)


def prepare_short_rows(row_count: int) -> tokenmill.Dataset:
    """Return a generated dataset whose rows have 1 to 31 ids."""
    directory = harness.WORK_DIRECTORY / f"dataset-{row_count}-rows"
    if (directory / "manifest.json").exists():
        return tokenmill.Dataset(directory, verify=False)
    offsets = np.random.default_rng(0).integers(1, 32, row_count + 1).cumsum().astype(np.int32)
    ids = pa.ListArray.from_arrays(offsets, np.ones(offsets[-1], np.int8))
    tokenmill.prepare(
        {
            "sources": {"rows": {"data": pa.table({"ids": ids})}},
            "fields": {"ids": {"type": "value", "dtype": "uint16", "list": True}},
            "output": {"path": directory},
        }
    )
    return tokenmill.Dataset(directory, verify=False)


def print_plan_times(label: str, create_loader: Callable[[], tokenmill.Loader]) -> None:
    times = [time.perf_counter()]
    loader = create_loader()
    times.append(time.perf_counter())
    loader.skip_steps(len(loader) * 19 // 20)
    loader[loader.step]
    times.append(time.perf_counter())
    loader.report()
    times.append(time.perf_counter())
    loader.load_state_dict(loader.state_dict())
    times.append(time.perf_counter())
    harness.print_row(label, len(loader), *(f"{seconds:.3f}" for seconds in np.diff(times)))


def run_plans(_: argparse.Namespace) -> None:
    harness.print_header(
        "Seconds for large plans.", ["Plan", "Steps", "Open", "A late step", "Report", "Resume"]
    )
    data = tokenmill.Dataset(prepare_dataset("documents"), verify=False)
    stages = [
        {"tokens": 14e12, "weights": list(range(1, 31))},
        {"tokens": 1e12, "weights": list(range(30, 0, -1)), "length": 16384},
    ]
    for world_size in (8, 1024):
        options: dict[str, Any] = {"rank": 0, "world_size": world_size, "stages": stages}
        print_plan_times(
            f"30 sources, 15T tokens, {world_size} ranks",
            functools.partial(tokenmill.Loader, [data] * 30, 4096, 4, **options),
        )
    rows = prepare_short_rows(20_000_000)
    print_plan_times("20M rows, best_fit", lambda: tokenmill.Loader(rows, 2048, 8, "best_fit"))
    print_plan_times("20M rows, bucket", lambda: tokenmill.Loader(rows, max_tokens=16384))


def run_shuffle(_: argparse.Namespace) -> None:
    """Compare topic mixes on a dataset that is sorted into topics of equal row counts."""
    harness.print_header(
        "Mean total variation distance between the topic mix of a window of steps and the data's.",
        ["Topics", "Steps of 8 x 4096", "tokenmill", "A full shuffle", "No shuffle"],
    )
    data = tokenmill.Dataset(prepare_dataset("documents"), verify=False)
    lengths = np.array([len(row["text"]) for row in data])
    loader = tokenmill.Loader(data, 4096, 8)
    origins = [
        origin for step in range(len(loader)) for row in loader.get_origins(step) for origin in row
    ]
    shuffled_rows = np.random.default_rng(0).permutation(len(data))
    # The row of each token, in the order of each method.
    orders = [
        np.repeat(
            np.array([o.row for o in origins], np.int32), [o.stop - o.start for o in origins]
        ),
        np.repeat(shuffled_rows.astype(np.int32), lengths[shuffled_rows]),
        np.repeat(np.arange(len(data), dtype=np.int32), lengths),
    ]
    for topic_count in (10, 100, 1000):
        topics = np.arange(len(data)) * topic_count // len(data)
        shares = np.bincount(topics, lengths) / lengths.sum()
        for step_count in (1, 10, 100):
            size, distances = step_count * 8 * 4096, []
            for order in orders:
                windows = topics[order[: len(order) // size * size]].reshape(-1, size)
                mixes = np.array([np.bincount(w, minlength=topic_count) / size for w in windows])
                distances.append(f"{np.abs(mixes - shares).sum(axis=1).mean() / 2:.3f}")
            harness.print_row(topic_count, step_count, *distances)
