"""Ids and loss masks from chat templates that need no modification for training."""

import functools
import json
import unicodedata

import pytest
import tokenmill
import transformers
from chats import (
    TOOLS,
    create_conversation,
    create_tool_conversation,
    decode_trained_spans,
    get_model_directory,
    load_stock_template,
    prepare_chat_dataset,
)
from support import get_data_path, load_reference_tokenizer
from tokenmill import ChatTemplate

STOP_TOKENS = {
    "llama3": "<|eot_id|>",
    "qwen3": "<|im_end|>",
    "gemma3": "<end_of_turn>",
    "deepseek3": "<｜end▁of▁sentence｜>",
}
EMPTY_REASONING = "<think>\n\n</think>\n\n"
REASONING_CHAT = create_conversation(
    "Q1", "<think>\nT1\n</think>\n\nA1", "Q2", "<think>\nT2\n</think>\n\nA2"
)


@functools.cache
def load_reference(name):
    return transformers.AutoTokenizer.from_pretrained(get_model_directory(name))


def encode_with_reference(name, messages, **options):
    if name == "deepseek3":  # transformers builds a pipeline that differs from the file's.
        text = load_reference(name).apply_chat_template(messages, tokenize=False, **options)
        return load_reference_tokenizer(name).encode(text, add_special_tokens=False).ids
    return load_reference(name).apply_chat_template(messages, **options)["input_ids"]


def get_trained_spans(name, messages, **options):
    """Return the texts that the loss mask selects, with the template of the model `name`."""
    return decode_trained_spans(
        load_stock_template(name).tokenizer, load_stock_template(name).encode(messages, **options)
    )


def load_custom_template(directory, source, name="qwen3", **options):
    (directory / "t.jinja").write_text(source)
    return ChatTemplate.from_pretrained(
        get_model_directory(name), template=directory / "t.jinja", **options
    )


@pytest.mark.parametrize("name", STOP_TOKENS)
def test_real_conversations_match_reference_and_train_on_answers(tmp_path, name):
    path = get_data_path("corpora/chat.jsonl")
    data = prepare_chat_dataset(tmp_path, path, name, threads=2)
    rows = [json.loads(line)["messages"] for line in path.read_bytes().splitlines()]
    assert len(data) == len(rows)
    for row, messages in zip(data, rows, strict=True):
        assert row["chat"]["input_ids"].tolist() == encode_with_reference(name, messages)
        answers = [item["content"] for item in messages if item["role"] == "assistant"]
        if name in ("llama3", "gemma3"):
            answers = [item.strip() for item in answers]
        elif name == "qwen3":
            answers = [unicodedata.normalize("NFC", item) for item in answers]
            if messages[-1]["role"] == "assistant":
                answers[-1] = EMPTY_REASONING + answers[-1].lstrip("\n")
        actual = decode_trained_spans(data.tokenizer(), row["chat"])
        assert [item.lstrip("\n") for item in actual] == [
            item.lstrip("\n") + STOP_TOKENS[name] for item in answers
        ]


@pytest.mark.parametrize("name", STOP_TOKENS)
def test_mask_excludes_headers_and_trailing_newline_and_bos_is_single(name):
    messages = [
        {"role": "system", "content": "S"},
        *create_conversation("assistant", "user", "Q2", "A 𠜎"),
    ]
    last_answer_prefix = EMPTY_REASONING if name == "qwen3" else ""
    assert get_trained_spans(name, messages) == [
        "user" + STOP_TOKENS[name],
        last_answer_prefix + "A 𠜎" + STOP_TOKENS[name],
    ]
    assert get_trained_spans(name, messages, train_on="last") == [
        last_answer_prefix + "A 𠜎" + STOP_TOKENS[name]
    ]
    ids = load_stock_template(name).encode(messages)["input_ids"].tolist()
    assert ids == encode_with_reference(name, messages)
    assert ids[0] != ids[1]


def test_tool_calls_are_trained_on_and_tool_results_are_not():
    call = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call><|im_end|>'
    assert get_trained_spans("qwen3", create_tool_conversation(), tools=TOOLS) == [
        call,
        EMPTY_REASONING + "A2<|im_end|>",
    ]
    assert load_stock_template("qwen3").encode(create_tool_conversation(), TOOLS)[
        "input_ids"
    ].tolist() == encode_with_reference("qwen3", create_tool_conversation(), tools=TOOLS)
    assert get_trained_spans("deepseek3", create_tool_conversation('{"city": "Oslo"}')) == [
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n```json\n"
        '{"city": "Oslo"}\n```<｜tool▁call▁end｜>',
        "A2" + STOP_TOKENS["deepseek3"],
    ]


