"""Decoders, which convert tokens back to text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenmill import _core
from tokenmill._tokenizers.component import Component, Option, SequenceOf, get_method
from tokenmill._tokenizers.options import MetaspaceOptions, ReplaceOptions
from tokenmill.strings import check_strings

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tokenmill.tokenizer import Tokenizer


class Decoder(Component):
    _native_class = _core.Decoder

    @staticmethod
    def custom(decoder: object) -> Decoder:
        """Wrap an object with `decode_chain(tokens) -> list[str]` or `decode(tokens) -> str`."""
        method = get_method(decoder, "decode_chain", "decode")
        has_decode_chain = callable(getattr(decoder, "decode_chain", None))

        def decode_chain(tokens: list[str]) -> list[str]:
            result = method(tokens)
            if has_decode_chain and not isinstance(result, list | tuple):
                raise TypeError(f"decode_chain must return a list, not {type(result).__name__}")
            return check_strings(result if has_decode_chain else [result], "a custom decoder")

        return Decoder._wrap_custom(_core.Decoder.custom(decode_chain))

    def decode(self, tokens: list[str]) -> str:
        return str(self._native.decode(tokens))


class BPEDecoder(Decoder):
    """Turns the suffix that ends a word into a space."""

    suffix = Option[str]()

    def __init__(self, suffix: str = "</w>") -> None:
        self._configure(suffix=suffix)


class ByteFallback(Decoder):
    """Turns runs of tokens like `<0x61>` into the text of those bytes."""


class ByteLevel(Decoder):
    """Reverses the ByteLevel pre-tokenizer. It accepts the same options, and ignores them."""

    def __init__(
        self, add_prefix_space: bool = True, trim_offsets: bool = True, use_regex: bool = True
    ) -> None:
        self._configure(add_prefix_space=True, trim_offsets=True, use_regex=True)


class CTC(Decoder):
    """Drops repeats and padding from the output of a speech model."""

    pad_token = Option[str]()
    word_delimiter_token = Option[str]()
    cleanup = Option[bool]()

    def __init__(
        self, pad_token: str = "<pad>", word_delimiter_token: str = "|", cleanup: bool = True
    ) -> None:
        self._configure(
            pad_token=pad_token, word_delimiter_token=word_delimiter_token, cleanup=cleanup
        )


class Fuse(Decoder):
    """Joins the tokens, so that later decoders receive a single token."""


class Metaspace(MetaspaceOptions, Decoder):
    """Undoes the Metaspace pre-tokenizer."""


class Replace(ReplaceOptions, Decoder):
    """Replaces each match with `content`, in each token separately."""


class Sequence(SequenceOf[Decoder], Decoder):
    _children_key = "decoders"
    _flattens_nested = False

    def __init__(self, decoders: Iterable[Decoder]) -> None:
        self._set_children(decoders)


class Strip(Decoder):
    """Removes up to `left` leading and `right` trailing `content` characters from each token."""

    content = Option[str]()
    start = Option[int]()
    stop = Option[int]()

    def __init__(self, content: str = " ", left: int = 0, right: int = 0) -> None:
        self._configure(content=content, start=left, stop=right)


class WordPiece(Decoder):
    """Puts spaces between words. `cleanup` removes the space before punctuation and "n't"."""

    prefix = Option[str]()
    cleanup = Option[bool]()

    def __init__(self, prefix: str = "##", cleanup: bool = True) -> None:
        self._configure(prefix=prefix, cleanup=cleanup)


class DecodeStream:
    """Decodes ids as a model produces them, after the prompt `ids`.

    Each character is returned as soon as it is complete, and no result holds part of a character.
    `flush` returns the buffered text of an incomplete or invalid character.
    """

    def __init__(self, ids: Iterable[int] | None = None, skip_special_tokens: bool = False) -> None:
        self._native = _core.DecodeStream(() if ids is None else ids, bool(skip_special_tokens))
        self._tokenizer: Tokenizer | None = None

    def step(self, tokenizer: Tokenizer, id: int | Iterable[int]) -> str | None:
        """Add one id or several, and return the text that is now complete, if any."""
        self._tokenizer = tokenizer
        return self._native.step(tokenizer._compiled, id)

    def flush(self, tokenizer: Tokenizer | None = None) -> str | None:
        """Return the buffered text, with U+FFFD for an incomplete character."""
        tokenizer = tokenizer or self._tokenizer
        return self._native.flush(tokenizer._compiled) if tokenizer else None

    def __copy__(self) -> DecodeStream:
        copy = DecodeStream()
        copy._native, copy._tokenizer = self._native.copy(), self._tokenizer
        return copy

    def __deepcopy__(self, memo: object) -> DecodeStream:
        return self.__copy__()
