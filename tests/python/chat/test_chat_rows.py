"""The row formats of the common fine-tuning tools, in `prepare` and in `ChatTemplate`."""

import csv
import functools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
import transformers
from chats import TOOLS, create_conversation, decode_trained_spans
from support import DEMO_DIRECTORY, run_cli

# The template renders every input, so any difference from the expected messages changes the ids.
TEMPLATE = """
{%- if tools %}<tools>{{ tools | tojson }}{% endif %}
{%- if documents %}<documents>{{ documents | tojson }}{% endif %}
{%- if persona %}<persona>{{ persona }}{% endif %}
{%- for m in messages %}
{%- if m.role not in ('system', 'user', 'assistant', 'tool') %}
{{- raise_exception('role') }}
{%- endif %}
{{- '<turn>' + m.role + ('=' + m.name if m.name else '') + '\n' }}
{%- if m.role == 'assistant' and enable_thinking is false %}<fast>{% endif %}
{{- '' + (m.content or '') }}
{%- for call in m.tool_calls or [] %}
{{- '<call>' + call.function.name + call.function.arguments | tojson }}
{%- endfor %}<end>
{%- endfor %}
{%- if add_generation_prompt %}{{ '<turn>assistant\n' }}
{%- if enable_thinking is false %}<fast>{% endif %}
{%- endif %}"""

SYSTEM = {"role": "system", "content": "S"}
CHAT = create_conversation("Q", "A")
SHARE_GPT = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]
FUNCTION = {"name": "weather", "arguments": {"city": "Köln"}}
OPENAI_FUNCTION = {"name": "weather", "arguments": '{"city":"K\\u00f6ln"}'}
DOCUMENTS = [{"title": "T", "text": "D"}]
ALPACA_OPTIONS = {"prompt": ["instruction", "input"], "column": "output"}
QUESTION_ANSWER_OPTIONS = {"prompt": "question", "column": "answer"}
# Reinforcement learning (RL) encodes only the prompt. This is both a field option and an argument
# of `apply_chat_template`.
RL_OPTIONS = {"add_generation_prompt": True}
TWO_TURNS = create_conversation("Q1", "A1", "Q2", "A2")
OTHER_TWO_TURNS = create_conversation("Q1", "A1", "Q2", "B")


def make_tool_call_message(content="", call_count=1):
    calls = [{"type": "function", "function": FUNCTION}] * call_count
    return {"role": "assistant", "content": content, "tool_calls": calls}


def make_tool_result_message(content):
    return {"role": "tool", "name": "weather", "content": content}


TOOL_CHAT = [CHAT[0], make_tool_call_message(), make_tool_result_message("R"), CHAT[1]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(DEMO_DIRECTORY / "tokenizer.json"), chat_template=TEMPLATE
    )
    tokenizer.add_special_tokens({"additional_special_tokens": ["<turn>", "<end>", "<fast>"]})
    tokenizer.save_pretrained(directory)
    return directory


@functools.cache
def load_reference(model):
    return transformers.AutoTokenizer.from_pretrained(model)


@functools.cache
def load_template(model):
    return tokenmill.ChatTemplate.from_pretrained(model)


def prepare_source(directory, model, source, options, other_fields=None):
    fields = {"chat": {"type": "chat", "tokenizer": model, **options}, **(other_fields or {})}
    recipe = {"sources": {"rows": source}, "fields": fields, "output": {"path": directory / "out"}}
    return tokenmill.prepare(recipe, overwrite=True, threads=1)


def prepare_and_encode(directory, model, row, options):
    """Return the row's sample, which must be the same from `prepare` and from `encode`."""
    stored = prepare_source(directory, model, {"data": [row]}, options)[0]["chat"]
    sample = load_template(model).encode(row, **options)
    assert {key: stored[key].tolist() for key in stored} == {
        key: sample[key].tolist() for key in stored
    }
    return sample


