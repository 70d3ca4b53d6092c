"""Writes the core's Arrow stream of a dataset as a Parquet file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill import _core
from tokenmill._adapters import column_arrays
from tokenmill._util.json_conversion import encode_keywords
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tokenmill.dataset import Dataset

pa = import_optional("pyarrow", "arrow", "writing Parquet")
pq = import_optional("pyarrow.parquet", "arrow", "writing Parquet")


class ExportSelection(NamedTuple):
    """The fields, columns and rows to export, and the extra columns to append."""

    field: str | None
    columns: Sequence[str] | None
    # The maximum number of rows, or a negative number for all.
    limit: int
    # The result of `column_arrays.convert_extra_columns`.
    extra: list[tuple[str, Any, int | None]]


def _convert_extra_column(name: str, column: Any, width: int | None) -> dict[str, Any]:
    """Return Arrow arrays by name: one if `width` is None, or else one for each matrix column."""
    try:
        values = column_arrays.to_arrow_array(column)
    except (pa.ArrowException, OverflowError) as error:
        raise UsageError(f"`extra`: no Parquet type holds the column {name!r}: {error}") from error
    if width is None:
        return {name: values}
    return {f"{name}{index}": values[index::width] for index in range(width)}


def _create_export(
    dataset: Dataset, selection: ExportSelection, pack: int | None
) -> _core.ArrowExport:
    field, columns, limit, extra = selection
    if pack is not None:
        keywords = encode_keywords(field=field, length=pack)
        return _core.ArrowExport.from_packed_samples(dataset._data, keywords)
    return _core.ArrowExport.from_rows(
        dataset._data,
        encode_keywords(field=field, columns=None if columns is None else [*columns], limit=limit),
        {name: _convert_extra_column(name, column, width) for name, column, width in extra},
    )


def _iterate_batches(export: _core.ArrowExport) -> Iterator[Any]:
    try:
        yield from pa.RecordBatchReader.from_stream(export)
    except OSError:
        # pyarrow reports a failed stream as OSError. Raise the core's original error, if any.
        export.rethrow_error()
        raise


class _Sink:
    """The minimal file interface that pyarrow's writer requires."""

    closed = False

    def __init__(self, path: str) -> None:
        self.file = _core.OutputFile.create(path)

    def write(self, content: bytes) -> None:
        self.file.append(bytes(content))


def write_parquet(
    dataset: Dataset, path: str, selection: ExportSelection, pack: int | None, overwrite: bool
) -> list[str]:
    """Write the selected rows or, if `pack` is not None, packed samples of `pack` tokens."""
    fields, field_name = dataset.manifest["fields"], selection.field
    if field_name is not None and field_name not in fields:
        raise UsageError(f"{dataset.path}: no field {field_name!r}; it has {', '.join(fields)}")
    _core.prepare_export_target(dataset._data, path, overwrite)
    dataset._data.verify_checksums(len(dataset) if selection.limit < 0 else selection.limit)
    batches = _iterate_batches(_create_export(dataset, selection, pack))
    first_batch, sink = next(batches), _Sink(path)
    try:
        with pq.ParquetWriter(sink, first_batch.schema, compression="zstd") as writer:
            writer.write_batch(first_batch)
            for batch in batches:
                writer.write_batch(batch)
        sink.file.commit()
    finally:
        del sink.file  # This removes the file unless it was committed.
    _core.warn_about_omitted_validation(dataset._data)
    return [path]
