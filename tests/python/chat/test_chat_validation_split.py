"""Conversations are assigned to training or validation by their prompt."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from chats import create_conversation
from support import DEMO_DIRECTORY

ROW_COUNT = 400
SYSTEM = {"role": "system", "content": "Be brief."}


def get_held_out_ids(directory, source, fields=None):
    """Prepare `source`, and return the `id` values of the rows in the validation split."""
    (template := directory / "t.jinja").write_text(
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )
    chat_fields = {
        name: {"type": "chat", "tokenizer": DEMO_DIRECTORY, "template": template, **options}
        for name, options in (fields or {"chat": {}}).items()
    }
    recipe = {
        "sources": {"rows": source},
        "fields": chat_fields | {"id": {"type": "value"}},
        "validation": {"fraction": 0.2},
        "output": {"path": directory / "out"},
    }
    data = tokenmill.prepare(recipe, overwrite=True, threads=1)
    assert len(data) + len(data.validation) == ROW_COUNT
    return {row["id"] for row in data.validation}


def make_source(make_row):
    return {"data": [{"id": index, **make_row(index)} for index in range(ROW_COUNT)]}


def assert_near_validation_fraction(ids):
    """Assert that `ids` holds about 20% of the rows, which is the validation fraction."""
    assert 0.13 * ROW_COUNT < len(ids) < 0.27 * ROW_COUNT


def test_prompt_has_same_split_in_every_row_format(tmp_path):
    expected = get_held_out_ids(
        tmp_path,
        make_source(lambda index: {"prompt": f"Q{index}", "completion": "ABCD"[index % 4]}),
        {"chat": {"prompt": "prompt", "column": "completion"}},
    )
    assert_near_validation_fraction(expected)
    assert {index % 4 for index in expected} == {0, 1, 2, 3}
    for make_row, fields in (
        (lambda index: {"messages": create_conversation(f"Q{index}", "Another answer")}, None),
        (
            lambda index: {"prompt": f"Q{index}", "chosen": "Yes", "rejected": "No"},
            {side: {"prompt": "prompt"} for side in ("chosen", "rejected")},
        ),
        (
            lambda index: {
                side: create_conversation(f"Q{index}", side) for side in ("chosen", "rejected")
            },
            {"rejected": {}, "chosen": {}},
        ),
        (
            lambda index: {"prompt": create_conversation(f"Q{index}")},
            {"prompt": {"add_generation_prompt": True}},
        ),
    ):
        assert get_held_out_ids(tmp_path, make_source(make_row), fields) == expected


@pytest.mark.parametrize(
    "make_messages",
    [
        lambda number, answer: [SYSTEM, *create_conversation("Hi", answer, f"Q{number}", answer)],
        lambda number, answer: [
            SYSTEM | {"content": f"Task {number}"},
            *create_conversation("Begin", answer),
        ],
    ],
    ids=["shared greeting", "task in the system prompt"],
)
def test_split_is_independent_of_shared_turns_and_answers(tmp_path, make_messages):
    source = make_source(lambda index: {"messages": make_messages(index // 2, f"A{index}")})
    held_out = get_held_out_ids(tmp_path, source)
    assert_near_validation_fraction(held_out)
    # Rows 2n and 2n + 1 differ only in their answers, so both must be in the same split.
    assert {index ^ 1 for index in held_out} == held_out


def test_split_is_independent_of_file_format_and_representation(tmp_path):
    def make_messages(index):
        messages = [SYSTEM, *create_conversation(f"Où {index}?", "A")]
        messages[2] |= {"weight": 1} if index % 2 else {}
        return messages

    def make_share_gpt_row(index):
        turns = [{"from": "human", "value": f"Où {index}?\n"}, {"from": "gpt", "value": "A"}]
        return {"system": SYSTEM["content"], "conversations": turns}

    source = make_source(lambda index: {"messages": make_messages(index)})
    expected = get_held_out_ids(tmp_path, source)
    assert_near_validation_fraction(expected)
    pq.write_table(pa.Table.from_pylist(source["data"]), tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps(source["data"], sort_keys=True, indent=2))
    for other in ({"paths": tmp_path / "a.parquet"}, {"paths": tmp_path / "a.json"}):
        assert get_held_out_ids(tmp_path, other) == expected
    assert get_held_out_ids(tmp_path, make_source(make_share_gpt_row)) == expected
