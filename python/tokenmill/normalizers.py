"""The first stage: text is normalized, and each character keeps its original offsets."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from tokenmill import _core
from tokenmill._tokenizers.component import Component, Option, SequenceOf, get_method
from tokenmill._tokenizers.options import ReplaceOptions
from tokenmill.errors import UsageError
from tokenmill.strings import NormalizedString

if TYPE_CHECKING:
    from collections.abc import Iterable


class Normalizer(Component):
    _native_class = _core.Normalizer

    @staticmethod
    def custom(normalizer: object) -> Normalizer:
        """Wrap an object whose `normalize(NormalizedString)` changes its argument."""
        method = get_method(normalizer, "normalize")

        def normalize(text: _core.NormalizedString) -> _core.NormalizedString:
            method(NormalizedString._wrap(text))
            return text

        return Normalizer._wrap_custom(_core.Normalizer.custom(normalize))

    def normalize(self, normalized: NormalizedString) -> None:
        self._native.normalize(normalized._native)

    def normalize_str(self, sequence: str) -> str:
        text = NormalizedString(sequence)
        self.normalize(text)
        return text.normalized


class BertNormalizer(Normalizer):
    """BERT's clean-up. With `strip_accents=None`, accents are stripped if `lowercase` is set."""

    clean_text = Option[bool]()
    handle_chinese_chars = Option[bool]()
    strip_accents = Option[bool | None]()
    lowercase = Option[bool]()

    def __init__(
        self,
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
    ) -> None:
        self._configure(
            clean_text=clean_text,
            handle_chinese_chars=handle_chinese_chars,
            strip_accents=strip_accents,
            lowercase=lowercase,
        )


class ByteLevel(Normalizer):
    """Maps each byte to a printable character."""


class Lowercase(Normalizer):
    """Lowercases each character independently of its context."""


class NFC(Normalizer):
    """Canonical composition."""


class NFD(Normalizer):
    """Canonical decomposition."""


class NFKC(Normalizer):
    """Compatibility composition."""


class NFKD(Normalizer):
    """Compatibility decomposition."""


class Nmt(Normalizer):
    """Removes control characters, and replaces other whitespace with spaces."""


class Precompiled(Normalizer):
    """Applies the character map of a SentencePiece model."""

    def __init__(self, precompiled_charsmap: bytes) -> None:
        self._configure(precompiled_charsmap=base64.b64encode(bytes(precompiled_charsmap)).decode())


class Prepend(Normalizer):
    """Puts a string before text that is not empty."""

    prepend = Option[str]()

    def __init__(self, prepend: str = "▁") -> None:
        self._configure(prepend=prepend)


class Replace(ReplaceOptions, Normalizer):
    """Replaces each match with `content`."""


class Sequence(SequenceOf[Normalizer], Normalizer):
    _children_key = "normalizers"

    def __init__(self, normalizers: Iterable[Normalizer]) -> None:
        self._set_children(normalizers)


class Strip(Normalizer):
    """Removes whitespace from the ends."""

    left = Option[bool]("strip_left")
    right = Option[bool]("strip_right")

    def __init__(self, left: bool = True, right: bool = True) -> None:
        self._configure(strip_left=left, strip_right=right)


class StripAccents(Normalizer):
    """Removes combining marks. Put NFD before it."""


NORMALIZERS: dict[str, type[Normalizer]] = {"nfc": NFC, "nfd": NFD, "nfkc": NFKC, "nfkd": NFKD}


def unicode_normalizer_from_str(normalizer: str) -> Normalizer:
    if normalizer not in NORMALIZERS:
        raise UsageError(f"{normalizer!r} is not a normal form; use {', '.join(NORMALIZERS)}")
    return NORMALIZERS[normalizer]()
