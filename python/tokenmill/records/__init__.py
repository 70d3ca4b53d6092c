"""Labelled tables in FATE's formats. See docs/tables.md."""

from tokenmill.records._files import Written, read_table, write_table
from tokenmill.records._rows import Instance, SparseVector, flatten, header, row_cells
from tokenmill.records._table import Table

__all__ = [
    "Instance",
    "SparseVector",
    "Table",
    "Written",
    "flatten",
    "header",
    "read_table",
    "row_cells",
    "write_table",
]
