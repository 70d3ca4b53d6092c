"""The trainers, against those of `tokenizers`."""

import copy
import json
import math
import os
import pickle
import random
import signal
import sqlite3
import threading

import pyarrow as pa
import pytest
import tokenizers
import tokenmill
from pipelines import PipelineGenerator, build_tokenizer
from support import CORPORA, load_corpus
from tokenmill import trainers

pytestmark = pytest.mark.filterwarnings("ignore:the alphabet and the special tokens")

# Maps each model's class name to the prefix of its trainer's class name.
TRAINER_PREFIXES = {
    "BPE": "Bpe",
    "WordPiece": "WordPiece",
    "Unigram": "Unigram",
    "WordLevel": "WordLevel",
}


def make_tokenizer(library, model, pre_tokenizer="Whitespace"):
    options = {"unk_token": "[UNK]"} if model in ("WordPiece", "WordLevel") else {}
    tokenizer = library.Tokenizer(getattr(library.models, model)(**options))
    if pre_tokenizer:
        tokenizer.pre_tokenizer = getattr(library.pre_tokenizers, pre_tokenizer)()
    return tokenizer


def make_trainer(library, model, **options):
    return getattr(library.trainers, TRAINER_PREFIXES[model] + "Trainer")(
        show_progress=False, **options
    )


def train_tokenizer(library, model, texts, pre_tokenizer="Whitespace", threads=None, **options):
    tokenizer = make_tokenizer(library, model, pre_tokenizer)
    thread_options = {"threads": threads} if threads else {}
    tokenizer.train_from_iterator(texts, make_trainer(library, model, **options), **thread_options)
    return tokenizer


def to_definition(tokenizer):
    return json.loads(tokenizer.to_str())


def train_both(*arguments, **options):
    """Train with tokenmill and with `tokenizers`. Return both definitions, in that order."""
    return [
        to_definition(train_tokenizer(library, *arguments, **options))
        for library in (tokenmill, tokenizers)
    ]


@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize(
    ("model", "pre_tokenizer"),
    [("BPE", "ByteLevel"), ("BPE", "Metaspace"), ("WordLevel", "Whitespace")],
)
def test_trained_tokenizer_matches_reference(name, model, pre_tokenizer):
    ours, reference = train_both(
        model, load_corpus(name), pre_tokenizer, vocab_size=12000, special_tokens=["[UNK]"]
    )
    assert len(ours["model"]["vocab"]) > 5000
    assert ours == reference


@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize(
    ("model", "pre_tokenizer", "options"),
    [("WordPiece", "BertPreTokenizer", {}), ("Unigram", "Metaspace", {"unk_token": "[UNK]"})],
)
def test_held_out_text_takes_no_more_tokens_than_under_the_reference(
    name, model, pre_tokenizer, options
):
    training_texts, held_out = load_corpus(name)[::2], load_corpus(name)[1::2]
    token_counts = []
    for library in tokenmill, tokenizers:
        tokenizer = train_tokenizer(
            library,
            model,
            training_texts,
            pre_tokenizer,
            vocab_size=6000,
            special_tokens=["[UNK]"],
            **options,
        )
        assert tokenizer.get_vocab_size() <= 6000
        loaded = tokenizers.Tokenizer.from_str(tokenizer.to_str())
        token_counts.append(sum(len(encoding) for encoding in loaded.encode_batch_fast(held_out)))
    assert token_counts[0] <= token_counts[1] * 1.005


def test_bpe_options_match_reference_with_ties_and_repeats():
    rng = random.Random(0)
    for _ in range(400):
        letters = rng.choice(["a", "ab", "abc", "aaab中", "abcdefgh"])
        words = ["".join(rng.choices(letters, k=rng.randint(1, 14))) for _ in range(30)]
        texts = [" ".join(rng.choices(words, k=40)) for _ in range(rng.choice([1, 30]))]
        ours, reference = train_both(
            "BPE",
            texts,
            vocab_size=rng.choice([0, 10, 30, 1000, 70000]),
            min_frequency=rng.choice([0, 0, 2, 9]),
            max_token_length=rng.choice([100, 100, 1, 2, 3, 5]),
            special_tokens=rng.sample(["<s>", "ab", "a", "aaaa"], rng.randint(0, 2)),
            initial_alphabet=rng.sample(["z", "b", "éa"], rng.randint(0, 2)),
        )
        assert ours == reference


