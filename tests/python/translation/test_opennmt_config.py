"""`config init --from-opennmt`, which converts a config of OpenNMT-py or its successor, eole.

The profile v2 reproduces the ids of OpenNMT-py 2.3, and v3 those of OpenNMT-py 3.5 and eole.
"""

import pytest
import tokenmill
import yaml
from support import run_cli
from words import read_stored_words

OPENNMT_V2_CONFIG = """
save_data: run/example
src_vocab: run/v.src
tgt_vocab: run/v.tgt
src_vocab_size: 100
overwrite: False
transforms: [filtertoolong]
src_seq_length: 2
src_subword_vocab: ""
data:
  news:
    path_src: a.en
    path_tgt: a.de
    transforms: [prefix]
    src_prefix: __de__
    tgt_prefix: ""
    weight: 3
    colour: red
  web: {path_src: a.en, path_tgt: a.de, src_prefix: unused}
  valid: {path_src: v.en, path_tgt: v.de, transforms: []}
seed: -1
batch_type: tokens
batch_size: 4096
model_dtype: fp16
train_steps: 1000
"""


@pytest.fixture
def convert_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.en").write_text("the mill\nwind and grain\n")
    (tmp_path / "a.de").write_text("die Mühle\nWind und Korn\n")
    (tmp_path / "v.en").write_text("the wind\nthe grain\n")
    (tmp_path / "v.de").write_text("der Wind\ndas Korn\n")

    def convert_config(text, *arguments, status=0):
        (tmp_path / "onmt.yaml").write_bytes(text.encode())
        return run_cli("config", "init", "--from-opennmt", "onmt.yaml", *arguments, status=status)

    return convert_config


def test_converted_config_runs_unmodified(convert_config, tmp_path):
    notes = convert_config(
        "\ufeff" + OPENNMT_V2_CONFIG.replace("\n", "\r\n"), "--output", "recipes/r.yaml"
    ).stderr.decode()
    assert notes.splitlines() == [
        "the ids are those of OpenNMT-py 2.3; for 3.5 or eole, pass --profile v3",
        'not converted in the corpus "news": colour',
        "batching options go to the loader: tokenmill.Loader(data, batch_size=4096,"
        ' batch_type="tokens", seed=0, batch_size_multiple=8)',
        "not converted: overwrite, train_steps",
    ]
    run_cli("config", "lint", "recipes/r.yaml")
    run_cli("vocab", "recipes/r.yaml")
    assert (tmp_path / "run/v.src").read_text().startswith("__de__\t2\nthe\t2\n")
    run_cli("config", "check", "recipes/r.yaml")
    data = tokenmill.prepare("recipes/r.yaml")
    assert data.path == str(tmp_path / "run/example.dataset")
    assert read_stored_words(data) == [
        ["__de__", "the", "mill"],
        ["__de__", "wind", "and", "grain"],
        ["the", "mill"],
    ]
    assert (data.manifest["sources"]["news"]["weight"], len(data.validation)) == (3, 2)


def test_eole_language_model_config_is_converted(convert_config):
    config = """
share_vocab: true
src_vocab: v
transforms: [bpe]
transforms_configs: {bpe: {src_subword_model: codes}, filtertoolong: {src_seq_length: 9}}
training: {bucket_size: 10}
decoder_start_token: ""
data: {books: {path_src: a.en}}
"""
    assert yaml.safe_load(convert_config(config).stdout)["fields"]["words"] == {
        "type": "words",
        "profile": "v3",
        "data_task": "lm",
        "share_vocab": True,
        "decoder_start_token": "",
        "src_vocab": "./v",
        "transforms": ["bpe"],
        "src_seq_length": 9,
        "tgt_seq_length": 192,
        "src_subword_model": "./codes",
    }
    assert b"profile:" not in convert_config(config, "--profile", "v2").stdout


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("src_vocab: v", "no data section"),
        ("data: {a: {path_tgt: x}}", "no path_src"),
        ("data: {a: {path_src: x}, b: {path_src: x, path_tgt: y}}", "all for translation"),
        ("data: {a: {path_src: x}}\nsrc_vocab_size: many", "onmt.yaml:2:17"),
    ],
)
def test_invalid_config_is_rejected(convert_config, config, message):
    assert message in convert_config(config, status=2).stderr.decode()


def test_alternative_value_notations_are_converted(convert_config):
    config = """
share_vocab: 'True'
copy_attn: yes
src_vocab: v.src
tgt_vocab: v.tgt
src_vocab_size: 50_000
unk_token: ""
transforms: [prefix]
src_prefix: <top>
data: {a: {path_src: a.en, path_tgt: a.de, src_prefix: ""}}
"""
    recipe = yaml.safe_load(convert_config(config).stdout)
    assert recipe["sources"]["a"]["src_prefix"] == ""
    assert recipe["fields"]["words"] == {
        "type": "words",
        "share_vocab": True,
        "copy_attn": True,
        "src_vocab": "./v.src",
        "src_vocab_size": 50000,
        "unk_token": "",
        "transforms": ["prefix"],
    }


PARALLEL_CORPUS_SECTION = "data: {a: {path_src: a.en, path_tgt: a.de}}\n"


def get_words_options(result):
    return yaml.safe_load(result.stdout)["fields"]["words"]


