"""A table in columnar form."""

from __future__ import annotations

import functools
import json
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

from tokenmill import _core
from tokenmill._adapters import column_arrays
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import DataError, UsageError
from tokenmill.records._rows import Instance, Schema, SparseVector, serialize_schema

# For each column before the features: its attribute, its name's schema key, and its default name.
# The names are those of FATE, the federated learning framework: "sid" (sample id) is the key
# column, and a match id ("inst_id") identifies a row across the parties' tables.
_LEADING_COLUMNS = (
    ("keys", "sid", "sid"),
    ("match_ids", "match_id_name", "inst_id"),
    ("labels", "label_name", "label"),
    ("weights", "", "weight"),
)
# Limits on the number of features. One large sparse index would otherwise make every dense row, or
# the list of column names, take gigabytes.
_MAX_DENSE_WIDTH = 1 << 20
_MAX_NAMED_WIDTH = 1 << 24
# The names that pyarrow and Dask generate to store an unnamed pandas index.
_GENERATED_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")


def _decompose_features(features: Any) -> tuple[tuple[int, int], dict[str, Any]]:
    import numpy as np

    if not hasattr(features, "tocsr"):
        matrix = np.asanyarray(features)
        if isinstance(features, list) and matrix.dtype.kind == "U":
            matrix = np.array(features, object)
        if matrix.ndim != 2:
            raise UsageError(f"features must be a matrix, but have {matrix.ndim} dimension(s)")
        return matrix.shape, {
            "values": column_arrays.to_column(matrix),
            "indptr": None,
            "indices": None,
        }
    matrix = features.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix.shape, {
        "values": column_arrays.to_column(matrix.data),
        "indptr": np.ascontiguousarray(matrix.indptr, np.int64),
        "indices": np.ascontiguousarray(matrix.indices, np.int32),
    }


