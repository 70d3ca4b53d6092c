"""Loss masks from unmodified chat templates. See docs/chat.md."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tokenmill import _core, hub
from tokenmill._adapters import chat_rows
from tokenmill._util.json_conversion import encode_keywords, to_json_compatible
from tokenmill.errors import UsageError
from tokenmill.tokenizer import Tokenizer

Messages = Sequence[Mapping[str, Any]] | Mapping[str, Any] | str


class ChatTemplate:
    """A model's chat template with its tokenizer."""

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        self._path, self._options = path, options
        self._native_by_options: dict[str, _core.ChatTemplate] = {}
        self._get_native({})

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike[str], **options: Any) -> ChatTemplate:
        """Load from a Hub name or a path. `options` are those of a recipe's chat field."""
        return cls(hub.locate(os.fspath(name_or_path)), options)

    def _get_native(self, options: dict[str, Any]) -> _core.ChatTemplate:
        key = encode_keywords(**self._options | options)
        if key not in self._native_by_options:
            from tokenmill._adapters.renderer_pool import RendererPool

            self._native_by_options[key] = _core.ChatTemplate(self._path, key, RendererPool())
        return self._native_by_options[key]

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer._wrap(self._get_native({}).get_tokenizer())

    def encode_all(
        self,
        messages: Messages,
        tools: Sequence[Any] | None = None,
        enable_thinking: bool | None = None,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Like `encode`, with a sample for each turn under `reasoning="per_turn"`."""
        native = self._get_native(options)
        # Each is JSON text, or "" for no override.
        overrides = (
            "" if value is None else json.dumps(value, default=to_json_compatible)
            for value in (tools, enable_thinking)
        )
        if isinstance(messages, Mapping) and not chat_rows.is_message(messages):
            cells, has_added_nulls = chat_rows.dump_cells(messages, native.get_column_names())
            return native.encode("", cells, has_added_nulls, *overrides)
        return native.encode(
            json.dumps(messages, default=to_json_compatible), {}, False, *overrides
        )

    def encode(
        self,
        messages: Messages,
        tools: Sequence[Any] | None = None,
        enable_thinking: bool | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Return `input_ids`, `loss_mask` and `labels` for a list of messages or a dataset's row.

        A row is interpreted as in `prepare`. `tools` and `enable_thinking` override its columns,
        and `options` override the options of this template.
        """
        if (self._options | options).get("reasoning") == "per_turn":
            raise UsageError('reasoning="per_turn" produces several samples; call encode_all')
        return self.encode_all(messages, tools, enable_thinking, **options)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatTemplate, (self._path, self._options)