def test_filtertooshort_and_filtertoolong_both_apply(convert_config, tmp_path):
    lines = [" ".join("w" * length) for length in range(1, 10)]
    (tmp_path / "a.en").write_text("\n".join(lines))
    (tmp_path / "a.de").write_text("\n".join(reversed(lines)))
    config = """
transforms: [filtertooshort, filtertoolong]
transforms_configs:
  filtertooshort: {src_seq_length: 4, tgt_seq_length: 5}
  filtertoolong: {src_seq_length: 8}
"""
    convert_config(config + PARALLEL_CORPUS_SECTION, "--output", "r.yaml")
    # The source needs at least 4 words. eole counts the start and end tokens toward the target's
    # minimum of 5, so the target needs 3 words.
    # Each pair has 10 words in total, so the source has at most 7.
    assert list(map(len, read_stored_words(tokenmill.prepare("r.yaml")))) == [4, 5, 6, 7]


def test_eole_limits_a_language_model_by_its_source_length(convert_config, tmp_path):
    (tmp_path / "a.en").write_text("\n".join(" ".join("w" * length) for length in range(1, 10)))
    config = """
share_vocab: true
transforms: [filtertooshort, filtertoolong]
transforms_configs:
  filtertooshort: {src_seq_length: 4}
  filtertoolong: {src_seq_length: 6, tgt_seq_length: 6}
data: {a: {path_src: a.en}}
"""
    convert_config(config, "--output", "r.yaml")
    assert list(map(len, read_stored_words(tokenmill.prepare("r.yaml")))) == [4, 5, 6]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            "transforms: [onmt_tokenize, prefix, clean]\n" + PARALLEL_CORPUS_SECTION,
            '"onmt_tokenize", "clean"',
        ),
        ("data: {a: {path_src: x, path_tgt: y, transforms: [normalize]}}", '"normalize"'),
        ("data: {a: {path_src: x, path_tgt: y, path_sco: z}}", "path_sco"),
        ("share_vocab: true\ndata: {a: {path_txt: x}}", "path_txt"),
        ("src_vocab: ${MODELS}/v\n" + PARALLEL_CORPUS_SECTION, "${MODELS}/v"),
        ("training: {}\nsrc_vocab: $HOME/v\n" + PARALLEL_CORPUS_SECTION, "$HOME/v"),
        ("data: {a: {path_src: hf://x/y/de, path_tgt: hf://x/y/en}}", "hf://x/y/de"),
        (
            "default_specials: [<s>, <blank>, </s>, <unk>]\n" + PARALLEL_CORPUS_SECTION,
            "default_specials",
        ),
        (
            "transforms: [sentencepiece]\n"
            "transforms_configs: {sentencepiece: {replace_newline_sentinel: false}}\n"
            + PARALLEL_CORPUS_SECTION,
            "replace_newline_sentinel",
        ),
    ],
)
def test_unsupported_option_that_affects_ids_is_rejected(
    convert_config, tmp_path, config, expected
):
    assert expected in convert_config(config, "--output", "r.yaml", status=2).stderr.decode()
    assert not (tmp_path / "r.yaml").exists()


def test_options_of_unused_transforms_have_no_effect(convert_config):
    config = """
transforms: [onmt_tokenize]
transforms_configs:
  bpe: {src_subword_model: codes, tgt_subword_model: codes}
  onmt_tokenize: {src_subword_model: other, src_subword_alpha: 0.1}
  filtertooshort: {src_seq_length: 4}
data: {a: {path_src: a.en, path_tgt: a.de, transforms: [bpe]}}
"""
    options = get_words_options(convert_config(config))
    assert (options["src_subword_model"], options["src_seq_length"]) == ("./codes", 192)
    assert not {"src_subword_alpha", "src_min_seq_length", "transforms"} & options.keys()


def test_v3_ignores_truncation_and_adds_a_top_level_prefix_only_to_the_vocabulary(convert_config):
    """`default_specials` selects the profile v3, where a top-level prefix is only for inference."""
    config = """
transforms: [prefix]
src_prefix: <inference>
src_seq_length_trunc: 1
default_specials: [<unk>, <blank>, <s>, </s>, <sep>]
"""
    convert_config(config + PARALLEL_CORPUS_SECTION, "--output", "r.yaml")
    data = tokenmill.prepare("r.yaml")
    assert read_stored_words(data) == [["the", "mill"], ["wind", "and", "grain"]]
    assert data.fields.vocabs["src"].tokens[4:6] == ["<sep>", "<inference>"]
    assert next(iter(tokenmill.Loader(data)))["src_lengths"].tolist() == [3, 2]


def test_eole_has_lambda_align_in_its_model_section(convert_config):
    config = """
model: {decoder: {lambda_align: 0.05}}
data: {a: {path_src: a.en, path_tgt: a.de, path_align: a.align}}
"""
    recipe = yaml.safe_load(convert_config(config).stdout)
    assert recipe["fields"]["words"]["profile"] == "v3"
    assert recipe["sources"]["a"]["files"]["align"] == "./a.align"


def test_only_the_corpus_named_valid_is_held_out(convert_config):
    corpora = {
        name: {"path_src": "a.en", "path_tgt": "a.de"} for name in ("news", "dev", "test", "valid")
    }
    recipe = yaml.safe_load(convert_config(yaml.safe_dump({"data": corpora})).stdout)
    assert recipe["validation"] == {"train_on": ["dev", "test"]}
