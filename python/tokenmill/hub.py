"""Finds tokenizers, on this machine or on the Hugging Face Hub."""

import functools
import os
import re

from tokenmill import _core
from tokenmill.errors import DataError

_HUB_NAME = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)?", re.ASCII)
_TOKENIZER_FILE = "tokenizer.json"


def _get_root_error(error: BaseException) -> BaseException:
    """Return the HTTP or network error that the Hub's client reports as a cache miss."""
    from huggingface_hub.errors import LocalEntryNotFoundError

    return (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error


def _describe_error(error: BaseException) -> str:
    return " ".join(str(_get_root_error(error)).split())[:200]


def _is_not_found(error: BaseException) -> bool:
    """Return whether the Hub answered that a file does not exist. Mirrors give no error code."""
    response = getattr(_get_root_error(error), "response", None)
    return (
        response is not None
        and response.status_code == 404
        and response.headers.get("X-Error-Code") in (None, "EntryNotFound")
    )


def _download_if_present(name: str, commit: str, token: str | None, file_name: str) -> None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if try_to_load_from_cache(name, file_name, revision=commit) is not None:
        return  # The cache holds the file, or records its absence.
    try:
        hf_hub_download(name, file_name, revision=commit, token=token)
    except Exception as error:  # The Hub's client raises its HTTP library's exception types.
        if not _is_not_found(error):
            raise DataError(
                f"{name}: cannot download {file_name} from the Hub: {_describe_error(error)};"
                " try again, or pass the path of a local copy of the model"
            ) from error


def _get_commit(snapshot_file: str) -> str:
    return os.path.basename(os.path.dirname(snapshot_file))


def _download_model(name: str, revision: str, token: str | None) -> str:
    from concurrent.futures import ThreadPoolExecutor

    import huggingface_hub as client

    download_tokenizer = functools.partial(
        client.hf_hub_download, name, _TOKENIZER_FILE, revision=revision, token=token
    )
    find_in_cache = functools.partial(client.try_to_load_from_cache, name, revision=revision)
    url = client.hf_hub_url(name, _TOKENIZER_FILE, revision=revision)
    try:
        timeout = client.constants.HF_HUB_ETAG_TIMEOUT
        commit = client.get_hf_file_metadata(url, token=token, timeout=timeout).commit_hash
        reason = "it named no commit"
    except Exception as error:
        commit, reason = None, _describe_error(error)
    if commit is None and isinstance(cached_path := find_in_cache(_TOKENIZER_FILE), str):
        # Another program may have cached tokenizer.json alone.
        if find_in_cache("tokenizer_config.json") is None and not client.constants.HF_HUB_OFFLINE:
            raise DataError(
                f"{name}: tokenizer_config.json is not cached, and the Hub failed: {reason};"
                " try again, or set HF_HUB_OFFLINE=1 if the model has no such file"
            )
        return cached_path
    # If the metadata request failed, get the commit from a download, which the client retries.
    commit = commit or _get_commit(download_tokenizer())

    file_names = _core.get_model_file_names()
    with ThreadPoolExecutor(len(file_names)) as pool:
        list(pool.map(functools.partial(_download_if_present, name, commit, token), file_names))
    # Download tokenizer.json at `revision` last, so that an interrupted download does not look
    # complete to an offline run.
    path = download_tokenizer()
    if _get_commit(path) != commit:
        raise DataError(f"{name}: revision {revision} changed during the download; try again")
    return path


def download(name: str, revision: str = "main", token: str | None = None) -> str:
    """Return the path of a Hub model's tokenizer.json, with the model's other files beside it."""
    try:
        return _download_model(name, revision, token)
    except DataError:
        raise
    except Exception as error:
        raise DataError(
            f"{name}: no such file or directory, and the Hub returned no tokenizer.json for it:"
            f" {_describe_error(error)}"
        ) from error


def is_sentencepiece(path: str | os.PathLike[str]) -> bool:
    return _core.is_sentencepiece_path(path) and not os.path.isdir(path)


def encodes_special_tokens(tokenizer: str) -> bool:
    """Return whether `tokenizer` encodes the text of special tokens as ordinary text.

    That is true of a SentencePiece model, and of a local tokenizer.json that was saved from one.
    """
    if is_sentencepiece(tokenizer):
        return True
    path = os.path.join(*_split_path(tokenizer))
    # The substring search avoids loading tokenizers that lack the key.
    return (
        os.path.isfile(path)
        and b'"encode_special_tokens"' in _core.read_file(path)
        and bool(_core.Tokenizer.from_file(path).saved_encode_special_tokens)
    )


def _split_path(tokenizer: str) -> tuple[str, str]:
    """Return the directory and the file name of a local tokenizer."""
    return (tokenizer, _TOKENIZER_FILE) if os.path.isdir(tokenizer) else os.path.split(tokenizer)


def locate(tokenizer: str) -> str:
    """Return a local path for a file, a directory or a Hub name. Path-like names are unchanged."""
    is_path = (
        os.path.lexists(tokenizer)
        or tokenizer.lower().endswith(".json")
        or is_sentencepiece(tokenizer)
        or not _HUB_NAME.fullmatch(tokenizer)
    )
    return tokenizer if is_path else download(tokenizer)


def read_model_files(tokenizer: str) -> dict[str, bytes]:
    """Return a local tokenizer's files by relative path. The first is the one to load."""
    directory, name = _split_path(tokenizer)
    paths = {
        file_name: os.path.join(directory, file_name)
        for file_name in (name, *_core.get_model_file_names())
    }
    return {
        file_name: _core.read_file(path)
        for file_name, path in paths.items()
        if os.path.isfile(path)
    }
