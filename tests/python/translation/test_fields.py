"""`Fields` and its vocabularies assign the same ids as OpenNMT."""

import json
import pickle
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import tokenmill
from tokenmill import Fields
from words import load_vocab_cases

ERROR_MESSAGES = {
    "tgt_vocab_required": "tgt_vocab is missing",
    "empty_vocab_file": "is empty",
    "duplicate_token": "on line 1 too",
    "bad_vocab_line": "expected a token and its count",
}
SPECIALS = ["<unk>", "<blank>", "<s>", "</s>"]


@pytest.fixture
def build_fields(tmp_path):
    """Return a wrapper of `Fields.build` that takes vocabulary file contents instead of paths."""

    def write_file(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    def build_fields(
        src_vocab="mill\t9\ngrain\t7\n", tgt_vocab=None, src_feats_vocab=None, **options
    ):
        return Fields.build(
            src_vocab=write_file("src", src_vocab),
            tgt_vocab=tgt_vocab and write_file("tgt", tgt_vocab),
            src_feats_vocab={
                name: write_file(f"feature-{name}", text)
                for name, text in (src_feats_vocab or {}).items()
            },
            **options,
        )

    return build_fields


def list_tokens(fields):
    tokens = {name: vocab.tokens for name, vocab in fields.vocabs.items()}
    # The vocabularies after "src" and "tgt" are those of the source features.
    features = [[name, tokens.pop(name)] for name in list(tokens)[2:]]
    return tokens | ({"src_feats": features} if features else {})


def encode_to_lists(fields, examples):
    batch = fields.encode(examples)
    fields.spec.validate(batch, exact_match=True)
    del batch["tgt_lengths"]
    actual = {
        key: np.asarray(value).tolist() for key, value in batch.items() if key != "copy_vocab"
    }
    if "src_feats" in batch:
        actual["src_feats"] = [
            [name, batch["src_feats"][..., index].tolist()]
            for index, name in enumerate(list(fields.vocabs)[2:])
        ]
    if "src_map" in batch:
        actual["copy_vocab"], actual["src_map_dense_shape"] = (
            batch["copy_vocab"],
            list(batch["src_map"].shape),
        )
        actual["src_map"] = [row.nonzero()[1].tolist() for row in batch["src_map"]]
    return actual


@pytest.mark.parametrize("case", load_vocab_cases("build", "encode"), ids=lambda case: case["id"])
def test_json_case_gives_its_expected_result(case, build_fields):
    inputs, expected = dict(case["input"]), case["expected"]
    examples, options = inputs.pop("examples", None), inputs.pop("options", {})
    if "error" in expected:
        line_pattern = f":{expected['line']}: .*" if "line" in expected else ""
        with pytest.raises(tokenmill.Error, match=line_pattern + ERROR_MESSAGES[expected["error"]]):
            build_fields(**inputs, **options)
        return
    fields = build_fields(**inputs, **options)
    for instance in (fields, pickle.loads(pickle.dumps(fields))):
        assert (
            list_tokens(instance) if examples is None else encode_to_lists(instance, examples)
        ) == expected


def test_words_are_split_as_python_does(build_fields):
    fields = build_fields(share_vocab=True)
    lines = [
        f"mill{chr(code_point)}grain"
        for code_point in range(sys.maxunicode + 1)
        if not 0xD800 <= code_point < 0xE000
    ]
    assert fields.encode(lines)["src_lengths"].tolist() == [len(line.split()) for line in lines]


def test_file_used_as_source_and_target_vocabulary_is_counted_once(build_fields, tmp_path):
    build_fields(share_vocab=True)
    fields = Fields.build(
        src_vocab=tmp_path / "src",
        tgt_vocab=tmp_path / "./src",
        share_vocab=True,
        src_words_min_frequency=8,
    )
    assert fields.vocabs["src"] is fields.vocabs["tgt"]
    assert fields.vocabs["src"].tokens == [*SPECIALS, "mill"]


def test_lookup_does_not_modify_vocabulary(build_fields):
    vocab = build_fields("\ufeffmill 9\r\n", share_vocab=True).vocabs["src"]
    assert (vocab["sail"], "sail" in vocab, vocab["mill"], len(vocab)) == (0, False, 4, 5)


def test_v3_profile_builds_opennmt_3_vocabularies(build_fields, tmp_path):
    fields = build_fields(
        "b\t1\n</s>\t5\na\t9\nrare\t0\nĊ\t2",
        "x y\nz",
        profile="v3",
        src_words_min_frequency=1,
        src_specials=["｟newline｠", "<fr>"],
        tgt_vocab_size=5,
        vocab_size_multiple=1,
    )
    assert list_tokens(fields) == {
        "src": ["<unk>", "<blank>", "<s>", "<fr>", "b", "</s>", "a", "Ċ"],
        "tgt": [*SPECIALS, "x y"],
    }
    (tmp_path / "src_feat0").write_text("N\t1\n")
    fields = build_fields(profile="v3", share_vocab=True, n_src_feats=1, decoder_start_token="</s>")
    assert fields.vocabs["src"].tokens == [
        *SPECIALS,
        "mill",
        "grain",
        "averyunlikelytoken0",
        "averyunlikelytoken1",
    ]
    actual = encode_to_lists(fields, [{"src": "grain￨N mill￨V", "tgt": "mill"}])
    assert (actual["src"], actual["src_feats"], actual["tgt"]) == (
        [[5, 4]],
        [["feat0", [[4, 0]]]],
        [[3, 4, 3]],
    )
    assert fields.decode(actual["tgt"][0]) == ["mill"]


@pytest.mark.parametrize(
    ("start_token", "expected"),
    [
        (
            None,
            {
                "src": [[2, 4, 5]],
                "src_lengths": [3],
                "tgt": [[4, 5, 3]],
                "align": [[0, 0, 1], [0, 1, 2]],
            },
        ),
        ("", {"src": [[4, 5]], "src_lengths": [2], "tgt": [[5, 3]], "align": [[0, 0, 1]]}),
    ],
)
def test_language_model_token_and_alignment_positions(build_fields, start_token, expected):
    fields = build_fields(
        data_task="lm", share_vocab=True, lambda_align=1, decoder_start_token=start_token
    )
    assert encode_to_lists(fields, [{"src": "mill grain", "align": "0-0 1-1"}]) == expected


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"align": "0-x"}, 'alignment "0-x" is not'),
        ({"align": "0-"}, "is not source-target"),
        ({"align": "2-0"}, "beyond the 2 source"),
        ({"align": None}, "align is missing"),
        ({"tgt": " "}, "no words"),
        ({"src_feats": {"pos": "N"}}, "1 labels for 2 words"),
        ({"src_feats": None}, '"mill" needs 1 feature'),
    ],
)
def test_invalid_example_error_includes_its_index(build_fields, example, message):
    fields = build_fields(
        share_vocab=True, lambda_align=1, src_feats_vocab={"pos": "N"}, src_seq_length_trunc=1
    )
    valid_example = {"src": "mill grain", "tgt": "mill", "align": "", "src_feats": {"pos": "N N"}}
    with pytest.raises(tokenmill.DataError, match=f"example 1: .*{message}"):
        fields.encode([valid_example, valid_example | example])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"src_vocab_sise": 1}, 'did you mean "src_vocab_size"'),
        ({"data_task": "lm", "share_vocab": False}, "needs share_vocab"),
        ({"src_feats_vocab": {"tgt": "N"}}, "cannot be named tgt"),
        ({"vocab_size_multiple": 0}, "from 1"),
    ],
)
def test_invalid_options_are_rejected(build_fields, options, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        build_fields(**{"share_vocab": True} | options)


def test_decode_resolves_copied_words(build_fields):
    fields = build_fields(tgt_vocab="moulin 1", copy_attn=True)
    batch = fields.encode(["Quixote mill"])
    assert "tgt" not in batch
    # The target vocabulary has 5 tokens, so id 5 + 2 is entry 2 of the example's copy vocabulary.
    assert fields.decode(np.array([2, 4, 5 + 2, 0, 3, 4]), batch["copy_vocab"][0]) == [
        "moulin",
        "Quixote",
        "<unk>",
    ]
    with pytest.raises(tokenmill.DataError, match="no id 7"):
        fields.decode([7])


def test_save_requires_overwrite_to_replace_file(build_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (
        build_fields(share_vocab=True, copy_attn=True),
        build_fields("rye 1", share_vocab=True),
    )
    for path in ("bare", "new/folder/fields.json"):
        first.save(path)
        with pytest.raises(tokenmill.UsageError, match="exists"):
            second.save(path)
        assert Fields.load(path).to_dict() == first.to_dict() == json.loads(Path(path).read_text())
    with pytest.warns(UserWarning, match="overwritten"):
        second.save("bare", overwrite=True)
    assert list_tokens(Fields.load("bare")) == list_tokens(second)
    Path("old.pt").write_bytes(pickle.dumps({}))
    with pytest.raises(tokenmill.DataError, match="pickle"):
        Fields.load("old.pt")


def test_checkpoint_vocabulary_takes_precedence(build_fields, tmp_path):
    ours = build_fields(share_vocab=True)
    build_fields("rye 1", share_vocab=True).save(tmp_path / "saved")
    assert list_tokens(Fields.load(tmp_path / "saved", {"vocab": ours.to_dict()})) == list_tokens(
        ours
    )
    assert list_tokens(Fields.load(tmp_path / "saved", {})) != list_tokens(ours)
    onmt = {
        "src": ["a", *SPECIALS],
        "tgt": [*SPECIALS, "b"],
        "src_feats": [["<unk>", "N"]],
        "data_task": "seq2seq",
        "decoder_start_token": "<s>",
    }
    actual = encode_to_lists(
        build_fields(checkpoint={"vocab": onmt}), [{"src": "a￨N z￨N", "tgt": "b"}]
    )
    assert (actual["src"], actual["tgt"]) == ([[0, 1]], [[2, 4, 3]])
    eole = {
        "src": ["x", "<e>", "<b>"],
        "tgt": ["x", "<e>", "<b>"],
        "decoder_start_token": "<b>",
        "specials": {"bos_token": "<b>", "eos_token": "<e>"},
    }
    assert encode_to_lists(Fields.from_dict(eole), [{"src": "z", "tgt": "x"}])["tgt"] == [[2, 0, 1]]


def test_transform_mismatch_with_checkpoint_warns(build_fields):
    ours = {"vocab": build_fields(share_vocab=True, transforms=["bpe"]).to_dict()}
    opennmt_checkpoint = {
        "vocab": {"src": SPECIALS, "tgt": SPECIALS},
        "opt": Namespace(_all_transform={"bpe"}),
    }
    for checkpoint in (ours, opennmt_checkpoint):
        Fields.build(checkpoint=checkpoint, transforms=["bpe"])
        with pytest.warns(UserWarning, match=r"are \[prefix\].* were \[bpe\]"):
            Fields.build(checkpoint=checkpoint, transforms=["prefix"])


def test_update_vocab_maps_new_ids_to_old(build_fields, tmp_path):
    old = build_fields(share_vocab=True, copy_attn=True)
    (tmp_path / "more").write_text("grain 9\nrye 8\nmill 1\n")
    new, maps = old.update_vocab(src_vocab=tmp_path / "more")
    assert maps["src"].tolist() == maps["tgt"].tolist() == [0, 1, 2, 3, 5, -1, 4]
    assert "src_map" in new.spec


def test_special_tokens_are_never_truncated_or_unknown(build_fields):
    fields = build_fields(
        "a\nb\n<s>\nc\n</s>\n",
        profile="v3",
        share_vocab=True,
        src_vocab_size=5,
        vocab_size_multiple=1,
    )
    assert fields.vocabs["tgt"].tokens == [*SPECIALS, "a"]
    assert build_fields(tgt_vocab="x", decoder_start_token="<go>").vocabs["tgt"].tokens == [
        *SPECIALS,
        "<go>",
        "x",
    ]
    with pytest.raises(tokenmill.DataError, match='lacks "<s>"'):
        Fields.from_dict({"src": ["a"], "tgt": ["x", "</s>"]})


def test_v3_vocabulary_line_is_read_verbatim(build_fields):
    assert build_fields("a\n\xa0\n\nb", profile="v3", share_vocab=True).vocabs["src"].tokens[
        4:7
    ] == [
        "a",
        "\xa0",
        "b",
    ]
    with pytest.raises(tokenmill.DataError, match="an integer after the tab"):
        build_fields("the\t12,000\n", profile="v3", share_vocab=True)


def test_update_vocab_keeps_extra_specials(build_fields, tmp_path):
    old = build_fields(tgt_vocab="x", src_specials=["<de>"], transforms=["tokenmask"])
    new, _ = old.update_vocab(src_vocab=tmp_path / "tgt", tgt_vocab=tmp_path / "tgt")
    assert list_tokens(new) == {
        "src": [*SPECIALS[:2], "<de>", "<mask>", "x"],
        "tgt": [*SPECIALS, "x"],
    }
