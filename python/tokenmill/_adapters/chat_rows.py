"""Serializes the cells of a dataset's row for `ChatTemplate`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tokenmill._util.json_conversion import to_json_compatible
from tokenmill.errors import DataError, UsageError

_MISSING = object()


def is_message(mapping: Mapping[str, Any]) -> bool:
    """Return whether `mapping` is a single message, and not a row."""
    return ("role" in mapping and "content" in mapping) or (
        "from" in mapping and "value" in mapping
    )


def _find_cell(row: Any, name: str) -> Any:
    """Return the cell `name` of `row`, or `_MISSING`.

    For a name "a.b", try `row["a.b"]` first, and then `row["a"]["b"]`.
    """
    if not isinstance(row, Mapping):
        return _MISSING
    if name in row:
        return row[name]
    outer, dot, inner = name.partition(".")
    return _find_cell(row[outer], inner) if dot and outer in row else _MISSING


def _remove_added_nulls(value: Any, feature: Any) -> Any:
    """Return `value` without the null members that Arrow adds to fill a struct.

    `feature` is the `datasets` column type of `value`. A null in a `Json` feature is data, and is
    kept.
    """
    if isinstance(feature, Mapping) and isinstance(value, Mapping):
        return {
            key: _remove_added_nulls(member, feature.get(key))
            for key, member in value.items()
            if member is not None
        }
    if hasattr(feature, "feature") and isinstance(value, list):
        return [_remove_added_nulls(item, feature.feature) for item in value]
    return value


def _has_added_nulls(cell: Any) -> bool:
    """Return whether a user message has a null `tool_calls`, which only Arrow structs produce."""
    return isinstance(cell, list) and any(
        isinstance(item, Mapping)
        and item.get("role") == "user"
        and item.get("tool_calls", 0) is None
        for item in cell
    )


def _convert_value(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "isoformat") else to_json_compatible(value)


def _dump_cell(name: str, cell: Any) -> str:
    try:
        return json.dumps(cell, default=_convert_value)
    except UsageError:
        raise DataError(
            f"{name}: only text can be encoded, but this cell contains an object such as an image;"
            f' if the column "{name}" is metadata, add it to ignore_columns'
        ) from None


def dump_cells(row: Mapping[str, Any], names: Iterable[str]) -> tuple[dict[str, str], bool]:
    """Return the JSON text of each cell in `names`, and whether Arrow may have added nulls."""
    cells = {name: cell for name in names if (cell := _find_cell(row, name)) is not _MISSING}
    # The rows that `datasets.Dataset.map` passes know their column types.
    features = getattr(getattr(row, "formatter", None), "features", None)
    if features is not None:
        cells = {
            name: _remove_added_nulls(cell, _find_cell(features, name))
            for name, cell in cells.items()
        }
    texts = {name: _dump_cell(name, cell) for name, cell in cells.items()}
    return texts, features is None and any(map(_has_added_nulls, cells.values()))
