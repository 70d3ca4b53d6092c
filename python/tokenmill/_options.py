"""The public option types of components. Pickles refer to them by this module's path."""

from __future__ import annotations

import enum
import json

from tokenmill import _core


class Regex:
    """A regular expression in Oniguruma's syntax. A plain `str` pattern matches literally."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        # Compile the pattern now, so that an invalid one raises here.
        config = {"type": "Replace", "pattern": {"Regex": pattern}, "content": ""}
        _core.Normalizer.from_json(json.dumps(config), "Regex")

    def __repr__(self) -> str:
        return f"Regex({self.pattern!r})"


class SplitDelimiterBehavior(enum.Enum):
    REMOVED = "removed"
    ISOLATED = "isolated"
    MERGED_WITH_PREVIOUS = "merged_with_previous"
    MERGED_WITH_NEXT = "merged_with_next"
    CONTIGUOUS = "contiguous"
