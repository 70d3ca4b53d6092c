"""The stock chat templates that TRL ships, and TRL's trainer on encoded conversations."""

import collections
import datetime
import functools
import json
import re
from pathlib import Path

import pytest
import tokenizers
import tokenmill
import transformers
from chats import (
    TOOLS,
    create_conversation,
    create_tool_conversation,
    decode_trained_spans,
    get_model_directory,
)
from support import DEMO_DIRECTORY, run_consumer

# These templates accept images, so they require content as a list of parts.
MULTIMODAL_TEMPLATES = ("idefics", "llava", "smolvlm")
# Matches a question (Q1), a tool result (R1), a system message (S1), or a user header.
NON_ASSISTANT_PATTERN = r"[QRS]\d|(?<!to=)user|INST\]"
TAG_PATTERN = re.compile(r"<\|?/?[^\s<>{}'\"=%+]+>|\[/?[A-Z_]+\]")


@pytest.fixture(scope="module")
def template_directory():
    result = run_consumer(
        "import importlib.util, json; print(json.dumps(importlib.util.find_spec('trl').origin))"
    )
    return Path(result).parent / "chat_templates"


def load_template_with_tags(directory, path):
    """Load the template at `path` with the demo tokenizer, extended with the template's tags."""
    tokenizer = tokenizers.Tokenizer.from_file(str(DEMO_DIRECTORY / "tokenizer.json"))
    tokenizer.add_tokens(sorted({"<s>", "</s>", *TAG_PATTERN.findall(path.read_text())}))
    tokenizer.save(str(directory / "tokenizer.json"))
    (directory / "tokenizer_config.json").write_text(
        json.dumps({"bos_token": "<s>", "eos_token": "</s>"})
    )
    return tokenmill.ChatTemplate.from_pretrained(directory, template=path)


def classify_mask(template, messages, answers, **options):
    """Return "right", "refused" if encoding fails, or else the incorrect trained spans.

    A mask is correct if each answer has one span, which ends with a tag and contains no text of
    another role.
    """
    try:
        spans = decode_trained_spans(template.tokenizer, template.encode(messages, **options))
    except tokenmill.DataError:
        return "refused"
    is_correct = len(spans) == len(answers) and all(
        answer in span and span.endswith((">", "]")) and not re.search(NON_ASSISTANT_PATTERN, span)
        for answer, span in zip(answers, spans, strict=True)
    )
    return "right" if is_correct else spans


def test_no_stock_template_produces_an_incorrect_mask(template_directory, tmp_path):
    text_verdicts, tool_verdicts = {}, {}
    for path in sorted(template_directory.glob("*.jinja")):
        if path.stem.endswith("_training") or path.stem.startswith(MULTIMODAL_TEMPLATES):
            continue
        template = load_template_with_tags(tmp_path, path)
        text_verdicts[path.stem] = classify_mask(
            template, create_conversation("Q1", "A1", "Q2", "A2"), ["A1", "A2"]
        )
        tool_verdicts[path.stem] = classify_mask(
            template, create_tool_conversation(), ["Oslo", "A2"], tools=TOOLS
        )
    for verdicts in (text_verdicts, tool_verdicts):
        print(list(verdicts.values()).count("right"), "right of", len(verdicts))
        print("refused:", *(name for name, status in verdicts.items() if status == "refused"))
    for verdicts in (text_verdicts, tool_verdicts):
        assert {
            name: status for name, status in verdicts.items() if status not in ("right", "refused")
        } == {}
        assert list(verdicts.values()).count("right") > len(verdicts) / 2


@pytest.mark.parametrize(
    ("model_name", "template_name", "expected"),
    [
        (
            "llama3",
            "llama3_1",
            ['{"name": "weather", "parameters": {"city": "Oslo"}}<|eot_id|>', "A2<|eot_id|>"],
        ),
        (
            "gptoss",
            "gptoss",
            [
                " to=functions.weather<|channel|>commentary json"
                '<|message|>{"city": "Oslo"}<|call|>',
                "<|channel|>final<|message|>A2<|return|>",
            ],
        ),
    ],
)
def test_tool_call_masks_with_real_tokenizers(
    template_directory, model_name, template_name, expected
):
    template = tokenmill.ChatTemplate.from_pretrained(
        get_model_directory(model_name), template=template_directory / f"{template_name}.jinja"
    )
    assert (
        decode_trained_spans(template.tokenizer, template.encode(create_tool_conversation(), TOOLS))
        == expected
    )