# Each value is (row, field options, equivalent plain messages, `apply_chat_template` arguments).
EQUIVALENT_ROWS = {
    "system": ({"system": "S", "conversations": SHARE_GPT}, {}, [SYSTEM, *CHAT], {}),
    "system_prompt": ({"system_prompt": "S", "messages": CHAT}, {}, [SYSTEM, *CHAT], {}),
    "empty columns": (
        {"system": "", "history": [], "images": [], "tools": "", "image": None, "messages": CHAT},
        {},
        CHAT,
        {},
    ),
    "system message wins": ({"system": "X", "messages": [SYSTEM, *CHAT]}, {}, [SYSTEM, *CHAT], {}),
    "ignored system": ({"system": "X", "messages": CHAT}, {"ignore_columns": "system"}, CHAT, {}),
    "metadata": (
        {"prompt": "Q", "input": "x", "chosen": CHAT, "label": 0, "id": 1, "messages": CHAT},
        {},
        CHAT,
        {},
    ),
    "kwargs": (
        {"chat_template_kwargs": {"enable_thinking": False, "persona": "P"}, "messages": CHAT},
        {"variables": {"persona": "default"}},
        CHAT,
        {"enable_thinking": False, "persona": "P"},
    ),
    "kwargs as JSON text": (
        {"chat_template_kwargs": json.dumps({"tools": TOOLS}), "messages": CHAT},
        {},
        CHAT,
        {"tools": TOOLS},
    ),
    "documents": ({"documents": DOCUMENTS, "messages": CHAT}, {}, CHAT, {"documents": DOCUMENTS}),
    "alpaca": (
        {"instruction": "I", "input": "X", "output": "A"},
        ALPACA_OPTIONS,
        create_conversation("I\nX", "A"),
        {},
    ),
    "alpaca, empty input": (
        {"instruction": "Q", "input": "", "output": "A"},
        ALPACA_OPTIONS,
        CHAT,
        {},
    ),
    "alpaca, no input": ({"instruction": "Q", "output": "A"}, ALPACA_OPTIONS, CHAT, {}),
    "input already in the prompt": (
        {"prompt": "I: X", "input": "X", "output": "A"},
        {"prompt": "prompt", "column": "output"},
        create_conversation("I: X", "A"),
        {},
    ),
    "history": (
        {"system": "S", "history": [["Q0", "A0"]], "instruction": "Q", "output": "A"},
        ALPACA_OPTIONS,
        [SYSTEM, *create_conversation("Q0", "A0", "Q", "A")],
        {},
    ),
    "TRL prompt and completion": ({"prompt": CHAT[:1], "completion": CHAT[1:]}, {}, CHAT, {}),
    "an answer that looks like a list": (
        {"prompt": "Q", "completion": "[]"},
        {},
        create_conversation("Q", "[]"),
        {},
    ),
    "indented JSON text": (
        {"prompt": json.dumps(CHAT[:1], indent=1), "completion": "A"},
        {},
        CHAT,
        {},
    ),
    "OpenAI preference": (
        {"input": {"messages": CHAT[:1], "tools": TOOLS}, "preferred_output": CHAT[1:]},
        {"prompt": "input.messages", "column": "preferred_output"},
        CHAT,
        {"tools": TOOLS},
    ),
    "XTuner": (
        {"conversation": [{"system": "S", "input": "Q", "output": "A"}]},
        {},
        [SYSTEM, *CHAT],
        {},
    ),
    "torchtune": (
        {"messages": [m | {"content": [{"type": "text", "content": m["content"]}]} for m in CHAT]},
        {},
        CHAT,
        {},
    ),
    "developer": ({"messages": [SYSTEM | {"role": "developer"}, *CHAT]}, {}, [SYSTEM, *CHAT], {}),
    "refusal": (
        {"messages": [CHAT[0], {"role": "assistant", "content": None, "refusal": "A"}]},
        {},
        CHAT,
        {},
    ),
    "legacy OpenAI functions": (
        {
            "functions": [TOOLS[0]["function"]],
            "messages": [
                CHAT[0],
                {"role": "assistant", "content": "Wait.", "function_call": OPENAI_FUNCTION},
                {"role": "function", "name": "weather", "content": "R"},
                CHAT[1],
            ],
        },
        {},
        [CHAT[0], make_tool_call_message("Wait."), make_tool_result_message("R"), CHAT[1]],
        {"tools": TOOLS},
    ),
    "LLaMA-Factory tools": (
        {
            "tools": json.dumps([TOOLS[0]["function"]]),
            "conversations": [
                SHARE_GPT[0],
                {"from": "function_call", "value": json.dumps(FUNCTION)},
                {"from": "observation", "value": "R"},
                SHARE_GPT[1],
            ],
        },
        {},
        TOOL_CHAT,
        {"tools": TOOLS},
    ),
    "ms-swift parallel calls": (
        {
            "tools": [json.dumps(TOOLS[0])],
            "messages": [
                *create_conversation("Q", "Wait."),
                *[{"role": "tool_call", "content": json.dumps(FUNCTION)}] * 2,
                *({"role": "tool_response", "content": value} for value in ("R1", "R2")),
                CHAT[1],
            ],
        },
        {},
        [
            CHAT[0],
            make_tool_call_message("Wait.", call_count=2),
            make_tool_result_message("R1"),
            make_tool_result_message("R2"),
            CHAT[1],
        ],
        {"tools": TOOLS},
    ),
    "tool calls as JSON text": (
        {
            "messages": [
                CHAT[0],
                make_tool_call_message()
                | {"tool_calls": json.dumps([{"function": OPENAI_FUNCTION}])},
                make_tool_result_message("R") | {"role": "ipython"},
                CHAT[1],
            ]
        },
        {},
        TOOL_CHAT,
        {},
    ),
    "prompt only": (
        {"system": "S", "prompt": CHAT[:1], "label": False},
        {"add_generation_prompt": True},
        [SYSTEM, CHAT[0]],
        {"add_generation_prompt": True},
    ),
    "RL, prompt alone": (
        {"question": "Q", "answer": "A"},
        RL_OPTIONS | {"prompt": "question"},
        CHAT[:1],
        RL_OPTIONS,
    ),
    "RL, text answer": (
        {"question": "Q", "answer": "A"},
        RL_OPTIONS | QUESTION_ANSWER_OPTIONS,
        CHAT[:1],
        RL_OPTIONS,
    ),
    "RL, answer as messages": (
        {"question": CHAT[:1], "answer": CHAT[1:]},
        RL_OPTIONS | QUESTION_ANSWER_OPTIONS,
        CHAT[:1],
        RL_OPTIONS,
    ),
    "RL, repeated prompt": (
        {"prompt": "Q", "messages": CHAT},
        RL_OPTIONS | {"prompt": "prompt"},
        CHAT[:1],
        RL_OPTIONS,
    ),
    "RL, alpaca": (
        {"instruction": "I", "input": "X", "output": "A"},
        RL_OPTIONS | ALPACA_OPTIONS,
        create_conversation("I\nX"),
        RL_OPTIONS,
    ),
    "numbers": (
        {"instruction": "I", "input": 3, "output": -0.5},
        ALPACA_OPTIONS,
        create_conversation("I\n3", "-0.5"),
        {},
    ),
    "system_instruction": ({"system_instruction": "S", "messages": CHAT}, {}, [SYSTEM, *CHAT], {}),
    "System": ({"System": "S", "messages": CHAT}, {}, [SYSTEM, *CHAT], {}),
    "system message as the prompt": (
        {"prompt": [SYSTEM], "messages": CHAT},
        {"prompt": "prompt"},
        [SYSTEM, *CHAT],
        {},
    ),
    "chat_history": (
        {"chat_history": TWO_TURNS[:2], "prompt": "Q2", "completion": "A2"},
        {},
        TWO_TURNS,
        {},
    ),
    "available_tools": ({"available_tools": TOOLS, "messages": CHAT}, {}, CHAT, {"tools": TOOLS}),
    "NeMo": ({"mask": "User", "conversations": SHARE_GPT}, {}, CHAT, {}),
    "preformatted copy of the question": (
        {"prompt": "Question: Q\nAnswer:", "question": "Q", "answer": "A"},
        QUESTION_ANSWER_OPTIONS,
        CHAT,
        {},
    ),
    "UltraFeedback": (
        {"prompt": "Q", "chosen": CHAT, "messages": CHAT},
        {"prompt": "prompt", "column": "chosen"},
        CHAT,
        {},
    ),
    "tool result as an object": (
        {
            "messages": [
                CHAT[0],
                make_tool_call_message(),
                make_tool_result_message({"t": 1}),
                CHAT[1],
            ]
        },
        {},
        [CHAT[0], make_tool_call_message(), make_tool_result_message('{"t": 1}'), CHAT[1]],
        {},
    ),
}
for text in (
    '[{"name":"Bob","role":"engineer"}]',
    '[{"from":"Paris","to":"Rome"}]',
    json.dumps(CHAT[1:]),
):
    EQUIVALENT_ROWS[f"alpaca text {text}"] = (
        {"instruction": text, "output": text},
        ALPACA_OPTIONS,
        create_conversation(text, text),
        {},
    )
    EQUIVALENT_ROWS[f"completion text {text}"] = (
        {"prompt": "Q", "completion": text},
        {},
        create_conversation("Q", text),
        {},
    )
