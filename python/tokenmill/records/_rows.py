"""The value types of a table's rows, and their conversion to cells."""

from __future__ import annotations

import dataclasses
import itertools
import json
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokenmill import _core
from tokenmill._util.json_conversion import to_json_compatible
from tokenmill.errors import DataError

Schema = Mapping[str, Any]
_LEADING_ATTRIBUTES = ("inst_id", "label", "weight")


class SparseVector:
    """A vector of length `shape`, with values by 0-based index. Explicit zeros are kept."""

    def __init__(
        self,
        indices: Iterable[int] | None = None,
        data: Iterable[Any] | None = None,
        shape: int = 0,
    ) -> None:
        int_indices = map(operator.index, () if indices is None else indices)
        self.sparse_vec = dict(zip(int_indices, () if data is None else data, strict=True))
        self.shape = operator.index(shape)
        for index in self.sparse_vec:
            if not 0 <= index < self.shape:
                raise DataError(
                    f"the index {index} is not from 0 to below {self.shape} (index_out_of_range)"
                )

    def get_data(self, index: int, default: Any = None) -> Any:
        return self.sparse_vec.get(index, default)

    def get_all_data(self) -> Iterator[tuple[int, Any]]:
        return iter(self.sparse_vec.items())

    def get_shape(self) -> int:
        return self.shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SparseVector) and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return (
            f"SparseVector({list(self.sparse_vec)}, {list(self.sparse_vec.values())}, {self.shape})"
        )


@dataclasses.dataclass(eq=False)
class Instance:
    """A row's features, with its match id, weight and label where those are not None.

    `inst_id` is the match id, which identifies the row across tables.
    """

    inst_id: Any = None
    weight: Any = None
    features: Any = None
    label: Any = None


def serialize_schema(schema: Schema | None) -> str:
    return json.dumps(schema or {}, default=to_json_compatible)


def header(
    schema: Schema | None = None, rows: Iterable[tuple[Any, Any]] = (), delimiter: str = ","
) -> list[str]:
    """Return the names of the columns that these rows would be written under."""
    return _core.format_header_and_first_row(rows, serialize_schema(schema), delimiter)[0]


def row_cells(
    key: Any, value: Any, schema: Schema | None = None, delimiter: str = ","
) -> list[str]:
    """Return one row's cells, unquoted, in the order of `header(schema, [row])`."""
    return _core.format_header_and_first_row([(key, value)], serialize_schema(schema), delimiter)[1]


def flatten(value: Any, delimiter: str = ",") -> tuple[str, list[str]]:
    """Return `value` as a delimited line without a key, and the names of its leading cells.

    The leading cells precede the features, and are any of inst_id, label and weight.
    """
    text, present = _core.flatten_instance(value, delimiter)
    return text, list(itertools.compress(_LEADING_ATTRIBUTES, present))
