"""The third stage: each piece becomes tokens of a vocabulary."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from tokenmill import _core, trainers
from tokenmill._tokenizers.component import Component, Option
from tokenmill.errors import DataError, UsageError
from tokenmill.strings import Token

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    StrPath = str | os.PathLike[str]


def _read_text(path: StrPath) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: invalid UTF-8 at byte {error.start}; save it as UTF-8") from None


def _read_lines(path: StrPath) -> list[str]:
    lines = _read_text(path).replace("\r\n", "\n").split("\n")
    if len(lines) == 1 and "\r" in lines[0]:
        raise DataError(f"{path}:1: lines end with CR alone; save the file with LF or CRLF")
    return lines if lines[-1] else lines[:-1]


def _read_vocab_json(path: StrPath) -> dict[str, int]:
    try:
        ids = json.loads(_read_text(path))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
    if not isinstance(ids, dict):
        raise DataError(f"{path}: expected an object that maps tokens to ids")
    return ids


class Model(Component):
    _native_class = _core.Model

    @classmethod
    def _wrap(cls, native: Any, name: str | None = None) -> Any:
        return super()._wrap(native, native.type)

    def tokenize(self, sequence: str) -> list[Token]:
        return [Token(*token) for token in self._native.tokenize(sequence)]

    def token_to_id(self, token: str) -> int | None:
        id: int | None = self._native.token_to_id(token)
        return id

    def id_to_token(self, id: int) -> str | None:
        token: str | None = self._native.id_to_token(id)
        return token

    def get_trainer(self) -> trainers.Trainer:
        return trainers.create_trainer(self._native.type)

    def _serialize_files(self) -> dict[str, str]:
        return {
            "vocab.json": json.dumps(
                self._native.get_vocab(), ensure_ascii=False, separators=(",", ":")
            )
        }

    def save(
        self, folder: StrPath, prefix: str | None = None, name: str | None = None
    ) -> list[str]:
        """Write the model's files, such as vocab.json. `name` is a legacy alias of `prefix`."""
        paths, prefix = [], prefix or name
        for file, text in self._serialize_files().items():
            paths.append(os.path.join(folder, f"{prefix}-{file}" if prefix else file))
            _core.write_file(paths[-1], text)
        return paths


class BPE(Model):
    """Byte-pair encoding. `vocab` and `merges` may be paths. `cache_capacity` has no effect."""

    dropout = Option[float | None]()
    unk_token = Option[str | None]()
    continuing_subword_prefix = Option[str | None]()
    end_of_word_suffix = Option[str | None]()
    fuse_unk = Option[bool]()
    byte_fallback = Option[bool]()
    ignore_merges = Option[bool]()

    def __init__(
        self,
        vocab: Mapping[str, int] | StrPath | None = None,
        merges: Iterable[tuple[str, str]] | StrPath | None = None,
        cache_capacity: int | None = None,
        dropout: float | None = None,
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool | None = None,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
    ) -> None:
        if (vocab is None) != (merges is None):
            raise UsageError("BPE needs both vocab and merges, or neither")
        self._configure(
            vocab=_read_vocab_json(vocab) if isinstance(vocab, str | os.PathLike) else vocab or {},
            merges=_read_merges(merges)
            if isinstance(merges, str | os.PathLike)
            else list(merges or ()),
            dropout=dropout,
            unk_token=unk_token,
            continuing_subword_prefix=continuing_subword_prefix,
            end_of_word_suffix=end_of_word_suffix,
            fuse_unk=fuse_unk,
            byte_fallback=byte_fallback,
            ignore_merges=ignore_merges,
        )

    @staticmethod
    def read_file(vocab: StrPath, merges: StrPath) -> tuple[dict[str, int], list[tuple[str, str]]]:
        return _read_vocab_json(vocab), _read_merges(merges)

    @classmethod
    def from_file(cls, vocab: StrPath, merges: StrPath, **options: Any) -> BPE:
        return cls(vocab, merges, **options)

    def _serialize_files(self) -> dict[str, str]:
        merges = self._get_config()["merges"]
        rules = "".join(f"{left} {right}\n" for left, right in merges)
        if not rules.count(" ") == rules.count("\n") == len(merges):
            raise DataError("merges.txt cannot hold a space or newline; save the tokenizer instead")
        return super()._serialize_files() | {"merges.txt": "#version: 0.2\n" + rules}


def _read_merges(path: StrPath) -> list[tuple[str, str]]:
    rules = []
    for line_number, line in enumerate(_read_lines(path), 1):
        if line.strip(" ") and not line.startswith("#version"):
            left, space, right = line.rstrip(" ").partition(" ")
            if not space or " " in right:
                raise DataError(
                    f"{path}:{line_number}: expected two tokens with one space between them"
                )
            rules.append((left, right))
    return rules


class WordPiece(Model):
    """BERT's model: greedy longest match. `vocab` may be the path of a vocab.txt."""

    unk_token = Option[str]()
    max_input_chars_per_word = Option[int]()
    continuing_subword_prefix = Option[str]()

    def __init__(
        self,
        vocab: Mapping[str, int] | StrPath | None = None,
        unk_token: str = "[UNK]",
        max_input_chars_per_word: int = 100,
        continuing_subword_prefix: str = "##",
    ) -> None:
        self._configure(
            vocab=self.read_file(vocab) if isinstance(vocab, str | os.PathLike) else vocab or {},
            unk_token=unk_token,
            max_input_chars_per_word=max_input_chars_per_word,
            continuing_subword_prefix=continuing_subword_prefix,
        )

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return {line.rstrip(): id for id, line in enumerate(_read_lines(vocab))}

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> WordPiece:
        return cls(vocab, **options)

    def _serialize_files(self) -> dict[str, str]:
        # A line's number is its id, so an id with no token keeps an empty line.
        tokens = {id: token for token, id in self._native.get_vocab().items()}
        lines = (tokens.get(id, "") + "\n" for id in range(max(tokens, default=-1) + 1))
        return {"vocab.txt": "".join(lines)}


class WordLevel(Model):
    """Each piece is one token. `vocab` may be the path of a vocab.json."""

    unk_token = Option[str]()

    def __init__(
        self, vocab: Mapping[str, int] | StrPath | None = None, unk_token: str | None = None
    ) -> None:
        self._configure(
            vocab=_read_vocab_json(vocab) if isinstance(vocab, str | os.PathLike) else vocab or {},
            unk_token="<unk>" if unk_token is None else unk_token,
        )

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        return _read_vocab_json(vocab)

    @classmethod
    def from_file(cls, vocab: StrPath, unk_token: str | None = None) -> WordLevel:
        return cls(vocab, unk_token)


class Unigram(Model):
    """Selects the most likely segmentation. With `alpha`, samples among the `nbest_size` best."""

    alpha = Option[float | None]()
    nbest_size = Option[int | None]()

    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        unk_id: int | None = None,
        byte_fallback: bool | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
    ) -> None:
        if vocab is None:
            vocab, unk_id = [("<unk>", 0.0)], unk_id or 0
        self._configure(
            vocab=list(vocab),
            unk_id=unk_id,
            byte_fallback=byte_fallback,
            alpha=alpha,
            nbest_size=nbest_size,
            exact_scores=True,
        )

    def _serialize_files(self) -> dict[str, str]:
        return {"unigram.json": self._native.to_json(pretty=True)}