for name, members in {
    "LangChain": {"tool_calls": [{"name": "weather", "args": {"city": "Köln"}, "id": "1"}]},
    "Anthropic": {"tool_calls": [{"name": "weather", "input": {"city": "Köln"}}]},
    "toolCalls": {"toolCalls": [{"function": FUNCTION}]},
    "tool_call": {"tool_call": FUNCTION},
    "args in content": {
        "role": "function_call",
        "content": '{"name": "weather", "args": {"city": "Köln"}}',
    },
}.items():
    row = {"messages": [CHAT[0], {"role": "assistant", "content": ""} | members]}
    EQUIVALENT_ROWS[f"tool call, {name}"] = (row, {}, TOOL_CHAT[:2], {})


@pytest.mark.parametrize("case", EQUIVALENT_ROWS)
def test_a_row_gives_the_ids_of_its_plain_messages(tmp_path, model, case):
    row, options, messages, arguments = EQUIVALENT_ROWS[case]
    expected = load_reference(model).apply_chat_template(messages, **arguments)["input_ids"]
    assert prepare_and_encode(tmp_path, model, row, options)["input_ids"].tolist() == expected


def make_flagged_row(flags, message_index=1):
    """Return a row of four messages, with `flags` merged into the message at `message_index`."""
    messages = create_conversation("Q1", "A1", "Q2", "A2")
    messages[message_index] |= flags
    return {"messages": messages}


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        *(
            (make_flagged_row({key: value}), {}, ["A2"])
            for key, value in [
                ("train", False),
                ("training", False),
                ("weight", 0.0),
                ("loss", False),
                ("loss", "False"),
                ("loss_scale", 0),
                ("loss_weight", 0.0),
                ("loss_mask", 0),
                ("step_loss_mask", 0),
                ("masked", True),
                ("label", False),
                ("content", [{"type": "text", "text": "A1", "train": False}]),
            ]
        ),
        (make_flagged_row({"train": True, "masked": False, "weight": None}), {}, ["A1", "A2"]),
        (make_flagged_row({"train": False, "weight": 1}, message_index=0), {}, ["A1", "A2"]),
        (make_flagged_row({"loss": 0.83}), {"ignore_message_keys": ["loss"]}, ["A1", "A2"]),
        (make_flagged_row({}) | {"loss_mask": [0, 1, 0, 0]}, {}, ["A1"]),
        (
            {"history": [["Q1", "A1"]], "instruction": "Q2", "output": "A2"},
            ALPACA_OPTIONS,
            ["A1", "A2"],
        ),
        (
            {"history": [["Q1", "A1"]], "instruction": "Q2", "chosen": "A2"},
            ALPACA_OPTIONS | {"column": "chosen"},
            ["A2"],
        ),
        ({"messages": CHAT, "chat_template_kwargs": {"enable_thinking": False}}, {}, ["A"]),
        (make_flagged_row({"label": "quality:4"}), {}, ["A1", "A2"]),
        ({"chosen": TWO_TURNS, "rejected": OTHER_TWO_TURNS}, {"column": "chosen"}, ["A2"]),
        ({"chosen": TWO_TURNS, "rejected": OTHER_TWO_TURNS}, {"column": "rejected"}, ["B"]),
        ({"chosen": TWO_TURNS, "rejected": TWO_TURNS}, {"column": "chosen"}, ["A2"]),
        (
            {"chosen": TWO_TURNS, "rejected": create_conversation("Q1", "B", "Q2", "A2")},
            {"column": "chosen"},
            ["A1", "A2"],
        ),
        *(
            (
                {"prompt": prompt, "chosen": TWO_TURNS, "rejected": OTHER_TWO_TURNS},
                {"prompt": "prompt", "column": "chosen"},
                ["A2"],
            )
            for prompt in ("Q1", "Q2", TWO_TURNS[:3])
        ),
    ],
)
def test_flags_select_the_trained_turns(tmp_path, model, row, options, expected):
    sample = prepare_and_encode(tmp_path, model, row, options)
    assert decode_trained_spans(load_template(model).tokenizer, sample) == [
        f"{answer}<end>" for answer in expected
    ]
    pairs = zip(sample["input_ids"].tolist(), sample["loss_mask"].tolist(), strict=True)
    assert sample["labels"].tolist() == [id if is_trained else -100 for id, is_trained in pairs]


