"""Classifies the exceptions of fsspec's clients, each of which has types of its own."""

from __future__ import annotations

import errno
import os
import re
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator

_SECRET_NAME = re.compile("secret|token|key|password|credential", re.IGNORECASE)
_PERMANENT_TYPES = (
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
    NotImplementedError,
    TypeError,
    ValueError,
)
_PERMANENT_TYPE_NAMES = re.compile("Profile|Validation|Config|Certificate|Offline|NonRetryable")
_PERMANENT_ERRNOS = errno.EINVAL, errno.ENOSYS, errno.EMSGSIZE, errno.ENAMETOOLONG, errno.ENOSPC
# Request Timeout, Conflict, Too Early, Too Many Requests and Client Closed Request.
_TRANSIENT_CLIENT_STATUSES = 408, 409, 425, 429, 499


def _iterate_secrets(settings: Any) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _iterate_secrets(value)
        elif isinstance(value, str) and len(value) >= 8 and _SECRET_NAME.search(name):
            yield value


def format_reason(error: Exception) -> str:
    """Return the first line of `error`, without secrets or the query of a signed URL."""
    import fsspec.config

    text = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
    text = re.sub(r"(?<=://)[^/\s]*@|\?\S*=\S*", "", text)
    for secret in [*_iterate_secrets(os.environ), *_iterate_secrets(fsspec.config.conf)]:
        text = text.replace(secret, "***")
    return text[:200].rstrip(".") or type(error).__name__


def _get_http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", error)
    if isinstance(response, dict):
        statuses = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        statuses = [getattr(response, name, None) for name in ("status_code", "status", "code")]
    status = next((candidate for candidate in statuses if isinstance(candidate, int)), None)
    # s3fs raises an OSError from botocore's exception, which has the status.
    return _get_http_status(error.__cause__) if status is None and error.__cause__ else status


def is_access_denied(error: Exception) -> bool:
    return (
        isinstance(error, PermissionError)
        or "Credential" in type(error).__name__
        # gcsfs reports the status 403 only through the text of the message.
        or (isinstance(error, OSError) and str(error).startswith("Forbidden"))
        or (not isinstance(error, FileNotFoundError) and _get_http_status(error) in (401, 403))
    )


def is_not_found(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or _get_http_status(error) == HTTPStatus.NOT_FOUND


def is_permanent(error: Exception) -> bool:
    """Return whether a retry of the same request must fail too."""
    if isinstance(error, TimeoutError):  # S3's RequestTimeout has the status 400.
        return False
    status = HTTPStatus.OK if (http_status := _get_http_status(error)) is None else http_status
    return (
        isinstance(error, _PERMANENT_TYPES)
        or getattr(error, "errno", None) in _PERMANENT_ERRNOS
        or bool(_PERMANENT_TYPE_NAMES.search(type(error).__name__))
        or status in (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.NOT_IMPLEMENTED)
        or (status // 100 == 4 and status not in _TRANSIENT_CLIENT_STATUSES)
    )
