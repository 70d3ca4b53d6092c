"""The transforms under the profile v3, which matches the behavior of OpenNMT-py 3.5."""

import io

import pytest
import sentencepiece
import tokenmill
from subword_nmt import apply_bpe
from support import get_data_path, run_cli
from words import (
    collect_examples,
    create_words_recipe,
    prepare_words_dataset,
    read_parallel_lines,
    read_stored_words,
)

# Maps each input line to its expected parts. A string part is text that the subword model encodes
# separately from the other parts. A tuple part holds one literal token.
LINES = {
    "one｟newline｠two ｟newline｠ three": ["one\ntwo \n three"],
    "ask </s> answer": ["ask ", ("</s>",), " answer"],
    "</s>a</s></s>b </s>": [("</s>",), "a", ("</s>",), ("</s>",), "b ", ("</s>",)],
    "prompt ｟_mask_before_｠reply": ["prompt ", ("<blank>",), "reply"],
    "  if x:｟newline｠    y\t= 1 \t z ": ["if x:\n    y\t= 1 \t z"],
    "quoi\xa0? 東京\u3000駅 <s> a<b ｟other｠": ["quoi\xa0? 東京\u3000駅 <s> a<b ｟other｠"],
}
CODES = "#version: 0.2\na s\nas k</w>\nn e\no ne\n"


def encode_lines(encode):
    return [
        [token for part in parts for token in (encode(part) if isinstance(part, str) else part)]
        for parts in LINES.values()
    ]


def get_model_options(path, transform="sentencepiece"):
    return {"profile": "v3", "transforms": [transform], "src_subword_model": path}


@pytest.fixture
def llama_model():
    return get_data_path("tokenizers/llama2/tokenizer.model")


@pytest.mark.parametrize("name", ["llama2/tokenizer.model", "t5/spiece.model"])
def test_sentencepiece_handles_placeholders_and_whitespace(tmp_path, name):
    path = get_data_path(f"tokenizers/{name}")
    data = prepare_words_dataset(
        tmp_path, LINES, LINES, share_vocab=True, **get_model_options(path)
    )
    expected = encode_lines(sentencepiece.SentencePieceProcessor(str(path)).encode_as_pieces)
    assert read_stored_words(data) == read_stored_words(data, "tgt") == expected


def test_bpe_handles_placeholders_and_whitespace(tmp_path):
    (tmp_path / "codes").write_text(CODES)
    data = prepare_words_dataset(tmp_path, LINES, **get_model_options(tmp_path / "codes", "bpe"))
    model = apply_bpe.BPE(io.StringIO(CODES))
    assert read_stored_words(data) == encode_lines(
        lambda text: model.segment_tokens(text.replace("\n", "｟newline｠").split(" "))
    )


def test_v2_has_no_placeholders(tmp_path, llama_model):
    data = prepare_words_dataset(
        tmp_path, LINES, **get_model_options(llama_model) | {"profile": "v2"}
    )
    model = sentencepiece.SentencePieceProcessor(str(llama_model))
    assert read_stored_words(data) == [
        model.encode_as_pieces(" ".join(line.split())) for line in LINES
    ]


def test_subword_sampling_in_the_loader_handles_placeholders_and_whitespace(tmp_path, llama_model):
    expected = encode_lines(sentencepiece.SentencePieceProcessor(str(llama_model)).encode_as_pieces)
    options = get_model_options(llama_model) | {"src_subword_nbest": -1, "src_subword_alpha": 1e-12}
    data = prepare_words_dataset(tmp_path, LINES, **options)
    assert collect_examples(tokenmill.Loader(data), "src") == [
        [token for token in tokens if token not in ("<s>", "</s>")] for tokens in expected
    ]


def test_counted_subwords_with_whitespace_can_be_read_back(tmp_path, llama_model):
    options = get_model_options(llama_model) | {"share_vocab": True, "src_vocab": tmp_path / "v"}
    recipe = create_words_recipe(tmp_path, {"a": {"src": [*LINES, "a;\rb"]}}, **options)
    tokenmill.count_vocab(recipe)
    data = tokenmill.prepare(recipe)
    assert "\xa0" in data.fields.vocabs["src"].tokens
    assert [row["words"]["unknown"] for row in data] == [""] * len(data)


def test_an_export_restores_the_placeholders(tmp_path, llama_model):
    lines = ["if x:｟newline｠    y\t= 1", "ask </s> answer ｟_mask_before_｠ more"]
    data = prepare_words_dataset(tmp_path, lines, **get_model_options(llama_model))
    run_cli("export", data.path, "--format", "text", "--output", tmp_path / "back.txt")
    assert (tmp_path / "back.txt").read_text().splitlines() == lines


def test_model_without_newline_token_keeps_placeholder(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_parallel_lines("tgt-train.txt")[:100]),
        model_prefix=tmp_path / "m",
        vocab_size=200,
        normalization_rule_name="identity",
        minloglevel=2,
        num_threads=1,
    )
    data = prepare_words_dataset(
        tmp_path, ["der｟newline｠die"], **get_model_options(tmp_path / "m.model")
    )
    assert "".join(read_stored_words(data)[0]) == "▁der｟newline｠die"


@pytest.mark.parametrize(
    ("options", "max_source_length", "max_target_length"),
    [
        ({"profile": "v3", "src_seq_length": 5, "tgt_seq_length": 5}, 5, 3),
        ({"profile": "v2", "src_seq_length": 5, "tgt_seq_length": 5}, 5, 5),
        ({"profile": "v3"}, 192, 190),
        ({"profile": "v2"}, 200, 200),
    ],
)
def test_filtertoolong_limits_depend_on_the_profile(
    tmp_path, options, max_source_length, max_target_length
):
    lines = [" ".join("w" * length) for length in range(1, 203)]
    short_lines = ["w"] * len(lines)
    options = options | {"transforms": ["filtertoolong"]}
    data = prepare_words_dataset(tmp_path, lines + short_lines, short_lines + lines, **options)
    assert max(map(len, read_stored_words(data))) == max_source_length
    assert max(map(len, read_stored_words(data, "tgt"))) == max_target_length


def test_inferfeats_gives_every_token_a_label(tmp_path, llama_model):
    options = get_model_options(llama_model) | {
        "transforms": ["sentencepiece", "suffix", "inferfeats"],
        "reversible_tokenization": "spacer",
        "share_vocab": True,
        "n_src_feats": 1,
    }
    source = {"src_suffix": "<end>"}
    data = prepare_words_dataset(tmp_path, ["however,￨A ,￨B it￨C"], ["x"], source=source, **options)
    assert collect_examples(tokenmill.Loader(data), "src", "feat0") == [
        [["▁however", ",", "▁,", "▁it", "<end>"], ["A", "A", "B", "C", "C"]]
    ]
