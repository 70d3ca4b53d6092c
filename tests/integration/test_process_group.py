"""The loader under torch.distributed."""

from pathlib import Path

import tokenmill
from support import DEMO_DIRECTORY, prepare, run_consumer


def test_rank_and_world_size_default_to_the_process_group(tmp_path):
    data = prepare(tmp_path / "out", DEMO_DIRECTORY / "corpus.jsonl")
    script = Path(__file__).parent / "scripts/process_group.py"
    results = run_consumer(script, data.path, tmp_path / "store")
    all_batches = [batch["input_ids"].tolist() for batch in tokenmill.Loader(data, 16, 2)]
    assert results[0]["default"] != results[1]["default"]
    for result in results:
        assert result["default"] == result["explicit"]
        assert result["unsharded"] == all_batches
        assert "create it after init_process_group" in result["early_error"]
