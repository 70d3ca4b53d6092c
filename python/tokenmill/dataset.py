"""Reads stored datasets."""

from __future__ import annotations

import contextlib
import functools
import json
import operator
import os
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from tokenmill import _core
from tokenmill._adapters import column_arrays
from tokenmill._util.json_conversion import encode_keywords
from tokenmill._util.messages import create_stdout_writer
from tokenmill._util.ranges import PACK_LENGTH_BOUNDS, check_integer_range, check_row_limit
from tokenmill.errors import UsageError
from tokenmill.tokenizer import Tokenizer

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tokenmill.fields import Fields
    from tokenmill.specs import SpecDict

EXPORT_FORMATS = [*_core.EXPORT_FORMATS, "parquet"]


class Origin(NamedTuple):
    """The input location of a row. `line` is 1-based, and is a row number in Parquet or Arrow."""

    file: str
    line: int


class Dataset:
    """A finished dataset, at a directory or a URL. `data[i]` maps each field's name to its value.

    Token ids and lists of numbers are read-only NumPy views. With `verify`, the shards' checksums
    are checked before the first row or `Loader`. By default they are checked only for a local
    dataset of up to 1 GiB.
    """

    def __init__(self, path: str | os.PathLike[str], verify: bool | None = None) -> None:
        self.path = os.fspath(path) if _core.is_url(path) else os.path.abspath(path)
        self._data = _core.Dataset(self.path if os.path.exists(path) else path)
        self.manifest: dict[str, Any] = json.loads(self._data.get_manifest_json())
        self._tokenizers: dict[str, Tokenizer] = {}
        self._verify_option, self._needs_verification = verify, verify is not False

    def _verify_once(self) -> None:
        if self._needs_verification:
            self._data.verify_before_reading(True if self._verify_option else None)
            self._needs_verification = False

    @contextlib.contextmanager
    def _guard_against_replacement(self) -> Iterator[None]:
        """Raise after the block if the dataset has been overwritten since it was opened.

        A block that opens files by path could otherwise read the files of the newer dataset.
        """
        try:
            yield
        finally:
            self._data.check_not_replaced()

    def __len__(self) -> int:
        return len(self._data)

    def _resolve_index(self, index: SupportsIndex) -> int:
        row, row_count = operator.index(index), len(self)
        if not -row_count <= row < row_count:
            raise IndexError(f"no row {row} in a dataset of {row_count} rows")
        return row % row_count

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        self._verify_once()
        return self._data.get_row(self._resolve_index(index))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._verify_once()
        return map(self._data.get_row, range(len(self)))

    def origin(self, index: SupportsIndex) -> Origin:
        input_index, line = self._data.get_origin(self._resolve_index(index))
        return Origin(self.manifest["inputs"][input_index]["path"], line)

    @functools.cached_property
    def spec(self) -> SpecDict:
        """The spec that every row matches."""
        from tokenmill.specs import Spec

        spec: SpecDict = Spec.from_json(self._data.get_spec_json())
        return spec

    @functools.cached_property
    def validation(self) -> Dataset | None:
        """The validation split, or None if the recipe has none."""
        if "validation" not in self.manifest:
            return None
        with self._guard_against_replacement():
            return Dataset(os.path.join(self.path, "validation"), self._verify_option)

    @functools.cached_property
    def fields(self) -> Fields:
        """The vocabularies of the dataset's `words` field."""
        from tokenmill.fields import Fields

        if not self._data.list_vocabulary_fields():
            raise UsageError(f"{self.path}: the dataset has no field of words")
        with self._guard_against_replacement():
            self._data.verify_checksums(0)  # 0 rows: check the vocabularies, but no shard.
            return Fields.load(self.path)

    def tokenizer(self, field: str | None = None) -> Tokenizer:
        """Return the tokenizer that is stored for a field, by default the first that has one."""
        names = (name for name, entry in self.manifest["fields"].items() if "tokenizer" in entry)
        field = field or next(names, "text")
        if field not in self._tokenizers:
            self._tokenizers[field] = Tokenizer._wrap(self._data.load_tokenizer(field))
        return self._tokenizers[field]

    def verify(self, *, threads: int | None = None) -> list[str]:
        """Read every byte, and return a message for each error in checksums, indexes or ids."""
        return self._data.verify(threads or 0)

    def export(
        self,
        format: str,
        path: str | os.PathLike[str],
        *,
        field: str | None = None,
        separator: str = "\n",
        tokens_per_file: int = 100_000_000,
        pack: int | None = None,
        delimiter: str | None = None,
        header: bool = True,
        limit: int = -1,
        columns: Sequence[str] | None = None,
        raw_text: bool = False,
        label: str | None = None,
        extra: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        threads: int | None = None,
    ) -> list[str]:
        """Write the dataset in another tool's layout, and return the files.

        `extra` has additional columns for a table, such as predictions, with a value for each row.
        """
        columns = [columns] if isinstance(columns, str) else columns
        extra_columns = column_arrays.convert_extra_columns(extra)
        if format not in EXPORT_FORMATS:
            raise UsageError(f"no format {format!r}; use one of {', '.join(EXPORT_FORMATS)}")
        check_row_limit(limit)
        if pack is not None:
            check_integer_range("pack", pack, *PACK_LENGTH_BOUNDS)
            if format != "parquet":
                raise UsageError("`pack` requires `format=parquet`")
            for name, is_set in {"columns": columns, "limit": limit >= 0, "extra": extra}.items():
                if is_set:
                    raise UsageError(f"`pack` cannot be combined with `{name}`")
        if format == "parquet":
            from tokenmill._adapters.parquet import ExportSelection, write_parquet

            selection = ExportSelection(field, columns, limit, extra_columns)
            return write_parquet(self, os.fspath(path), selection, pack, overwrite)
        keywords = encode_keywords(
            format=format,
            field=field,
            separator=separator,
            tokens_per_file=tokens_per_file,
            delimiter=delimiter,
            header=header,
            limit=limit,
            columns=columns,
            raw_text=raw_text,
            label=label,
            overwrite=overwrite,
            threads=threads,
        )
        return _core.export_dataset(
            self._data, path, keywords, extra_columns, create_stdout_writer()
        )

    def __reduce__(self) -> tuple[object, tuple[str, bool | None], str]:
        # A verified dataset is not verified again in each worker.
        is_verified = self._verify_option and not self._needs_verification
        arguments = self.path, False if is_verified else self._verify_option
        return Dataset, arguments, self.manifest["checksum"]

    def __setstate__(self, checksum: str) -> None:
        if checksum != self.manifest["checksum"]:
            raise UsageError(
                f"{self.path}: the pickle is from other data, since the dataset was overwritten;"
                " open it again"
            )

    def __repr__(self) -> str:
        return f"Dataset({self.path!r}, rows={len(self)})"
