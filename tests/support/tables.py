"""Shared helpers for the table tests."""

import json
import math
from pathlib import Path

import numpy as np
from tokenmill.records import Instance, SparseVector, read_table


def load_record_cases(operation):
    all_cases = json.loads((Path(__file__).parents[1] / "cases/records.json").read_text())
    return [case for case in all_cases if case["op"] == operation]


class FateVector:
    """Mimics FATE's sparse vector, which accepts any index."""

    def __init__(self, entries, shape):
        self.sparse_vec, self.shape = dict(entries), shape


def deserialize_case_value(value):
    """Convert the JSON `value` of a test case to Python objects."""
    if isinstance(value, list):
        return [deserialize_case_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$instance" in value:
        return Instance(
            **{key: deserialize_case_value(item) for key, item in value["$instance"].items()}
        )
    if "$dense" in value:
        return np.array(deserialize_case_value(value["$dense"]), value["dtype"])
    return (
        FateVector(deserialize_case_value(value["$sparse"]), value["size"])
        if "$sparse" in value
        else float(value["$float"])
    )


def serialize_case_value(value):
    """Convert `value` to the JSON form of a test case."""
    if isinstance(value, list | tuple):
        return [serialize_case_value(item) for item in value]
    if isinstance(value, Instance):
        return {
            "$instance": {
                key: serialize_case_value(item)
                for key, item in vars(value).items()
                if item is not None
            }
        }
    if isinstance(value, np.ndarray):
        return {"$dense": serialize_case_value(value.tolist()), "dtype": value.dtype.name}
    if isinstance(value, SparseVector):
        return {"$sparse": serialize_case_value(list(value.get_all_data())), "size": value.shape}
    return (
        {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value
    )


def read_csv_text(directory, text, **options):
    (path := directory / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)