def render_reference(tokenizer, path, messages, **options):
    """Return transformers' text with the date that tokenmill pins, or None if it fails."""
    source = re.sub(
        r"""strftime_now\(["'](.*?)["']\)""",
        lambda match: repr(datetime.date(2025, 1, 1).strftime(match[1])),
        path.read_text(),
    )
    try:
        return tokenizer.apply_chat_template(
            messages, chat_template=source, tokenize=False, **options
        )
    except Exception:  # A template can fail as any Python expression can.
        return None


def render_actual(template, messages, **options):
    try:
        ids = template.encode(messages, **options)["input_ids"]
    except tokenmill.DataError:
        return None
    return template.tokenizer.decode(ids, skip_special_tokens=False)


def split_into_parts(message):
    texts = (message["content"] + " one ", " two")
    return message | {"content": [{"type": "text", "text": text} for text in texts]}


def join_parts(message):
    return message | {"content": "".join(part["text"] for part in message["content"])}


def test_message_forms_are_normalized_for_each_stock_template(template_directory, tmp_path):
    reference = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(DEMO_DIRECTORY / "tokenizer.json"), bos_token="<s>", eos_token="</s>"
    )
    compared_template_counts = collections.Counter()
    for path in sorted(template_directory.glob("*.jinja")):
        # Later versions of a template repeat its handling of these forms.
        if re.search(r"_training|_v\d+$", path.stem):
            continue
        template = load_template_with_tags(tmp_path, path)
        render_expected = functools.partial(render_reference, reference, path)

        tool_conversations = (
            create_tool_conversation({"city": "Köln"})[:2],
            create_tool_conversation('{"city": "Köln"}')[:2],
        )
        from_object, from_string = (
            render_actual(template, chat, tools=TOOLS) for chat in tool_conversations
        )
        assert from_object == from_string, path.stem
        if from_string is not None:
            assert '\\"city\\"' not in from_string, path.stem
            assert "{'city'" not in from_string, path.stem
            # Use the first reference rendering that contains the tool call. DeepSeek-R1's
            # template gives none, because it renders a call only if the content is null.
            candidates = (render_expected(chat, tools=TOOLS) or "" for chat in tool_conversations)
            if expected := next((text for text in candidates if "Köln" in text), None):
                compared_template_counts["arguments"] += 1
                assert from_string == expected, path.stem

        parts = [split_into_parts(message) for message in create_conversation("Q1", "A1")]
        expected = render_expected(parts)
        if expected is None or expected.count("two") < 2 or re.search("['\"]text['\"]", expected):
            expected = render_expected([join_parts(message) for message in parts])
        actual = render_actual(template, parts)
        if actual is not None and not path.stem.startswith("llava"):
            compared_template_counts["parts"] += 1
            assert actual == expected, path.stem

        system, developer = (
            [{"role": role, "content": "S1"}, *create_conversation("Q1", "A1")]
            for role in ("system", "developer")
        )
        if render_actual(template, system) is not None and not path.stem.startswith(
            MULTIMODAL_TEMPLATES
        ):
            compared_template_counts["developer"] += 1
            expected = render_expected(system)
            assert render_actual(template, developer) == expected, path.stem
    print(compared_template_counts)
    assert min(compared_template_counts[form] for form in ("arguments", "parts", "developer")) > 25


def test_rows_mapped_by_datasets_train_only_their_answers_in_trl(tmp_path):
    rows = [
        {"messages": create_tool_conversation({"city": "Oslo"}), "tools": TOOLS, "system": "S"},
        {"messages": create_tool_conversation({"days": 3}), "tools": TOOLS, "system": None},
    ]
    rows[1]["messages"][3]["train"] = False
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    script = Path(__file__).parent / "scripts/trl_mapped_rows.py"
    result = run_consumer(script, tmp_path / "rows.jsonl", get_model_directory("qwen3"), tmp_path)

    reference = transformers.AutoTokenizer.from_pretrained(get_model_directory("qwen3"))
    conversations = [{"role": "system", "content": "S"}, *rows[0]["messages"]], rows[1]["messages"]
    expected = [
        reference.apply_chat_template(chat, tools=TOOLS)["input_ids"] for chat in conversations
    ]
    assert "Json" in result["features"]
    assert result["json"] == result["structs"] == {"mapped": expected, "prepared": expected}
    call = '<tool_call>\n{"name": "weather", "arguments": %s}\n</tool_call><|im_end|>'
    assert result["trained"] == [
        call % '{"city": "Oslo"}' + "<think>\n\n</think>\n\nA2<|im_end|>",
        call % '{"days": 3}',
    ]
    assert result["steps"] == 1