def test_word_vocabulary_matches_reference_for_random_pipelines():
    for seed in range(300):
        rng = PipelineGenerator(seed)
        pipeline, texts = rng.generate_pipeline(), [rng.generate_text() for _ in range(12)]
        vocabularies = []
        for library in tokenmill, tokenizers:
            tokenizer = build_tokenizer(library, pipeline)
            tokenizer.model = library.models.WordLevel()
            try:
                tokenizer.train_from_iterator(texts, make_trainer(library, "WordLevel"))
            except BaseException as error:  # The reference panics on a few pipelines.
                assert library is tokenizers, error
                break
            vocabularies.append(tokenizer.get_vocab(with_added_tokens=False))
        assert vocabularies[0] == vocabularies[-1], seed


def test_a_limited_alphabet_keeps_the_frequent_characters():
    texts = ["aaaaa bbbb ccc dd e abcde eaba"]
    ours, reference = train_both("BPE", texts, limit_alphabet=3, initial_alphabet=["z"])
    assert ours == reference
    assert set("".join(ours["model"]["vocab"])) == set("abz")


def test_affixes_match_reference():
    texts = ["lower"] * 13 + ["low"] * 7 + ["newest"] * 5 + ["wider"] * 3
    options = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    ours, reference = (
        train_tokenizer(library, "BPE", texts, **options) for library in (tokenmill, tokenizers)
    )
    assert ours.get_vocab_size() == reference.get_vocab_size()
    assert ours.encode("low lower").tokens == ["low</w>", "lower</w>"]
    assert ours.encode("rise").tokens == reference.encode("rise").tokens


def test_text_containing_subword_prefix_produces_valid_model():
    texts = ["## ### #a a## ##a a#a #### a####a ##aa"] * 3
    for model in "BPE", "WordPiece":
        ours = train_tokenizer(
            tokenmill, model, texts, "WhitespaceSplit", continuing_subword_prefix="##"
        )
        assert sorted(ours.get_vocab().values()) == list(range(ours.get_vocab_size()))
        loaded = tokenizers.Tokenizer.from_str(ours.to_str())
        assert loaded.encode(texts[0]).ids == ours.encode(texts[0]).ids


@pytest.mark.parametrize("model", TRAINER_PREFIXES)
def test_training_is_independent_of_thread_count_and_input_order(model):
    texts = load_corpus("multilingual") + load_corpus("code")
    files = {
        train_tokenizer(tokenmill, model, ordered_texts, threads=threads, vocab_size=9000).to_str()
        for ordered_texts, threads in [(texts, 1), (texts, 2), (texts[::-1], 7)]
    }
    assert len(files) == 1


def test_wordpiece_tie_breaking_is_deterministic():
    texts = ["mill mile milk silk sill tile till"]
    results = set()
    for threads in range(1, 21):
        tokenizer = tokenmill.Tokenizer(tokenmill.models.WordPiece())
        tokenizer.pre_tokenizer = tokenmill.pre_tokenizers.Whitespace()
        trainer = tokenmill.trainers.WordPieceTrainer(vocab_size=22)
        tokenizer.train_from_iterator(texts, trainer, threads=threads)
        results.add(tokenizer.to_str())
    assert len(results) == 1 and tokenizer.get_vocab_size() == 22


@pytest.mark.parametrize("model", TRAINER_PREFIXES)
def test_empty_input_produces_only_special_tokens(model):
    for texts in [], ["", " "], [[]]:
        assert train_tokenizer(tokenmill, model, texts, special_tokens=["<s>"]).get_vocab() == {
            "<s>": 0
        }


def test_vocab_size_below_alphabet_size_is_reported():
    with pytest.warns(UserWarning, match="alone are 6 tokens"):
        ours, reference = train_both("BPE", ["abc def"], vocab_size=3)
    assert ours == reference
    with pytest.raises(tokenmill.UsageError, match=r"not large enough .* need 7 ids; raise"):
        train_tokenizer(tokenmill, "Unigram", ["abc def"], vocab_size=6, special_tokens=["<s>"])


@pytest.mark.parametrize("model", TRAINER_PREFIXES)
@pytest.mark.parametrize("letters", ["a", "abcdefghij"])
def test_training_on_one_mebibyte_word(model, letters):
    word = "".join(random.Random(0).choices(letters, k=1 << 20))
    tokenizer = train_tokenizer(tokenmill, model, [word], vocab_size=300)
    if model == "WordPiece":
        tokenizer.model.max_input_chars_per_word = len(word)
    tokens = tokenizer.encode(word).tokens
    assert "".join(tokens).replace("##", "") == word
    assert len(tokens) < len(word) * 0.6


