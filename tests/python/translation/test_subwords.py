"""The subword transforms, against sentencepiece and subword-nmt."""

import io
import json
import random
import shutil
from collections import Counter

import pytest
import sentencepiece
import tokenmill
from sentencepiece import sentencepiece_model_pb2
from subword_nmt import apply_bpe, learn_bpe
from support import load_corpus
from tokenmill import Loader
from words import (
    collect_examples,
    create_words_recipe,
    get_parallel_path,
    prepare_words_dataset,
    read_parallel_lines,
    read_stored_words,
)


@pytest.fixture(scope="module")
def lines():
    """Return German lines, followed by text outside the models' training data."""
    multilingual_lines = [
        line for text in load_corpus("multilingual")[:40] for line in text.split("\n")[:8]
    ]
    edge_cases = ["ﬁn <s> </s> <unk> ２ x\u200by", "aaaa aaaaa eeee ssss ▁ a▁b </w> a</w>b @@ x"]
    return [
        " ".join(line.split())
        for line in read_parallel_lines("tgt-val.txt") + multilingual_lines + edge_cases
        if line.split()
    ]


@pytest.fixture(scope="module", params=["unigram", "bpe"])
def model(request, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("spm") / "m"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_parallel_lines("tgt-train.txt")[:3000]),
        model_prefix=prefix,
        vocab_size=1000,
        model_type=request.param,
        minloglevel=2,
        num_threads=1,
    )
    return prefix.with_suffix(".model")


@pytest.fixture(scope="module")
def codes():
    """Return the text of a subword-nmt codes file, which lists the BPE merges."""
    output = io.StringIO()
    learn_bpe.learn_bpe(
        io.StringIO("\n".join(read_parallel_lines("tgt-train.txt")[:1500])), output, 700
    )
    return output.getvalue()


def load_processor(model):
    return sentencepiece.SentencePieceProcessor(model_file=str(model))


def compute_total_variation(actual, expected):
    """Return the total variation distance between two samples of segmentations."""
    first, second = Counter(map(tuple, actual)), Counter(map(tuple, expected))
    return (
        sum(
            abs(first[segmentation] / len(actual) - second[segmentation] / len(expected))
            for segmentation in first | second
        )
        / 2
    )


def write_substring_vocab(directory, text):
    """Write a vocabulary of all substrings of `text`, so that no sampled subword is unknown.

    Return the field option that selects this vocabulary.
    """
    substrings = {
        text[begin:end] + suffix
        for end in range(len(text) + 1)
        for begin in range(end)
        for suffix in ("", "@@")
    }
    (directory / "v").write_text("\n".join(sorted(substrings)))
    return {"src_vocab": directory / "v"}


def test_sentencepiece_matches_reference(tmp_path, model, lines):
    data = prepare_words_dataset(
        tmp_path,
        lines,
        lines[::-1],
        transforms=["sentencepiece"],
        src_subword_model=model,
        share_vocab=True,
    )
    expected = load_processor(model).encode(lines, out_type=str)
    assert read_stored_words(data) == expected
    assert read_stored_words(data, "tgt") == expected[::-1]
    assert data.manifest["fields"]["words"]["counts"]["sentencepiece.subwords"] == 2 * sum(
        map(len, expected)
    )
    exported_lines = (
        (tmp_path / data.export("text", tmp_path / "exported")[0]).read_bytes().decode().split("\n")
    )
    assert exported_lines[:3000] == [
        " ".join(load_processor(model).normalize(line).replace("▁", " ").split())
        for line in lines[:3000]
    ]


@pytest.mark.parametrize(("nbest", "alpha"), [(-1, 0.2), (4, 0.1), (-1, 0)])
def test_sentencepiece_sampling_matches_reference_distribution(tmp_path, model, nbest, alpha):
    data = prepare_words_dataset(
        tmp_path,
        ["werden"] * 6000,
        transforms=["sentencepiece"],
        src_subword_model=model,
        src_subword_nbest=nbest,
        src_subword_alpha=alpha,
        **write_substring_vocab(tmp_path, "▁werden"),
    )
    sentencepiece.set_random_generator_seed(0)
    processor = load_processor(model)
    expected = [
        processor.encode(
            "werden", out_type=str, enable_sampling=True, nbest_size=nbest, alpha=alpha
        )
        for _ in range(6000)
    ]
    assert compute_total_variation(collect_examples(Loader(data), "src"), expected) < 0.06
    assert collect_examples(Loader(data, training=False), "src")[0] == processor.encode(
        "werden", out_type=str
    )


def test_sentencepiece_with_a_restricted_vocabulary_matches_reference(tmp_path, model, lines):
    counts = Counter(
        piece for line in load_processor(model).encode(lines[:3000], out_type=str) for piece in line
    )
    (tmp_path / "counts").write_text(
        "".join(f"{piece}\t{count}\n" for piece, count in counts.items())
    )
    data = prepare_words_dataset(
        tmp_path,
        lines[:3000],
        transforms=["sentencepiece"],
        src_subword_model=model,
        src_subword_vocab=tmp_path / "counts",
        src_vocab_threshold=60,
    )
    # SentencePiece's LoadVocabulary marks the other pieces as unused.
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.read_bytes())
    for piece in proto.pieces:
        if piece.type == piece.NORMAL and len(piece.piece) > 1 and counts[piece.piece] < 60:
            piece.type = piece.UNUSED
    restricted = sentencepiece.SentencePieceProcessor(model_proto=proto.SerializeToString())
    assert read_stored_words(data) == restricted.encode(lines[:3000], out_type=str)