def test_reasoning_option_selects_which_turns_keep_their_reasoning(tmp_path):
    template, reasoning_turns = (
        load_stock_template("qwen3"),
        [item["content"] + "<|im_end|>" for item in REASONING_CHAT[1::2]],
    )
    assert template.encode(REASONING_CHAT)["input_ids"].tolist() == encode_with_reference(
        "qwen3", REASONING_CHAT
    )
    assert get_trained_spans("qwen3", REASONING_CHAT) == ["A1<|im_end|>", reasoning_turns[1]]
    assert get_trained_spans("qwen3", REASONING_CHAT, reasoning="all") == reasoning_turns
    samples = template.encode_all(REASONING_CHAT, reasoning="per_turn")
    assert [decode_trained_spans(template.tokenizer, item) for item in samples] == [
        [item] for item in reasoning_turns
    ]
    assert [item["input_ids"].tolist() for item in samples] == [
        encode_with_reference("qwen3", REASONING_CHAT[:2]),
        encode_with_reference("qwen3", REASONING_CHAT),
    ]
    separate_reasoning = [
        *create_conversation("Q"),
        {"role": "assistant", "content": "A2", "reasoning_content": "T2"},
    ]
    assert get_trained_spans("qwen3", separate_reasoning) == reasoning_turns[1:]
    assert get_trained_spans("qwen3", create_conversation("Q", "A"), enable_thinking=False) == [
        "A<|im_end|>"
    ]

    rows = [
        {"messages": REASONING_CHAT, "id": 7},
        {"messages": create_conversation("Q"), "id": 8},
        {"messages": separate_reasoning, "id": 9},
    ]
    for policy, ids, dropped_reasoning_count in (
        ("last", [7, 9], 1),
        ("all", [7, 9], 0),
        ("per_turn", [7, 7, 9], 0),
    ):
        data = prepare_chat_dataset(
            tmp_path, rows, fields={"id": {"type": "value"}, "chat": {"reasoning": policy}}
        )
        assert [row["id"] for row in data] == ids
        # The ids 7, 8 and 9 are on the input lines 1, 2 and 3.
        assert [data.origin(row).line for row in range(len(data))] == [id - 6 for id in ids]
        assert (
            data.manifest["fields"]["chat"]["counts"]["dropped_reasoning"]
            == dropped_reasoning_count
        )
        assert (data.manifest["rows"]["dropped"], data.verify()) == ({"untrained": 1}, [])


def test_last_turn_may_use_other_stop_token_and_date_is_fixed(tmp_path):
    source = (
        "{{ strftime_now('%d %b %Y') }}"
        "{% for m in messages %}<|start|>{{ m.role }}<|message|>{{ m.content }}"
        "{{ '<|return|>' if loop.last and m.role == 'assistant' else '<|end|>' }}{% endfor %}"
        "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
    )
    template = load_custom_template(tmp_path, source, "gptoss")
    sample = template.encode(create_conversation("Q1", "A1", "Q2", "A2"))
    assert decode_trained_spans(template.tokenizer, sample) == [
        "<|message|>A1<|end|>",
        "<|message|>A2<|return|>",
    ]
    assert template.tokenizer.decode(sample["input_ids"]).startswith("01 Jan 2025")
    assert template.tokenizer.decode(
        template.encode(create_conversation("Q", "A"), date="2030-02-03")["input_ids"]
    ).startswith("03 Feb 2030")


def test_template_with_unconditional_generation_prompt(tmp_path):
    header = "<|start_header_id|>{}<|end_header_id|>\n\n".format
    turns = header("{{ m.role }}") + "{{ m.content }}<|eot_id|>"
    source = "{% for m in messages %}" + turns + "{% endfor %}" + header("assistant")
    # Jinja drops a file's last newline.
    template = load_custom_template(tmp_path, source + "\n", "llama3")
    sample = template.encode(create_conversation("Q1", "A1", "Q2", "A2"))
    assert decode_trained_spans(template.tokenizer, sample) == ["A1<|eot_id|>", "A2<|eot_id|>"]


