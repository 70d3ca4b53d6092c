"""Reads and writes table files."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tokenmill import _core
from tokenmill._adapters import column_arrays
from tokenmill._util.json_conversion import encode_keywords
from tokenmill._util.ranges import check_row_limit
from tokenmill.errors import DataError, UsageError
from tokenmill.records._rows import Schema, serialize_schema
from tokenmill.records._table import Table

StrPath = str | os.PathLike[str]
_CHUNK_ROWS = 4096
# The core's error messages suggest setting a source's `format`, which `read_table` lacks. Each pair
# is a pattern in such a message, and the advice that replaces it.
_REMEDY_REPLACEMENTS = (
    (
        r"pass it by path, uncompressed, and set `format=(parquet|arrow)`",
        "read it with pyarrow, and pass the result to Table.from_arrow",
    ),
    (r"`format=(svmlight|tag)`", r"`input_format=\1`"),
)


class Written(NamedTuple):
    """The result of `write_table`."""

    row_count: int
    #: The number of text cells prefixed with ', so that a spreadsheet does not evaluate them.
    escaped_cell_count: int


def _resolve_schema(schema: Schema | None, delimiter: str | None) -> dict[str, Any]:
    """Return `schema` with its header as a list, and without the keys that are None."""
    stored = json.loads(_core.resolve_schema(serialize_schema(schema), delimiter or ","))
    return {key: value for key, value in stored.items() if value is not None}


def _infer_format(path: StrPath) -> str:
    extension = os.path.splitext(path)[1][1:].lower()
    if extension in ("parquet", "arrow", "feather", "json", "xlsx", "xls", "gz", "zst", "zip"):
        raise UsageError(f"{os.fspath(path)}: a table is written as csv, tsv, svmlight or jsonl")
    if extension in ("svm", "svmlight", "libsvm"):
        return "svmlight"
    return extension if extension in ("tsv", "jsonl") else "csv"


def read_table(
    path: StrPath,
    *,
    schema: Schema | StrPath | None = None,
    threads: int | None = None,
    **options: Any,
) -> Table:
    """Read a dense, svmlight or tag file.

    A row of a tag file is a key followed by string features with optional values. `options` have
    the names that FATE, the federated learning framework, uses.

    `schema` is a fitted schema to reuse: another table's, its JSON file, or a dataset's directory.
    """
    if isinstance(schema, Mapping):
        options["fitted"] = _resolve_schema(
            schema, options.get("delimiter") or options.get("delimitor")
        )
    else:
        options["schema"] = schema
    try:
        parts = _core.read_table(path, encode_keywords(**options), encode_keywords(threads=threads))
    except DataError as error:
        for pattern, replacement in _REMEDY_REPLACEMENTS:
            error.args = (re.sub(pattern, replacement, error.args[0]), *error.args[1:])
        raise
    return Table._from_parts(parts)


def _to_table(
    rows: Any, schema: dict[str, Any], format: str
) -> tuple[Table | None, dict[str, Any]]:
    """Return `rows` as a Table, or None for an iterable, and the columns to append to it."""
    if isinstance(rows, Table):
        table_schema = {
            key: value
            for key, value in rows._stored_schema.items()
            if key != "header" or "width" not in schema
        }
        table = Table._from_parts(rows._parts | {"schema": json.dumps(table_schema | schema)})
        if table.width != rows.width:
            raise DataError(
                f"the rows have {rows.width} features, the header {table.width} (width_mismatch)"
            )
        return table, {}
    if not hasattr(rows, "__arrow_c_stream__"):
        return Table(rows, schema=schema) if hasattr(rows, "ndim") else None, {}
    if format == "svmlight":
        return Table.from_arrow(rows, schema), {}
    # Each column keeps its own type, which a single matrix could not preserve.
    source = column_arrays.to_arrow_table(rows)
    table = Table.from_arrow(source, schema | {"header": []})
    leading_names = [
        table._stored_schema.get(key) for key in ("sid", "match_id_name", "label_name")
    ]
    other_names = schema.get("header") or [
        name for name in source.column_names if name not in leading_names
    ]
    return table, {name: column_arrays.get_arrow_column(source, name) for name in other_names}


def write_table(
    rows: Iterable[tuple[Any, Any]] | Mapping[Any, Any],
    path: StrPath,
    schema: Schema | None = None,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool = True,
    limit: int = -1,
    columns: Sequence[str] | None = None,
    raw_text: bool = False,
    extra: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
) -> Written:
    """Write pairs of a key and a value, a `Table`, a matrix or an Arrow table.

    `format` is csv, tsv, svmlight or jsonl, by default from the file extension. `extra` has
    additional columns for a table, such as predictions. An iterator's first rows set the columns.
    """
    check_row_limit(limit)
    format = format or _infer_format(path)
    schema = _resolve_schema(schema, delimiter or ("\t" if format == "tsv" else None))
    table, trailing_columns = _to_table(rows, schema, format)
    if table is None and extra:
        raise UsageError("`extra` requires a Table or a matrix")
    label = (
        None
        if table is None or table._parts["labels"] is None
        else table._stored_schema.get("label_name")
    )
    keywords = encode_keywords(
        format=format,
        delimiter=delimiter,
        header=header,
        limit=limit,
        columns=columns,
        raw_text=raw_text,
        label=label,
        overwrite=overwrite,
        threads=threads,
    )
    file = _core.TableFile(path, keywords)
    try:
        if table is not None:
            file.append_table(
                table._parts,
                column_arrays.convert_extra_columns(trailing_columns)
                + column_arrays.convert_extra_columns(extra),
            )
            return Written(*file.commit())
        pairs = iter(rows.items() if isinstance(rows, Mapping) else rows)
        chunk_size = None if hasattr(rows, "__len__") else _CHUNK_ROWS
        for written_count in itertools.count(_CHUNK_ROWS, _CHUNK_ROWS):
            file.append_rows(
                chunk := list(itertools.islice(pairs, chunk_size)), serialize_schema(schema)
            )
            if len(chunk) != chunk_size or 0 <= limit <= written_count:
                break
        return Written(*file.commit())
    finally:
        del file  # A traceback would keep the writer and its uncommitted file alive.
