"""How run time scales on text that a tokenizer cannot split into words.

`extremes.py TASK MODEL TEXT` measures one cell of the table. TEXT is a key of `TEXTS`.
"""

import argparse
import itertools
import json
import random
import sys
import time
from collections.abc import Callable

import harness
import tokenmill
from tokenmill import trainers

HAN = [chr(code_point) for code_point in range(0x4E00, 0x9FA6)]
# Each function returns a text of about `size` bytes of UTF-8.
TEXTS: dict[str, Callable[[int], str]] = {
    "One letter": lambda size: "a" * size,
    "Spaces": lambda size: " " * size,
    "Digits": lambda size: "".join(random.Random(0).choices("0123456789", k=size)),
    # Two combining classes, out of order, so that normalization has to sort them.
    "Marks": lambda size: "a" + "\u0301\u0323" * (size // 4),
    "Han": lambda size: "".join(random.Random(0).choices(HAN, k=size // 3)),
}
TRAINERS = {
    "BPE": trainers.BpeTrainer,
    "WordPiece": trainers.WordPieceTrainer,
    "Unigram": trainers.UnigramTrainer,
    "WordLevel": trainers.WordLevelTrainer,
}


def _time_task(task: str, name: str, text: str) -> float:
    if task == "train":
        tokenizer = tokenmill.Tokenizer(getattr(tokenmill.models, name)())
    else:
        tokenizer = tokenmill.Tokenizer.from_file(str(harness.get_tokenizer_path(name)))
        tokenizer.encode_ids("mill")
    start = time.process_time()
    if task == "train":
        tokenizer.train_from_iterator(
            [text], TRAINERS[name](vocab_size=30_000, show_progress=False)
        )
    elif task == "offsets":
        tokenizer.encode(text).char_to_token(0)
    else:
        tokenizer.decode(tokenizer.encode_ids(text))
    return time.process_time() - start


def _measure_cell(task: str, name: str, text_name: str) -> str:
    result = harness.run_measurement([sys.executable, __file__, task, name, text_name])
    return str(result.get("error") or "{small:.3f}, {large:.2f} ({peak:.0f})".format_map(result))


def run(options: argparse.Namespace) -> None:
    harness.print_header("CPU seconds for 1 MB and 10 MB (peak MiB).", ["Task", "Model", *TEXTS])
    encoding_tasks = itertools.product(["round trip", "offsets"], options.tokenizers)
    for task, name in [*encoding_tasks, *(("train", name) for name in TRAINERS)]:
        harness.print_row(
            task, name, *(_measure_cell(task, name, text_name) for text_name in TEXTS)
        )


def main(task: str, name: str, text_name: str) -> None:
    harness.pin_to_cores(1)
    small, large = (_time_task(task, name, TEXTS[text_name](size)) for size in (10**6, 10**7))
    print(json.dumps({"small": small, "large": large, "peak": harness.get_peak_mib()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
