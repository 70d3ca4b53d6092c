"""Shared helpers for the chat tests."""

import functools
import itertools
import json

import tokenmill
from support import get_data_path

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": "Today's weather",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string", "description": "Where"}},
                "required": ["city"],
            },
        },
    }
]


def create_conversation(*contents):
    """Return one message for each of `contents`, alternating between the user and the assistant."""
    roles = itertools.cycle(("user", "assistant"))
    return [
        {"role": role, "content": content} for role, content in zip(roles, contents, strict=False)
    ]


def create_tool_conversation(arguments=None):
    function = {"name": "weather", "arguments": arguments or {"city": "Oslo"}}
    return [
        {"role": "user", "content": "Q1"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"type": "function", "id": "call00001", "function": function}],
        },
        {"role": "tool", "name": "weather", "tool_call_id": "call00001", "content": "R1"},
        {"role": "assistant", "content": "A2"},
    ]


def get_model_directory(name):
    return get_data_path(f"tokenizers/{name}")


@functools.cache
def load_stock_template(name):
    """Return the unmodified chat template of the test model `name`."""
    return tokenmill.ChatTemplate.from_pretrained(get_model_directory(name))


def decode_trained_spans(tokenizer, sample):
    """Return the text of each run of tokens whose loss mask is set."""
    pairs = zip(sample["input_ids"].tolist(), sample["loss_mask"].tolist(), strict=True)
    runs = itertools.groupby(pairs, lambda pair: pair[1])
    return [
        tokenizer.decode([id for id, _ in run], skip_special_tokens=False)
        for is_trained, run in runs
        if is_trained
    ]


def prepare_chat_dataset(
    directory, rows, name="qwen3", fields=None, threads=None, **recipe_overrides
):
    """Prepare `rows`, a list of rows or an input path, with the tokenizer of the model `name`.

    `fields` maps field names to their options. A field with no `type` is a chat field.
    """
    path = rows
    if isinstance(rows, list):
        (path := directory / "rows.jsonl").write_text(
            "".join(json.dumps(row) + "\n" for row in rows)
        )
    recipe = {
        "sources": {"rows": {"paths": path}},
        "fields": {
            key: {"type": "chat", "tokenizer": get_model_directory(name)} | options
            if "type" not in options
            else options
            for key, options in (fields or {"chat": {}}).items()
        },
        "output": {"path": directory / "out"},
    }
    return tokenmill.prepare(recipe | recipe_overrides, overwrite=True, threads=threads)