PARTLY_TRAINED = [{"type": "text", "text": "A", "train": value} for value in (True, False)]
INVALID_CALL = make_tool_call_message() | {
    "tool_calls": [{"function": FUNCTION | {"arguments": '{"city'}}]
}


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (make_flagged_row({"weight": 0.5}), {}, r"\[1\]\.weight: .*0\.5"),
        (make_flagged_row({"loss_scale": 2}), {}, "loss_scale: .*ignore_message_keys"),
        (make_flagged_row({"train": True}, message_index=0), {}, "train: only the assistant"),
        (make_flagged_row({"mask": True}), {}, "mask: the key mask has opposite meanings"),
        (make_flagged_row({"train_detail": [{"train": False}]}), {}, "train_detail: a part"),
        (make_flagged_row({"content": PARTLY_TRAINED}), {}, r"content\[1\]: a part"),
        (make_flagged_row({"images": ["a.png"]}, message_index=0), {}, "images: only text"),
        (make_flagged_row({"ipython": True}), {}, "ipython: "),
        (make_flagged_row({"function_calls": "f()"}), {}, 'omits the key "function_calls"'),
        (make_flagged_row(INVALID_CALL), {}, "arguments of a tool call in message 1"),
        (make_flagged_row({"role": "tool_call"}), {}, "must be JSON"),
        *(
            ({"messages": CHAT, name: value}, {}, f'"{name}" is metadata, add it to ignore_columns')
            for name, value in [
                ("images", ["a.png"]),
                ("video", "a.mp4"),
                ("image_url", "a.png"),
                ("image_path", "a.png"),
                ("mask", "Assistant"),
                ("prompt", [SYSTEM]),
                ("audios", ["a.wav"]),
                ("label", False),
                ("kto_tag", False),
                ("weight", 0.5),
                ("history", [["Q0", "A0"]]),
                ("loss_mask", [0, 1, 1]),
                ("system", 3),
                ("chat_template_kwargs", {"continue_final_message": True}),
            ]
        ),
        (
            {"instruction": "I", "input": "X", "output": "A"},
            ALPACA_OPTIONS | {"prompt": "instruction"},
            r"input: .*prompt: \[instruction, input\]",
        ),
        (
            {"instruction": "I", "context": "X", "output": "A"},
            ALPACA_OPTIONS,
            r"context: .*prompt: \[instruction, input, context\]",
        ),
        (
            {"instruction": "Is the number below under 100?", "input": "10", "output": "A"},
            ALPACA_OPTIONS | {"prompt": "instruction"},
            "input: it is not empty",
        ),
        (
            {"context": "C", "question": "Q", "answer": "A"},
            QUESTION_ANSWER_OPTIONS | {"prompt": "context"},
            r"prompt: \[context, question\]",
        ),
        (
            {"INSTRUCTION": "I", "INPUT": "X", "OUTPUT": "A"},
            {"prompt": "INSTRUCTION", "column": "OUTPUT"},
            "INPUT: it is not empty",
        ),
        (
            {"instruction": "I", "input": "X"},
            RL_OPTIONS | {"prompt": "instruction", "column": "input"},
            r"prompt: \[instruction, input\]",
        ),
        ({"task": "Q", "solution": CHAT[1:]}, {"column": "solution"}, "no user or system turn"),
        (
            {"prompt": "X", "chosen": CHAT},
            {"prompt": "prompt", "column": "chosen"},
            "must start with the assistant",
        ),
        (
            {"prompt": "Q", "chosen": json.dumps(CHAT)[:-3]},
            {"prompt": "prompt", "column": "chosen"},
            "truncated JSON",
        ),
        ({"prompt": "Q", "completion": "A", "label": 0}, {}, "undesirable"),
        ({"prompt": "Q", "completion": "A", "label": "0"}, {}, "undesirable"),
        ({"chosen": "\n\nHuman: Q\n\nAssistant: A"}, {"column": "chosen"}, "transcript"),
        (make_flagged_row({"channel": "analysis"}), {}, "channel: "),
        (
            make_flagged_row({"tool_calls": [{"name": "f", "kwargs": {"x": 1}}]}),
            {},
            "kwargs: the tool call has no arguments",
        ),
        ({"prompt": CHAT[:1], "chosen": CHAT[1:]}, {"column": "chosen"}, "set `prompt=prompt`"),
        (
            {"messages": create_conversation("Q1", "A1", "Q2"), "chosen": "A2"},
            {},
            "set `column=chosen`",
        ),
        ({"prompt": str(CHAT[:1]), "completion": "A"}, {}, "Python literal"),
        (
            {"instruction": "I", "output": "A"},
            ALPACA_OPTIONS | {"prompt": ["instruction", "inptu"]},
            '"inptu"',
        ),
    ],
)
def test_unsupported_row_data_is_reported(tmp_path, model, row, options, message):
    with pytest.raises(tokenmill.DataError, match=f"<rows>:1: .*{message}"):
        prepare_source(tmp_path, model, {"data": [row]}, options)
    with pytest.raises(tokenmill.DataError, match=message):
        load_template(model).encode(row, **options)


