import pytest
from support import (
    compute_prepared_ids,
    get_tokenizer_path,
    load_corpus,
    prepare,
    run_consumer,
    write_jsonl,
)

READ_SCRIPT = """
import json, sys
from megatron.core.datasets.indexed_dataset import IndexedDataset

documents = []
for prefix in sys.argv[1:]:
    data = IndexedDataset(prefix)
    assert data.document_indices.tolist() == list(range(len(data) + 1))
    documents += [data[row].tolist() for row in range(len(data))]
print(json.dumps(documents))
"""


@pytest.mark.parametrize(("name", "eos"), [("gpt2", 50256), ("llama3", 128001)])
def test_megatron_reads_the_shards(name, eos, tmp_path):
    documents = load_corpus("multilingual")
    rows = write_jsonl(tmp_path / "rows.jsonl", documents)
    data = prepare(tmp_path / "out", rows, tokenizer=get_tokenizer_path(name), shard_size=500_000)
    prefixes = [path.with_suffix("") for path in sorted(tmp_path.glob("out/*.idx"))]
    assert len(prefixes) > 1
    assert run_consumer(READ_SCRIPT, *prefixes) == compute_prepared_ids(name, documents, eos)
    data.export("megatron", tmp_path / "merged")
    assert run_consumer(READ_SCRIPT, tmp_path / "merged") == compute_prepared_ids(
        name, documents, eos
    )
