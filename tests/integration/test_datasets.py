"""datatrove and Hugging Face `datasets` as readers of exports, and `datasets` as an input."""

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    get_tokenizer_path,
    load_corpus,
    prepare,
    read_stored_ids,
    read_stored_texts,
    run_consumer,
    write_jsonl,
)

DATATROVE_SCRIPT = """
import json, sys
from datatrove.pipeline.tokens.merger import get_data_reader, load_doc_ends
from datatrove.utils.dataset import DatatroveFolderDataset
import humanize, numpy

directory, width = sys.argv[1], int(sys.argv[2])
ends = load_doc_ends(open(f"{directory}/text.ds.index", "rb"))
rows = get_data_reader(open(f"{directory}/text.ds", "rb"), ends, width)
windows = DatatroveFolderDataset(directory, seq_len=99, token_size=width)
print(json.dumps({
    "rows": [numpy.frombuffer(row, f"<u{width}").tolist() for row in rows],
    "windows": [windows[index]["input_ids"].tolist() for index in range(len(windows))],
    "count": humanize.metric(int(ends[-1]), unit="T"),
}))
"""
LOAD_SCRIPT = """
import json, sys
import datasets

kind, path, cache = sys.argv[1:]
print(json.dumps(datasets.load_dataset(kind, data_files=path, cache_dir=cache)["train"].to_dict()))
"""
PREPARE_SCRIPT = """
import sys
import datasets, tokenmill

directory, tokenizer = sys.argv[1:]
all_rows = datasets.Dataset.from_dict(
    {"text": [f"sack {n}" for n in range(3000)], "n": range(3000)}
)
odd_rows = all_rows.filter(lambda row: row["n"] % 2).sort("n", reverse=True)
odd_rows.save_to_disk(f"{directory}/saved")
for name, source in {
    "table": {"data": odd_rows},
    "stream": {"data": odd_rows.to_iterable_dataset()},
    "files": {"paths": f"{directory}/saved"},
}.items():
    tokenmill.prepare({
        "sources": {"rows": source},
        "fields": {"text": {"type": "text", "tokenizer": tokenizer}},
        "output": {"path": f"{directory}/{name}"},
    })
print("null")
"""


@pytest.fixture(params=[("gpt2", 2), ("llama3", 4)])
def dataset_and_width(request, tmp_path):
    """Return a dataset, and the width of its token ids in bytes."""
    rows = write_jsonl(tmp_path / "rows.jsonl", load_corpus("multilingual"))
    return prepare(
        tmp_path / "out", rows, tokenizer=get_tokenizer_path(request.param[0]), shard_size=500_000
    ), request.param[1]


def test_datatrove_reads_the_export(dataset_and_width, tmp_path):
    data, width = dataset_and_width
    data.export("datatrove", tmp_path / "ds")
    result = run_consumer(DATATROVE_SCRIPT, tmp_path / "ds", width)
    ids = [id for row in read_stored_ids(data) for id in row]
    assert result["rows"] == read_stored_ids(data)
    assert result["windows"] == [
        ids[offset : offset + 100] for offset in range(0, len(ids) - 99, 100)
    ]
    assert (tmp_path / "ds/text.ds.metadata").read_text().split("\n")[2] == result["count"]


def test_datasets_reads_the_exports(dataset_and_width, tmp_path):
    data, _ = dataset_and_width
    data.export("parquet", tmp_path / "a.parquet")
    data.export("jsonl", tmp_path / "a.jsonl")
    assert run_consumer(LOAD_SCRIPT, "parquet", tmp_path / "a.parquet", tmp_path / "cache") == {
        "input_ids": read_stored_ids(data)
    }
    assert run_consumer(LOAD_SCRIPT, "json", tmp_path / "a.jsonl", tmp_path / "cache") == {
        "text": load_corpus("multilingual")
    }


def test_filtered_and_sorted_dataset_is_accepted_as_input(tmp_path):
    run_consumer(PREPARE_SCRIPT, tmp_path, DEMO_DIRECTORY)
    for name in ("table", "stream", "files"):
        assert read_stored_texts(tokenmill.Dataset(tmp_path / name)) == [
            f"sack {n}" for n in range(2999, 0, -2)
        ]
