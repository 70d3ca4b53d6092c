"""Converts values to JSON. Each `default=` hook accepts NumPy values and mappings."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tokenmill.errors import UsageError


def _is_array_or_mapping(value: Any) -> bool:
    return hasattr(value, "tolist") or isinstance(value, Mapping)


def _convert_array_or_mapping(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def to_json_compatible(value: Any) -> Any:
    """Convert an option, which may also be a path or a Hydra container, or raise UsageError."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _is_array_or_mapping(value):
        return _convert_array_or_mapping(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise UsageError(f"an option cannot be a {type(value).__name__}")


def encode_keywords(**keywords: Any) -> str:
    """Return `keywords` as a JSON object for the core, where None selects the default."""
    with contextlib.suppress(ValueError):
        return json.dumps(keywords, default=to_json_compatible, allow_nan=False)
    # Encode the values one by one only now, to name the invalid one.
    for key, value in keywords.items():
        try:
            json.dumps(value, default=to_json_compatible, allow_nan=False)
        except UsageError:
            raise
        except ValueError:
            raise UsageError(f"{key}: each number must be finite") from None
    raise AssertionError("some value must be invalid")


def convert_component_option(value: Any) -> Any:
    """Convert a tokenizer component's option, or raise TypeError as `tokenizers` does."""
    if _is_array_or_mapping(value) or hasattr(value, "keys"):
        return _convert_array_or_mapping(value)
    raise TypeError(f"an option cannot be a {type(value).__name__}")


def convert_cell(value: Any) -> Any:
    """Convert a cell of an in-memory row, which may also be a date or time, or raise TypeError."""
    if _is_array_or_mapping(value):
        return _convert_array_or_mapping(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} cannot be stored; convert it to text or numbers")
