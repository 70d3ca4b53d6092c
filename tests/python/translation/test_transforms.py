"""Affixes, filters, noise, and user-defined transforms."""

import itertools
import math
from collections import Counter

import pytest
import tokenmill
from tokenmill import Loader, transforms
from words import collect_examples, create_words_recipe, prepare_words_dataset, read_stored_words

WORDS = list("abcdefghij")


def load_noised_examples(directory, words=WORDS, row_count=2000, **field):
    """Return the examples after noise. Each source word's label is the word in uppercase."""
    lines = [" ".join(words)] * row_count
    labels = {"cap": [line.upper() for line in lines]}
    data = prepare_words_dataset(
        directory, lines, lines, source=labels, src_feats=["cap"], vocab_size_multiple=32, **field
    )
    examples = collect_examples(Loader(data), "src", "tgt", "cap")
    assert collect_examples(Loader(data, training=False)) == [[words, words]] * row_count
    return examples


def test_affixes_are_per_corpus_and_become_specials_in_order(tmp_path):
    pair = {"src": ["a b"], "tgt": ["x"], "pos": ["N V"]}
    corpora = {
        "one": pair | {"src_prefix": "<z> <y>", "tgt_prefix": "<t>", "src_suffix": "<e>"},
        "two": pair | {"src_prefix": "<b>", "transforms": ["tokenmask", "prefix"]},
    }
    data = tokenmill.prepare(
        create_words_recipe(
            tmp_path,
            corpora,
            transforms=["prefix", "suffix"],
            src_feats=["pos"],
            src_specials=["<own>"],
        )
    )
    assert data.fields.vocabs["src"].tokens[2:8] == ["<own>", "<z>", "<y>", "<e>", "<mask>", "<b>"]
    assert sorted(collect_examples(Loader(data, training=False), "src", "tgt", "pos")) == [
        [["<b>", "a", "b"], ["x"], ["<null>", "N", "V"]],
        [["<z>", "<y>", "a", "b", "<e>"], ["<t>", "x"], ["<null>", "<null>", "N", "V", "<null>"]],
    ]
    # Transforms after a random transform run in the loader, so this row is stored with no prefix.
    assert read_stored_words(data)[1] == ["a", "b"], (
        "what follows a random transform waits for the loader"
    )
    data.export("text", tmp_path / "back")
    assert (tmp_path / "back.src").read_text() == "a b\na b\n"


def test_filters_count_dropped_rows_by_transform(tmp_path):
    data = prepare_words_dataset(
        tmp_path,
        ["a a", "a a a", "a", "a a"],
        ["x", "x", "x x", "x"],
        source={"pos": ["N N", "N N N", "N", "N"]},
        src_feats=["pos"],
        transforms=["filtertoolong", "filterfeats"],
        src_seq_length=2,
        tgt_seq_length=1,
    )
    assert data.manifest["rows"] == {
        "read": 4,
        "kept": 1,
        "dropped": {"filterfeats": 1, "filtertoolong": 2},
    }


def test_a_filter_after_noise_runs_in_the_loader(tmp_path):
    data = prepare_words_dataset(
        tmp_path,
        ["a b c"] * 1000,
        transforms=["tokendrop", "filtertoolong"],
        src_seq_length=2,
        tokendrop_temperature=0,
    )
    loader = Loader(data)
    report, rows = loader.report(), collect_examples(loader)
    assert 600 < len(rows) == report["samples"] == 1000 - report["sources"][0]["dropped_rows"] < 730
    assert report["transforms"] == {"tokendrop.deleted": sum(3 - len(src) for src, _ in rows)}
    assert all(src == tgt for src, tgt in rows), "a language model's sides get the same noise"


@pytest.mark.parametrize(
    ("src", "options", "labels"),
    [
        ("un@@ tie , it ￭s", {}, "A A <null> C C"),
        ("▁un tie ▁, ▁it", {"reversible_tokenization": "spacer"}, "A A <null> C"),
        ("un￭ tie , it", {"prior_tokenization": True}, "A A B C"),
    ],
)
def test_inferfeats_labels_presegmented_subwords(tmp_path, src, options, labels):
    data = prepare_words_dataset(
        tmp_path,
        [src],
        ["x"],
        source={"f": ["A B C"]},
        src_feats=["f"],
        transforms=["inferfeats"],
        **options,
    )
    assert collect_examples(Loader(data), "f") == [labels.split()]


@pytest.mark.parametrize("name", ["tokendrop", "tokenmask", "switchout"])
def test_token_noise_follows_the_temperature_distribution(tmp_path, name):
    examples = load_noised_examples(tmp_path, transforms=[name], **{f"{name}_temperature": 0.5})
    weights = [math.exp(-0.5 * count) for count in range(10)]
    for side in (0, 1):  # The source, then the target.
        changed_words = [
            set(WORDS) - set(row[side])
            if name == "tokendrop"
            else {old for old, new in zip(WORDS, row[side], strict=True) if old != new}
            for row in examples
        ]
        counts = Counter(map(len, changed_words))
        if (name, side) == ("tokenmask", 1):
            assert counts == {0: 2000}
            continue
        assert all(
            abs(counts[k] / 2000 - weight / sum(weights)) < 0.035
            for k, weight in enumerate(weights)
        )
        counts_by_word = Counter(itertools.chain(*changed_words))
        assert min(counts_by_word[word] for word in WORDS) > 0.7 * max(counts_by_word.values())
    allowed = {*WORDS, "<mask>"} if name == "tokenmask" else set(WORDS)
    assert {word for src, tgt, _ in examples for word in src + tgt} == allowed
    assert all(
        [label.lower() for label in labels] == (src if name == "tokendrop" else WORDS)
        for src, _, labels in examples
    )


