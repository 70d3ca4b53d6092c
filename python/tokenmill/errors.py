"""Errors that a user can fix, and warnings. A failure to read or write a file raises OSError."""


class Error(Exception):
    """The base of tokenmill's errors. The message states the location, the cause and the remedy."""


class DataError(Error, ValueError):
    """An input is invalid, such as a row, a tokenizer file or a shard."""


class YamlError(DataError):
    """A config is not YAML (`kind` is "invalid_yaml"), or repeats a key ("duplicate_key")."""

    kind: str
    line: int


class SpecError(DataError):
    """Data does not match a spec, or a spec is invalid.

    `kind` is missing_key, unexpected_key, type, shape, dtype, range, custom or bad_spec.
    """

    kind: str
    path: tuple[str, ...]
    expected: str
    found: str


class SpecCheckingError(DataError):
    """A decorated method's input or output failed its check. `error` is the cause."""

    error: Exception


class UsageError(Error, ValueError):
    """The options are invalid, or conflict with each other or with an existing output."""


class DataWarning(UserWarning):
    """A result is valid, but may not be the expected one: rows were skipped, or files not read."""