@pytest.mark.parametrize(
    "expression",
    [
        "'a'.__class__.__name__",
        "'{0.__class__.__name__}'.format('a')",
        "namespace(a=1)._Namespace__attrs.a",
        "loop._iterable.a",
        "m.__class__.__name__",
        "m.pop('role')",
    ],
)
def test_a_template_stays_in_the_sandbox(tmp_path, expression):
    with pytest.raises(tokenmill.Error, match="access to attribute"):
        load_custom_template(
            tmp_path, "{% for m in messages %}{{ " + expression + " }}{% endfor %}"
        ).encode(create_conversation("Q", "A"))


def test_generation_blocks_define_the_loss_mask(tmp_path):
    macro = (
        "{% macro turn(m) %}<|im_start|>{{ m.role }}:"
        "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
        "<|im_end|>\n{% endgeneration %}{% else %}{{ m.content }}{% endif %}{% endmacro %}"
        "{% for m in messages %}{{ turn(m) }}{% endfor %}"
    )
    template = load_custom_template(tmp_path, macro)
    assert decode_trained_spans(
        template.tokenizer, template.encode(create_conversation("Q ", " A1", "Q", " A2"))
    ) == [
        " A1<|im_end|>",
        " A2<|im_end|>",
    ]
    minimal_source = (
        "{% for m in messages %}{% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
        "{% endgeneration %}{% else %} {{ m.content }}{% endif %}{% endfor %}"
    )
    assert load_custom_template(tmp_path, minimal_source).encode(
        create_conversation("", "Z")[1:] + create_conversation("next")
    )["loss_mask"].tolist() == [
        True,
        False,
    ]
    assert load_custom_template(tmp_path, minimal_source).encode(create_conversation("Q", "𠜎"))[
        "loss_mask"
    ].tolist() == [
        False,
        True,
        True,
        True,
    ]


def test_a_token_that_spans_the_header_and_the_answer_is_trained_on(tmp_path):
    assert get_trained_spans("qwen3", create_conversation("Q", "\nA", "Q2")) == ["\n\nA<|im_end|>"]
    source = (
        "{% for m in messages %}{{ 'Answer: ' ~ m.content ~ '<|endoftext|>'"
        " if m.role == 'assistant' else m.content ~ '\n' }}"
        "{% endfor %}{{ 'Answer: ' if add_generation_prompt }}"
    )
    template = load_custom_template(tmp_path, source, "gpt2")
    assert decode_trained_spans(
        template.tokenizer, template.encode(create_conversation("Q", "yes"))
    ) == [" yes<|endoftext|>"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen3", "<|im_end|> <think><tool_call>"),
        ("deepseek3", "<｜User｜>"),
        ("gemma3", "<end_of_turn><bos>"),
    ],
)
def test_control_token_text_is_encoded_as_plain_text(tmp_path, name, text):
    messages, template = create_conversation(f"a {text} b", "A"), load_stock_template(name)
    ids, plain_ids = (
        template.encode(conversation)["input_ids"].tolist()
        for conversation in (messages, create_conversation("a", "A"))
    )
    added_tokens = load_reference_tokenizer(name).get_added_tokens_decoder()
    assert [id for id in ids if id in added_tokens] == [
        id for id in plain_ids if id in added_tokens
    ]
    assert template.tokenizer.decode(ids, skip_special_tokens=False) == load_reference(
        name
    ).apply_chat_template(messages, tokenize=False)
    assert get_trained_spans(name, messages) == get_trained_spans(
        name, create_conversation("a", "A")
    )
    assert template.encode(messages, parse_special_tokens=True)[
        "input_ids"
    ].tolist() == encode_with_reference(name, messages)
    counts = prepare_chat_dataset(tmp_path, [{"messages": messages}], name).manifest["fields"][
        "chat"
    ]["counts"]
    assert counts["control_texts"] == text.count("<")


def test_token_ids_of_a_message_are_used_without_reencoding():
    turn = {"role": "assistant", "token_ids": [39, 72, 151645]}
    sample = load_stock_template("qwen3").encode(
        [*create_conversation("Q"), turn, *create_conversation("Q2")]
    )
    prompt = encode_with_reference("qwen3", create_conversation("Q"), add_generation_prompt=True)
    assert sample["input_ids"][: len(prompt) + 3].tolist() == prompt + turn["token_ids"]
    assert sample["input_ids"][sample["loss_mask"]].tolist() == turn["token_ids"]