def test_parquet_and_csv_rows_equal_jsonl_rows(tmp_path, model):
    other_call = make_tool_call_message() | {
        "tool_calls": [{"function": FUNCTION | {"arguments": {"n": 3}}}]
    }
    rows = [
        {"messages": TOOL_CHAT, "system": "S", "chat_template_kwargs": {"persona": "P"}},
        {
            "messages": [
                CHAT[0],
                other_call,
                make_tool_result_message("R"),
                CHAT[1] | {"train": False},
            ],
            "system": None,
            "chat_template_kwargs": {"enable_thinking": False},
        },
    ]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "a.parquet")
    with (tmp_path / "a.csv").open("w", newline="") as file:
        lines = (
            [json.dumps(messages), system, json.dumps(variables)]
            for messages, system, variables in map(dict.values, rows)
        )
        csv.writer(file).writerows([list(rows[0]), *lines])

    def get_arrays(samples):
        return [(sample["input_ids"].tolist(), sample["loss_mask"].tolist()) for sample in samples]

    expected = get_arrays(map(load_template(model).encode, rows))
    assert get_arrays(map(load_template(model).encode, table.to_pylist())) == expected
    for name in ("a.parquet", "a.csv"):
        data = prepare_source(tmp_path, model, {"paths": tmp_path / name}, {})
        assert get_arrays(row["chat"] for row in data) == expected


