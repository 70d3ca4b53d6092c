"""One measurement in a fresh process: `loader.py TASK ENGINE ARGUMENT...` prints JSON."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np

from runners.tokenizer import limit_cores

LENGTH, BATCH_SIZE = 4096, 8
Batch = dict[str, Any]


def read_shard(directory: str) -> tuple[Any, Any]:
    """Return the ids of a dataset of one int32 shard, and where each document starts."""
    (index_path,) = Path(directory).glob("text-*.idx")
    # In Megatron's .idx format, the sequence count is at byte 18 and the lengths at byte 34.
    document_count = int(np.fromfile(index_path, np.uint64, 1, offset=18)[0])
    lengths = np.fromfile(index_path, np.int32, document_count, offset=34)
    return np.asarray(np.memmap(index_path.with_suffix(".bin"), np.int32, "r")), np.concatenate(
        [[0], lengths.cumsum()]
    )


def iterate_numpy_windows(directory: str) -> Iterator[Batch]:
    """Yield the batches of "concat" packing: shuffled windows of `LENGTH` consecutive ids."""
    ids, starts = read_shard(directory)
    order = np.random.default_rng(0).permutation(-(-len(ids) // LENGTH)) * LENGTH
    indices = np.arange(LENGTH)
    for offset in range(0, len(order), BATCH_SIZE):
        window_starts = order[offset : offset + BATCH_SIZE]
        inputs, positions = np.empty((2, len(window_starts), LENGTH), np.int64)
        # `starts[low:high]` are the document starts inside a window, after its first id.
        lows, highs = (
            starts.searchsorted(window_starts, "right"),
            starts.searchsorted(window_starts + LENGTH),
        )
        for row, (window_start, low, high) in enumerate(
            zip(window_starts.tolist(), lows.tolist(), highs.tolist(), strict=True)
        ):
            window = ids[window_start : window_start + LENGTH]
            inputs[row, : len(window)], inputs[row, len(window) :] = window, -100
            begin = 0
            for end in [*(starts[low:high] - window_start).tolist(), LENGTH]:
                positions[row, begin:end] = indices[: end - begin]
                begin = end
        labels = inputs.copy()
        labels[positions == 0] = -100
        yield {"input_ids": inputs, "labels": labels, "position_ids": positions}


def iterate_numpy_padded(directory: str) -> Iterator[Batch]:
    """Yield the batches of "pad" packing: 32 shuffled documents, each truncated to 512 ids."""
    ids, starts = read_shard(directory)
    order = np.random.default_rng(0).permutation(len(starts) - 1)
    for offset in range(0, len(order), 32):
        rows = order[offset : offset + 32]
        sizes = np.minimum(starts[rows + 1] - starts[rows], 512)
        indices = np.arange(sizes.max())
        mask = indices < sizes[:, None]
        inputs = np.where(mask, ids.take(starts[rows, None] + indices, mode="clip"), 0).astype(
            np.int64
        )
        yield {
            "input_ids": inputs,
            "labels": np.where(mask, inputs, -100),
            "position_ids": indices * mask,
            "attention_mask": mask.astype(np.int64),
        }


def open_litdata(directory: str) -> Any:
    """Return LitData's shuffled loader of the dataset's ids, which are converted on first use."""
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
    import litdata
    import torch
    from litdata.streaming import Cache, TokensLoader

    output_directory = Path(f"{directory}-litdata")
    if not (output_directory / "index.json").exists():
        output_directory.mkdir(exist_ok=True)
        ids, starts = read_shard(directory)
        cache = Cache(str(output_directory), chunk_size=4096 * LENGTH, item_loader=TokensLoader())
        for index, document in enumerate(np.split(ids, starts[1:-1])):
            cache[index] = torch.tensor(document)
        cache.done()
        cache.merge()
    dataset = litdata.StreamingDataset(
        str(output_directory), item_loader=TokensLoader(block_size=LENGTH), shuffle=True
    )
    return litdata.StreamingDataLoader(dataset, batch_size=BATCH_SIZE)


def time_loader(engine: str, directory: str, workload: str, cores: str) -> dict[str, Any]:
    """Time one epoch. `workload` is a packing, "verified" for concat with checksums, or "ids".

    A second, untimed epoch computes the sum of the ids as the digest. LitData drops the tail of
    each chunk, so "ids" compares the time for each token, and has no digest.
    """
    import tokenmill

    limit_cores(cores)
    if workload == "ids":
        import torch

        torch.set_num_threads(1)
    peer_loader = open_litdata(directory) if engine == "litdata" else None

    def create_epoch() -> Any:
        if engine == "numpy":
            iterate = iterate_numpy_padded if workload == "pad" else iterate_numpy_windows
            return iterate(directory)
        data = tokenmill.Dataset(directory, verify=workload == "verified")
        if workload == "pad":
            return tokenmill.Loader(data, None, 32, "pad", pad_id=0)
        return tokenmill.Loader(data, LENGTH, BATCH_SIZE, pad_id=0, labels=workload != "ids")

    start = time.perf_counter()
    step_count = sum(1 for _ in peer_loader or create_epoch())
    seconds = time.perf_counter() - start
    if workload == "ids":
        return {
            "seconds": seconds * len(read_shard(directory)[0]) / (step_count * BATCH_SIZE * LENGTH)
        }
    digest = sum(int(batch["input_ids"].clip(0).sum()) for batch in create_epoch())
    return {"seconds": seconds, "digest": digest + step_count}


def time_streaming(url: str, packing: Any, rank: str, world_size: str) -> dict[str, Any]:
    """Time one rank's epoch of `url`, with 30 ms added to each request."""
    import tokenmill
    from tokenmill._adapters import remote

    request_once, response_sizes = remote._request_once, []

    def request_slowly(*arguments: Any) -> Any:
        time.sleep(0.03)
        response = request_once(*arguments)
        response_sizes.append(len(response) if isinstance(response, bytes) else 0)
        return response

    remote.get_status(url)  # Imports the store's client.
    setattr(remote, request_once.__name__, request_slowly)
    loader = tokenmill.Loader(url, LENGTH, BATCH_SIZE, packing, 0, int(rank), int(world_size))
    start = time.perf_counter()
    token_count = sum(batch["input_ids"].size for batch in loader)
    return {
        "seconds": time.perf_counter() - start,
        "tokens": token_count,
        "bytes": sum(response_sizes),
        "requests": len(response_sizes),
        "peak": harness.get_peak_mib(),
    }


