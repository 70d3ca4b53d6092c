"""`Tokenizer`: input types, threads, forking, pickling and errors."""

import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    compute_reference_ids,
    get_tokenizer_path,
    load_reference_tokenizer,
    load_tokenmill_tokenizer,
    split_batch_rows,
)

TEXTS = ["The mill", "", "Mühle", "磨坊 in a text of more than twelve bytes", "🌾"]


def test_arrays_have_documented_dtypes():
    batch = load_tokenmill_tokenizer("demo").encode_batch_ids(TEXTS)
    assert (batch.ids.dtype, batch.offsets.dtype) == (np.uint32, np.int64)
    assert load_tokenmill_tokenizer("demo").encode_ids("").dtype == np.uint32
    assert load_tokenmill_tokenizer("demo").encode_batch_ids([]).offsets.tolist() == [0]


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        iter,
        np.array,
        lambda texts: [text.encode() for text in texts],
        lambda texts: pa.array(["skipped", *texts])[1:],
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.chunked_array([texts[:2], texts[2:]]),
    ],
)
def test_batch_accepts_sequences_iterators_and_arrays(convert):
    assert split_batch_rows(
        load_tokenmill_tokenizer("demo").encode_batch_ids(convert(TEXTS))
    ) == compute_reference_ids(load_reference_tokenizer("demo"), TEXTS)


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one string", TypeError, "a list of texts"),
        ({"text": ["a"]}, TypeError, "a list of texts"),
        (["a", None], TypeError, "NoneType"),
        (["a", b"ab\xff"], tokenmill.DataError, "text 1: invalid UTF-8 at byte 2"),
        (["a", "a\ud83db"], tokenmill.DataError, "text 1: character 1 is a lone surrogate"),
        (pa.array(["a", None]), tokenmill.DataError, "text 1 is null"),
        (pa.array([1]), tokenmill.DataError, "column of strings"),
    ],
)
def test_non_text_input_is_rejected(texts, error, message):
    with pytest.raises(error, match=message):
        load_tokenmill_tokenizer("demo").encode_batch_ids(texts)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "uint32", "int64", "uint64", ">i4"])
def test_decode_takes_arrays(dtype):
    ids = load_tokenmill_tokenizer("demo").encode_ids("The mill").astype(dtype)
    assert load_tokenmill_tokenizer("demo").decode(np.repeat(ids, 2)[::2]) == "The mill"


@pytest.mark.parametrize("ids", [[-1], [2**32], np.array([-100]), [1.5], np.array([1.5]), "12"])
def test_decode_rejects_invalid_ids(ids):
    with pytest.raises((OverflowError, TypeError)):
        load_tokenmill_tokenizer("demo").decode(ids)


def test_known_ids():
    assert load_tokenmill_tokenizer("llama3").encode_ids("Hi").tolist() == [128000, 13347]
    assert load_tokenmill_tokenizer("deepseek3").encode_ids("Hello world").tolist() == [19923, 2058]
    assert load_tokenmill_tokenizer("qwen3").encode_ids("a\u1df6\u0323").tolist() == [
        64,
        157,
        115,
        114,
        136,
        96,
    ]
    assert load_tokenmill_tokenizer("gpt2").encode_ids("a<|endoftext|>b").tolist() == [
        64,
        50256,
        65,
    ]
    as_text = load_tokenmill_tokenizer("gpt2").encode_ids(
        "a<|endoftext|>b", parse_special_tokens=False
    )
    assert as_text.tolist() == [64, 27, 91, 437, 1659, 5239, 91, 29, 65]
    assert len(load_tokenmill_tokenizer("gptoss").encode_ids("a" * 1_000_000)) == 125_000


def test_threads_share_a_tokenizer():
    documents = [f"sack {number} " * 500 for number in range(64)]
    with ThreadPoolExecutor(4) as pool:
        actual = [
            ids.tolist() for ids in pool.map(load_tokenmill_tokenizer("demo").encode_ids, documents)
        ]
    assert actual == compute_reference_ids(load_reference_tokenizer("demo"), documents)


