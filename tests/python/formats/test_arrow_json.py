"""Columns of Arrow's JSON extension type are parsed as JSON values, and not read as strings."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from chats import TOOLS, create_tool_conversation, load_stock_template, prepare_chat_dataset
from support import DEMO_DIRECTORY


def make_json_array(values, storage_type=None):
    storage_type = storage_type or pa.string()
    texts = pa.array([json.dumps(value, indent=1) for value in values], storage_type)
    return pa.ExtensionArray.from_storage(pa.json_(storage_type), texts)


def make_json_list(values):
    return pa.ListArray.from_arrays([0, len(values)], make_json_array(values))


def prepare_table(directory, columns, field):
    recipe = {
        "sources": {"rows": {"data": pa.table(columns)}},
        "fields": {
            "a": {"tokenizer": DEMO_DIRECTORY} | field if field["type"] == "text" else field
        },
        "output": {"path": directory / "out"},
    }
    return tokenmill.prepare(recipe, overwrite=True)


@pytest.mark.parametrize("make_column", [make_json_list, lambda items: make_json_array([items])])
def test_json_messages_and_tools_are_parsed(tmp_path, make_column):
    messages = create_tool_conversation()
    table = pa.table({"messages": make_column(messages), "tools": make_column(TOOLS)})
    pq.write_table(table, tmp_path / "a.parquet")
    stored = prepare_chat_dataset(tmp_path, tmp_path / "a.parquet")[0]["chat"]
    expected = load_stock_template("qwen3").encode(messages, TOOLS)
    assert stored["input_ids"].tolist() == expected["input_ids"].tolist()


@pytest.mark.parametrize("storage_type", [pa.string(), pa.large_string(), pa.string_view()])
def test_nested_json_values_are_parsed(tmp_path, storage_type):
    values = [{"b": [1, None, "é\n"], "c": None}, "text", 2**70, None]
    column = pa.StructArray.from_arrays([make_json_array(values, storage_type)], ["inner"])
    data = prepare_table(tmp_path, {"a": column}, {"type": "value"})
    assert [row["a"] for row in data] == [{"inner": value} for value in values]


def test_invalid_json_is_a_bad_row(tmp_path):
    column = pa.ExtensionArray.from_storage(pa.json_(), pa.array(["1", '1, "b": 2']))
    with pytest.raises(tokenmill.DataError, match=r'row 2: the column "a": invalid JSON'):
        prepare_table(tmp_path, {"a": column}, {"type": "value"})


def test_null_is_kept_in_json_and_means_an_absent_key_in_a_struct(tmp_path):
    messages = create_tool_conversation({"city": None})
    tools_with_null_key = pa.array([[TOOLS[0] | {"strict": None}]])
    table = pa.table({"messages": make_json_list(messages), "tools": tools_with_null_key})
    pq.write_table(table, tmp_path / "a.parquet")
    stored = prepare_chat_dataset(tmp_path, tmp_path / "a.parquet")[0]["chat"]
    expected = load_stock_template("qwen3").encode(messages, TOOLS)
    assert stored["input_ids"].tolist() == expected["input_ids"].tolist()


def test_text_is_decoded_and_column_paths_index_into_json(tmp_path):
    text = 'Line "1"\né'
    columns = {"a": make_json_array([text]), "b": make_json_array([{"n": 1, "c": {"d": text}}])}
    for column in ("a", "b.c.d"):
        data = prepare_table(tmp_path, columns, {"type": "text", "column": column})
        assert data.tokenizer().decode(data[0]["a"]) == text
    for field, expected in (
        ({"column": "a", "dtype": "string"}, text),
        ({"column": "b.n", "dtype": "int32"}, 1),
        ({"column": "b.missing", "optional": True}, None),
    ):
        assert prepare_table(tmp_path, columns, {"type": "value", **field})[0]["a"] == expected
    with pytest.raises(tokenmill.DataError, match="an object"):
        prepare_table(tmp_path, columns, {"type": "text", "column": "b"})
    with pytest.raises(tokenmill.DataError, match=r"arrow\.json"):
        data.tokenizer().encode_batch_ids(columns["a"])
