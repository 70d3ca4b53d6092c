"""Time writing conversations to disk as ids: `chat.py ENGINE PATH TOKENIZER THREADS`."""

import json
import sys
import tempfile
import time
import zlib
from typing import Any

import harness
import numpy as np


def prepare_with_tokenmill(
    path: str, tokenizer: str, threads: int, output_directory: str
) -> tuple[float, Any]:
    import tokenmill

    start = time.perf_counter()
    recipe = {
        "sources": {"chats": {"paths": path}},
        "fields": {"chat": {"type": "chat", "tokenizer": tokenizer}},
        "output": {"path": output_directory},
    }
    data = tokenmill.prepare(recipe, threads=threads)
    return time.perf_counter() - start, np.concatenate([row["chat"]["input_ids"] for row in data])


def prepare_with_datasets(
    path: str, tokenizer: str, threads: int, output_directory: str
) -> tuple[float, Any]:
    """Use batched `map`, the fastest call.

    No loss mask is computed, because the models' own templates have no `{% generation %}` markers.
    """
    import datasets
    from transformers import AutoTokenizer

    start = time.perf_counter()
    apply = AutoTokenizer.from_pretrained(tokenizer).apply_chat_template
    data = datasets.Dataset.from_json(path, cache_dir=output_directory).map(
        lambda rows: {"input_ids": apply(rows["messages"])["input_ids"]},
        batched=True,
        remove_columns="messages",
        num_proc=threads if threads > 1 else None,
    )
    seconds = time.perf_counter() - start
    return seconds, data.data["input_ids"].combine_chunks().flatten().to_numpy()


def main(engine: str, path: str, tokenizer: str, threads: str) -> None:
    harness.pin_to_cores(threads)
    with tempfile.TemporaryDirectory() as output_directory:
        prepare = prepare_with_tokenmill if engine == "tokenmill" else prepare_with_datasets
        seconds, ids = prepare(path, tokenizer, int(threads), output_directory)
        print(
            json.dumps({"seconds": seconds, "digest": zlib.crc32(ids.astype(np.int32).tobytes())})
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
