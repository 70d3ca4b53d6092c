"""Conversations and prompts, from files to batches."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from chats import (
    TOOLS,
    create_conversation,
    create_tool_conversation,
    decode_trained_spans,
    load_stock_template,
    prepare_chat_dataset,
)
from support import get_data_path, read_directory_files, run_cli
from tokenmill import Loader


def get_input_ids(data, field="chat"):
    return [row[field]["input_ids"].tolist() for row in data]


def test_all_row_formats_produce_same_ids(tmp_path):
    expected = [
        load_stock_template("llama3").encode(create_conversation("Q", "A"))["input_ids"].tolist()
    ]
    share_gpt = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]
    column_options = {"prompt": "prompt", "column": "completion"}
    for row, options in (
        ({"conversations": share_gpt}, {}),
        ({"messages": create_conversation([{"type": "text", "text": "Q"}], "A")}, {}),
        ({"chat": json.dumps(create_conversation("Q", "A"))}, {}),
        ({"prompt": "Q", "completion": "A"}, column_options),
        (
            {"prompt": create_conversation("Q"), "completion": create_conversation("Q", "A")[1:]},
            column_options,
        ),
    ):
        assert (
            get_input_ids(prepare_chat_dataset(tmp_path, [row], "llama3", {"chat": options}))
            == expected
        )
    with pytest.raises(tokenmill.DataError, match=r"rows\.jsonl:2: no column"):
        prepare_chat_dataset(
            tmp_path, [{"messages": create_conversation("Q", "A")}, {"text": "Q"}], "llama3"
        )


def test_preference_pairs_train_on_their_completions(tmp_path):
    row = {"prompt": create_conversation("Q1", "A1", "Q2"), "chosen": "Good", "rejected": "Not so"}
    data = prepare_chat_dataset(
        tmp_path, [row], "llama3", {side: {"prompt": "prompt"} for side in ("chosen", "rejected")}
    )
    batch = next(iter(loader := Loader(data)))
    loader.spec.validate(batch, exact_match=True)
    for key, text in (("labels", "Good"), ("rejected_labels", "Not so")):
        assert (
            data.tokenizer().decode(batch[key][batch[key] != -100], skip_special_tokens=False)
            == text + "<|eot_id|>"
        )


def test_arrow_null_struct_fields_are_not_rendered(tmp_path):
    rows = [
        {"messages": create_tool_conversation(arguments), "tools": TOOLS}
        for arguments in ({"city": "Oslo"}, {"n": 3})
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert get_input_ids(prepare_chat_dataset(tmp_path, tmp_path / "a.parquet")) == get_input_ids(
        prepare_chat_dataset(tmp_path, rows)
    )
    data = prepare_chat_dataset(
        tmp_path, [{"messages": create_tool_conversation({"z": None, "a": 1.0})}]
    )
    assert '{"z": null, "a": 1.0}' in decode_trained_spans(data.tokenizer(), data[0]["chat"])[0]


def test_stop_token_is_trained_even_when_it_is_pad_token(tmp_path):
    (tmp_path / "t.jinja").write_text(
        "{% for m in messages if m.role == 'assistant' %}"
        "{% generation %}{{ m.content }}<|endoftext|>{% endgeneration %}{% endfor %}"
    )
    data = prepare_chat_dataset(
        tmp_path,
        [{"messages": create_conversation("", "Hi")[1:]}],
        "gpt2",
        {"chat": {"template": tmp_path / "t.jinja"}},
    )
    # In GPT-2, 50256 is the stop token `<|endoftext|>`, and 17250 is "Hi".
    batch = next(iter(Loader(data, length=3, packing="pad", pad_id=50256)))
    assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == (
        [[17250, 50256, 50256]],
        [[17250, 50256, -100]],
    )


def test_token_ids_of_a_message_are_stored_without_reencoding(tmp_path):
    (tmp_path / "t.jinja").write_text(
        "{% for m in messages %}{{ m.role }}:\n{{ m.content }}<|endoftext|>{% endfor %}"
    )
    rows = [
        {
            "messages": [
                *create_conversation("Q"),
                {"role": "assistant", "token_ids": [2978, 5439, 50256]},
            ]
        }
    ]
    data = prepare_chat_dataset(
        tmp_path, rows, "gpt2", {"chat": {"template": tmp_path / "t.jinja"}}
    )
    sample, tokenizer = data[0]["chat"], data.tokenizer()
    assert sample["input_ids"][sample["loss_mask"]].tolist() == [2978, 5439, 50256]
    # Encoding the text of these two tokens would give a different, single token.
    assert tokenizer.encode(tokenizer.decode([2978, 5439])).ids == [31373]


def test_conversations_are_never_split(tmp_path):
    data = prepare_chat_dataset(
        tmp_path,
        [{"messages": create_conversation("Q", "A" + " a" * size)} for size in (40, 1, 0)],
        "llama3",
    )
    with pytest.warns(UserWarning, match="1 conversation"):
        loader = Loader(data, length=32)
    (batch,) = loader
    assert batch["input_ids"][0, :27].tolist() == get_input_ids(data)[1] + get_input_ids(data)[2]
    assert (
        data.tokenizer().decode(batch["labels"][batch["labels"] != -100], skip_special_tokens=False)
        == "A a<|eot_id|>A<|eot_id|>"
    )
    assert loader.report()["sources"][0]["dropped_rows"] == 1
    with pytest.raises(tokenmill.UsageError, match="never split"):
        Loader(data, length=32, overlong="split")
    data.export("parquet", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["labels"][2].as_py() == [-100] * 11 + [32, 128009]
    with pytest.raises(tokenmill.UsageError, match="loss mask"):
        data.export("llmc", tmp_path / "a.bin")


def test_prompt_batches_match_verl_format(tmp_path):
    rows = [
        {"prompt": create_conversation("Q" + " q" * size), "reward_model": {"ground_truth": size}}
        for size in (0, 30, 2)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    options = {"add_generation_prompt": True, "max_length": 16, "truncation": "drop"}
    data = prepare_chat_dataset(
        tmp_path,
        tmp_path / "a.parquet",
        fields={"prompt": options, "reward_model": {"type": "value"}},
    )
    assert data.manifest["rows"]["dropped"] == {"overlong": 1}
    batch = next(iter(Loader(data, length=16, batch_size=2, padding_side="left", shuffle=False)))
    text = "<|endoftext|>" * 7 + "<|im_start|>user\nQ<|im_end|>\n<|im_start|>assistant\n"
    assert data.tokenizer().decode(batch["input_ids"][0], skip_special_tokens=False) == text
    assert batch["attention_mask"][0].tolist() == [0] * 7 + [1] * 9
    assert batch["position_ids"][0].tolist() == [0] * 7 + list(range(9))
    assert ("labels" in batch, batch["reward_model"]) == (
        False,
        [{"ground_truth": 0}, {"ground_truth": 2}],
    )
    with pytest.raises(tokenmill.UsageError, match="has only prompts"):
        data.export("parquet", tmp_path / "packed.parquet", pack=16)
    with pytest.raises(tokenmill.DataError, match=r":1: the template failed.*alternate"):
        prepare_chat_dataset(
            tmp_path, [{"prompt": create_conversation("Q") * 2}], "gemma3", {"prompt": options}
        )


def test_output_is_independent_of_process_count(tmp_path):
    for threads in (1, 3):
        prepare_chat_dataset(
            tmp_path / str(threads),
            get_data_path("corpora/chat.jsonl"),
            threads=threads,
            validation={"fraction": 0.1},
        )
    assert read_directory_files(tmp_path / "1/out") == read_directory_files(tmp_path / "3/out")
    assert 40 < len(tokenmill.Dataset(tmp_path / "1/out").validation) < 110


def test_inspect_highlights_trained_tokens(tmp_path):
    data = prepare_chat_dataset(
        tmp_path, [{"messages": create_conversation("Q", "<b>A")}], "gemma3"
    )
    stdout = run_cli(
        "inspect", data.path, "--row", 0, "--html", tmp_path / "a.html"
    ).stdout.decode()
    assert "model\n⟦<b>A<end_of_turn>⟧\n" in stdout
    page = (tmp_path / "a.html").read_text()
    assert '<span class="untrained" title="2">&lt;bos&gt;</span>' in page
    assert '<span title="106">&lt;end_of_turn&gt;</span>' in page
    assert "3 trained on" in run_cli("inspect", data.path).stdout.decode()
    run_cli("verify", data.path)
