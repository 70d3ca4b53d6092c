"""The last stage of encoding: special tokens are added, and a pair is joined."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tokenmill import _core
from tokenmill._core import Encoding
from tokenmill._tokenizers.component import Component, Option, SequenceOf
from tokenmill._tokenizers.options import ByteLevelOptions
from tokenmill.errors import UsageError

SpecialToken = tuple[str, int]
Template = str | Iterable[str]


class PostProcessor(Component):
    _native_class = _core.PostProcessor

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return int(self._native.count_added_tokens(bool(is_pair)))

    def process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        result: Encoding = self._native.process(encoding, pair, bool(add_special_tokens))
        return result


class _SpecialTokenOption(Option[SpecialToken]):
    def read(self, stored: Any) -> SpecialToken:
        return stored[0], stored[1]


class BertProcessing(PostProcessor):
    """Produces `cls A sep`, or `cls A sep B sep`. Each special token is its text and its id."""

    sep = _SpecialTokenOption()
    cls = _SpecialTokenOption()

    def __init__(self, sep: SpecialToken, cls_token: SpecialToken) -> None:
        self._configure(sep=sep, cls=cls_token)


class RobertaProcessing(PostProcessor):
    """Produces `cls A sep`, or `cls A sep sep B sep`, and can leave spaces out of offsets."""

    sep = _SpecialTokenOption()
    cls = _SpecialTokenOption()
    trim_offsets = Option[bool]()
    add_prefix_space = Option[bool]()

    def __init__(
        self,
        sep: SpecialToken,
        cls_token: SpecialToken,
        trim_offsets: bool = True,
        add_prefix_space: bool = True,
    ) -> None:
        self._configure(
            sep=sep, cls=cls_token, trim_offsets=trim_offsets, add_prefix_space=add_prefix_space
        )


class ByteLevel(ByteLevelOptions, PostProcessor):
    """With `trim_offsets`, leaves each token's outer spaces out of its offsets."""


class Sequence(SequenceOf[PostProcessor], PostProcessor):
    _children_key = "processors"

    def __init__(self, processors: Iterable[PostProcessor]) -> None:
        self._set_children(processors)


def _parse_template_item(word: str) -> dict[str, Any]:
    match = re.fullmatch(r"(?:\$([ABab]?)|\$([0-9]+)|((?!\$)[^:]*))(?::([0-9]+))?", word)
    if not match:
        raise UsageError(
            f"{word!r} is not valid in a template; write $A, $B or a token, then :TYPE"
        )
    # "$1" is shorthand for "$A:1". A ":TYPE" suffix takes precedence.
    sequence_name, shorthand_type_id, token, type_id = match.groups()
    body = {"id": token, "type_id": int(type_id or shorthand_type_id or 0)}
    if token is not None:
        return {"SpecialToken": body}
    return {"Sequence": body | {"id": (sequence_name or "A").upper()}}


class _TemplateOption(Option[Template]):
    def read(self, stored: Any) -> Template:
        items = ((kind, body) for item in stored for kind, body in item.items())
        return [
            f"{'$' * (kind == 'Sequence')}{body['id']}:{body['type_id']}" for kind, body in items
        ]

    def write(self, value: Template) -> Any:
        return [
            _parse_template_item(word)
            for word in (value.split(" ") if isinstance(value, str) else value)
        ]


def _serialize_special_token(special_token: Any) -> dict[str, Any]:
    if isinstance(special_token, Mapping):
        return {key: special_token.get(key) for key in ("id", "ids", "tokens")}
    token, id = special_token if isinstance(special_token[0], str) else reversed(special_token)
    return {"id": token, "ids": [id], "tokens": [token]}


class TemplateProcessing(PostProcessor):
    """Applies a template such as "[CLS] $A [SEP] $B:1 [SEP]:1", where `:1` sets the type id.

    A special token is `(text, id)`, or `{"id": name, "ids": [...], "tokens": [...]}`.
    """

    single = _TemplateOption()
    pair = _TemplateOption()

    def __init__(
        self,
        single: Template | None = None,
        pair: Template | None = None,
        special_tokens: Iterable[SpecialToken | tuple[int, str] | Mapping[str, Any]] | None = None,
    ) -> None:
        parse = _TemplateOption().write
        pair_items = parse("$A $B:1" if pair is None else pair)
        if len({item["Sequence"]["id"] for item in pair_items if "Sequence" in item}) < 2:
            raise UsageError("the template for a pair must use both $A and $B")
        self._configure(
            single=parse("$A" if single is None else single),
            pair=pair_items,
            special_tokens={
                token["id"]: token for token in map(_serialize_special_token, special_tokens or ())
            },
        )
