"""One measurement in a fresh process: `tokenizer.py TASK ENGINE ARGUMENT...` prints it as JSON.

Each engine is run through its fastest call. Imports and loading are outside the timed part,
except in the load tasks, which time loading, and in the tasks that the suite times as a whole
process: count, gigatoken and datatrove. In the functions, `name` is a key of `LIBRARIES` and
`path` is the path of a tokenizer.json.
"""

import functools
import importlib
import itertools
import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from libraries import LIBRARIES


def compute_digest(ids: Any) -> int:
    """Return the sum of each id times its 1-based position, modulo 2^64."""
    import numpy as np

    ids_uint64 = np.asarray(ids, np.uint64).ravel()
    return int((ids_uint64 * np.arange(1, len(ids_uint64) + 1, dtype=np.uint64)).sum())


def read_documents(corpus: str, as_bytes: bool = False) -> list[Any]:
    with Path(corpus).open("rb") as lines:
        texts = (json.loads(line)["text"] for line in lines)
        return [text.encode() if as_bytes else text for text in texts]


def limit_cores(threads: str) -> None:
    """Pin the process to `threads` cores (0: all), as some engines take no thread count."""
    if int(threads) > 0:
        os.environ["RAYON_NUM_THREADS"] = threads
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(threads) :])


def load_tokenizer(name: str, path: str, is_reload: bool = False) -> tuple[Any, float]:
    """Return the tokenizer and the seconds that loading took."""
    engine = LIBRARIES[name]
    module, *_ = map(importlib.import_module, (engine.module or name, "numpy", *engine.imports))
    start = time.perf_counter()
    tokenizer = ((is_reload and engine.reload) or engine.load)(module, path)
    # Whatever is built on first use counts as loading.
    engine.encode(tokenizer, [b"a" if engine.takes_bytes else "a"], 1)
    return tokenizer, time.perf_counter() - start


def time_call(call: Callable[[], Any], get_digest: Callable[[Any], int]) -> dict[str, Any]:
    start = time.perf_counter()
    result = call()
    return {"seconds": time.perf_counter() - start, "digest": get_digest(result)}


def time_encode(name: str, path: str, corpus: str, threads: str) -> dict[str, Any]:
    limit_cores(threads)
    engine = LIBRARIES[name]
    documents = read_documents(corpus, engine.takes_bytes)
    tokenizer, _ = load_tokenizer(name, path)
    return time_call(
        lambda: engine.encode(tokenizer, documents, int(threads)),
        lambda result: compute_digest(engine.flat_ids(result)),
    )


def time_offsets(name: str, path: str, corpus: str, threads: str) -> dict[str, Any]:
    """Encode batches of 256 documents, and read each one's ids and offsets as Python lists."""
    limit_cores(threads)
    documents, (tokenizer, _) = read_documents(corpus), load_tokenizer(name, path)
    seconds, digest = 0.0, 0
    for offset in range(0, len(documents), 256):
        start = time.perf_counter()
        encodings = tokenizer.encode_batch(documents[offset : offset + 256])
        for encoding in encodings:
            ids, offsets = encoding.ids, encoding.offsets
            seconds += time.perf_counter() - start
            digest += compute_digest(ids) + compute_digest(
                list(itertools.chain.from_iterable(offsets))
            )
            start = time.perf_counter()
        # Freeing the results is timed. Computing the digest is not.
        del encodings, encoding, ids, offsets
        seconds += time.perf_counter() - start
    return {"seconds": seconds, "digest": digest}


def time_calls(size: int, name: str, path: str, corpus: str, threads: str) -> dict[str, Any]:
    """Encode the corpus in strings of about `size` bytes, one per call, in at most 40,000 calls."""
    limit_cores(threads)
    joined = "\n".join(read_documents(corpus)).encode()
    starts = range(0, len(joined), size)[:40_000]
    texts = [joined[offset : offset + size].decode(errors="ignore") for offset in starts]
    encode = LIBRARIES[name].encode_one(load_tokenizer(name, path)[0])

    def get_digest(rows: list[Any]) -> int:
        return sum(
            compute_digest(memoryview(row).cast("I") if isinstance(row, bytes) else row)
            for row in rows
        )

    return time_call(lambda: list(map(encode, texts)), get_digest) | {"units": len(texts)}


