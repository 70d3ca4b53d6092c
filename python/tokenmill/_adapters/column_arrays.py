"""Converts columns to and from the core's forms: a flat array, UTF-8 with offsets, or a list."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tokenmill import _core
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

# A flat NumPy array, a tuple of UTF-8 bytes and their offsets, or a list of Python objects.
Column = Any


def import_pyarrow() -> Any:
    return import_optional("pyarrow", "arrow", "Arrow tables")


def to_arrow_table(data: Any) -> Any:
    """Convert `data` to an Arrow table. A named pandas index becomes the first (key) column."""
    index = getattr(data, "index", None)
    if hasattr(index, "names"):
        data = data.reset_index(drop=not any(index.names))  # type: ignore[union-attr]
    return import_pyarrow().table(data)


def get_arrow_column(table: Any, name: str) -> Any:
    if table.schema.get_field_index(name) < 0:
        raise UsageError(f"the table must have exactly one column named {name!r}")
    return table[name]


def _from_arrow(array: Any) -> Column:
    import numpy as np

    pa = import_pyarrow()
    array = pa.chunked_array(
        array if hasattr(array, "__arrow_c_stream__") else [array]
    ).combine_chunks()
    arrow_type = array.type
    if array.null_count == 0 and arrow_type in (pa.string(), pa.large_string(), pa.string_view()):
        array = array.cast(pa.large_string())
        _, offsets, text = array.buffers()
        return np.frombuffer(text, np.uint8), np.frombuffer(offsets, np.int64)[array.offset :][
            : len(array) + 1
        ]
    is_number = (
        pa.types.is_integer(arrow_type)
        or pa.types.is_floating(arrow_type)
        or pa.types.is_boolean(arrow_type)
    )
    return (
        to_column(array.to_numpy(zero_copy_only=False))
        if is_number and not array.null_count
        else array.to_pylist()
    )


def to_column(values: Any) -> Column:
    import numpy as np

    if isinstance(values, list | tuple):
        return list(values)
    if type(values).__module__.startswith("pyarrow"):
        return _from_arrow(values)
    if np.ma.is_masked(values):
        return values.ravel().tolist()
    array = np.ascontiguousarray(values).reshape(-1)
    if array.dtype.kind == "U":
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        # NumPy stores each string as a fixed number of 4-byte code points.
        return _core.to_utf8_column(array.view(np.uint32).reshape(len(array), array.itemsize // 4))
    # Use the first dtype of the same kind that fits. Unsigned integers may become int64 too.
    for dtype in (bool, np.int64, np.float32, np.float64):
        if array.dtype.kind in np.dtype(dtype).kind.replace("i", "iu") and np.can_cast(
            array.dtype, dtype
        ):
            return array.astype(dtype, copy=False)
    return array.astype(str).tolist() if array.dtype.kind in "Mm" else array.tolist()


def get_length(column: Column) -> int:
    return len(column[1]) - 1 if isinstance(column, tuple) else len(column)


def get_cell(column: Column, row: int) -> Any:
    if isinstance(column, tuple):
        text, offsets = column
        return text[offsets[row] : offsets[row + 1]].tobytes().decode()
    return column[row] if isinstance(column, list) else column[row].item()


def to_numpy(column: Column) -> Any:
    import numpy as np

    if isinstance(column, tuple):
        text, offsets = column
        # NumPy pads every string of an array to the length of the longest. Use an object array if
        # the padded size would exceed 4 times the text, plus a margin for small columns.
        if np.diff(offsets).max(initial=0) * len(offsets) > 4 * len(text) + 2**20:
            return np.array([get_cell(column, row) for row in range(get_length(column))], object)
        code_points, width = _core.to_code_point_rows(column)
        return code_points.view(f"U{width}")
    return np.array(column, object) if isinstance(column, list) else column


def to_arrow_array(column: Column) -> Any:
    pa = import_pyarrow()
    if not isinstance(column, tuple):
        return pa.array(column)
    return pa.LargeStringArray.from_buffers(get_length(column), *map(pa.py_buffer, column[::-1]))


def convert_extra_columns(extra: Mapping[str, Any] | None) -> list[tuple[str, Column, int | None]]:
    """Return the name, the values and the width (None unless a matrix) of each extra column."""
    if extra is not None and not hasattr(extra, "items"):
        raise UsageError(f"`extra` must map column names to values, got a {type(extra).__name__}")
    if not extra:
        return []
    import numpy as np

    columns = []
    for name, column in extra.items():
        is_nested = isinstance(column, list | tuple) and len(column) > 0 and np.ndim(column[0]) > 0
        try:
            values = np.asarray(column) if is_nested else column
        except ValueError as error:
            raise UsageError(f"`extra`: the rows of {name!r} differ in length") from error
        shape: tuple[int, ...] = getattr(values, "shape", ())
        if len(shape) > 2:
            raise UsageError(
                f"{name} has {len(shape)} dimensions; expected 1 (a value per row) or 2 (a matrix)"
            )
        columns.append((name, to_column(values), shape[1] if len(shape) == 2 else None))
    return columns


def to_dense_matrix(indptr: Any, indices: Any, values: Any, width: int) -> Any:
    """Expand a compressed sparse row (CSR) matrix that has `width` columns."""
    import numpy as np

    dense = np.zeros((len(indptr) - 1, width), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(indptr)), indices] = values
    return dense
