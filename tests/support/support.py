"""Shared helpers for the Python tests."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import tokenmill
import xxhash
from hypothesis import strategies as st

DEMO_DIRECTORY = Path(__file__).parents[2] / "examples/demo"
BYTE_LEVEL = ["gpt2", "llama3", "qwen3", "deepseek3", "gptoss"]
REAL_TOKENIZERS = [*BYTE_LEVEL, "bert", "t5", "mistral", "gemma3"]
CORPORA = ["english", "code", "chinese", "multilingual"]

# Characters and strings that are edge cases for normalizers, pre-tokenizers and added tokens.
FRAGMENTS = [
    *" \t\r\n\x0b\x0c\x85\xa0\u2028\u3000\x00\x1f",
    *"abstAZſKİßǅʰ019٣½²'’.,/!$_-<|>",
    *"é\u0301\u0323\u0345\u1df6\u094d\u0e48\u1100\u1161\u11a8가Å",
    *"中文的のカ，。яภ🙂\u200d\ufe0f\U0001f1e9\U00020000\U0010ffff",
    *[
        "  ",
        "\r\n",
        "'s",
        "'LL",
        "'re",
        " the",
        "1234",
        "Hello",
        " việc",
        "👩‍👩‍👧",
        "我们",
        "ありがとう",
    ],
    *["<|endoftext|>", "<|begin_of_text|>", "<think>", "<｜User｜>", "<|end|>"],
    *[
        "▁",
        "##",
        "</s>",
        "<s>",
        "[MASK]",
        "<mask>",
        "<unk>",
        "<0x41>",
        "<start_of_turn>",
        "ﬁ",
        "２",
    ],
]
# A Hypothesis strategy for texts that mix `FRAGMENTS` with arbitrary characters.
texts = st.lists(
    st.one_of(st.sampled_from(FRAGMENTS), st.sampled_from(FRAGMENTS), st.characters(codec="utf-8")),
    max_size=40,
).map("".join)


def get_data_path(relative):
    directory = os.environ.get("TOKENMILL_TEST_DATA")
    if not directory:
        pytest.skip("needs real tokenizers and corpora: set TOKENMILL_TEST_DATA to their directory")
    return Path(directory, relative)


def get_tokenizer_path(name):
    return (
        DEMO_DIRECTORY if name == "demo" else get_data_path(f"tokenizers/{name}")
    ) / "tokenizer.json"


def load_from_plan_cache(load, source):
    """Return the result of the third call of `load(source)`.

    The second call saves the plan (the compiled tokenizer) to the cache, and the third reads it.
    A tokenizer definition smaller than 128 KiB is not cached.
    """
    return [load(source) for _ in range(3)][-1]


@functools.cache
def load_tokenmill_tokenizer(name):
    return load_from_plan_cache(tokenmill.Tokenizer.from_file, get_tokenizer_path(name))


@functools.cache
def load_reference_tokenizer(name):
    return tokenizers.Tokenizer.from_file(str(get_tokenizer_path(name)))


def compute_reference_ids(tokenizer, documents, *, parse_special=True, add_special=True):
    tokenizer.encode_special_tokens = not parse_special
    try:
        return [
            e.ids for e in tokenizer.encode_batch_fast(documents, add_special_tokens=add_special)
        ]
    finally:
        tokenizer.encode_special_tokens = False


def compute_prepared_ids(name, documents, eos):
    """Return the ids that `prepare` is expected to store for `documents`."""
    rows = compute_reference_ids(load_reference_tokenizer(name), documents, parse_special=False)
    return [ids if ids[-1:] == [eos] else [*ids, eos] for ids in rows]


@functools.cache
def load_corpus(name):
    """Return every 16th document, or all of them if TOKENMILL_TEST_ALL is set."""
    step = 1 if os.environ.get("TOKENMILL_TEST_ALL") else 16
    with get_data_path(f"corpora/{name}.jsonl").open("rb") as lines:
        return [json.loads(line)["text"] for line in lines.readlines()[::step]]


def split_batch_rows(batch):
    return [
        batch.ids[begin:end].tolist()
        for begin, end in zip(batch.offsets, batch.offsets[1:], strict=False)
    ]


def write_jsonl(path, documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    return path


def build_cli_command(*arguments):
    return [sys.executable, "-m", "tokenmill", *map(str, arguments)]


def run_cli(*arguments, stdin=b"", status=0):
    """Run `tokenmill` with `arguments`, and assert that it exits with `status` and no traceback."""
    result = subprocess.run(
        build_cli_command(*arguments), input=stdin, capture_output=True, check=False
    )
    assert result.returncode == status, result.stderr.decode()
    assert b"Traceback" not in result.stderr
    return result


def prepare(
    output,
    *inputs,
    tokenizer=DEMO_DIRECTORY,
    source=None,
    field=None,
    shard_size=None,
    on_error=None,
    validation=None,
    **options,
):
    """Prepare `inputs` as one text field. `source` and `field` hold further recipe options."""
    recipe = {
        "sources": {"input": {"paths": inputs, **(source or {})}},
        "fields": {"text": {"type": "text", "tokenizer": tokenizer, **(field or {})}},
        "output": {"path": output, "shard_size": shard_size},
        "on_error": on_error,
        "validation": validation,
    }
    return tokenmill.prepare(recipe, **options)


def read_stored_ids(data):
    return [row["text"].tolist() for row in data]


def read_stored_texts(data):
    """Return the decoded text of each row, without its end-of-document token."""
    return [data.tokenizer().decode(row["text"][:-1], skip_special_tokens=False) for row in data]


def read_directory_files(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def recompute_checksum(text, key="checksum"):
    """Return `text`, an edited manifest or job record, with the checksum at `key` recomputed."""
    zeroed = text.replace(json.loads(text)[key], "0" * 32, 1)
    return zeroed.replace("0" * 32, xxhash.xxh3_128_hexdigest(zeroed.encode()), 1)


def get_consumers_python():
    """Return the interpreter of the environment with torch and other consumers of our output."""
    return os.environ["TOKENMILL_CONSUMERS_PYTHON"]


def run_consumer(script, *arguments):
    """Run `script` (code or a path) with `get_consumers_python()`.

    Return the last line that the script prints, parsed as JSON.
    """
    program = ["-c", script] if isinstance(script, str) else [script]
    output = subprocess.check_output([get_consumers_python(), *program, *map(str, arguments)])
    return json.loads(output.splitlines()[-1])
