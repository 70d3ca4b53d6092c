"""The core's object store: requests through fsspec, with bounded retries and redacted errors."""

from __future__ import annotations

import atexit
import contextlib
import errno
import functools
import io
import logging
import os
import random
import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tokenmill import _core
from tokenmill._adapters import remote_buckets, remote_errors, remote_hub
from tokenmill._util import cancellation
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import Error, UsageError

if TYPE_CHECKING:
    from collections.abc import Callable

Result = TypeVar("Result")

# For each bucket URL scheme, the pip extra that installs its client.
_BUCKET_PROTOCOL_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# The keys under which the clients report a value that changes with an object's content.
_VERSION_KEYS = "ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created"

_client_lock = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_client_lock=threading.Lock()))
# Uploads and removals that Ctrl-C left running. They must finish before another one starts.
_pending_mutations: list[cancellation.BackgroundCall[Any]] = []
os.register_at_fork(after_in_child=_pending_mutations.clear)


@atexit.register
def _shut_down() -> None:
    cancellation.exiting.set()
    _core.close_object_store()


class Status(NamedTuple):
    is_directory: bool
    size: int
    # Changes with the content. Empty if the store reports no such value.
    version: str
    # The URL as the client normalizes it.
    identity: str


@functools.cache
def _get_client(protocol: str, host: str, process_id: int) -> Any:
    """Return the fsspec client. `process_id` is a cache key, so each process gets its own."""
    extra = _BUCKET_PROTOCOL_EXTRAS.get(protocol, "remote")
    fsspec = import_optional("fsspec", extra, "a URL")
    # Without a handler, logging would print a traceback for each error that gcsfs also raises.
    logging.getLogger("gcsfs").addHandler(logging.NullHandler())
    try:
        return fsspec.url_to_fs(f"{protocol}://{host}")[0]
    except ImportError as error:
        remedy = (
            f"pip install 'tokenmill[{extra}]'" if protocol in _BUCKET_PROTOCOL_EXTRAS else error
        )
        raise UsageError(f"{protocol}:// needs its client: {remedy}") from None
    except ValueError:
        raise UsageError(f"{protocol}:// is not a URL scheme that fsspec supports") from None


def _request_once(url: str, call: Callable[[Any, str], Result], is_mutation: bool) -> Result:
    protocol, _, remainder = url.partition("://")
    with _client_lock:
        client = _get_client(protocol, remainder.partition("/")[0], os.getpid())
    for pending_call in list(_pending_mutations) if is_mutation else ():
        pending_call.wait()
    background_call = cancellation.BackgroundCall(lambda: call(client, client._strip_protocol(url)))
    try:
        background_call.wait()
    except BaseException:
        if is_mutation:
            _pending_mutations.append(background_call)
        raise
    return background_call.get_result()


def _request(url: str, action: str, call: Callable[[Any, str], Result]) -> Result:
    """Run `call(client, path)`, and retry transient errors. Other failures raise OSError.

    `action` is the verb for error messages. "write" and "remove" also mark the request as a
    mutation.
    """
    try:
        deadline = time.monotonic() + float(os.environ.get("TOKENMILL_RETRY_SECONDS", "60"))
    except ValueError:
        raise UsageError("TOKENMILL_RETRY_SECONDS must be a number") from None
    retry_delay = 0.25
    while True:
        try:
            return _request_once(url, call, action in ("write", "remove"))
        except (Error, InterruptedError):
            raise
        except Exception as error:  # Each client has its own exception types.
            code, reason = getattr(error, "errno", None), remote_errors.format_reason(error)
            if remote_errors.is_access_denied(error):
                code = errno.EACCES
                reason = (
                    f"access was refused ({reason}); check the credentials and their permissions"
                )
            elif remote_errors.is_not_found(error):
                code, reason = errno.ENOENT, os.strerror(errno.ENOENT)
            elif remote_errors.is_permanent(error):
                code = code or errno.EINVAL
            elif time.monotonic() + retry_delay < deadline and not cancellation.exiting.is_set():
                cancellation.sleep(retry_delay * random.uniform(0.5, 1))
                retry_delay = min(2 * retry_delay, 8)
                continue
            else:
                code, reason = errno.EIO, f"{reason}; when the store responds, run again to resume"
        raise OSError(code, f"{url}: cannot {action}: {reason}")


def _to_status(client: Any, info: dict[str, Any]) -> Status:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    # A client may format the same timestamp in two ways.
    version = str(version.timestamp() if hasattr(version, "timestamp") else version)
    is_directory, name = info["type"] == "directory", client.unstrip_protocol(info["name"])
    if not is_directory and info["size"] is None:
        raise ValueError("the server does not report the file size; download it first")
    return Status(is_directory, 0 if is_directory else info["size"], version, name.rstrip("/"))


