"""`tokenmill vocab`."""

import json
import random
from collections import Counter

import pytest
import tokenmill
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_cli
from tokenmill import _core
from words import create_words_recipe, get_parallel_path, load_vocab_cases, read_parallel_lines


def run_count_vocab(directory, corpora, threads=None, **field):
    """Count the words of `corpora`, and return the text of each vocabulary file that is written."""
    paths = {
        "src_vocab": directory / "v.src",
        "tgt_vocab": None if field.get("share_vocab") else directory / "v.tgt",
    }
    recipe = create_words_recipe(directory, corpora, **paths | {"n_sample": -1} | field)
    report = tokenmill.count_vocab(recipe, threads=threads, overwrite=True)
    return [(directory / file["path"]).read_bytes().decode() for file in report["files"]]


def count_in_python(*columns):
    """Return the expected text of the vocabulary file for `columns`, each a list of lines."""
    counts = Counter(word for lines in columns for line in lines for word in line.split())
    return "".join(f"{word}\t{count}\n" for word, count in counts.most_common())


@pytest.mark.parametrize("case", load_vocab_cases("count"), ids=lambda case: case["id"])
def test_json_case_gives_its_expected_vocabularies(case, tmp_path):
    inputs, expected = case["input"], case["expected"]
    corpora = {
        name: {key: value for key, value in corpus.items() if key != "src_feats"}
        | corpus.get("src_feats", {})
        for name, corpus in inputs["corpora"].items()
    }
    features = expected.get("src_feats_vocab", {})
    options = {
        "n_sample": inputs["n_sample"],
        "src_feats_vocab": {name: tmp_path / name for name in features},
    }
    if "error" in expected:
        with pytest.raises(tokenmill.DataError, match=r"has 3 lines, and .* has 2"):
            run_count_vocab(tmp_path, corpora, **options)
        assert not list(tmp_path.glob("v.*"))
        return
    assert run_count_vocab(tmp_path, corpora, inputs.get("workers", 1), **options) == [
        expected["src_vocab"],
        expected["tgt_vocab"],
        *features.values(),
    ]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_real_text_counts_match_python_at_any_thread_count(tmp_path, threads):
    corpora = {
        name: {side: get_parallel_path(f"{side}-{split}.txt") for side in ("src", "tgt")}
        for name, split in (("first", "train"), ("second", "val"))
    }
    src, tgt = (
        read_parallel_lines(f"{side}-train.txt") + read_parallel_lines(f"{side}-val.txt")
        for side in ("src", "tgt")
    )
    assert run_count_vocab(tmp_path, corpora, threads) == [
        count_in_python(src),
        count_in_python(tgt),
    ]
    assert run_count_vocab(tmp_path, corpora, threads, share_vocab=True) == [
        count_in_python(src, tgt)
    ]


@pytest.mark.parametrize("target", _core.list_simd_targets())
def test_counts_match_for_all_word_lengths_and_space_offsets(tmp_path, target):
    rng = random.Random(0)
    spaces = [char for char in map(chr, range(0x3001)) if char.isspace() and char != "\n"]
    words = ["a" * size for size in range(1, 70)]
    words += [
        word[:index] + other + word[index + 1 :]
        for word in words[:40]
        for index in range(len(word))
        for other in "\0b"
    ]
    words += ["„ね。", "©", "\u200b", "\u180e"]
    lines = [
        "x" + "".join(rng.choice(spaces) * rng.randint(1, 2) + rng.choice(words) for _ in range(20))
        for _ in range(2000)
    ]
    previous_target = _core.get_simd_target()
    _core.set_simd_target(target)
    try:
        assert run_count_vocab(tmp_path, {"a": {"src": lines, "tgt": lines}})[0] == count_in_python(
            lines
        )
    finally:
        _core.set_simd_target(previous_target)


@settings(max_examples=30)
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\n")).filter(str.split), min_size=1
    )
)
def test_vocabulary_file_round_trips(tmp_path_factory, lines):
    directory = tmp_path_factory.mktemp("vocab")
    run_count_vocab(directory, {"a": {"src": ["x", *lines]}}, share_vocab=True)
    tokens = (
        tokenmill.Fields.build(src_vocab=directory / "v.src", share_vocab=True).vocabs["src"].tokens
    )
    assert set(tokens) == {*tokens[:4], "x", *" ".join(lines).split()}


def test_language_model_text_is_counted_once(tmp_path):
    assert run_count_vocab(tmp_path, {"a": {"src": ["b a b"]}}, share_vocab=True) == [
        "b\t2\na\t1\n"
    ]