def test_a_special_token_in_the_text_keeps_its_id():
    tokenizer = train_tokenizer(tokenmill, "WordLevel", ["a a unk"], special_tokens=["unk"])
    assert tokenizer.get_vocab() == {"unk": 0, "a": 1}
    tokenizer = train_tokenizer(
        tokenmill, "Unigram", ["unk a"] * 9, special_tokens=["<s>"], unk_token="unk"
    )
    pieces = [piece for piece, _ in to_definition(tokenizer)["model"]["vocab"]]
    assert pieces[:2] == ["unk", "<s>"]
    assert len(set(pieces)) == len(pieces)


def test_unigram_respects_options_and_normalizes_probabilities():
    options = {"max_piece_length": 5, "shrinking_factor": 0.5, "n_sub_iterations": 1}
    ours = train_tokenizer(
        tokenmill,
        "Unigram",
        load_corpus("english"),
        vocab_size=2000,
        initial_alphabet=["☃"],
        **options,
    )
    pieces = dict(to_definition(ours)["model"]["vocab"])
    assert len(pieces) == 2000
    assert max(map(len, pieces)) == 5
    assert "☃" in pieces
    assert sum(map(math.exp, pieces.values())) == pytest.approx(1, abs=0.02)
    assert list(pieces.values()) == sorted(pieces.values(), reverse=True)