def test_template_variables_are_per_row(tmp_path, model):
    # `ChatTemplate` detects the template's capabilities for each distinct set of variables, and
    # caches the results. 70 sets exceed the capacity of that cache.
    arguments = [{"persona": f"P{index}", "enable_thinking": index % 2 == 0} for index in range(70)]
    rows = [{"messages": CHAT, "chat_template_kwargs": variables} for variables in arguments]
    data = prepare_source(tmp_path, model, {"data": rows}, {})
    for row, variables in zip(data, arguments, strict=True):
        expected = load_reference(model).apply_chat_template(CHAT, **variables)["input_ids"]
        assert row["chat"]["input_ids"].tolist() == expected
        assert decode_trained_spans(data.tokenizer(), row["chat"]) == ["A<end>"]


def test_documents_omitted_by_template_are_rejected(tmp_path, model):
    (tmp_path / "t.jinja").write_text(TEMPLATE.replace("documents", "unused"))
    with pytest.raises(tokenmill.DataError, match="omits documents"):
        load_template(model).encode(
            {"messages": CHAT, "documents": DOCUMENTS}, template=tmp_path / "t.jinja"
        )


def test_label_stored_by_another_field_is_accepted(tmp_path, model):
    rows = [{"prompt": "Q", "completion": "A", "label": value} for value in (True, False)]
    data = prepare_source(tmp_path, model, {"data": rows}, {}, {"label": {"type": "value"}})
    assert [row["label"] for row in data] == [True, False]