def test_filtered_example_counts_toward_n_sample(tmp_path):
    corpus = {"src": ["a", "b b b", "", "c", "d"], "tgt": ["x"] * 5}
    actual = run_count_vocab(
        tmp_path, {"a": corpus}, n_sample=3, transforms=["filtertoolong"], src_seq_length=2
    )
    assert actual == ["a\t1\nc\t1\n", "x\t2\n"]


def test_line_count_mismatch_is_detected_beyond_n_sample(tmp_path):
    corpus = {"src": ["a b c d e"] * 200_000, "tgt": ["x"] * 199_999}
    with pytest.raises(tokenmill.DataError, match=r"has 200000 lines, and .* has 199999"):
        run_count_vocab(tmp_path, {"a": corpus}, n_sample=1)


def test_noise_counts_are_deterministic_per_seed_including_zero(tmp_path):
    corpora = {
        "a": {"src": get_parallel_path("src-train.txt"), "tgt": get_parallel_path("tgt-train.txt")}
    }
    first, repeated, other = (
        run_count_vocab(
            tmp_path, corpora, threads, transforms=["tokenmask", "switchout"], seed=seed
        )
        for threads, seed in ((1, 0), (3, 0), (1, 1))
    )
    assert first == repeated != other
    assert "\n<mask>\t" in first[0]
    assert first[1] == count_in_python(read_parallel_lines("tgt-train.txt"))


def test_vocab_command_reports_counts_and_rejects_invalid_outputs(tmp_path):
    lines = [f"w{number} mill" for number in range(5003)]
    recipe = create_words_recipe(
        tmp_path, {"a": {"src": lines, "tgt": lines}}, src_vocab="v/src", tgt_vocab="v/tgt"
    )
    (path := tmp_path / "r.yaml").write_text(json.dumps(recipe, default=str))
    assert b"run tokenmill vocab" in run_cli("prepare", path, status=2).stderr
    stdout = run_cli("vocab", path, "--dump-samples", tmp_path / "dump").stdout.decode()
    assert "a: the first 5,000 examples; n_sample: -1 counts all" in stdout
    assert "v/src: 5,001 distinct of 10,000 tokens" in stdout
    assert (tmp_path / "dump/a.tgt").read_text().splitlines() == lines[:5000]
    assert b"the file exists" in run_cli("vocab", path, "fields.words.n_sample=-1", status=2).stderr
    for setting, message in (
        (f"src_vocab={tmp_path}/a.tgt", b"this is an input"),
        (f"src_vocab={tmp_path}/v/tgt", b"two outputs"),
        ("tgt_vocab=null", b"tgt_vocab must name"),
    ):
        assert (
            message
            in run_cli("vocab", path, f"fields.words.{setting}", "--overwrite", status=2).stderr
        )
    assert "10,006 tokens, 0.030% unknown" in run_cli("prepare", path).stdout.decode()


@pytest.mark.parametrize(
    ("corpora", "field", "message"),
    [
        ({"b": {"src": [""], "tgt": ["x"]}}, {}, 'source "b" has 0 usable rows'),
        ({"b": {"src": "", "tgt": ""}}, {}, 'source "b" has 0 usable rows'),
        ({"b": {"src": ["a"]}}, {}, "all for translation, or all for a language model"),
        ({}, {"data_task": "lm", "share_vocab": True}, "a language model does not read"),
        ({}, {"src_feats": ["tgt"]}, "cannot be named tgt"),
        ({}, {"n_sample": 0}, "n_sample must be at least 1"),
    ],
)
def test_invalid_corpora_are_rejected(tmp_path, corpora, field, message):
    corpora = {"a": {"src": ["a"], "tgt": ["x"]}, **corpora}
    with pytest.raises(tokenmill.Error, match=message):
        run_count_vocab(tmp_path, corpora, **field)
    with pytest.raises(tokenmill.Error, match=message):
        tokenmill.prepare(create_words_recipe(tmp_path, corpora, **field))
    assert not (tmp_path / "out/manifest.json").exists()


def test_shared_vocabulary_rejects_second_path_and_input_path(tmp_path):
    corpora = {"a": {"src": ["a"], "tgt": ["x"]}}
    with pytest.raises(tokenmill.UsageError, match="remove `tgt_vocab`"):
        run_count_vocab(tmp_path, corpora, share_vocab=True, tgt_vocab=tmp_path / "other")
    (tmp_path / "v.src").write_text("a b\n")
    with pytest.raises(tokenmill.UsageError, match="this is an input"):
        run_count_vocab(
            tmp_path,
            corpora,
            share_vocab=True,
            transforms=["bpe"],
            src_subword_model=tmp_path / "v.src",
        )
