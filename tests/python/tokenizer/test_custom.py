"""Components written in Python."""

import gc

import pytest
import tokenizers
import tokenmill
from parity import get_encoding_columns
from support import get_tokenizer_path, split_batch_rows
from tokenmill import decoders, normalizers, pre_tokenizers

TEXTS = ["  The Mühle ﬁlls 12 sacks<|endoftext|>, Straße ", "", "磨坊 grinds"]


class CustomNormalizer:
    def __init__(self, library):
        self.digits = library.Regex(r"\d+")

    def normalize(self, text):
        text.nfkd()
        text.filter(lambda char: char != "\u0308")
        text.map(lambda char: "z" if char == "s" else char)
        text.replace(self.digits, "#")
        text.strip()
        text.uppercase()
        text.prepend(">")
        text.append("<")


class CustomPreTokenizer:
    def pre_tokenize(self, text):
        text.split(lambda _, piece: piece.split(" ", "merged_with_next"))
        text.split(lambda _, piece: [piece[:2], piece[2:]] if len(str(piece)) > 2 else [piece])
        text.normalize(lambda piece: piece.lowercase())
        self.recorded_splits = [(piece, offsets) for piece, offsets, _ in text.get_splits()]


class DashDecoder:
    def decode_chain(self, tokens):
        return [token + "-" for token in tokens]


def build_custom_tokenizer(library):
    tokenizer = library.Tokenizer.from_file(str(get_tokenizer_path("demo")))
    tokenizer.normalizer = library.normalizers.Normalizer.custom(CustomNormalizer(library))
    pre_tokenizer, module = CustomPreTokenizer(), library.pre_tokenizers
    tokenizer.pre_tokenizer = module.Sequence(
        [module.PreTokenizer.custom(pre_tokenizer), module.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = library.decoders.Decoder.custom(DashDecoder())
    return tokenizer, pre_tokenizer


@pytest.mark.parametrize("text", TEXTS)
def test_custom_components_match_reference(text):
    (ours, our_pre_tokenizer), (reference, reference_pre_tokenizer) = (
        build_custom_tokenizer(tokenmill),
        build_custom_tokenizer(tokenizers),
    )
    expected = reference.encode(text)
    assert get_encoding_columns(ours.encode(text)) == get_encoding_columns(expected)
    assert our_pre_tokenizer.recorded_splits == reference_pre_tokenizer.recorded_splits
    assert ours.decode(expected.ids) == reference.decode(expected.ids)


def test_custom_components_give_the_same_results_in_threaded_batches():
    ours, _ = build_custom_tokenizer(tokenmill)
    documents = [f"{TEXTS[0] * 40} {number}" for number in range(120)]
    expected = [ours.encode(text).ids for text in documents]
    assert [encoding.ids for encoding in ours.encode_batch(documents, threads=4)] == expected
    assert split_batch_rows(ours.encode_batch_ids(documents, threads=4)) == expected
    assert ours.decode_batch(expected, threads=4) == [ours.decode(ids) for ids in expected]


def test_pre_tokenized_string_matches_reference():
    def collect_splits_and_encodings(library):
        text = library.PreTokenizedString("é b")
        library.pre_tokenizers.ByteLevel().pre_tokenize(text)
        splits = [
            text.get_splits(),
            *(text.get_splits(referential, "byte") for referential in ("original", "normalized")),
        ]
        text.tokenize(lambda piece: [library.Token(7, piece, (0, len(piece.encode())))])
        return (
            splits,
            get_encoding_columns(text.to_encoding(1)),
            get_encoding_columns(text.to_encoding(0, 4)),
        )

    assert collect_splits_and_encodings(tokenmill) == collect_splits_and_encodings(tokenizers)


def test_normalized_string_outlives_the_callback():
    retained = []
    recorder = type("Keeper", (), {"normalize": lambda _, text: retained.append(text)})()
    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("demo"))
    tokenizer.normalizer = normalizers.Normalizer.custom(recorder)
    tokenizer.encode_ids("grain " * 9)
    tokenizer.encode_ids("flour " * 9)
    del tokenizer
    gc.collect()
    assert [text.original for text in retained[-2:]] == ["grain " * 9, "flour " * 9]


def make_decoder(**methods):
    return decoders.Decoder.custom(type("Mine", (), methods)())


def test_custom_decoder_may_return_one_string():
    assert make_decoder(decode=lambda _, tokens: "+".join(tokens)).decode(["a", "b"]) == "a+b"


@pytest.mark.parametrize(
    "component_class", [decoders.Decoder, normalizers.Normalizer, pre_tokenizers.PreTokenizer]
)
def test_object_without_required_method_is_rejected(component_class):
    with pytest.raises(TypeError, match="needs a method"):
        component_class.custom(object())


@pytest.mark.parametrize(
    "methods",
    [{"decode": lambda *_: 1}, {"decode_chain": lambda *_: [1]}, {"decode_chain": lambda *_: "ab"}],
)
def test_non_string_decoder_result_is_rejected(methods):
    with pytest.raises(TypeError, match="must return"):
        make_decoder(**methods).decode(["a"])


def test_callback_exception_propagates_with_traceback():
    class FailingNormalizer:
        def normalize(self, text):
            if "stone" in str(text):
                raise KeyError("jammed")

    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("demo"))
    tokenizer.normalizer = normalizers.Normalizer.custom(FailingNormalizer())
    for encode in (tokenizer.encode_batch, tokenizer.encode_batch_ids):
        with pytest.raises(KeyError, match="jammed") as exception_info:
            encode(["grain " * 999] * 200 + ["stone"], threads=3)
        assert exception_info.traceback[-1].name == "normalize"


def test_custom_components_cannot_be_saved(tmp_path):
    with pytest.raises(tokenmill.UsageError, match="custom component"):
        build_custom_tokenizer(tokenmill)[0].save(tmp_path / "tokenizer.json")
    assert not list(tmp_path.iterdir())