def test_training_files_are_read_as_lines_with_newlines(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": 1}\r\n\n  two  \n\n' * 3 + b"last")
    (tmp_path / "b[1].txt").write_text("other words\n" * 2)
    files = [str(tmp_path / name) for name in ("a.jsonl", "b[1].txt")] + [f"{tmp_path}/./b[1].txt"]
    results = []
    for library in tokenmill, tokenizers:
        tokenizer = make_tokenizer(library, "BPE", "ByteLevel")
        tokenizer.train(files, make_trainer(library, "BPE"))
        results.append(to_definition(tokenizer))
    assert results[0] == results[1]


def test_invalid_input_leaves_tokenizer_unchanged(tmp_path):
    tokenizer = train_tokenizer(tokenmill, "BPE", ["ab"])
    (tmp_path / "bad.txt").write_bytes(b"fine\n\xff\n")

    def generate_then_fail():
        yield from ["text " * 1000] * 3000
        raise KeyError("mine")

    with pytest.raises(tokenmill.DataError, match=r"bad.txt:2: invalid UTF-8"):
        tokenizer.train([tmp_path / "bad.txt"])
    with pytest.raises(FileNotFoundError):
        tokenizer.train([tmp_path / "none.txt"])
    with pytest.raises(KeyError, match="mine"):
        tokenizer.train_from_iterator(generate_then_fail())
    with pytest.raises(TypeError, match="int"):
        tokenizer.train_from_iterator(["a", 1])
    with pytest.raises(tokenmill.DataError, match="surrogate"):
        tokenizer.train_from_iterator(["\ud800"])
    with pytest.raises(tokenmill.UsageError, match="makes a Unigram model"):
        tokenizer.train_from_iterator(["a"], trainers.UnigramTrainer())
    with pytest.raises(tokenmill.UsageError, match="vocab_size"):
        tokenizer.train_from_iterator(["a"], trainers.BpeTrainer(vocab_size=-1))
    with pytest.raises(tokenmill.UsageError, match="unk_token cannot be empty"):
        tokenizer.train_from_iterator(["a"], trainers.UnigramTrainer(unk_token=""))
    assert tokenizer.get_vocab() == {"a": 0, "b": 1, "ab": 2}


def test_iterator_may_yield_batches_or_be_thread_bound():
    rows = sqlite3.connect(":memory:").execute("select 'c c' union all select 'b'")
    for texts in [["c c"], ("b",)], [pa.array(["c c", "b"])], rows:
        assert train_tokenizer(tokenmill, "WordLevel", texts).get_vocab() == {"c": 0, "b": 1}


def test_custom_components_run_while_training_counts_words():
    class CustomComponent:
        def normalize(self, text):
            text.lowercase()

        def pre_tokenize(self, text):
            text.split(lambda _, piece: [piece[:2], piece[2:]])

    tokenizer = make_tokenizer(tokenmill, "WordLevel")
    tokenizer.normalizer = tokenmill.normalizers.Normalizer.custom(CustomComponent())
    tokenizer.pre_tokenizer = tokenmill.pre_tokenizers.PreTokenizer.custom(CustomComponent())
    tokenizer.train_from_iterator(["ABcd", "abEF"])
    assert tokenizer.get_vocab() == {"ab": 0, "cd": 1, "ef": 2}


def test_the_model_is_trained_in_place_and_added_tokens_get_free_ids():
    model = tokenmill.models.BPE(unk_token="?", fuse_unk=True)
    tokenizer = tokenmill.Tokenizer(model)
    tokenizer.add_tokens(["<x>"])
    tokenizer.train_from_iterator(["ab"], trainers.BpeTrainer(special_tokens=["?"]))
    assert (model.token_to_id("ab"), model.fuse_unk) == (3, True)
    assert tokenizer.encode("ab<x>zz").ids == [3, 4, 0]


@pytest.mark.parametrize("model", TRAINER_PREFIXES)
def test_trainers_have_the_attributes_of_the_reference(model):
    ours, reference = (
        getattr(library.models, model)().get_trainer() for library in (tokenmill, tokenizers)
    )
    for name in (
        attribute for attribute in dir(reference) if not attribute.startswith(("_", "get_"))
    ):
        assert getattr(ours, name) == getattr(reference, name), name
    ours.special_tokens = reference.special_tokens = ["a", tokenizers.AddedToken("b", lstrip=True)]
    assert ours.special_tokens == reference.special_tokens
    assert repr(pickle.loads(pickle.dumps(ours))) == repr(copy.deepcopy(ours)) == repr(ours)
    with pytest.raises(AttributeError, match="no option 'size'"):
        ours.size = 1
    tokenizer = make_tokenizer(tokenmill, model)
    tokenizer.train_from_iterator(["c"], reference)
    assert tokenizer.get_vocab() == {"a": 0, "b": 1, "c": 2}


def test_trainer_reports_json_progress_and_word_count(capsys):
    trainer = trainers.BpeTrainer(vocab_size=9, progress_format="json")
    make_tokenizer(tokenmill, "BPE").train_from_iterator(["a b a"], trainer)
    last = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert last == {"stage": "Compute merges", "current": 9, "total": 9}
    assert trainer.get_word_count() == 2


def test_sigint_interrupts_infinite_iterator():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        train_tokenizer(tokenmill, "BPE", iter("text".lower, None))


PRECONFIGURED_CLASSES = [
    ("ByteLevelBPETokenizer", {"lowercase": True, "unicode_normalizer": "nfkc"}),
    ("CharBPETokenizer", {"lowercase": True}),
    ("SentencePieceBPETokenizer", {"add_prefix_space": False}),
    ("SentencePieceUnigramTokenizer", {"replacement": "_"}),
    ("BertWordPieceTokenizer", {"strip_accents": False}),
]


@pytest.mark.parametrize(("name", "options"), PRECONFIGURED_CLASSES)
def test_preconfigured_classes_match_reference(name, options, tmp_path):
    ours, reference = (getattr(library, name)(**options) for library in (tokenmill, tokenizers))
    assert {attribute for attribute in dir(reference) if not hasattr(ours, attribute)} == set()
    texts = [" ".join(" ".join(load_corpus("english")[:3]).split())]
    (tmp_path / "text").write_text(texts[0])
    ours.train(str(tmp_path / "text"), 500)
    reference.train(str(tmp_path / "text"), 500, show_progress=False)
    is_deterministic = name in ("ByteLevelBPETokenizer", "SentencePieceBPETokenizer")
    definitions = [to_definition(tokenizer) for tokenizer in (ours, reference)]
    for definition in definitions:
        assert len(definition["model"]["vocab"]) == 500
        if not is_deterministic:
            definition["model"] |= {"vocab": None, "merges": None}
    assert definitions[0] == definitions[1]
    ours.train_from_iterator(texts, vocab_size=400, length=3)
    assert pickle.loads(pickle.dumps(ours)).get_vocab_size() == 400
    if hasattr(reference, "from_file"):
        paths = ours.save_model(tmp_path)
        ours, reference = (
            type(tokenizer).from_file(*paths, **options) for tokenizer in (ours, reference)
        )
        for tokenizer in ours, reference:
            tokenizer.enable_padding("left", 8)
        assert to_definition(ours) == to_definition(reference)
        assert ours.encode_batch(["The Mill"])[0].ids == reference.encode_batch(["The Mill"])[0].ids


def test_preconfigured_class_trains_with_its_configured_tokens():
    tokenizer = tokenmill.CharBPETokenizer(unk_token="?", suffix="$")
    tokenizer.train_from_iterator(["ab ab"])
    assert tokenizer.encode("ab z").tokens == ["ab$", "?"]