@pytest.mark.parametrize("extra_columns", [{}, {"rejected": None}])
def test_preference_field_has_no_fallback_column(tmp_path, model, extra_columns):
    rows = [{"messages": CHAT, "chosen": CHAT} | extra_columns]
    fields = {"rejected": {"type": "chat", "tokenizer": model}}
    with pytest.raises(tokenmill.DataError, match=r"<rows>:1: .*rejected"):
        prepare_source(tmp_path, model, {"data": rows}, {"column": "chosen"}, fields)


def test_misspelled_tools_option_is_reported(tmp_path, model):
    rows = [{"messages": CHAT, "tools": TOOLS}]
    with pytest.raises(tokenmill.DataError, match="set `tools=tools`"):
        prepare_source(tmp_path, model, {"data": rows}, {"tools": "tool"})


def test_string_arguments_are_validated_for_a_verbatim_template(tmp_path, model):
    arguments = "call.function.arguments"
    verbatim = f"({arguments} if {arguments} is string else {arguments} | tojson)"
    (tmp_path / "t.jinja").write_text(TEMPLATE.replace(f"{arguments} | tojson", verbatim))
    template = tokenmill.ChatTemplate.from_pretrained(model, template=tmp_path / "t.jinja")

    def encode_call(text):
        calls = [{"function": {"name": "f", "arguments": text}}]
        return template.encode([CHAT[0], make_tool_call_message() | {"tool_calls": calls}])

    assert decode_trained_spans(template.tokenizer, encode_call("")) == ["<call>f{}<end>"]
    with pytest.raises(tokenmill.DataError, match="arguments of a tool call"):
        encode_call('{"x": ')


@pytest.mark.parametrize("result", [{"t": 1, "unit": "C"}, [{"t": 1}], {}])
def test_structured_tool_result_reaches_a_template_that_serializes_it(tmp_path, model, result):
    source = TEMPLATE.replace(
        "(m.content or '')", "(m.content | tojson if m.role == 'tool' else m.content)"
    )
    (tmp_path / "t.jinja").write_text(source)
    messages = [CHAT[0], make_tool_call_message(), make_tool_result_message(result), CHAT[1]]
    sample = load_template(model).encode(messages, template=tmp_path / "t.jinja")
    expected = load_reference(model).apply_chat_template(messages, chat_template=source)
    assert sample["input_ids"].tolist() == expected["input_ids"]
    assert decode_trained_spans(load_template(model).tokenizer, sample)[1:] == ["A<end>"]


def test_reasoning_omitted_from_the_last_turn_is_in_the_summary(tmp_path, model):
    rows = [{"messages": [CHAT[0], CHAT[1] | {"reasoning_content": "R"}]}]
    data = prepare_source(tmp_path, model, {"data": rows}, {})
    assert "reasoning the template omitted: 1" in run_cli("inspect", data.path).stdout.decode()
