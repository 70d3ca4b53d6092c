"""The text that custom normalizers and pre-tokenizers work on. It keeps track of offsets."""

from __future__ import annotations

import enum
import functools
import itertools
import json
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill import _core
from tokenmill._options import Regex, SplitDelimiterBehavior
from tokenmill._tokenizers.options import serialize_behavior, serialize_pattern
from tokenmill.errors import DataError

if TYPE_CHECKING:
    import builtins
    from collections.abc import Callable, Iterable

Offsets = tuple[int, int]


class OffsetReferential(enum.Enum):
    ORIGINAL = "original"
    NORMALIZED = "normalized"


class OffsetType(enum.Enum):
    BYTE = "byte"
    CHAR = "char"


class Token(NamedTuple):
    """A model's token. `offsets` are byte offsets in the piece that contains the token."""

    id: int
    value: str
    offsets: Offsets

    def as_tuple(self) -> tuple[int, str, Offsets]:
        return self.id, self.value, self.offsets


@functools.lru_cache(maxsize=256)
def _build_component(kind: Any, config: str) -> Any:
    return kind.from_json(config, "NormalizedString")


class NormalizedString:
    """Text that tracks the original offsets of each character."""

    def __init__(self, sequence: str) -> None:
        self._native = _core.NormalizedString(sequence)

    @classmethod
    def _wrap(cls, native: _core.NormalizedString) -> NormalizedString:
        self = cls.__new__(cls)
        self._native = native
        return self

    def _apply_normalizer(self, name: str, **options: object) -> None:
        _build_component(_core.Normalizer, json.dumps({"type": name, **options})).normalize(
            self._native
        )

    @property
    def normalized(self) -> str:
        return self._native.text

    @property
    def original(self) -> str:
        return self._native.original

    def nfc(self) -> None:
        self._apply_normalizer("NFC")

    def nfd(self) -> None:
        self._apply_normalizer("NFD")

    def nfkc(self) -> None:
        self._apply_normalizer("NFKC")

    def nfkd(self) -> None:
        self._apply_normalizer("NFKD")

    def lowercase(self) -> None:
        self._apply_normalizer("Lowercase")

    def uppercase(self) -> None:
        self._native.replace_characters([char.upper() for char in self.normalized])

    def prepend(self, s: str) -> None:
        self._apply_normalizer("Prepend", prepend=s)

    def append(self, s: str) -> None:
        self._native.append(s)

    def lstrip(self) -> None:
        self._apply_normalizer("Strip", strip_left=True, strip_right=False)

    def rstrip(self) -> None:
        self._apply_normalizer("Strip", strip_left=False, strip_right=True)

    def strip(self) -> None:
        self._apply_normalizer("Strip", strip_left=True, strip_right=True)

    def clear(self) -> None:
        self.filter(lambda _: False)

    def replace(self, pattern: str | Regex, content: str) -> None:
        self._apply_normalizer("Replace", pattern=serialize_pattern(pattern), content=content)

    def filter(self, func: Callable[[str], bool]) -> None:
        self.map(lambda char: char if func(char) else "")

    def for_each(self, func: Callable[[str], object]) -> None:
        for char in self.normalized:
            func(char)

    def map(self, func: Callable[[str], str]) -> None:
        """Replace each character with `func(character)`."""
        self._native.replace_characters(
            check_strings([func(char) for char in self.normalized], "map")
        )

    def split(
        self, pattern: str | Regex, behavior: str | SplitDelimiterBehavior
    ) -> list[NormalizedString]:
        rule = {"pattern": serialize_pattern(pattern), "behavior": serialize_behavior(behavior)}
        splitter = _build_component(
            _core.PreTokenizer, json.dumps({"type": "Split", "invert": False} | rule)
        )
        return [
            self._wrap(piece.text) for piece in splitter.pre_tokenize([_core.Piece(self._native)])
        ]

    def slice(self, range: int | Offsets | builtins.slice) -> NormalizedString | None:
        """Return a character range of the normalized text, or None for an index out of range."""
        if isinstance(range, int):
            index = range + len(self.normalized) if range < 0 else range
            part = self._native.slice(index, index + 1) if index >= 0 else None
            return self._wrap(part) if part and part.text else None
        start, stop = range if isinstance(range, tuple) else (range.start, range.stop)
        if start is None or stop is None or min(start, stop) < 0:
            start, stop, _ = slice(start, stop).indices(len(self.normalized))
        return self._wrap(self._native.slice(start, stop))

    __getitem__ = slice
    __iter__ = None

    def __str__(self) -> str:
        return self.normalized

    def __repr__(self) -> str:
        return f'NormalizedString(original="{self.original}", normalized="{self.normalized}")'


