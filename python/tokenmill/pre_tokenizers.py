"""The second stage: text is split into the pieces that the model sees one at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenmill import _core
from tokenmill._options import Regex, SplitDelimiterBehavior
from tokenmill._tokenizers.component import Component, Option, SequenceOf, get_method
from tokenmill._tokenizers.options import (
    BehaviorOption,
    ByteLevelOptions,
    MetaspaceOptions,
    PatternOption,
    serialize_behavior,
    serialize_pattern,
)
from tokenmill.strings import Offsets, PreTokenizedString

if TYPE_CHECKING:
    from collections.abc import Iterable


class PreTokenizer(Component):
    _native_class = _core.PreTokenizer

    @staticmethod
    def custom(pretok: object) -> PreTokenizer:
        """Wrap an object whose `pre_tokenize(PreTokenizedString)` changes its argument."""
        method = get_method(pretok, "pre_tokenize")

        def pre_tokenize(pieces: list[_core.Piece]) -> list[_core.Piece]:
            method(text := PreTokenizedString._wrap(pieces))
            return text._pieces

        return PreTokenizer._wrap_custom(_core.PreTokenizer.custom(pre_tokenize))

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        pretok._pieces = self._native.pre_tokenize(pretok._pieces)

    def pre_tokenize_str(self, sequence: str) -> list[tuple[str, Offsets]]:
        """Return each piece with its character offsets in `sequence`."""
        text = PreTokenizedString(sequence)
        self.pre_tokenize(text)
        return [(piece, offsets) for piece, offsets, _ in text.get_splits()]


class BertPreTokenizer(PreTokenizer):
    """Splits at whitespace, and makes each punctuation mark a piece."""


class ByteLevel(ByteLevelOptions, PreTokenizer):
    """Splits as GPT-2 does, if `use_regex`, and maps each byte to a printable character."""

    @staticmethod
    def alphabet() -> list[str]:
        """Return the character for each of the 256 bytes."""
        return list(_core.get_byte_level_alphabet())


class CharDelimiterSplit(PreTokenizer):
    """Splits at a character, which is dropped."""

    delimiter = Option[str]()

    def __init__(self, delimiter: str) -> None:
        self._configure(delimiter=delimiter)


class Digits(PreTokenizer):
    """Makes each run of digits, or each digit, a piece."""

    individual_digits = Option[bool]()

    def __init__(self, individual_digits: bool = False) -> None:
        self._configure(individual_digits=individual_digits)


class FixedLength(PreTokenizer):
    """Splits after every `length` characters."""

    length = Option[int]()

    def __init__(self, length: int = 5) -> None:
        self._configure(length=length)


class Metaspace(MetaspaceOptions, PreTokenizer):
    """Marks spaces as SentencePiece does. `prepend_scheme` is "always", "first" or "never"."""


class Punctuation(PreTokenizer):
    """Splits at punctuation marks."""

    behavior = BehaviorOption()

    def __init__(self, behavior: str | SplitDelimiterBehavior = "isolated") -> None:
        self._configure(behavior=serialize_behavior(behavior))


class Sequence(SequenceOf[PreTokenizer], PreTokenizer):
    _children_key = "pretokenizers"

    def __init__(self, pretokenizers: Iterable[PreTokenizer]) -> None:
        self._set_children(pretokenizers)


class Split(PreTokenizer):
    """Splits at a pattern's matches or, with `invert`, at what lies between them."""

    pattern = PatternOption()
    behavior = BehaviorOption()
    invert = Option[bool]()

    def __init__(
        self, pattern: str | Regex, behavior: str | SplitDelimiterBehavior, invert: bool = False
    ) -> None:
        self._configure(
            pattern=serialize_pattern(pattern),
            behavior=serialize_behavior(behavior),
            invert=invert,
        )


class UnicodeScripts(PreTokenizer):
    """Splits where the script changes. Kana count as Han."""


class Whitespace(PreTokenizer):
    r"""Keeps the matches of `\w+|[^\w\s]+`."""


class WhitespaceSplit(PreTokenizer):
    """Splits at whitespace, which is dropped."""
