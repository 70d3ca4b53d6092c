"""Each library's fastest call for each kind of work."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Library(NamedTuple):
    # Takes the library's module and the path of a tokenizer.json, and returns the tokenizer.
    load: Callable[[Any, str], Any]
    # Takes the tokenizer, the documents and a number of threads.
    encode: Callable[[Any, list[Any], int], Any]
    # Extracts the ids from the result of `encode`. The extraction is not timed.
    flat_ids: Callable[[Any], Any]
    # Takes the tokenizer, and returns a function that encodes one str to ids.
    encode_one: Callable[[Any], Callable[[str], Any]]
    # Takes the tokenizer, lists of ids and a number of threads.
    decode: Callable[[Any, list[list[int]], int], list[Any]]
    # Whether `encode` takes the documents as UTF-8 bytes instead of str.
    takes_bytes: bool = False
    # Other modules that the library uses, which are imported before timing starts.
    imports: tuple[str, ...] = ()
    # The name of the module to import, if it differs from the key in `LIBRARIES`.
    module: str | None = None
    # Like `load`, but reads the library's own compiled form, which the first call saves.
    reload: Callable[[Any, str], Any] | None = None


def _load_from_file(module: Any, path: str) -> Any:
    return module.Tokenizer.from_file(path)


def _load_with_constructor(module: Any, path: str) -> Any:
    return module.Tokenizer(path)


def _make_id_encoder(tokenizer: Any) -> Callable[[str], Any]:
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def _decode_batch(tokenizer: Any, rows: list[list[int]], _: int) -> list[Any]:
    return list(tokenizer.decode_batch(rows, skip_special_tokens=False))


def _concatenate_ids(encodings: Any) -> list[int]:
    return [id for row in encodings for id in row.ids]


def _load_tokie_compiled(module: Any, path: str) -> Any:
    if not Path(compiled := f"{path}.tokie").exists():
        module.Tokenizer.from_file(path).save(compiled)
    return module.Tokenizer.from_file(compiled)


def _encode_tokie_batch(tokenizer: Any, documents: list[str], threads: int) -> Any:
    tokenizer.threads(threads)
    return tokenizer.batch(documents)


def _decode_tokie_batch(tokenizer: Any, rows: list[list[int]], _: int) -> list[Any]:
    import numpy as np

    return [tokenizer.decode(np.array(row, np.uint32)) for row in rows]


# The API of the libraries whose `encode_batch_flat` returns all ids in one byte buffer.
_FLAT_BYTES = Library(
    _load_from_file,
    lambda t, documents, _: t.encode_batch_flat(documents),
    lambda batch: memoryview(batch[0]).cast("I"),
    _make_id_encoder,
    _decode_batch,
)

LIBRARIES = {
    "tokenmill": Library(
        _load_from_file,
        lambda t, documents, threads: t.encode_batch_ids(documents, False, threads=threads),
        lambda batch: batch.ids,
        lambda t: lambda text: t.encode_ids(text, False),
        _decode_batch,
        takes_bytes=True,
    ),
    "gigatoken": Library(
        _load_with_constructor,
        lambda t, documents, threads: t.encode_batch(documents, parallel=threads > 1),
        lambda rows: rows.layout.content.data,
        lambda t: t.backend.encode,
        lambda t, rows, _: [t.decode(row).decode() for row in rows],
        takes_bytes=True,
        imports=("awkward",),
    ),
    "nanotoken": Library(
        _load_with_constructor,
        lambda t, documents, threads: t.encode_batch(
            documents, add_special_tokens=False, parallel=threads > 1
        ),
        lambda batch: batch.ids,
        lambda t: functools.partial(t.encode, add_special_tokens=False),
        _decode_batch,
        takes_bytes=True,
    ),
    "tokie": Library(
        _load_from_file,
        _encode_tokie_batch,
        lambda batch: batch[0],
        lambda t: t.encode,
        _decode_tokie_batch,
        reload=_load_tokie_compiled,
    ),
    "tuetoken": Library(
        _load_with_constructor,
        lambda t, documents, threads: t.encode_ordinary_to_buffer(documents, threads),
        lambda batch: batch["data"],
        lambda t: t.encode_to_bytes,
        lambda t, rows, threads: t.decode_batch(rows, threads),
    ),
    "snaptokens": _FLAT_BYTES._replace(
        reload=lambda module, path: module.Tokenizer.from_file(path, tkz_cache=True)
    ),
    "fastokens": _FLAT_BYTES,
    "tokenizers 1": Library(
        lambda module, path: _load_from_file(module, path).compile(),
        lambda t, documents, _: t.encode_batch(documents, add_special_tokens=False),
        _concatenate_ids,
        _make_id_encoder,
        lambda t, rows, _: [t.decode(row, False) for row in rows],
        module="tokenizers",
    ),
    "tokenizers": Library(
        _load_from_file,
        lambda t, documents, _: t.encode_batch_fast(documents, add_special_tokens=False),
        _concatenate_ids,
        _make_id_encoder,
        _decode_batch,
    ),
}
# "tokenizers" is the reference for correct output. Its successor, "tokenizers 1", is a peer.
PEERS = [name for name in LIBRARIES if name not in ("tokenmill", "tokenizers")]
