"""`hf://` repositories, read at a commit so that each directory is listed once.

A job pins the commit of each branch that it reads. Other callers get the branch's latest commit.
A file's version is its blob id, which an unrelated commit does not change.
"""

from __future__ import annotations

import os
import re
import threading
from typing import Any, NamedTuple

from tokenmill import _core

Info = dict[str, Any]


class _Location(NamedTuple):
    # In the client's form, such as `datasets/owner/name`.
    repository: str
    commit: str
    path_in_repository: str
    # Whether the job writes to this URL. If so, the latest commit is read, not the pinned one.
    is_written: bool

    def format_commit_path(self, path_in_repository: str) -> str:
        return f"{self.repository}@{self.commit}/{path_in_repository}".rstrip("/")


# Held during requests, so that threads which need one listing wait for a single request.
_lock = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.Lock()))
# For a repository, a directory and `is_written`: the commit path last listed, and its entries.
_listings: dict[tuple[str, str, bool], tuple[str, dict[str, Info]]] = {}
# For a file's URL and blob id: its path at a commit that has that blob.
_commit_paths: dict[tuple[str, str], str] = {}


def is_repository_url(url: str) -> bool:
    return url.startswith("hf://") and not url.startswith("hf://buckets/")


def find_commit_path(url: str, blob_id: str) -> str | None:
    return _commit_paths.get((url, blob_id))


def _is_written(url: str) -> bool:
    # `mark_as_written` stores a pin whose commit is the empty string.
    return any(
        not commit and f"{url}/".startswith(f"{prefix.rstrip('/')}/")
        for prefix, commit in _core.get_revision_pins().items()
    )


def mark_as_written(url: str) -> None:
    """Record that the job writes to `url`, so that later reads of it use the latest commit."""
    if is_repository_url(url) and not _is_written(url):
        _core.add_revision_pin(url, "")


def _fetch_commit(client: Any, resolved: Any) -> str:
    from huggingface_hub import HfApi, constants

    if re.fullmatch("[0-9a-f]{40}", resolved.revision):
        return str(resolved.revision)
    api: Any = HfApi(endpoint=client.endpoint, token=client.token)
    info = api.repo_info(
        resolved.repo_id,
        repo_type=resolved.repo_type,
        revision=resolved.revision,
        expand=["sha"],
        timeout=constants.HF_HUB_ETAG_TIMEOUT,
    )
    return str(info.sha)


def _resolve_url(client: Any, url: str) -> _Location:
    try:
        resolved = client.resolve_path(url)
    except FileNotFoundError:
        client.invalidate_cache()  # The client would cache the absence permanently.
        raise
    type_prefix = "" if resolved.repo_type == "model" else f"{resolved.repo_type}s/"
    repository = type_prefix + resolved.repo_id
    branch_url = f"hf://{repository}@{resolved.revision}#commit"
    is_written = _is_written(url)
    commit = None if is_written else _core.get_revision_pins().get(branch_url)
    if not commit:
        commit = _fetch_commit(client, resolved)
        if not is_written:
            _core.add_revision_pin(branch_url, commit)
    return _Location(repository, commit, resolved.path_in_repo, is_written)


def _get_listing(client: Any, location: _Location, directory: str) -> dict[str, Info]:
    key = location.repository, directory, location.is_written
    commit_path = location.format_commit_path(directory)
    listed_path, infos = _listings.get(key, ("", {}))
    if listed_path != commit_path:
        client.dircache.pop(listed_path, None)
        try:
            listed = client.ls(commit_path, detail=True)
        except FileNotFoundError:
            listed = []
        infos = {
            info["name"].rpartition("/")[2]: info for info in listed if info["name"] != commit_path
        }
        _listings[key] = commit_path, infos
    return infos


def _rename_info(info: Info, url: str) -> Info:
    """Return `info` under the name `url`, and record a file's path in `_commit_paths`."""
    if info["type"] == "file":
        _commit_paths[url, info["blob_id"]] = info["name"]
    return {**info, "name": url.removeprefix("hf://")}


def get_info(client: Any, url: str) -> Info:
    url = url.rstrip("/")
    with _lock:
        location = _resolve_url(client, url)
        if not location.path_in_repository:
            return _rename_info({"type": "directory", "size": 0}, url)
        directory, _, name = location.path_in_repository.rpartition("/")
        info = _get_listing(client, location, directory).get(name)
    if info is None:
        raise FileNotFoundError(url)
    return _rename_info(info, url)


def list_infos(client: Any, url: str) -> list[Info]:
    url = url.rstrip("/")
    with _lock:
        location = _resolve_url(client, url)
        infos = _get_listing(client, location, location.path_in_repository)
    return [_rename_info(info, f"{url}/{name}") for name, info in infos.items()]
