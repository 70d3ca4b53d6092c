"""One measurement on a local Ray: `ray_prepare.py ENGINE INPUT TOKENIZER OUTPUT CORES`.

Starting Ray is not timed, but initializing the job in Ray's worker processes is timed. The ENGINE
`local` is the baseline, which runs tokenmill without Ray.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import harness
import tokenmill


def start_ray(cores: int, home: str) -> None:
    """Start Ray on the loopback interface, without usage reporting or cloud metadata lookups."""
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray

    ray.init("local", num_cpus=cores, include_dashboard=False, log_to_driver=False)
    # Concurrent tasks make Ray start a worker process for each core before timing begins.
    ray.get([ray.remote(lambda: time.sleep(2)).remote() for _ in range(cores)])


def prepare_with_ray_data(source: str, tokenizer: str, output: str) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq
    import ray.data
    import tokenizers

    def encode(batch: Any) -> Any:
        # Cache the tokenizer on the module, so that each worker process loads it once.
        module_globals = vars(tokenizers)
        if "loaded" not in module_globals:
            module_globals["loaded"] = tokenizers.Tokenizer.from_file(tokenizer)
        encodings = module_globals["loaded"].encode_batch_fast(batch["text"].to_pylist())
        return pa.table(
            {"ids": pa.array([encoding.ids for encoding in encodings], pa.list_(pa.int32()))}
        )

    rows = ray.data.read_json(source)
    rows.map_batches(encode, batch_format="pyarrow", batch_size=256).write_parquet(output)
    return sum(pq.read_metadata(file).num_rows for file in Path(output).iterdir())


def main(engine: str, source: str, tokenizer: str, output: str, cores: str) -> None:
    harness.pin_to_cores(cores)
    with tempfile.TemporaryDirectory() as home:
        if engine != "local":
            start_ray(int(cores), home)
        idle_mib, start = harness.get_peak_mib(), time.perf_counter()
        if engine == "ray.data":
            row_count = prepare_with_ray_data(source, tokenizer, output)
        else:
            recipe = {
                "sources": {"input": {"paths": source}},
                "fields": {"text": {"type": "text", "tokenizer": tokenizer}},
                "output": {"path": output},
            }
            row_count = len(tokenmill.prepare(recipe, engine=engine))
        seconds = time.perf_counter() - start
    print(
        json.dumps(
            {
                "seconds": seconds,
                "digest": row_count,
                "before": idle_mib,
                "peak": harness.get_peak_mib(),
            }
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