def time_load(is_reload: bool, name: str, path: str, _: str, threads: str) -> dict[str, Any]:
    """Time a load with an empty TOKENMILL_CACHE or, if `is_reload`, with the existing cache."""
    import tempfile

    limit_cores(threads)
    with tempfile.TemporaryDirectory(
        dir=Path(os.environ["TOKENMILL_CACHE"]).parent
    ) as empty_directory:
        if not is_reload:
            os.environ["TOKENMILL_CACHE"] = empty_directory
        tokenizer, seconds = load_tokenizer(name, path, is_reload)
    library = LIBRARIES[name]
    text = "The mill turns."
    batch = library.encode(tokenizer, [text.encode() if library.takes_bytes else text], 1)
    return {"seconds": seconds, "digest": compute_digest(library.flat_ids(batch)), "units": 1}


def count_tokens(name: str, path: str, corpus: str, _: str) -> int:
    """Do what `tokenmill count` does, with only the imports that it requires."""
    library = LIBRARIES[name]
    tokenizer = (library.reload or library.load)(
        importlib.import_module(library.module or name), path
    )
    ids = library.encode_one(tokenizer)(read_documents(corpus)[0])
    # A `bytes` result holds 4 bytes per id.
    return len(ids) // 4 if isinstance(ids, bytes) else len(ids)


def read_ids(path: str) -> list[list[int]]:
    import numpy as np

    with np.load(path) as stored:
        ids, offsets = stored["ids"], stored["offsets"]
    return [ids[begin:end].tolist() for begin, end in itertools.pairwise(offsets)]


def compute_text_digest(texts: list[str | None]) -> int:
    return zlib.crc32("".join(filter(None, texts)).encode())


def time_decode(name: str, path: str, ids_path: str, threads: str) -> dict[str, Any]:
    """Decode lists of ids, as `tolist()` returns them from a model's output."""
    limit_cores(threads)
    rows, (tokenizer, _) = read_ids(ids_path), load_tokenizer(name, path)
    decode = LIBRARIES[name].decode
    decode(tokenizer, [rows[0][:1]], 1)
    return time_call(lambda: decode(tokenizer, rows, int(threads)), compute_text_digest)


def time_stream(name: str, path: str, ids_path: str, threads: str) -> dict[str, Any]:
    """Decode 100,000 ids, with one `DecodeStream.step` call per id."""
    limit_cores(threads)
    tokenizer, _ = load_tokenizer(name, path)
    row = list(itertools.islice(itertools.chain.from_iterable(read_ids(ids_path)), 100_000))
    tokenizer.decode(row[:1])
    stream = sys.modules[name].decoders.DecodeStream()
    return time_call(
        lambda: [stream.step(tokenizer, id) for id in row],
        # Compare only a prefix of the text, because the stream may still buffer the last few ids.
        lambda texts: compute_text_digest(["".join(filter(None, texts))[:50_000]]),
    ) | {"units": len(row)}


def prepare_with_gigatoken(tokenizer: str, corpus: str, threads: str, output: str) -> None:
    os.environ["RAYON_NUM_THREADS"] = threads
    import gigatoken

    source = (
        gigatoken.ParquetFileSource if corpus.endswith(".parquet") else gigatoken.JsonlFileSource
    )
    rows = gigatoken.Tokenizer(tokenizer).encode_files(source([corpus]))
    rows.layout.content.data.tofile(output)


def prepare_with_datatrove(tokenizer: str, corpus: str, threads: str, output: str) -> None:
    """Run one datatrove task, whose tokenizer uses `threads` threads. Keep the document order."""
    os.environ["RAYON_NUM_THREADS"] = threads
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import readers, tokens

    path = Path(corpus)
    reader = readers.ParquetReader if path.suffix == ".parquet" else readers.JsonlReader
    writer = tokens.DocumentTokenizer(
        output, tokenizer_name_or_path=tokenizer, eos_token=None, shuffle_documents=False
    )
    LocalPipelineExecutor(
        [reader(str(path.parent), glob_pattern=path.name, recursive=False), writer],
        logging_dir=f"{output}/logs",
    ).run()


if __name__ == "__main__":
    tasks: dict[str, Callable[..., object]] = {
        "encode": time_encode,
        "offsets": time_offsets,
        "decode": time_decode,
        "stream": time_stream,
        "load": functools.partial(time_load, False),
        "reload": functools.partial(time_load, True),
        "count": count_tokens,
        "short": functools.partial(time_calls, 50),
        "page": functools.partial(time_calls, 4 << 10),
        "book": functools.partial(time_calls, 1 << 20),
        "gigatoken": prepare_with_gigatoken,
        "datatrove": prepare_with_datatrove,
    }
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))
