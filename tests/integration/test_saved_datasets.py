"""Input directories written by Hugging Face `datasets`."""

import pytest
import tokenmill
from support import prepare, read_stored_texts, run_consumer

SAVE_SCRIPT = """
import json, sys
import datasets

root = sys.argv[1]
rows = datasets.Dataset.from_dict({"text": ["a", "b", "c"]})
rows.save_to_disk(f"{root}/saved", num_shards=3)
rows.save_to_disk(f"{root}/saved", num_shards=2)
loaded = datasets.load_from_disk(f"{root}/saved")
loaded.map(lambda row: {"text": row["text"] * 2})
loaded.shuffle(seed=0).filter(lambda row: row["text"] != "a")
datasets.DatasetDict(train=rows, test=rows).save_to_disk(f"{root}/dict")
print(json.dumps(list(datasets.load_from_disk(f"{root}/saved")["text"])))
"""


def test_saved_dataset_rows_match_load_from_disk(tmp_path):
    expected = run_consumer(SAVE_SCRIPT, tmp_path)
    assert list(tmp_path.glob("saved/cache-*.arrow"))
    for pattern in "saved", "saved/*.arrow", "dict/train":
        data = prepare(tmp_path / "out", tmp_path / pattern, overwrite=True)
        assert (read_stored_texts(data), data.manifest["passed_over"]) == (expected, [])
    with pytest.raises(tokenmill.DataError, match=r"dict/train, .*dict/test"):
        prepare(tmp_path / "out", tmp_path / "dict", overwrite=True)
