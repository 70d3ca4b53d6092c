"""Input over one of tokenmill's size limits is rejected, and large input within them is accepted.

The subprocesses have memory and CPU time limits that a quadratic algorithm would exceed.
"""

import gzip
import json
import random
import resource
import subprocess
import sys

import pytest
import tokenmill
import zstandard
from support import DEMO_DIRECTORY, build_cli_command, get_tokenizer_path

MIB = 1 << 20


def run_with_limits(arguments, memory_limit_gib=1):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit_gib << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return subprocess.run(arguments, preexec_fn=set_limits, capture_output=True, text=True)


def run_prepare(path, *options, memory_limit_gib=1):
    options = (
        "--tokenizer",
        DEMO_DIRECTORY,
        "--threads",
        1,
        "--output",
        path.parent / "out",
        *options,
    )
    return run_with_limits(build_cli_command("prepare", path, *options), memory_limit_gib)


def assert_rejected(result, message):
    assert result.returncode in (1, 2), result.stderr
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("compress", [zstandard.compress, gzip.compress], ids=["zstd", "gzip"])
def test_row_that_decompresses_to_16_gibibytes_is_rejected(compress, tmp_path):
    frames = compress(b'{"text": "a"}\n{"text": "') + compress(b"a" * 16 * MIB) * 1024
    (tmp_path / "a.jsonl").write_bytes(frames)
    assert_rejected(
        run_prepare(tmp_path / "a.jsonl", memory_limit_gib=3), "a.jsonl:2: a row is over 1 GiB"
    )


def test_word_of_260_mebibytes_is_rejected(tmp_path):
    (tmp_path / "a.txt").write_bytes(zstandard.compress(b"a" * 10 * MIB) * 26)
    assert_rejected(run_prepare(tmp_path / "a.txt", memory_limit_gib=3), "a.txt:1: over 256 MiB")


def test_unterminated_header_is_rejected(tmp_path):
    (tmp_path / "a.csv").write_bytes(zstandard.compress(b"text," + b"a" * 16 * MIB) * 1024)
    assert_rejected(run_prepare(tmp_path / "a.csv"), "a.csv:1: the header is over 16 MiB")


@pytest.mark.parametrize("title", [b"", b"A title\n\n"])
def test_header_with_millions_of_columns_is_rejected(tmp_path, title):
    (tmp_path / "a.csv").write_bytes(title + b"text" + b",a" * 10 * MIB + b"\n")
    assert_rejected(run_prepare(tmp_path / "a.csv"), "a.csv:1: the header is over 16 MiB")


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_row_nesting_depth_is_limited(name, tmp_path):
    def write_nested_row(depth):
        (tmp_path / name).write_text(f'{{"text": "a", "b": {"[" * depth}{"]" * depth}}}')
        return tmp_path / name

    assert_rejected(run_prepare(write_nested_row(1_000_000)), "nested too deeply")
    assert run_prepare(write_nested_row(1000), "--overwrite").returncode == 0


def test_tokenizer_nesting_depth_is_limited(tmp_path):
    nested = '{"type": "Sequence", "normalizers": [' * 100_000 + "]}" * 100_000
    (tmp_path / "tokenizer.json").write_text(f'{{"normalizer": {nested}}}')
    result = run_with_limits(
        build_cli_command("count", "--tokenizer", tmp_path, tmp_path / "tokenizer.json")
    )
    assert_rejected(result, "nested too deeply")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "{a: " * 100_000, "nested more than 64 deep"),
        (
            "0: &0 [x]\n" + "".join(f"{n + 1}: &{n + 1} [*{n}, *{n}]\n" for n in range(60)),
            "too large, with its aliases",
        ),
        ("# a\n" * 5 * MIB, "at most 16 MiB"),
    ],
    ids=["nesting", "aliases", "size"],
)
def test_recipe_over_a_limit_is_rejected(text, message, tmp_path):
    (tmp_path / "recipe.yaml").write_text(text)
    assert_rejected(
        run_with_limits(build_cli_command("prepare", tmp_path / "recipe.yaml")), message
    )


def test_catastrophic_backtracking_raises():
    split = tokenmill.pre_tokenizers.Split(tokenmill.Regex(r"(a*?)*\1[bc]$"), "isolated")
    with pytest.raises(tokenmill.DataError, match="regex engine failed"):
        split.pre_tokenize_str("a" * 60 + "bd")


UNSPLITTABLE_TEXT_SCRIPT = r"""
import random, sys, tokenmill
tokenizer = tokenmill.Tokenizer.from_file(sys.argv[1])
han = random.Random(0).choices([chr(point) for point in range(0x4E00, 0x9FA6)], k=200_000)
for text in "a" * 600_000, " " * 600_000, "0123456789" * 60_000, "\u0301\u0323" * 150_000, han:
    encoding = tokenizer.encode("".join(text))
    assert encoding.ids == tokenizer.encode_ids("".join(text)).tolist()
    assert len(encoding.offsets) == len(encoding)
    stream = tokenmill.decoders.DecodeStream(skip_special_tokens=True)
    pieces = [stream.step(tokenizer, id) for id in encoding.ids[:100_000]]
    streamed = "".join(filter(None, [*pieces, stream.flush(tokenizer)]))
    assert streamed == tokenizer.decode(encoding.ids[:100_000])
"""


@pytest.mark.parametrize("name", ["gpt2", "qwen3", "mistral", "bert", "t5"])
def test_unsplittable_text_is_encoded_within_limits(name):
    result = run_with_limits(
        [sys.executable, "-c", UNSPLITTABLE_TEXT_SCRIPT, get_tokenizer_path(name)]
    )
    assert result.returncode == 0, result.stderr


def run_recipe(tmp_path, name, text, field):
    (tmp_path / name).write_text(text)
    recipe = {"sources": {"a": {"paths": name}}, "fields": {"x": field}, "output": {"path": "out"}}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    return run_with_limits(build_cli_command("prepare", tmp_path / "recipe.yaml", "--threads", 1))


def test_table_with_200_000_columns_is_accepted(tmp_path):
    header = ",".join(f"c{number}" for number in range(200_000))
    result = run_recipe(tmp_path, "a.csv", f"{header}\n{'1,' * 199_999}2\n", {"type": "features"})
    assert result.returncode == 0, result.stderr
    assert tokenmill.Dataset(tmp_path / "out")[0]["x"][-2:].tolist() == [1, 2]


def test_sparse_row_with_two_billion_columns_is_accepted(tmp_path):
    result = run_recipe(tmp_path, "a.svm", "1 2000000000:1\n", {"type": "features"})
    assert result.returncode == 0, result.stderr


def test_dense_row_with_two_billion_columns_is_rejected(tmp_path):
    field = {"type": "features", "output_format": "dense"}
    assert_rejected(
        run_recipe(tmp_path, "a.svm", "1 2000000000:1\n", field), "too many to make dense"
    )


def test_line_with_300_000_words_is_accepted(tmp_path):
    line = " ".join(map(str, random.Random(0).sample(range(300_000), 300_000)))
    field = {"type": "words", "copy_attn": True}
    result = run_recipe(tmp_path, "a.jsonl", json.dumps({"src": line, "tgt": line}), field)
    assert result.returncode == 0, result.stderr