def count_ids(_):
    return len(
        load_tokenmill_tokenizer("demo").encode_batch_ids(["The mill " * 1000] * 200, threads=2).ids
    )


def test_a_forked_child_still_encodes():
    expected = count_ids(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_ids, [None]).get(timeout=60) == expected


def test_a_forked_child_still_uses_threads():
    class ThreadRecorder:
        def normalize(self, _):
            thread_ids.add(threading.get_ident())
            time.sleep(0.001)

    def count_threads():
        thread_ids.clear()
        tokenizer.encode_batch_ids(["The mill " * 1000] * 200, threads=2)
        return len(thread_ids)

    thread_ids, tokenizer = set(), tokenmill.Tokenizer.from_file(DEMO_DIRECTORY)
    tokenizer.normalizer = tokenmill.normalizers.Normalizer.custom(ThreadRecorder())
    assert count_threads() == 2
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(count_threads()))
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 2


def test_threads_add_tokens_without_losing_any():
    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("demo"))
    initial_vocab_size = tokenizer.get_vocab_size()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tokenizer.add_tokens([f"<{n}>"]), range(800)))
    assert tokenizer.get_vocab_size() == initial_vocab_size + 800


def test_a_daemon_thread_may_be_encoding_at_exit():
    script = f"""
import threading, time, tokenmill
tokenizer = tokenmill.Tokenizer.from_file({str(get_tokenizer_path("demo"))!r})
def work():
    while True:
        tokenizer.encode_batch(["The mill"] * 8)
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_unpickled_tokenizer_matches_reference():
    copy = pickle.loads(pickle.dumps(load_tokenmill_tokenizer("demo")))
    assert split_batch_rows(copy.encode_batch_ids(TEXTS)) == compute_reference_ids(
        load_reference_tokenizer("demo"), TEXTS
    )


@pytest.mark.parametrize(
    ("mutate", "message"),
    [
        (
            lambda definition: definition["model"].update(type="Other"),
            'model.type: "Other" is not supported',
        ),
        (
            lambda definition: definition["model"]["merges"].insert(3, ["x", "☃"]),
            r'model.merges\[3\]: "☃" is not in',
        ),
        (
            lambda definition: definition["model"]["vocab"].update(a=-1),
            "model.vocab.a: expected a non-negative integer",
        ),
        (
            lambda definition: definition["model"]["vocab"].update(a=2**31),
            "model.vocab.a: .* above the limit",
        ),
        (
            lambda definition: definition["added_tokens"][0].pop("content"),
            r'added_tokens\[0\]: the key "content"',
        ),
        (
            lambda definition: definition.update(
                pre_tokenizer={"type": "Split", "pattern": {"Regex": "("}}
            ),
            "pre_tokenizer.pattern.Regex: bad pattern",
        ),
        (lambda definition: definition.pop("model"), "not a tokenizer.json"),
    ],
)
def test_a_malformed_file_names_the_key(mutate, message):
    definition = json.loads((DEMO_DIRECTORY / "tokenizer.json").read_text())
    mutate(definition)
    with pytest.raises(tokenmill.DataError, match=message):
        tokenmill.Tokenizer.from_str(json.dumps(definition))


def test_missing_file_raises_file_not_found():
    with pytest.raises(FileNotFoundError, match=r"absent\.json"):
        tokenmill.Tokenizer.from_file("absent.json")


def test_signal_interrupts_long_call():
    def raise_timeout(*_):
        raise TimeoutError

    # The invalid last text raises DataError if the call is not interrupted first.
    texts = ["mill " * 100_000] * 10_000 + [b"\xff"]
    tokenizer = tokenmill.Tokenizer(tokenmill.models.WordLevel({"?": 0}, "?"))
    previous_handler = signal.signal(signal.SIGALRM, raise_timeout)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(TimeoutError):
            tokenizer.encode_batch_ids(texts, threads=2)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
