"""Errors that the eager and the compiled checks share."""

from tokenmill.errors import SpecCheckingError


def create_checking_error(prefix: str, error: Exception) -> SpecCheckingError:
    failure = SpecCheckingError(f"{prefix}: {error}")
    failure.error = error
    return failure