@pytest.mark.parametrize("version", ["0.2", "0.1"])
@pytest.mark.parametrize("threshold", [0, 40])
def test_bpe_matches_subword_nmt(tmp_path, codes, lines, version, threshold):
    if version == "0.1":
        # Version 0.1 has no header line, and has separate merges for `</w>`.
        end_of_word_merges = sorted(
            {f"{rule[-5]} </w>\n" for rule in codes.splitlines()[1:] if rule.endswith("</w>")}
        )
        codes = "".join(end_of_word_merges[::2]) + codes.split("\n", 1)[1]
    # The file repeats one merge, which must keep the rank of its first occurrence.
    (tmp_path / "codes").write_text(codes + codes.splitlines()[9] + "\n")
    unrestricted = apply_bpe.BPE(io.StringIO(codes))
    counts = Counter(
        piece for line in lines[:3000] for piece in unrestricted.segment_tokens(line.split())
    )
    (tmp_path / "counts").write_text(
        "".join(f"{piece} {count}\n" for piece, count in counts.items())
    )
    allowed = (
        {piece for piece, count in counts.items() if count >= threshold} if threshold else None
    )
    reference = apply_bpe.BPE(io.StringIO(codes), vocab=allowed)
    data = prepare_words_dataset(
        tmp_path,
        lines,
        transforms=["bpe"],
        src_subword_model=tmp_path / "codes",
        src_subword_vocab=tmp_path / "counts",
        src_vocab_threshold=threshold,
    )
    expected = [reference.segment_tokens(line.split()) for line in lines]
    # With version 0.1, subword-nmt can end a word with an empty subword after a continuation.
    pairs = [
        (stored, subwords)
        for stored, subwords in zip(read_stored_words(data), expected, strict=True)
        if "" not in subwords
    ]
    assert len(pairs) > (0 if version == "0.1" else len(lines) - 1)
    assert [stored for stored, _ in pairs] == [subwords for _, subwords in pairs]
    exported_lines = (
        (tmp_path / data.export("text", tmp_path / "exported")[0]).read_bytes().decode().split("\n")
    )
    assert exported_lines[:-2] == lines[:-1]


def test_bpe_dropout_matches_reference_distribution(tmp_path, codes):
    (tmp_path / "codes").write_text(codes)
    recipe = create_words_recipe(
        tmp_path,
        {"a": {"src": ["zwischen"] * 6000}, "valid": {"src": ["zwischen"]}},
        share_vocab=True,
        transforms=["bpe"],
        src_subword_model=tmp_path / "codes",
        src_subword_alpha=0.3,
        **write_substring_vocab(tmp_path, "zwischen"),
    )
    shutil.move(tokenmill.prepare(recipe).path, tmp_path / "moved")
    (tmp_path / "codes").unlink()
    data, reference = tokenmill.Dataset(tmp_path / "moved"), apply_bpe.BPE(io.StringIO(codes))
    assert collect_examples(Loader(data.validation), "src") == [
        reference.segment_tokens(["zwischen"])
    ]
    random.seed(0)
    expected = [reference.segment_tokens(["zwischen"], 0.3) for _ in range(6000)]
    assert compute_total_variation(collect_examples(Loader(data), "src"), expected) < 0.07


def test_subwords_inherit_word_labels(tmp_path, model, codes):
    (tmp_path / "codes").write_text(codes)
    lines = read_parallel_lines("tgt-val.txt")[:200]
    labels = [" ".join(f"w{index}" for index in range(len(line.split()))) for line in lines]
    for transform, path, segment in (
        ("sentencepiece", model, lambda word: processor.encode(word, out_type=str)),
        ("bpe", tmp_path / "codes", lambda word: bpe.segment_tokens([word])),
    ):
        processor, bpe = load_processor(model), apply_bpe.BPE(io.StringIO(codes))
        data = prepare_words_dataset(
            tmp_path,
            lines,
            source={"word_index": labels},
            src_feats=["word_index"],
            transforms=["filterfeats", transform, "inferfeats"],
            src_subword_model=path,
        )
        assert collect_examples(Loader(data), "word_index") == [
            [
                f"w{index}" if any(char.isalnum() or char == "_" for char in piece) else "<null>"
                for index, word in enumerate(line.split())
                for piece in segment(word)
            ]
            for line in lines
        ]
        data.export("jsonl", tmp_path / "exported", overwrite=True)
        row = json.loads((tmp_path / "exported").read_bytes().split(b"\n")[0])
        assert row["word_index"].split()[:2] == ["w0", "w1"]


@pytest.mark.parametrize(
    ("content", "field", "message"),
    [
        ("#version: 0.2\na b c\n", {}, r"codes:2: expected two"),
        ("#version: 0.3\n", {}, "version 0.1 or 0.2"),
        ("", {}, "no codes"),
        ("a b\n", {"src_subword_alpha": 2}, "from 0 to 1"),
        ("a b\n", {"share_vocab": False}, "needs tgt_subword_model"),
        ("a b\n", {"transforms": ["sentencepiece"]}, "SentencePiece model"),
    ],
)
def test_invalid_subword_models_are_rejected(tmp_path, content, field, message):
    (tmp_path / "codes").write_text(content)
    field = {
        "transforms": ["bpe"],
        "src_subword_model": tmp_path / "codes",
        "share_vocab": True,
    } | field
    with pytest.raises(tokenmill.Error, match=message):
        prepare_words_dataset(
            tmp_path, get_parallel_path("src-val.txt"), get_parallel_path("tgt-val.txt"), **field
        )
