"""Input that Python reads for a job: Parquet and Arrow files, and data in memory."""

from __future__ import annotations

import bisect
import contextlib
import functools
import importlib
import itertools
import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokenmill import _core
from tokenmill._util import cancellation
from tokenmill._util.json_conversion import convert_cell
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import DataError, UsageError

_BATCH_BYTES = 512 << 10
_MAX_BATCH_ROWS = 4096


class ArrowTableSlice(NamedTuple):
    """An Arrow stream of a table's rows from `row_offset`. `row_count` is 0 if unknown."""

    stream: Any
    row_offset: int = 0
    row_count: int = 0


def _import_pyarrow() -> Any:
    return import_optional("pyarrow", "arrow", "reading Parquet or Arrow")


def _preload_parquet() -> None:
    with contextlib.suppress(ImportError):  # The first real use reports how to install it.
        importlib.import_module("pyarrow.parquet")


def _select_columns(names: list[str], columns: list[str]) -> list[str]:
    """Return the top-level `names` to read for `columns`, which may be dotted paths.

    If a column is missing, return all of `names`, so that the error message can list them.
    """
    top_level_names = [
        column if column in names else column.partition(".")[0] for column in columns
    ]
    return list(dict.fromkeys(top_level_names)) if set(top_level_names) <= set(names) else names


def _open_file(path: str) -> Any:
    if not _core.is_url(path):
        return _import_pyarrow().OSFile(path)
    from tokenmill._adapters import remote

    return _import_pyarrow().PythonFile(remote.File(path, _core.get_file_size(path) or 0), "r")