def _is_bucket_url(url: str) -> bool:
    return url.partition("://")[0] in _BUCKET_PROTOCOL_EXTRAS


def _find_status(url: str) -> Status | None:
    def find(client: Any, path: str) -> Status:
        if remote_hub.is_repository_url(url):
            return _to_status(client, remote_hub.get_info(client, url))
        client.invalidate_cache(path)
        if _is_bucket_url(url):
            return _to_status(client, remote_buckets.get_info(client, path))
        return _to_status(client, client.info(path))

    with contextlib.suppress(FileNotFoundError):
        return _request(url, "open", find)
    return None


@functools.cache
def _check_bucket_exists(url: str) -> None:
    # The credentials may grant access to a prefix only.
    with contextlib.suppress(PermissionError):
        if _find_status(url) is None:
            raise OSError(errno.ENOENT, f"{url}: no such bucket; check its name, or create it")


def get_status(url: str) -> Status | None:
    file_status = _find_status(url)
    if file_status is None and _is_bucket_url(url):
        _check_bucket_exists("/".join(url.split("/")[:3]))
    return file_status


def _list_infos(client: Any, url: str, path: str) -> list[dict[str, Any]]:
    if remote_hub.is_repository_url(url):
        return remote_hub.list_infos(client, url)
    client.invalidate_cache(path)
    try:
        if _is_bucket_url(url):
            return remote_buckets.list_infos(client, path)
        return [
            info
            for info in client.ls(path, detail=True)
            if info["name"].rstrip("/") != path.rstrip("/")
        ]
    finally:
        client.invalidate_cache(path)


def list_entries(url: str) -> list[tuple[str, Status]]:
    def list_directory(client: Any, path: str) -> list[tuple[str, Status]]:
        statuses: dict[str, Status] = {}
        for info in _list_infos(client, url, path):
            entry_status, name = (
                _to_status(client, info),
                info["name"].removesuffix("/").rpartition("/")[2],
            )
            if not name:
                raise ValueError('a key in it has "//"; rename that, or name the files')
            existing_status = statuses.setdefault(name, entry_status)
            if existing_status.is_directory != entry_status.is_directory:
                if entry_status.size + existing_status.size > 0:
                    raise ValueError(f"{name} is both a file and a directory; rename one")
                statuses[name] = entry_status if entry_status.is_directory else existing_status
        return list(statuses.items())

    with contextlib.suppress(FileNotFoundError):
        return _request(url, "list", list_directory)
    return []


def _check_size(data: bytes, expected_size: int) -> bytes:
    if len(data) != expected_size:
        raise ValueError("the file has changed, or the server does not support range requests")
    return bytes(data)


def read(url: str, offset: int, size: int) -> bytes:
    def fetch(client: Any, path: str) -> bytes:
        return _check_size(client.cat_file(path, start=offset, end=offset + size), size)

    return _request(url, "read", fetch)


def read_version(url: str, version: str, offset: int, size: int) -> bytes | None:
    """Read the content that had `version`, or return None if the store cannot address it."""
    commit_path = remote_hub.find_commit_path(url, version)

    def fetch(client: Any, _: str) -> bytes:
        data = client.cat_file(commit_path, start=offset, end=offset + size, cache_type="none")
        return _check_size(data, size)

    return None if commit_path is None else _request(url, "read", fetch)


class _AutoClosingFile(io.FileIO):
    """A file that closes without a ResourceWarning when its last reference is dropped."""

    @property
    def path(self) -> str:
        return f"/proc/self/fd/{self.fileno()}"

    def __del__(self) -> None:
        self.close()


def upload(url: str, local_path: str) -> None:
    # The upload may outlive the caller's file descriptor, so open a separate descriptor.
    file = _AutoClosingFile(local_path)
    remote_hub.mark_as_written(url)
    _request(url, "write", lambda client, path: client.put_file(file.path, path))


def remove(url: str) -> None:
    remote_hub.mark_as_written(url)
    with contextlib.suppress(FileNotFoundError, IsADirectoryError):
        _request(url, "remove", lambda client, path: client.rm_file(path))


class File(io.RawIOBase):
    """A remote object as a seekable file, for pyarrow."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._offset = url, size, 0
        file_status = get_status(url) if remote_hub.is_repository_url(url) else None
        self._version = "" if file_status is None else file_status.version

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        remaining = max(self._size - self._offset, 0)
        size = remaining if size < 0 else min(size, remaining)
        if size == 0:
            return b""
        content = read_version(self._url, self._version, self._offset, size)
        if content is None:
            content = read(self._url, self._offset, size)
        self._offset += size
        return content
