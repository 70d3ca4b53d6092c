"""Standalone components: options, attributes, JSON, pickling and files."""

import copy
import json
import pickle

import pytest
import tokenizers
import tokenmill
from parity import assert_same_outcome, get_encoding_columns
from pipelines import PipelineGenerator, instantiate_component
from tokenmill import decoders, models, normalizers, pre_tokenizers, processors

STAGES = ["model", "normalizer", "pre_tokenizer", "post_processor", "decoder"]


def generate_component_pairs(stage, seed_count=150):
    """Yield (generator, tokenmill component, `tokenizers` component) for random components."""
    for seed in range(seed_count):
        rng = PipelineGenerator(seed)
        if (call := rng.generate_pipeline()[stage]) is not None:
            yield (
                rng,
                instantiate_component(tokenmill, call),
                instantiate_component(tokenizers, call),
            )


def get_state(component):
    return json.loads(component.__getstate__())


def list_attributes(component):
    names = [
        name
        for name, value in vars(type(component)).items()
        if type(value).__name__ == "getset_descriptor"
    ]
    # In `tokenizers`, `pattern` is not readable, and the template `single` is a debug string.
    return sorted(set(names) - {"pattern", "single", "__dict__"})


@pytest.mark.parametrize("stage", STAGES)
def test_state_and_attributes_match_reference_and_survive_pickling(stage):
    for _, ours, reference in generate_component_pairs(stage):
        assert type(ours).__name__ == type(reference).__name__
        for clone in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
            assert type(clone) is type(ours)
            assert get_state(clone) == get_state(reference)
        for name in list_attributes(reference):
            assert getattr(ours, name) == getattr(reference, name), name


@pytest.mark.parametrize("stage", STAGES)
def test_setting_attributes_matches_reference(stage):
    for _, ours, reference in generate_component_pairs(stage, seed_count=60):
        for name in list_attributes(reference):
            value = getattr(reference, name)
            if isinstance(value, bool | int) or name in ("content", "prefix", "replacement"):
                new_value = (
                    not value if isinstance(value, bool) else 3 if isinstance(value, int) else "x"
                )
                setattr(ours, name, new_value)
                assert getattr(ours, name) == new_value
                setattr(reference, name, new_value)
        assert get_state(ours) == get_state(reference)


@pytest.mark.parametrize(
    ("stage", "call"),
    [
        ("normalizer", lambda component, text: component.normalize_str(text)),
        ("pre_tokenizer", lambda component, text: component.pre_tokenize_str(text)),
        (
            "model",
            lambda component, text: [token.as_tuple() for token in component.tokenize(text + "a")],
        ),
        (
            "decoder",
            lambda component, text: component.decode([*text.split("s"), "<0xC3>", "<0xA9>", "##a"]),
        ),
    ],
)
def test_standalone_component_matches_reference(stage, call):
    for rng, ours, reference in generate_component_pairs(stage, seed_count=400):
        text = rng.generate_text()
        assert_same_outcome(lambda component: call(component, text), ours, reference)


def test_standalone_post_processor_matches_reference():
    def process_pair(library):
        tokenizer = library.Tokenizer(library.models.WordLevel({"a": 0}, "a"))
        processor = library.processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
        return get_encoding_columns(
            processor.process(tokenizer.encode(" a"), tokenizer.encode("b"))
        )

    assert process_pair(tokenmill) == process_pair(tokenizers)


@pytest.mark.parametrize("stage", STAGES[1:4])
def test_repr_matches_reference(stage):
    for _, ours, reference in generate_component_pairs(stage):
        assert repr(ours) == repr(reference).replace("id=A", 'id="A"').replace("id=B", 'id="B"')


