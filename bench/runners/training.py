"""One training run: `training.py MODEL ENGINE TEXT THREADS`, from the file to a saved model."""

import importlib
import json
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

import harness

VOCAB_SIZE = 32000


def train_with_tokenizers_api(library: Any, model: str, text_path: str, output: str) -> None:
    if model == "bpe":
        # Like gigabpe, add no tokens for bytes that are absent from the text.
        tokenizer = library.Tokenizer(library.models.BPE())
        tokenizer.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.train(
            [text_path], library.trainers.BpeTrainer(vocab_size=VOCAB_SIZE, show_progress=False)
        )
    elif model == "wordpiece":
        tokenizer = library.BertWordPieceTokenizer()
        tokenizer.train([text_path], VOCAB_SIZE, limit_alphabet=VOCAB_SIZE, show_progress=False)
    else:
        tokenizer = library.SentencePieceUnigramTokenizer()
        tokenizer.train([text_path], VOCAB_SIZE, show_progress=False, unk_token="<unk>")
    tokenizer.save(output)


def main(model: str, engine: str, text_path: str, threads: str) -> None:
    harness.pin_to_cores(threads)
    library = importlib.import_module(engine)
    with tempfile.TemporaryDirectory() as directory:
        output = f"{directory}/tokenizer.json"
        start = time.perf_counter()
        if engine == "gigabpe":
            library.train_tokenizer(
                [text_path], VOCAB_SIZE, output, pretokenizer="bytelevel", threads=int(threads)
            )
        elif engine == "sentencepiece":
            library.SentencePieceTrainer.train(
                input=text_path,
                model_prefix=output,
                vocab_size=VOCAB_SIZE,
                num_threads=int(threads),
                minloglevel=2,
            )
        else:
            train_with_tokenizers_api(library, model, text_path, output)
        result = {
            "seconds": time.perf_counter() - start,
            "peak": harness.get_peak_mib(),
            "digest": 0,
        }
        if model == "bpe":
            merges = json.loads(Path(output).read_bytes())["model"]["merges"]
            result["digest"] = zlib.crc32(json.dumps(merges).encode())
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
