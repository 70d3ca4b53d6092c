"""Validates integer arguments."""

import numbers

from tokenmill.errors import UsageError

# The inclusive bounds of an export's `limit` and `pack`, in Python and on the command line.
ROW_LIMIT_BOUNDS = (-1, 2**62)
PACK_LENGTH_BOUNDS = (1, 2**31 - 1)


def check_integer_range(name: str, value: object, minimum: int, maximum: int) -> None:
    """Raise a `UsageError` unless `value`, the argument `name`, is an integer within the bounds."""
    if not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        raise UsageError(f"`{name}` must be an integer from {minimum} to {maximum}, got {value!r}")


def check_row_limit(limit: int) -> None:
    """Validate the `limit` of an export, where -1 means every row."""
    check_integer_range("limit", limit, *ROW_LIMIT_BOUNDS)
