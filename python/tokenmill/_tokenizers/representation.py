"""Formats a tokenizer or a component as the `repr` of `tokenizers` does."""

import itertools
import json
from collections.abc import Callable, Iterable
from typing import Any

from tokenmill.errors import UsageError

_UNQUOTED_KEYS = {"behavior", "prepend_scheme", "direction", "strategy"}
# Keys whose objects are formatted as maps, even if they have one entry or an entry named "type".
_MAP_KEYS = {"vocab", "special_tokens"}


def format_repr(get_state: Callable[[], bytes], name: str, limit: int) -> str:
    """Format the JSON that `get_state` returns, with at most `limit` items of each list or map."""

    def join_items(items: Iterable[str]) -> str:
        texts = list(itertools.islice(items, limit + 1))
        return ", ".join(texts[:limit] + ["..."] * (len(texts) > limit))

    def format_call(name: str, members: dict[str, Any]) -> str:
        texts = (
            f"{key}={format_value(value, key)}" for key, value in members.items() if key != "type"
        )
        return f"{name}({', '.join(texts)})"

    def format_value(value: Any, key: str = "") -> str:
        # `key` is the JSON key of `value`, or "KEY item" for an element of the container at KEY.
        if isinstance(value, str):
            return value if key in _UNQUOTED_KEYS else f'"{value[:100]}"'
        if isinstance(value, list):
            if key in ("sep", "cls", "vocab item", "merges item"):
                return f"({join_items(map(format_value, value))})"
            return f"[{join_items(format_value(item, f'{key} item') for item in value)}]"
        if not isinstance(value, dict):
            return str(value)
        if "type" in value and key not in _MAP_KEYS:
            return format_call(value["type"], value)
        if key == "special_tokens item":
            return format_call("SpecialToken", value)
        if len(value) == 1 and key not in _MAP_KEYS:
            ((variant, body),) = value.items()
            return (
                format_call(variant, body)
                if isinstance(body, dict)
                else f"{variant}({format_value(body)})"
            )
        texts = (
            f"{format_value(name)}:{format_value(item, f'{key} item')}"
            for name, item in value.items()
        )
        return "{" + join_items(texts) + "}"

    try:
        return format_call(name, json.loads(get_state()))
    except UsageError:
        return f"{name}(custom)"
