"""Custom transforms of a line's words, applied before id lookup. See docs/translation.md."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenmill import _core
from tokenmill._util.json_conversion import encode_keywords

if TYPE_CHECKING:
    import random

TokenLists = list[list[str]]
registered_names: set[str] = set()


@dataclasses.dataclass
class Example:
    """One row, for a transform to change."""

    src: list[str]
    #: None for a language model, whose target is made from the source afterwards.
    tgt: list[str] | None
    #: For each feature, a label for each source word.
    features: TokenLists
    #: Seeded for this row and epoch. None unless this is training and the transform `is_random`.
    random: random.Random | None
    #: The source and target vocabularies, if the transform `needs_vocab`.
    vocabs: Sequence[_core.Vocab] | None
    #: The counts for the names in the transform's `counters`.
    counts: Counter[str]


class Transform:
    """Subclass this class, and `register` an instance. Threads may share the instance."""

    #: Whether `apply` uses `example.random`. If so, the loader runs the transform in each epoch.
    is_random = False
    #: Whether `apply` uses `example.vocabs`. If so, the transform is skipped when words are
    #: counted.
    needs_vocab = False
    #: Whether `apply` adds, removes or moves tokens, which would invalidate a word alignment.
    moves_tokens = True
    #: The names of the counts that `apply` may increase in `example.counts`.
    counters: Sequence[str] = ()
    #: The special tokens that the source and target vocabularies must contain.
    src_specials: Sequence[str] = ()
    tgt_specials: Sequence[str] = ()

    # `version` hashes the code, global names and docstrings of the next two methods too. An edit to
    # either changes the version that datasets store for every custom transform.
    def apply(self, example: Example) -> Example | None:
        """Return the example, or None to drop it."""
        raise NotImplementedError

    def version(self) -> str:
        """What a dataset remembers it by: the code of its methods, and its plain attributes."""
        import hashlib  # Like `random`, it would slow the command's start.

        digest = hashlib.sha256(json.dumps(vars(self), default=_type_name, skipkeys=True).encode())
        codes = [
            member.__code__ for _, member in inspect.getmembers(type(self), inspect.isfunction)
        ]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
            constants = [
                member for member in code.co_consts if isinstance(member, str | int | float | tuple)
            ]
            digest.update(code.co_code + repr((code.co_names, constants)).encode())
        return digest.hexdigest()[:32]


def _type_name(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else type(value).__name__


def register(name: str, transform: Transform) -> None:
    """Let this process's recipes and loaders use `transform` under a name."""
    import random

    if not isinstance(transform, Transform):
        raise TypeError(f"expected an instance of Transform, found {transform!r}")

    def apply(
        sides: TokenLists,
        features: TokenLists,
        seed: int | None,
        vocabs: Sequence[_core.Vocab] | None,
    ) -> tuple[TokenLists, TokenLists, list[int]] | None:
        rng = None if seed is None else random.Random(seed)
        target = sides[1] if len(sides) > 1 else None
        result = transform.apply(Example(sides[0], target, features, rng, vocabs, Counter()))
        if result is None:
            return None
        sides = [result.src] if result.tgt is None else [result.src, result.tgt]
        return sides, result.features, [result.counts[key] for key in transform.counters]

    keywords = encode_keywords(
        is_random=transform.is_random,
        needs_vocab=transform.needs_vocab,
        moves_tokens=transform.moves_tokens,
        counters=transform.counters,
        version=transform.version(),
        src_specials=transform.src_specials,
        tgt_specials=transform.tgt_specials,
    )
    _core.register_transform(name, apply, keywords)
    registered_names.add(name)