def _select_row_groups(
    group_row_counts: list[int], file_size: int, begin: int, end: int
) -> tuple[range, int, int]:
    """Return the row groups for the bytes [`begin`, `end`), their first row and their row count.

    `group_row_counts` has the number of rows in each Parquet row group or Arrow batch of the file.
    A group is selected by its estimated first byte, which assumes that all rows have one size.
    """
    starts = [0, *itertools.accumulate(group_row_counts)]
    byte_offsets = [
        min(file_size * start // max(starts[-1], 1), file_size - 1) for start in starts[:-1]
    ]
    first, last = (bisect.bisect_left(byte_offsets, offset) for offset in (begin, end))
    return range(first, last), starts[first], starts[last] - starts[first]


def _open_parquet(path: str, columns: list[str], begin: int, end: int) -> ArrowTableSlice:
    parquet = import_optional("pyarrow.parquet", "arrow", "reading Parquet")
    source = _open_file(path)
    file = parquet.ParquetFile(
        source,
        buffer_size=(8 if _core.is_url(path) else 1) << 20,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    group_indices, row_offset, row_count = _select_row_groups(
        [group.num_rows for group in groups], source.size(), begin, end
    )
    # A Hive partition column is in the path, not the file, so do not treat it as missing.
    stored_names = file.schema_arrow.names
    columns = [
        name for name in columns if name in stored_names or f"{name}=" not in path
    ] or columns
    names = _select_columns(stored_names, columns)
    uncompressed_size = sum(groups[index].total_byte_size for index in group_indices)
    batch_size = min(max(_BATCH_BYTES * row_count // max(uncompressed_size, 1), 1), _MAX_BATCH_ROWS)
    batches = (
        file.iter_batches(batch_size, group_indices, names, use_threads=False) if row_count else []
    )
    schema = _import_pyarrow().schema(
        [field for name in names for field in file.schema_arrow if field.name == name]
    )
    return ArrowTableSlice(
        _import_pyarrow().RecordBatchReader.from_batches(schema, batches), row_offset, row_count
    )


def _validate_batches(reader: Any, batches: Iterable[Any]) -> Any:
    """Return a reader that validates each batch: pyarrow does not check a file's offsets."""

    def check(batch: Any) -> Any:
        batch.validate(full=True)
        return batch

    return _import_pyarrow().RecordBatchReader.from_batches(reader.schema, map(check, batches))


class _JsonlStream:
    """Serializes rows as JSONL, so that they get the same checks and messages as a file."""

    def __init__(self, name: str, rows: Iterable[Any], columns: list[str]) -> None:
        self._name = name
        self._keys = {part for column in columns for part in (column, column.partition(".")[0])}
        self._encode = json.JSONEncoder(ensure_ascii=False, default=convert_cell).encode
        self._lines = map(self._serialize_row, itertools.count(1), rows)
        self._pending = bytearray()

    def _serialize_row(self, row_number: int, row: Any) -> str:
        cancellation.check_cancelled()  # A slow iterable may take minutes to fill a block.
        try:
            try:
                return self._encode(row)
            except (TypeError, ValueError):
                if not isinstance(row, Mapping):
                    raise
                # A column that no field reads, such as an image, need not be serializable.
                return self._encode({key: row[key] for key in self._keys if key in row})
        except (TypeError, ValueError) as error:
            raise DataError(f"{self._name}:{row_number}: {error}") from None

    def read(self, size: int) -> bytes:
        while len(self._pending) < size and (lines := list(itertools.islice(self._lines, 64))):
            self._pending += "\n".join([*lines, ""]).encode(errors="surrogatepass")
        content = bytes(self._pending[:size])
        del self._pending[:size]
        return content


class Host:
    """The callbacks for input that the core cannot read itself. Any thread may call them."""

    def __init__(self) -> None:
        # For each in-memory source: the function that reads its JSONL, or None for a table.
        self.in_memory_readers: dict[str, Callable[[int], bytes] | None] = {}
        self._tables: dict[str, Any] = {}
        self._importer: threading.Thread | None = None
        self._get_batch_row_counts = functools.cache(self._count_batch_rows)

    @functools.cached_property
    def render_chats(self) -> Callable[[bytes, bytes], bytes]:
        from tokenmill._adapters.renderer_pool import RendererPool

        return RendererPool().render_chats

    def register_data(self, name: str, data: Any, columns: list[str]) -> dict[str, str]:
        """Register in-memory `data`, and return the options of a source that refers to it."""
        path = f"<{name}>"
        if isinstance(data, str | bytes | os.PathLike | Mapping):
            raise UsageError(
                f"sources.{name}.data: expected rows or a table, found {type(data).__name__};"
                " list files under `paths`, and select one split of a DatasetDict"
            )
        if _is_hugging_face_dataset(data):
            data = _open_dataset_stream(data, columns)
        elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
            data = _convert_data_frame(name, data[_select_columns(list(data.columns), columns)])
        elif hasattr(data, "__arrow_c_array__") and not hasattr(data, "__arrow_c_stream__"):
            data = _import_pyarrow().chunked_array([data])
        if hasattr(data, "__arrow_c_stream__"):
            self.in_memory_readers[path], self._tables[path] = None, data
            return {"paths": path, "format": "arrow"}
        self.in_memory_readers[path] = _JsonlStream(path, data, columns).read
        return {"paths": path, "format": "jsonl"}

    def preload_pyarrow(self) -> None:
        """Import pyarrow in a background thread while the tokenizer loads."""
        if "pyarrow" not in sys.modules:
            self._importer = threading.Thread(target=_preload_parquet)
            self._importer.start()

    def open_table(
        self, path: str, is_parquet: bool, columns: list[str], begin: int, end: int
    ) -> ArrowTableSlice:
        if self._importer is not None:
            self._importer.join()
        if path in self._tables:
            return ArrowTableSlice(self._tables[path])
        if is_parquet and _core.get_file_size(path) is None:
            raise UsageError(f"{path}: Parquet cannot be read from a pipe; pass the file's path")
        try:
            return (
                _open_parquet(path, columns, begin, end)
                if is_parquet
                else self._open_arrow(path, begin, end)
            )
        except (_import_pyarrow().ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(
                f"{path}: cannot be read as {'Parquet' if is_parquet else 'Arrow'}: {cause}"
            ) from None

    def _open_arrow(self, path: str, begin: int, end: int) -> ArrowTableSlice:
        arrow = _import_pyarrow()
        size = _core.get_file_size(path)
        if size is not None and _open_file(path).read(6) == b"ARROW1":
            file = arrow.ipc.open_file(_open_file(path))
            if begin == 0 and end >= size and _core.is_url(path):
                return ArrowTableSlice(
                    _validate_batches(file, map(file.get_batch, range(file.num_record_batches)))
                )
            batch_indices, row_offset, row_count = _select_row_groups(
                self._get_batch_row_counts(path), size, begin, end
            )
            return ArrowTableSlice(
                _validate_batches(file, map(file.get_batch, batch_indices)), row_offset, row_count
            )
        # The Arrow stream format has no index, so the byte range that starts at 0 gets every row.
        if size is None:
            source = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115
        else:
            source = _open_file(path)
        stream = arrow.ipc.open_stream(source)
        return ArrowTableSlice(_validate_batches(stream, stream if begin == 0 < end else []))

    @staticmethod
    def _count_batch_rows(path: str) -> list[int]:
        """Return each batch's row count. For a URL, this downloads the whole file."""
        file = _import_pyarrow().ipc.open_file(
            _open_file(path) if _core.is_url(path) else _import_pyarrow().memory_map(path)
        )
        return [file.get_batch(index).num_rows for index in range(file.num_record_batches)]


def _convert_data_frame(name: str, frame: Any) -> Any:
    try:
        return _import_pyarrow().table(frame)
    except _import_pyarrow().ArrowException as error:
        raise DataError(f"<{name}>: a column has values of several types: {error}") from None


def _is_hugging_face_dataset(data: Any) -> bool:
    """Return whether `data` is a `datasets.Dataset` without a transform.

    A transform yields rows that are not in the table, so such a dataset is read as an iterable.
    """
    library = sys.modules.get("datasets")
    return (
        library is not None
        and isinstance(data, library.Dataset)
        and data.format["type"] != "custom"
    )


def _open_dataset_stream(dataset: Any, columns: list[str]) -> Any:
    """Return an Arrow stream of `dataset`.

    This iterates over the dataset, because its underlying table ignores shuffles and filters.
    """
    view = dataset.select_columns(_select_columns(dataset.column_names, columns)).with_format(
        "arrow"
    )
    batches = (batch for table in view.iter(_MAX_BATCH_ROWS // 4) for batch in table.to_batches())
    return _import_pyarrow().RecordBatchReader.from_batches(view[:0].schema, batches)
