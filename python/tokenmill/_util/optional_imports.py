"""Imports of the libraries that only some features need."""

import importlib
from typing import Any

from tokenmill.errors import UsageError


def import_optional(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or raise a UsageError that names `purpose` and the pip `extra`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{purpose} needs {error.name}; install it with: pip install 'tokenmill[{extra}]'"
        ) from None
