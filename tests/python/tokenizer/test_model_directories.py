"""A model directory gives the ids that transformers gives for it."""

import json
import shutil

import pytest
import sentencepiece
import tokenizers
import tokenmill
import transformers
from chats import TOOLS
from model_directories import CHATML, LFS_POINTER, MESSAGES, read_demo_definition, write_model
from support import (
    DEMO_DIRECTORY,
    get_data_path,
    get_tokenizer_path,
    prepare,
    read_stored_ids,
    run_cli,
    write_jsonl,
)
from tokenmill import hub

DEMO_VOCAB_SIZE = tokenizers.Tokenizer.from_file(
    str(DEMO_DIRECTORY / "tokenizer.json")
).get_vocab_size()
CHATML_IDS = {"<|im_start|>": DEMO_VOCAB_SIZE, "<|im_end|>": DEMO_VOCAB_SIZE + 1}
GENERIC_CONFIG = {"tokenizer_class": "PreTrainedTokenizerFast"}
INSTRUCT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
)


def build_added_tokens_decoder(ids=CHATML_IDS, **flags):
    """Return the `added_tokens_decoder` entry of tokenizer_config.json for the tokens in `ids`."""
    defaults = {"lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {str(id): {"content": content} | defaults | flags for content, id in ids.items()}


def encode_chat(directory, messages=MESSAGES, tools=None, **options):
    template = tokenmill.ChatTemplate.from_pretrained(directory, **options)
    return template.encode(messages, tools)["input_ids"].tolist()


def apply_chat_template(directory, messages=MESSAGES, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    return tokenizer.apply_chat_template(messages, **options)["input_ids"]


def prepare_text(tmp_path, tokenizer, text="Hi", **field):
    rows = write_jsonl(tmp_path / "rows.jsonl", [text])
    return prepare(tmp_path / "out", rows, tokenizer=tokenizer, field=field)


# Each value is (entries of tokenizer_config.json, other files of the model).
TOKEN_DECLARATIONS = {
    "added_tokens_decoder": ({"added_tokens_decoder": build_added_tokens_decoder()}, {}),
    "ids out of order": (
        {"added_tokens_decoder": dict(reversed(build_added_tokens_decoder().items()))},
        {},
    ),
    "flags": ({"added_tokens_decoder": build_added_tokens_decoder(rstrip=True, lstrip=True)}, {}),
    "added_tokens.json": ({}, {"added_tokens.json": dict(reversed(CHATML_IDS.items()))}),
    "additional": ({"additional_special_tokens": ["<|im_end|>", "<|im_start|>"]}, {}),
    "extra list": ({"extra_special_tokens": ["<|im_start|>"], "eos_token": "<|im_end|>"}, {}),
    "extra object": (
        {"extra_special_tokens": {"open": "<|im_start|>"}, "close_token": "<|im_end|>"},
        {},
    ),
    "special_tokens_map.json": (
        {"eos_token": "<|endoftext|>"},
        {
            "special_tokens_map.json": {
                "eos_token": {"content": "<|im_end|>", "rstrip": True, "normalized": False},
                "additional_special_tokens": ["<|im_start|>"],
            }
        },
    ),
    "superseded files": (
        {"added_tokens_decoder": build_added_tokens_decoder(), "eos_token": "<|im_end|>"},
        {
            "added_tokens.json": {"user": DEMO_VOCAB_SIZE},
            "special_tokens_map.json": {"eos_token": "x"},
        },
    ),
}


@pytest.mark.parametrize("class_name", ["PreTrainedTokenizerFast", "GPTNeoXTokenizer"])
@pytest.mark.parametrize("case", TOKEN_DECLARATIONS)
def test_declared_tokens_get_the_ids_of_transformers(case, class_name, tmp_path):
    config, files = TOKEN_DECLARATIONS[case]
    config = config | {"tokenizer_class": class_name, "chat_template": CHATML}
    write_model(tmp_path, files | {"tokenizer_config.json": config})
    expected = apply_chat_template(tmp_path)
    assert sum(id >= DEMO_VOCAB_SIZE for id in expected) == 4
    assert encode_chat(tmp_path) == expected


@pytest.mark.parametrize("class_name", ["PreTrainedTokenizerFast", "Qwen2Tokenizer"])
def test_reserved_token_renamed_in_the_config_matches_transformers(class_name, tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(str(DEMO_DIRECTORY / "tokenizer.json"))
    tokenizer.add_special_tokens(["<|reserved_0|>", "<|reserved_1|>"])
    config = {
        "tokenizer_class": class_name,
        "chat_template": CHATML,
        "added_tokens_decoder": build_added_tokens_decoder(),
    }
    write_model(tmp_path, {"tokenizer.json": tokenizer.to_str(), "tokenizer_config.json": config})
    assert encode_chat(tmp_path) == apply_chat_template(tmp_path)


@pytest.mark.parametrize(
    ("config", "model_config"),
    [
        ({}, None),
        ({"legacy": True}, None),
        ({"legacy": None, "add_prefix_space": False}, None),
        ({}, {"model_type": "llama"}),
        ({}, {"model_type": "mistral"}),
        ({"tokenizer_class": "CodeLlamaTokenizerFast", "legacy": True}, None),
        ({"tokenizer_class": "GemmaTokenizer", "bos_token": "<s>", "eos_token": "</s>"}, None),
        ({"tokenizer_class": None}, {"model_type": "llama", "tokenizer_class": "LlamaTokenizer"}),
    ],
    ids=str,
)
def test_tokenizer_class_overrides_on_mistral_files_match_transformers(
    config, model_config, tmp_path
):
    defaults = {"tokenizer_class": "LlamaTokenizer", "chat_template": INSTRUCT_TEMPLATE}
    if model_config == {"model_type": "mistral"}:
        defaults |= {"bos_token": "<s>", "eos_token": "</s>"}
    files = {"tokenizer_config.json": defaults | config}
    write_model(tmp_path, files | ({"config.json": model_config} if model_config else {}))
    shutil.copy(get_tokenizer_path("mistral"), tmp_path)
    assert encode_chat(tmp_path, MESSAGES * 2) == apply_chat_template(tmp_path, MESSAGES * 2)


@pytest.fixture(scope="module")
def whole_text_definition():
    """A byte-level BPE with merges across every boundary, so pre-tokenizers differ in their ids."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=True))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(
        add_prefix_space=False, use_regex=False
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|endoftext|>", *CHATML_IDS],
        show_progress=False,
    )
    tokenizer.train_from_iterator([message["content"] for message in MESSAGES], trainer)
    return tokenizer.to_str()


@pytest.mark.parametrize(
    ("config", "model_type"),
    [
        *(
            ({"tokenizer_class": f"{name}Tokenizer"}, None)
            for name in ["GPT2", "GPTNeoX", "Qwen2", "Qwen3_5", "Cohere", "Roberta", "Bloom"]
        ),
        ({"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True}, None),
        ({"tokenizer_class": "GPT2Tokenizer"}, "phi3"),
        ({"tokenizer_class": "GPT2Tokenizer"}, "granite"),
        ({"tokenizer_class": "GPT2Tokenizer"}, "qwen3"),
        ({"tokenizer_class": "Qwen2Tokenizer"}, "qwen3_5"),
        ({"tokenizer_class": "LlamaTokenizerFast"}, None),
        (GENERIC_CONFIG, "qwen2"),
        (GENERIC_CONFIG, "qwen3"),
        (GENERIC_CONFIG | {"auto_map": {"AutoTokenizer": ["code.Tokenizer", None]}}, "qwen2"),
        ({}, "mamba2"),
        ({}, "llama"),
    ],
    ids=str,
)
def test_class_selection_on_a_byte_level_file_matches_transformers(
    config, model_type, whole_text_definition, tmp_path
):
    files = {
        "tokenizer.json": whole_text_definition,
        "tokenizer_config.json": config | {"chat_template": CHATML},
    }
    if model_type:
        files["config.json"] = {"model_type": model_type, "limit": float("inf")}
    write_model(tmp_path, files)
    assert encode_chat(tmp_path) == apply_chat_template(tmp_path)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("bert", {"tokenizer_class": "BertTokenizer", "do_lower_case": False}),
        ("t5", {"tokenizer_class": "T5Tokenizer"}),
    ],
)
def test_bert_and_t5_classes_match_transformers(name, config, tmp_path):
    end = "{{ sep_token }}" if name == "bert" else "{{ eos_token }}"
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}" + end + "{% endfor %}"
    write_model(tmp_path, {"tokenizer_config.json": config | {"chat_template": template}})
    shutil.copy(get_tokenizer_path(name), tmp_path)
    assert encode_chat(tmp_path) == apply_chat_template(tmp_path)


def test_fix_mistral_regex_matches_transformers(whole_text_definition, tmp_path):
    definition = json.loads(whole_text_definition)
    vocabulary = definition["model"]["vocab"]
    vocabulary |= {f"<{id}>": id for id in range(len(vocabulary), 100_001)}
    files = {
        "tokenizer.json": definition,
        "tokenizer_config.json": GENERIC_CONFIG
        | {"chat_template": CHATML, "fix_mistral_regex": True},
        "config.json": {"model_type": "mistral", "transformers_version": "4.50.0"},
    }
    assert encode_chat(write_model(tmp_path, files)) == apply_chat_template(tmp_path)


@pytest.mark.parametrize(
    "config",
    [
        {"tokenizer_class": "GemmaTokenizer", "unk_token": "<|endoftext|>"},
        {"tokenizer_class": "Qwen2Tokenizer", "add_prefix_space": True},
        GENERIC_CONFIG | {"split_special_tokens": True},
    ],
    ids=str,
)
def test_tokenizer_file_takes_precedence_where_transformers_corrupts_text(
    config, whole_text_definition, tmp_path
):
    config = config | {"chat_template": CHATML}
    write_model(
        tmp_path, {"tokenizer.json": whole_text_definition, "tokenizer_config.json": config}
    )
    text = "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in MESSAGES)
    expected = tokenizers.Tokenizer.from_str(whole_text_definition).encode(text).ids
    assert encode_chat(tmp_path) == expected != apply_chat_template(tmp_path)


def test_versioned_tokenizer_files_are_not_ignored(tmp_path):
    config = {"chat_template": CHATML, "fast_tokenizer_files": ["tokenizer.4.0.0.json"]}
    with pytest.raises(tokenmill.DataError, match="fast_tokenizer_files"):
        encode_chat(write_model(tmp_path, {"tokenizer_config.json": config}))


def test_a_text_field_keeps_the_pipeline_of_tokenizer_json(tmp_path):
    model = write_model(
        tmp_path / "model", {"tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer"}}
    )
    shutil.copy(get_tokenizer_path("mistral"), model)
    expected = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json")).encode(" Hello").ids
    assert read_stored_ids(prepare_text(tmp_path, model, " Hello")) == [[*expected, 2]]
    assert tokenmill.Tokenizer.from_file(model).encode(" Hello").ids == expected


def test_a_text_field_has_the_tokens_of_the_config(tmp_path):
    config = GENERIC_CONFIG | {"added_tokens_decoder": build_added_tokens_decoder()}
    model = write_model(tmp_path / "model", {"tokenizer_config.json": config})
    text = "<|im_start|>Hi"
    data = prepare_text(tmp_path, model, text, eos="<|im_end|>", parse_special_tokens=True)
    expected = transformers.AutoTokenizer.from_pretrained(model)(text + "<|im_end|>").input_ids
    assert read_stored_ids(data) == [expected]


# Templates


@pytest.mark.parametrize(
    "snippet",
    ["{{ bos_token }}", "{{ bos_token ~ 'a' }}", "{{ bos_token|trim }}", "{{ 'a' + bos_token }}"],
)
def test_printing_an_undeclared_token_is_an_error(snippet, tmp_path):
    write_model(tmp_path, {"chat_template.jinja": snippet + CHATML})
    with pytest.raises(tokenmill.UsageError, match="bos_token is printed, but no file"):
        tokenmill.ChatTemplate.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("snippet", "config", "tokens_map"),
    [
        ("{% if bos_token %}{{ bos_token }}{% endif %}", {}, {}),
        ("{{ bos_token if bos_token is defined }}{{ bos_token | default('') }}", {}, {}),
        ("{{ bos_token }}", {"bos_token": None}, {}),
        ("{{ bos_token }}", {"tokenizer_class": "GPT2Tokenizer"}, {}),
        ("{{ bos_token }}", {}, {"bos_token": {"content": "<|endoftext|>"}}),
        ("{{ opening }}", {"extra_special_tokens": {"opening": "<|endoftext|>"}}, {}),
    ],
    ids=str,
)
def test_guarded_and_declared_tokens_render_as_in_transformers(
    snippet, config, tokens_map, tmp_path
):
    files = {
        "chat_template.jinja": snippet + CHATML,
        "tokenizer_config.json": GENERIC_CONFIG | config,
        "special_tokens_map.json": tokens_map,
        "added_tokens.json": CHATML_IDS,
    }
    assert encode_chat(write_model(tmp_path, files)) == apply_chat_template(tmp_path)


def test_a_variable_supplies_an_undeclared_token(tmp_path):
    files = {"chat_template.jinja": "{{ bos_token }}" + CHATML, "added_tokens.json": CHATML_IDS}
    ids = encode_chat(write_model(tmp_path, files), variables={"bos_token": "<|endoftext|>"})
    assert ids[:2] == [0, DEMO_VOCAB_SIZE]


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("chat_template.json", {"chat_template": CHATML}),
        ("no_extension", {"chat_template": CHATML}),
        ("other_config.json", {"chat_template": [{"name": "default", "template": CHATML}]}),
        ("jinja.json", CHATML),
    ],
)
def test_the_template_option_takes_a_json_file(file_name, content, tmp_path):
    config = GENERIC_CONFIG | {"added_tokens_decoder": build_added_tokens_decoder()}
    write_model(tmp_path, {"tokenizer_config.json": config, file_name: content})
    expected = apply_chat_template(tmp_path, chat_template=CHATML)
    assert encode_chat(tmp_path, template=tmp_path / file_name) == expected
    if file_name == "chat_template.json":
        assert encode_chat(tmp_path) == expected


@pytest.mark.parametrize("content", [{"eos_token": "a"}, '{"chat_template": "{{ messages'], ids=str)
def test_a_json_file_without_a_template_is_an_error(content, tmp_path):
    write_model(tmp_path, {"template.json": content})
    with pytest.raises(tokenmill.DataError, match=r"template\.json"):
        tokenmill.ChatTemplate.from_pretrained(tmp_path, template=tmp_path / "template.json")


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"chat_template.jinja": "C" + CHATML},
        {
            "chat_template.jinja": "C" + CHATML,
            "additional_chat_templates/default.jinja": "D" + CHATML,
            "additional_chat_templates/tool_use.jinja": "E" + CHATML,
        },
    ],
)
def test_template_precedence_is_preserved_in_worker_copy(files, tmp_path):
    config = GENERIC_CONFIG | {"chat_template": {"default": "A" + CHATML, "tool_use": "B" + CHATML}}
    files = files | {"tokenizer_config.json": config, "added_tokens.json": CHATML_IDS}
    model = write_model(tmp_path / "model", files)
    # These are the model files that a cluster's worker receives.
    contents = {name: data.decode() for name, data in hub.read_model_files(str(model)).items()}
    copy = write_model(tmp_path / "copy", contents) / next(iter(contents))
    for tools in (None, TOOLS):
        assert encode_chat(copy, tools=tools) == apply_chat_template(model, tools=tools)


@pytest.mark.parametrize(
    "file_name",
    [
        "tokenizer.json",
        "tokenizer.model",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "added_tokens.json",
        "config.json",
        "chat_template.jinja",
        "additional_chat_templates/tool_use.jinja",
    ],
)
def test_git_lfs_pointer_error_names_the_file(file_name, tmp_path):
    write_model(tmp_path, {"chat_template.jinja": CHATML, file_name: LFS_POINTER})
    path = tmp_path / file_name if file_name == "tokenizer.model" else tmp_path
    with pytest.raises(tokenmill.DataError, match=f"{file_name}.*Git LFS"):
        tokenmill.ChatTemplate.from_pretrained(path)


# End-of-document tokens


def test_eos_is_read_from_sentencepiece_model(tmp_path):
    path = get_data_path("tokenizers/llama2/tokenizer.model")
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode("Hi", add_eos=True)
    assert read_stored_ids(prepare_text(tmp_path, path)) == [expected]


@pytest.mark.parametrize("options", [{"eos_id": 3, "eos_piece": "[END]"}, {"eos_id": -1}], ids=str)
def test_sentencepiece_custom_eos_is_used_and_missing_eos_is_an_error(options, tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["Hi there, the mill grinds"]),
        model_prefix=tmp_path / "small",
        model_type="char",
        minloglevel=2,
        **options,
    )
    if options["eos_id"] < 0:
        with pytest.raises(tokenmill.UsageError, match="cannot determine which token"):
            prepare_text(tmp_path, tmp_path / "small.model")
    else:
        assert read_stored_ids(prepare_text(tmp_path, tmp_path / "small.model"))[0][-1] == 3


def test_eos_is_read_from_the_special_tokens_map(tmp_path):
    definition = json.dumps(read_demo_definition()).replace("<|endoftext|>", "<end>")
    files = {"tokenizer.json": definition, "special_tokens_map.json": {"eos_token": "<end>"}}
    data = prepare_text(tmp_path, write_model(tmp_path / "model", files))
    expected = {"token": "<end>", "id": 0, "chosen_by": "special_tokens_map.json"}
    assert data.manifest["fields"]["text"]["eos"] == expected


@pytest.mark.parametrize("eos", ["auto", "<|im_end|>"])
def test_summary_reports_eod_id_mismatch_with_megatron(eos, tmp_path):
    config = {"eos_token": "<|im_end|>", "added_tokens_decoder": build_added_tokens_decoder()}
    model = write_model(tmp_path / "model", {"tokenizer_config.json": config})
    arguments = ["--tokenizer", model, "--eos", eos, "--output", tmp_path / "out"]
    summary = " ".join(run_cli("prepare", "-", *arguments, stdin=b"Hi").stdout.decode().split())
    expected = [f"<|im_end|> = {DEMO_VOCAB_SIZE + 1}, as its EOD", "--null-tokenizer-eod-id 0,"]
    assert [text in summary for text in expected] == [eos == "auto"] * 2
