"""Directories in S3 and Google Cloud Storage, which have only keys, prefixes and marker objects."""

from __future__ import annotations

import contextlib
from typing import Any

from tokenmill._adapters.remote_errors import is_access_denied

Info = dict[str, Any]


def _is_s3(client: Any) -> bool:
    return "s3" in client.protocol


def _create_directory_info(path: str) -> Info:
    return {"name": path.rstrip("/"), "type": "directory", "size": 0}


def _list_first_s3_key(client: Any, path_prefix: str) -> str | None:
    bucket, _, prefix = path_prefix.partition("/")
    options = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": 1, **client.req_kw}
    objects = client.call_s3("list_objects_v2", **options).get("Contents")
    return f"{bucket}/{objects[0]['Key']}" if objects else None


def _has_children(client: Any, path: str) -> bool:
    if _is_s3(client):
        return _list_first_s3_key(client, f"{path}/") is not None
    try:
        infos = client.ls(path, detail=True, max_results=1)
    except FileNotFoundError:
        return False
    # For an object with nothing below it, gcsfs lists that object.
    return any(info["name"] != path or info["type"] == "directory" for info in infos)


def _get_info_by_listing(client: Any, path: str, access_error: Exception) -> Info:
    """Return the info of a directory after `client.info` failed with `access_error`.

    Credentials that are limited to a prefix get the status 403 for an absent key too, so a listing
    decides between FileNotFoundError and `access_error`.
    """
    if _has_children(client, path):
        return _create_directory_info(path)
    # Only S3 is asked for the key. Elsewhere, assume that the object exists.
    exists = not _is_s3(client)
    with contextlib.suppress(PermissionError):
        exists = exists or _list_first_s3_key(client, path) == path
    raise access_error if exists else FileNotFoundError(path)


def get_info(client: Any, path: str) -> Info:
    path = path.rstrip("/")
    if "/" not in path and not _is_s3(client):
        # `path` is a GCS bucket. Without the permission storage.buckets.get, `client.info` reports
        # an empty bucket as absent.
        client.ls(path, max_results=1)
        return _create_directory_info(path)
    try:
        info: Info = client.info(path)
    except OSError as error:
        if not is_access_denied(error):
            raise
        return _get_info_by_listing(client, path, error)
    if info["type"] == "directory" or info["name"].endswith("/"):
        return _create_directory_info(path)
    if info["size"] > 0:
        return info
    # Some tools mark a directory with an empty object of the same name.
    try:
        return _create_directory_info(path) if _has_children(client, path) else info
    except OSError as error:
        if not is_access_denied(error):
            raise
        return info


def _check_no_double_slash(client: Any, path: str) -> None:
    client.invalidate_cache(path)
    for name in client.find(path, prefix="/"):
        if name.startswith(f"{path}//") and not name.endswith("/"):
            key = name.partition("/")[2]
            raise ValueError(f'the key {key} has "//"; rename it, or name the files')


def list_infos(client: Any, path: str) -> list[Info]:
    """List a directory, without the objects that only mark directories."""
    path = path.rstrip("/")
    infos = []
    for info in client.ls(path, detail=True):
        if info["name"].rstrip("/") == path:
            # gcsfs lists both the directory's marker and the prefix `path//` under this name.
            if info["type"] == "directory":
                _check_no_double_slash(client, path)
        elif info["size"] > 0 or not info["name"].endswith("_$folder$"):  # Hadoop's marker.
            infos.append(info)
    return infos