def apply_bart(directory, words=WORDS, **options):
    examples = load_noised_examples(directory, words, row_count=300, transforms=["bart"], **options)
    for src, tgt, labels in examples:
        assert tgt == words
        assert options.get("random_ratio") or all(
            word in ("<mask>", label.lower()) for word, label in zip(src, labels, strict=True)
        )
    return [" ".join(src) for src, _, _ in examples]


@pytest.mark.parametrize(
    ("options", "token_count", "mask_count"),
    [
        ({"mask_ratio": 0.3, "replace_length": 1}, 10, 3),
        ({"mask_ratio": 0.21, "replace_length": 0}, 7, 0),
        ({"insert_ratio": 0.15}, 12, 2),
        ({"insert_ratio": 0.15, "random_ratio": 1}, 12, 0),
    ],
)
def test_bart_masks_and_inserts_the_expected_token_counts(
    tmp_path, options, token_count, mask_count
):
    lines = apply_bart(tmp_path, **options)
    assert {(len(line.split()), line.count("<mask>")) for line in lines} == {
        (token_count, mask_count)
    }
    assert set(" ".join(lines).split()) <= {*WORDS, "<mask>"}
    assert len(set(lines)) > 40


def test_bart_masks_words_and_spans_permutes_sentences_and_rotates(tmp_path):
    assert set(apply_bart(tmp_path, ["a@@", "b", "c"], mask_ratio=0.5, mask_length="word")) == {
        "<mask> <mask> c",
        "a@@ b <mask>",
    }
    assert set(
        apply_bart(
            tmp_path, ["▁a", "b", "▁c"], mask_ratio=0.5, mask_length="word", replace_length=1
        )
    ) == {"<mask> ▁c", "▁a b <mask>"}
    spans = apply_bart(tmp_path, mask_ratio=0.5, mask_length="span-poisson", replace_length=1)
    assert {len(line.replace("<mask>", "").split()) for line in spans} == {5}
    assert 1.7 < sum(line.count("<mask>") for line in spans) / len(spans) < 2.7
    assert set(apply_bart(tmp_path, list("a.b?c"), permute_sent_ratio=1)) == {
        " ".join(sentences) for sentences in itertools.permutations(["a .", "b ?", "c"])
    }
    assert set(apply_bart(tmp_path, list("abc"), rotate_ratio=1)) == {"a b c", "b c a", "c a b"}


@pytest.mark.parametrize(
    ("source", "field", "message"),
    [
        ({}, {"transforms": ["filtertolong"]}, 'did you mean "filtertoolong"'),
        ({}, {"transforms": ["prefix"]}, "needs src_prefix or tgt_prefix"),
        ({"tgt_suffix": "<e>"}, {}, "suffix is not among its transforms"),
        (
            {"align": ["0-0"]},
            {"transforms": ["tokendrop"], "lambda_align": 1},
            "invalidate the word alignment",
        ),
        ({}, {"transforms": ["bart"], "mask_ratio": 0.1}, "replace_length must be 0 or 1"),
        ({}, {"transforms": ["bart"], "insert_ratio": 2}, "from 0 to 1"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, source, field, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        prepare_words_dataset(tmp_path, ["a"], ["x"], source=source, **field)


class LowercaseTransform(transforms.Transform):
    counters = ("changed",)

    def __init__(self, banned_word):
        self.banned_word = banned_word

    def apply(self, example):
        example.counts["changed"] += sum(not word.islower() for word in example.src)
        example.src = [word.lower() for word in example.src]
        return None if self.banned_word in example.src else example


class TagTransform(transforms.Transform):
    is_random = needs_vocab = True
    tgt_specials = ("<1>", "<2>")

    def apply(self, example):
        if example.random:
            example.tgt.append(example.random.choice(example.vocabs[1].tokens[4:6]))
        return example


def test_registered_python_transforms_run_in_prepare_and_in_the_loader(tmp_path):
    transforms.register("lower", LowercaseTransform("no"))
    transforms.register("tag", TagTransform())
    recipe = create_words_recipe(
        tmp_path,
        {"a": {"src": ["Mill wind", "NO"] * 50, "tgt": ["x"] * 100}},
        transforms=["lower", "tag"],
    )
    data = tokenmill.prepare(recipe, threads=2)
    assert data.manifest["rows"]["dropped"] == {"lower": 50}
    assert data.manifest["fields"]["words"]["counts"]["lower.changed"] == 50
    first, second = collect_examples(loader := Loader(data)), collect_examples(loader)
    assert {" ".join(src + tgt) for src, tgt in first} == {"mill wind x <1>", "mill wind x <2>"}
    assert first == collect_examples(Loader(data)) != second
    transforms.register("lower", LowercaseTransform("yes"))
    with pytest.raises(tokenmill.UsageError, match="`overwrite`"):
        tokenmill.prepare(recipe)
    with pytest.raises(tokenmill.UsageError, match="built in"):
        transforms.register("bpe", TagTransform())


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["a b"], tokenmill.UsageError),
        ([""], tokenmill.UsageError),
        ("ab", TypeError),
        ([1], TypeError),
        (None, ZeroDivisionError),
    ],
)
def test_invalid_transform_result_raises(tmp_path, words, error):
    class InvalidTransform(transforms.Transform):
        def apply(self, example):
            example.src = words or 1 / 0
            return example

    transforms.register("faulty", InvalidTransform())
    with pytest.raises(error):
        prepare_words_dataset(tmp_path, ["a"], transforms=["faulty"])