def check_strings(values: Iterable[object], source: str) -> list[str]:
    checked = []
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{source} must return str, not {type(value).__name__}")
        checked.append(value)
    return checked


def _create_offset_converter(text: str, unit: OffsetType) -> Callable[[int, int], Offsets]:
    """Return a function that converts byte offsets in `text` to `unit`."""
    if unit is OffsetType.BYTE or text.isascii():
        return lambda begin, end: (begin, end)
    char_index_by_byte = [index for index, char in enumerate(text) for _ in char.encode()] + [
        len(text)
    ]
    return lambda begin, end: (
        (char_index_by_byte[begin], char_index_by_byte[end])
        if end < len(char_index_by_byte)
        else (begin, end)
    )


class PreTokenizedString:
    """A text split into pieces. Methods skip pieces that have tokens, such as added tokens."""

    def __init__(self, sequence: str) -> None:
        self._pieces = [_core.Piece(_core.NormalizedString(sequence))]
        self._original = sequence

    @classmethod
    def _wrap(cls, pieces: list[_core.Piece]) -> PreTokenizedString:
        self = cls.__new__(cls)
        self._pieces, self._original = pieces, pieces[0].text.full_original if pieces else ""
        return self

    def split(self, func: Callable[[int, NormalizedString], Iterable[NormalizedString]]) -> None:
        """Replace each piece with `func(index, piece)`, which returns a list of its slices."""
        pieces = []
        for index, piece in enumerate(self._pieces):
            if piece.tokens is not None:
                pieces.append(piece)
                continue
            for part in func(index, NormalizedString._wrap(piece.text)):
                if not isinstance(part, NormalizedString):
                    raise TypeError(
                        f"split must return NormalizedString, not {type(part).__name__}"
                    )
                pieces += [_core.Piece(part._native)] if part.normalized else []
        self._pieces = pieces

    def normalize(self, func: Callable[[NormalizedString], object]) -> None:
        for piece in self._pieces:
            if piece.tokens is None:
                func(NormalizedString._wrap(piece.text))

    def tokenize(self, func: Callable[[str], Iterable[Token]]) -> None:
        for piece in self._pieces:
            if piece.tokens is None:
                piece.tokens = [token.as_tuple() for token in func(piece.text.text)]

    def get_splits(
        self,
        offset_referential: str | OffsetReferential = "original",
        offset_type: str | OffsetType = "char",
    ) -> list[tuple[str, Offsets, list[Token] | None]]:
        """Return each piece's text, offsets and tokens."""
        texts = [piece.text.text for piece in self._pieces]
        full_text = self._original
        spans: Iterable[Offsets] = (piece.text.original_range for piece in self._pieces)
        if OffsetReferential(offset_referential) is OffsetReferential.NORMALIZED:
            full_text = "".join(texts)
            spans = itertools.pairwise(
                itertools.accumulate((len(text.encode()) for text in texts), initial=0)
            )
        convert_offsets = _create_offset_converter(full_text, OffsetType(offset_type))
        tokens = (piece.tokens for piece in self._pieces)
        return [
            (
                text,
                convert_offsets(*span),
                None if piece_tokens is None else [Token(*token) for token in piece_tokens],
            )
            for text, span, piece_tokens in zip(texts, spans, tokens, strict=True)
        ]

    def to_encoding(self, type_id: int = 0, word_idx: int | None = None) -> _core.Encoding:
        convert_offsets = _create_offset_converter(self._original, OffsetType.CHAR)
        rows = []
        for index, piece in enumerate(self._pieces):
            if piece.tokens is None:
                raise DataError("a piece has no tokens yet; call tokenize first")
            word = index if word_idx is None else word_idx
            for id, value, span in piece.tokens:
                rows.append(
                    (
                        id,
                        value,
                        convert_offsets(*piece.text.get_original_range(*span)),
                        word,
                        type_id,
                        0,  # special_tokens_mask
                        1,  # attention_mask
                    )
                )
        keys = (
            "ids",
            "tokens",
            "offsets",
            "words",
            "type_ids",
            "special_tokens_mask",
            "attention_mask",
        )
        state = {key: [row[column_index] for row in rows] for column_index, key in enumerate(keys)}
        encoding = _core.Encoding.__new__(_core.Encoding)
        encoding.__setstate__(
            json.dumps(state | {"overflowing": [], "sequence_ranges": {}}).encode()
        )
        return encoding