def time_packing(engine: str, directory: str, length: str) -> dict[str, Any]:
    """Time packing from ids in a file to packed rows in memory, a batch at a time."""
    if engine == "trl":
        import datasets
        import pyarrow
        import trl

        ids, starts = read_shard(directory)
        table = datasets.Dataset(
            pyarrow.table(
                {"input_ids": pyarrow.ListArray.from_arrays(starts.astype(np.int32), ids)}
            ),
            fingerprint="bench",
        )
        start = time.perf_counter()
        row_count = len(trl.pack_dataset(table, int(length), "bfd_split"))
        return {
            "seconds": time.perf_counter() - start,
            "padding": 1 - len(ids) / (row_count * int(length)),
        }
    import tokenmill

    start = time.perf_counter()
    loader = tokenmill.Loader(directory, int(length), BATCH_SIZE, "best_fit")
    sum(1 for _ in loader)
    seconds, report = time.perf_counter() - start, loader.report()
    return {
        "seconds": seconds,
        "padding": report["padding"] / (report["padding"] + report["tokens"]),
    }


def validate_in_python(spec: dict[str, Any], data: Any) -> None:
    if not isinstance(data, dict):
        raise TypeError
    for key, expected in spec.items():
        value = data[key]
        if isinstance(expected, dict):
            validate_in_python(expected, value)
            continue
        expected_type, rank, fixed_sizes, dtype = expected
        if not isinstance(value, expected_type):
            raise TypeError
        shape = value.shape
        if len(shape) != rank or value.dtype != dtype:
            raise ValueError
        for axis, size in fixed_sizes:
            if shape[axis] != size:
                raise ValueError


def time_spec(engine: str, framework: str) -> dict[str, Any]:
    """Time validating the type, rank, one size and dtype of ten tensors, five of them nested."""
    from tokenmill.specs import SpecDict, TensorSpec

    leaf = TensorSpec("b, t, h", "float32", framework, h=64)
    value = leaf.fill()

    def build_tree(make_leaf: Callable[[], Any]) -> dict[str, Any]:
        return {f"a{n}": make_leaf() for n in range(5)} | {
            "inner": {f"b{n}": make_leaf() for n in range(5)}
        }

    data, iteration_count = build_tree(leaf.fill), 200_000
    tokenmill_spec, python_spec = (
        SpecDict(build_tree(lambda: leaf)),
        build_tree(lambda: (type(value), 3, [(2, 64)], value.dtype)),
    )
    start = time.perf_counter()
    if engine == "python":
        for _ in range(iteration_count):
            validate_in_python(python_spec, data)
    else:
        for _ in range(iteration_count):
            tokenmill_spec.validate(data)
    return {"seconds": (time.perf_counter() - start) / iteration_count}


if __name__ == "__main__":
    tasks: dict[str, Callable[..., object]] = {
        "loader": time_loader,
        "streaming": time_streaming,
        "packing": time_packing,
        "spec": time_spec,
    }
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))
