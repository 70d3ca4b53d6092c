"""Numbered datasets: each id is unique, and so identifies its document and its position."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tokenmill

PAD_ID = 2**31 - 1


def prepare_numbered_dataset(directory, lengths, first_id=1, shard_size=1024):
    """Return a dataset whose documents have `lengths`, and consecutive ids from `first_id`."""
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    ids = np.arange(first_id, first_id + offsets[-1], dtype=np.int32)
    directory.mkdir(exist_ok=True)
    table = pa.table({"ids": pa.ListArray.from_arrays(offsets, ids)})
    pq.write_table(table, directory / "a.parquet", row_group_size=max(len(lengths) // 16, 8))
    return tokenmill.prepare(
        {
            "sources": {"rows": {"paths": directory / "a.parquet"}},
            "fields": {"ids": {"type": "value", "dtype": "int32", "list": True}},
            "output": {"path": directory / "out", "shard_size": shard_size},
        }
    )


def get_ids(batch):
    ids = batch["input_ids"].ravel()
    return ids[ids != PAD_ID]


def collect_ids(batches):
    return [id for batch in batches for id in get_ids(batch).tolist()]


def create_rank_loaders(data, world_size, state=None, **options):
    loaders = [
        tokenmill.Loader(data, rank=rank, world_size=world_size, pad_id=PAD_ID, **options)
        for rank in range(world_size)
    ]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    return loaders