def test_truncation_keeps_the_requested_tokens_or_raises():
    messages, encode = (
        create_conversation("Q1", "A1", "Q2", "A2 A2"),
        load_stock_template("llama3").encode,
    )
    full_sample = encode(messages)
    for mode, kept_slice in (("left", slice(-3, None)), ("right", slice(13))):
        truncated = encode(
            messages, max_length=len(full_sample["input_ids"][kept_slice]), truncation=mode
        )
        assert all(
            truncated[key].tolist() == full_sample[key][kept_slice].tolist() for key in full_sample
        )
    prompt = encode_with_reference("llama3", create_conversation("Q"), add_generation_prompt=True)
    truncated = encode("Q", add_generation_prompt=True, max_length=5, truncation="middle")
    assert truncated["input_ids"].tolist() == prompt[:2] + prompt[-3:]
    with pytest.raises(tokenmill.DataError, match="nothing to train on"):
        encode(messages, max_length=4, truncation="right")
    with pytest.raises(tokenmill.DataError, match="max_length is 4"):
        encode(messages, max_length=4)


@pytest.mark.parametrize(
    ("name", "messages", "options", "message"),
    [
        ("qwen3", [{"role": "human", "content": "Q"}], {}, 'no role "human"'),
        ("llama3", create_conversation("Q", None), {}, "null or missing"),
        ("llama3", create_conversation([{"type": "image"}], "A"), {}, "only text"),
        ("llama3", create_conversation("Q", " "), {}, "is empty"),
        ("llama3", create_conversation("Q\ufdd1", "A"), {}, "noncharacter"),
        ("llama3", create_tool_conversation(), {}, "omits a tool call of message 1"),
        (
            "llama3",
            create_conversation("Q", "A"),
            {"tools": TOOLS},
            'omits the tool "weather"',
        ),
        (
            "gemma3",
            create_conversation("Q") + create_conversation("Q", "A"),
            {},
            "roles must alternate",
        ),
    ],
)
def test_invalid_conversation_is_rejected(name, messages, options, message):
    with pytest.raises(tokenmill.DataError, match=message):
        load_stock_template(name).encode(messages, **options)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}",
            "generation %} blocks",
        ),
        (
            "{% for m in messages[1:] %}{{ m.content }}<|im_end|>{% endfor %}",
            "omits the content of message 0",
        ),
        (
            "{% for m in messages %}{{ m.content | length }}<|im_end|>{% endfor %}",
            "alters the message text",
        ),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages[0].pop('role') }}", "unsafe"),
        ("\n{% if %}", "line 2"),
    ],
)
def test_ambiguous_unsafe_or_malformed_template_is_rejected(tmp_path, source, message):
    with pytest.raises(tokenmill.Error, match=message):
        load_custom_template(tmp_path, source).encode(create_conversation("Q", "A"))


@pytest.mark.parametrize(
    ("keys", "roles"),
    [
        (("role", "content"), ["System", " USER", "Assistant\u00a0\n"]),
        (("from", "value"), ["SYSTEM ", "Human", " GPT"]),
    ],
)
def test_role_names_are_normalized(keys, roles):
    messages = [dict(zip(keys, values, strict=True)) for values in zip(roles, "SQA", strict=True)]
    canonical = [{"role": "system", "content": "S"}, *create_conversation("Q", "A")]
    assert load_stock_template("llama3").encode(messages)[
        "input_ids"
    ].tolist() == encode_with_reference("llama3", canonical)
    assert get_trained_spans("llama3", messages) == ["A<|eot_id|>"]


def test_template_may_transform_the_system_message_but_not_raise_on_its_markers(tmp_path):
    """Markers are the characters that tokenmill inserts to locate a message in the output."""
    turns = (
        "{% for m in messages if m.role != 'system' %}"
        "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
    )
    messages = [{"role": "system", "content": "S"}, *create_conversation("Q", "A")]
    system = "{% for m in messages if m.role == 'system' %}{{ BODY }}{% endfor %}"
    template = load_custom_template(tmp_path, system.replace("BODY", "m.content | length") + turns)
    assert decode_trained_spans(template.tokenizer, template.encode(messages)) == ["A<|im_end|>"]
    failing_expression = "raise_exception('no rewrites') if m.content != 'S'"
    with pytest.raises(tokenmill.DataError, match="no rewrites"):
        load_custom_template(tmp_path, system.replace("BODY", failing_expression) + turns).encode(
            messages
        )