def test_tokenizer_reflects_component_mutations():
    strip = normalizers.Strip()
    tokenizer = tokenmill.Tokenizer(models.WordLevel({"a": 0, " a": 1, " A": 2, "?": 3}, "?"))
    tokenizer.normalizer = normalizers.Sequence([strip, normalizers.Lowercase()])
    snapshot = copy.deepcopy(tokenizer)
    strip.left = False
    assert tokenizer.encode(" A").ids == [1]
    tokenizer.normalizer[1] = tokenizers.normalizers.NFC()
    assert tokenizer.encode(" A").ids == [2]
    tokenizer.model.unk_token = "a"
    assert tokenizer.encode("other").ids == [0]
    assert [encoding.ids for encoding in snapshot.encode_batch([" A", "other"])] == [[0], [3]]


@pytest.mark.parametrize(
    ("construct", "error"),
    [
        (lambda: decoders.WordPiece(prefx="##"), TypeError),
        (lambda: decoders.Fuse(cleanup=True), TypeError),
        (lambda: decoders.Metaspace(replacement="ab"), ValueError),
        (lambda: pre_tokenizers.Metaspace(replacement=""), ValueError),
        (lambda: pre_tokenizers.Metaspace(prepend_scheme="often"), ValueError),
        (lambda: pre_tokenizers.Split("a", "kept"), ValueError),
        (lambda: pre_tokenizers.FixedLength(0), ValueError),
        (lambda: normalizers.Sequence([decoders.Fuse()]), TypeError),
        (lambda: normalizers.Precompiled(b"\xff\xff\xff\x7f"), ValueError),
        (lambda: processors.TemplateProcessing("$A [SEP]"), ValueError),
        (lambda: processors.TemplateProcessing("$A", "$A"), ValueError),
        (lambda: models.BPE({"a": 0}), ValueError),
        (lambda: models.BPE(dropout=2), ValueError),
        (lambda: tokenmill.Regex("("), ValueError),
        (lambda: tokenmill.Tokenizer(None), TypeError),
    ],
)
def test_invalid_options_are_rejected(construct, error):
    with pytest.raises(error):
        construct()


def test_metaspace_accepts_legacy_arguments():
    assert decoders.Metaspace().decode(["▁My", "▁name"]) == "My name"
    assert decoders.Metaspace("-", add_prefix_space=False).decode(["-My", "-name"]) == " My name"


def test_byte_alphabet_matches_reference():
    assert sorted(pre_tokenizers.ByteLevel.alphabet()) == sorted(
        tokenizers.pre_tokenizers.ByteLevel.alphabet()
    )


def test_saved_model_files_match_reference(tmp_path):
    for seed in range(12):
        call = PipelineGenerator(seed).generate_model()
        if call.name == "models.BPE":
            # merges.txt cannot represent a token that contains a space or a newline.
            vocab, merges = call.arguments
            call = call._replace(
                arguments=(vocab, [m for m in merges if not {*" \n"} & {*m[0], *m[1]}])
            )
        ours, reference = (
            instantiate_component(tokenmill, call),
            instantiate_component(tokenizers, call),
        )
        paths = ours.save(tmp_path, "ours")
        if type(ours) is not models.Unigram:
            expected = type(reference).read_file(*reference.save(str(tmp_path), "theirs"))
            assert type(ours).read_file(*paths) == type(reference).read_file(*paths) == expected


def test_vocabulary_file_with_bom_and_crlf_is_read(tmp_path):
    (tmp_path / "vocab.txt").write_bytes(b"\xef\xbb\xbf[UNK]\r\na\r\n##b")
    model = models.WordPiece.from_file(tmp_path / "vocab.txt")
    assert [token.id for token in model.tokenize("ab") + model.tokenize("?")] == [1, 2, 0]


def test_dropout_skips_merges_at_its_rate():
    tokenizer = tokenmill.Tokenizer(
        models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")], dropout=0.3)
    )
    merged_count = tokenizer.encode_batch_ids(["ab"] * 10_000).ids.tolist().count(2)
    assert 6_600 < merged_count < 7_400


def test_unigram_samples_by_score():
    model = models.Unigram([("a", -1.0), ("aa", -1.0)], alpha=1.0)
    unsplit_count = sum(len(model.tokenize("aa")) == 1 for _ in range(10_000))
    assert 6_900 < unsplit_count < 7_700  # The expected fraction is 1 / (1 + 1 / e).
