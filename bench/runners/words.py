"""One measurement on parallel text: `words.py TASK ENGINE SRC TGT THREADS`.

ENGINE "python" is OpenNMT-py's algorithm in plain Python, with none of that library's own overhead.
Any other ENGINE runs tokenmill.

TASK is "count" (write the vocabularies), "batch" (prepare, then read an epoch), "epoch" (read an
epoch of the prepared dataset) or "check" (as "batch", with the ids included in the digest).
"""

import json
import random
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import harness
import numpy as np
import tokenmill

MAX_TOKENS, BUCKET_SIZE = 4096, 2048
# The ids of the special tokens <unk>, <blank>, <s> and </s>.
UNKNOWN_ID, PAD_ID, BOS_ID, EOS_ID = range(4)
Pair = tuple[list[str], list[str]]
Batches = Iterator[dict[str, Any]]


def read_pairs(src: str, tgt: str) -> Iterator[Pair]:
    with Path(src).open("rb") as sources, Path(tgt).open("rb") as targets:
        for source, target in zip(sources, targets, strict=True):
            pair = source.decode().split(), target.decode().split()
            if pair[0] and pair[1]:
                yield pair


def build_recipe(src: str, tgt: str) -> dict[str, Any]:
    words = {"src_vocab": src + ".vocab", "tgt_vocab": tgt + ".vocab", "n_sample": -1}
    return {
        "sources": {"train": {"files": {"src": src, "tgt": tgt}}},
        "fields": {"words": {"type": "words", "skip_empty_level": "silent", **words}},
        "output": {"path": src + ".dataset"},
    }


def count_in_python(src: str, tgt: str) -> None:
    sources, targets = Counter[str](), Counter[str]()
    for source, target in read_pairs(src, tgt):
        sources.update(source)
        targets.update(target)
    for path, counts in ((src, sources), (tgt, targets)):
        with Path(path + ".vocab").open("w") as out:
            out.writelines(f"{word}\t{count}\n" for word, count in counts.most_common())


def batch_in_python(src: str, tgt: str) -> Batches:
    def load_vocab(path: str, specials: list[str]) -> dict[str, int]:
        with Path(path + ".vocab").open() as lines:
            counted = sorted((-int(count), word) for word, count in map(str.split, lines))
        return {
            word: id for id, word in enumerate(specials + [entry[1] for entry in counted[:50000]])
        }

    def pad_rows(rows: list[list[int]]) -> Any:
        width = max(map(len, rows))
        return np.array([row + [PAD_ID] * (width - len(row)) for row in rows], np.int64)

    get_source_id = load_vocab(src, ["<unk>", "<blank>"]).get
    get_target_id = load_vocab(tgt, ["<unk>", "<blank>", "<s>", "</s>"]).get
    stream = read_pairs(src, tgt)
    while bucket := list(islice(stream, BUCKET_SIZE)):
        random.shuffle(bucket)
        bucket.sort(key=lambda pair: (len(pair[0]), len(pair[1])))
        batches: list[list[Pair]] = [[]]
        max_width = 0
        for pair in bucket:
            width = max(len(pair[0]), len(pair[1]) + 2)  # The target gets BOS and EOS.
            max_width = max(max_width, width)
            if batches[-1] and max_width * (len(batches[-1]) + 1) > MAX_TOKENS:
                batches.append([])
                max_width = width
            batches[-1].append(pair)
        random.shuffle(batches)
        for batch in batches:
            batch.reverse()
            yield {
                "src": pad_rows(
                    [[get_source_id(word, UNKNOWN_ID) for word in source] for source, _ in batch]
                ),
                "src_lengths": np.array([len(source) for source, _ in batch]),
                "tgt": pad_rows(
                    [
                        [BOS_ID, *[get_target_id(word, UNKNOWN_ID) for word in target], EOS_ID]
                        for _, target in batch
                    ]
                ),
            }


def batch_in_tokenmill(src: str, tgt: str, should_prepare: bool) -> Batches:
    data = (
        tokenmill.prepare(build_recipe(src, tgt), overwrite=True)
        if should_prepare
        else src + ".dataset"
    )
    return iter(tokenmill.Loader(data, max_tokens=MAX_TOKENS, bucket_size=BUCKET_SIZE))


def main(task: str, engine: str, src: str, tgt: str, threads: str) -> None:
    harness.pin_to_cores(threads)
    start, digest = time.perf_counter(), 0
    if task == "count" and engine == "python":
        count_in_python(src, tgt)
    elif task == "count":
        tokenmill.count_vocab(build_recipe(src, tgt), overwrite=True)
    else:
        batches = (
            batch_in_python(src, tgt)
            if engine == "python"
            else batch_in_tokenmill(src, tgt, should_prepare=task != "epoch")
        )
        for batch in batches:
            digest += len(batch["src"])
            if task == "check":
                digest += sum(
                    int(((batch[side] - PAD_ID) * np.arange(1, batch[side].shape[1] + 1)).sum())
                    for side in ("src", "tgt")
                )
    seconds = time.perf_counter() - start
    peak = harness.get_peak_mib()
    if task == "count":
        digest = zlib.crc32(b"".join(Path(path + ".vocab").read_bytes() for path in (src, tgt)))
    print(json.dumps({"seconds": seconds, "digest": digest, "peak": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