class Table(Sequence[tuple[Any, Instance]]):
    """Rows of a key and an `Instance`, kept as columns. `features` is a NumPy or SciPy matrix."""

    def __init__(
        self,
        features: Any,
        keys: Any = None,
        *,
        match_ids: Any = None,
        labels: Any = None,
        weights: Any = None,
        schema: Schema | None = None,
    ) -> None:
        (row_count, width), parts = _decompose_features(features)
        resolved_schema = _core.resolve_schema(serialize_schema({"width": width, **(schema or {})}))
        # The table in the form that the core takes. `shows_dense` means that the features are
        # stored as a sparse matrix, but are returned as a dense one.
        self._parts: dict[str, Any] = dict(
            parts, schema=resolved_schema, rows=row_count, shows_dense=False
        )
        if self.width != width:
            raise DataError(
                f"the rows have {width} features, and the header {self.width} (width_mismatch)"
            )
        for (name, *_), values in zip(
            _LEADING_COLUMNS, (keys, match_ids, labels, weights), strict=True
        ):
            self._parts[name] = column = None if values is None else column_arrays.to_column(values)
            if column is not None and column_arrays.get_length(column) != row_count:
                raise UsageError(
                    f"there are {column_arrays.get_length(column)} {name} for {row_count} rows"
                )

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Table:
        table = cls.__new__(cls)
        table._parts = parts
        return table

    @classmethod
    def from_arrow(
        cls, data: Any, schema: Schema | None = None, weight: str | None = None
    ) -> Table:
        """Convert an Arrow table or a pandas frame.

        `schema` names the key column (by default the first), and any match id and label columns.
        `weight` names the weight column. The other columns become the feature matrix.
        """
        import numpy as np

        table = column_arrays.to_arrow_table(data)
        resolved_schema = json.loads(_core.resolve_schema(serialize_schema(schema)))
        resolved_schema.setdefault("sid", table.column_names[0])
        leading_names = {part: resolved_schema.get(key) for part, key, _ in _LEADING_COLUMNS} | {
            "weights": weight
        }
        if "header" not in (schema or {}):
            resolved_schema["header"] = [
                name
                for name in table.column_names
                if name not in leading_names.values() and not _GENERATED_INDEX_NAME.fullmatch(name)
            ]
        columns = [
            _to_lossless_numpy(column_arrays.get_arrow_column(table, name))
            for name in resolved_schema.get("header", ())
        ]
        matrix = np.column_stack(columns) if columns else np.empty((len(table), 0))
        return cls(
            matrix,
            schema=resolved_schema,
            **{
                part: column_arrays.get_arrow_column(table, name)
                for part, name in leading_names.items()
                if name is not None
            },
        )

    def to_arrow(self) -> Any:
        """Return a column for each dense feature, or `indices` and `values` for sparse rows."""
        pa, parts = column_arrays.import_pyarrow(), self._parts
        columns = [
            (self._stored_schema.get(key, default_name), column_arrays.to_arrow_array(parts[part]))
            for part, key, default_name in _LEADING_COLUMNS
            if parts[part] is not None
        ]
        if self.is_sparse:
            columns += [
                (name, pa.LargeListArray.from_arrays(parts["indptr"], parts[name]))
                for name in ("indices", "values")
            ]
        else:
            arrays = map(pa.array, self.features.T)
            columns += zip(self.schema["header"], arrays, strict=True)
        return pa.table([column for _, column in columns], [name for name, _ in columns])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    @functools.cached_property
    def _stored_schema(self) -> dict[str, Any]:
        return dict(json.loads(self._parts["schema"]))

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        """The column names and fitted imputation values, as plain data for `read_table`."""
        schema = {
            key: value
            for key, value in self._stored_schema.items()
            if key not in ("version", "width")
        }
        if "header" in schema:
            return schema
        if self.width > _MAX_NAMED_WIDTH:
            return schema | {"width": self.width}
        return schema | {"header": [f"x{index}" for index in range(self.width)]}

    @property
    def width(self) -> int:
        return (
            len(self._stored_schema["header"])
            if "header" in self._stored_schema
            else int(self._stored_schema["width"])
        )

    @property
    def is_sparse(self) -> bool:
        return self._parts["indptr"] is not None and not self._parts["shows_dense"]

    @functools.cached_property
    def features(self) -> Any:
        """A NumPy matrix, or SciPy's `csr_array` if the table `is_sparse`."""
        parts, shape = self._parts, (len(self), self.width)
        if parts["indptr"] is None:
            return column_arrays.to_numpy(parts["values"]).reshape(shape)
        if not self.is_sparse:
            return self._to_dense(parts["indptr"], parts["indices"], parts["values"])
        sparse = import_optional("scipy.sparse", "sparse", "a sparse matrix")
        return sparse.csr_array((parts["values"], parts["indices"], parts["indptr"]), shape)

    def _to_dense(self, indptr: Any, indices: Any, values: Any) -> Any:
        if self.width > _MAX_DENSE_WIDTH:
            raise UsageError(
                f"{self.width} features are too many to make dense, as the limit is"
                f' {_MAX_DENSE_WIDTH}; set `output_format="sparse"`'
            )
        return column_arrays.to_dense_matrix(indptr, indices, values, self.width)

    def _get_array(self, part: str) -> Any:
        return None if self._parts[part] is None else column_arrays.to_numpy(self._parts[part])

    @functools.cached_property
    def keys(self) -> Any:
        """An array, like `match_ids`, `labels` and `weights`. It defaults to the row indices."""
        import numpy as np

        return np.arange(len(self)) if self._parts["keys"] is None else self._get_array("keys")

    @functools.cached_property
    def match_ids(self) -> Any:
        return self._get_array("match_ids")

    @functools.cached_property
    def labels(self) -> Any:
        return self._get_array("labels")

    @functools.cached_property
    def weights(self) -> Any:
        return self._get_array("weights")

    def __len__(self) -> int:
        return int(self._parts["rows"])

    def _get_row_features(self, row: int) -> Any:
        parts = self._parts
        if parts["indptr"] is None:
            return self.features[row]
        row_range = slice(*parts["indptr"][row : row + 2])
        indices, values = parts["indices"][row_range], parts["values"][row_range]
        if self.is_sparse:
            return SparseVector(indices.tolist(), values.tolist(), self.width)
        return self._to_dense([0, len(values)], indices, values)[0]

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[operator.index(index)]
        key, match_id, label, weight = (
            None if self._parts[part] is None else column_arrays.get_cell(self._parts[part], row)
            for part, *_ in _LEADING_COLUMNS
        )
        return row if self._parts["keys"] is None else key, Instance(
            match_id, weight, self._get_row_features(row), label
        )

    def __iter__(self) -> Iterator[tuple[Any, Instance]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Table(rows={len(self)}, width={self.width}, is_sparse={self.is_sparse})"


def _to_lossless_numpy(column: Any) -> Any:
    """Return `column` as numbers if a float matrix represents them exactly, or else as objects."""
    import numpy as np

    types = column_arrays.import_pyarrow().types
    if types.is_floating(column.type) or (types.is_boolean(column.type) and not column.null_count):
        return column.to_numpy()
    if (
        types.is_integer(column.type)
        and not (np.abs((numbers := column.to_numpy()).astype(float)) >= 2**53).any()
    ):
        return numbers
    return np.fromiter(column.to_pylist(), object, len(column))
