"""Options that several kinds of component share."""

from __future__ import annotations

from typing import Any

from tokenmill._options import Regex, SplitDelimiterBehavior
from tokenmill._tokenizers.component import Component, Option
from tokenmill.errors import UsageError


def serialize_pattern(pattern: str | Regex) -> dict[str, str]:
    if not isinstance(pattern, str | Regex):
        raise TypeError(f"pattern must be a str or a tokenmill.Regex, not {type(pattern)}")
    return {"String": pattern} if isinstance(pattern, str) else {"Regex": pattern.pattern}


def serialize_behavior(behavior: str | SplitDelimiterBehavior) -> str:
    name = behavior.value if isinstance(behavior, SplitDelimiterBehavior) else behavior
    choices = [choice.value for choice in SplitDelimiterBehavior]
    for choice in choices:
        if name in (choice, choice.replace("_", "")):
            return choice.title().replace("_", "")
    raise UsageError(f"{name!r} is not a behavior; use one of {', '.join(choices)}")


class PatternOption(Option[str | Regex]):
    def read(self, stored: Any) -> str | Regex:
        return str(stored["String"]) if "String" in stored else Regex(stored["Regex"])

    def write(self, value: str | Regex) -> Any:
        return serialize_pattern(value)


class BehaviorOption(Option[str]):
    def read(self, stored: Any) -> str:
        return str(stored).lower()

    def write(self, value: str) -> Any:
        return serialize_behavior(value)


class ReplaceOptions(Component):
    pattern = PatternOption()
    content = Option[str]()

    def __init__(self, pattern: str | Regex, content: str) -> None:
        self._configure(pattern=serialize_pattern(pattern), content=content)


class ByteLevelOptions(Component):
    add_prefix_space = Option[bool]()
    trim_offsets = Option[bool]()
    use_regex = Option[bool]()

    def __init__(
        self,
        add_prefix_space: bool | None = True,
        trim_offsets: bool | None = True,
        use_regex: bool | None = True,
    ) -> None:
        options = {
            "add_prefix_space": add_prefix_space,
            "trim_offsets": trim_offsets,
            "use_regex": use_regex,
        }
        self._configure(**{key: True if value is None else value for key, value in options.items()})


class MetaspaceOptions(Component):
    replacement = Option[str]()
    prepend_scheme = Option[str]()
    split = Option[bool]()

    def __init__(
        self,
        replacement: str = "▁",
        prepend_scheme: str = "always",
        split: bool = True,
        *,
        add_prefix_space: bool = True,
    ) -> None:
        self._configure(
            replacement=replacement,
            prepend_scheme=prepend_scheme,
            split=split,
            add_prefix_space=add_prefix_space,
        )

    @property
    def add_prefix_space(self) -> bool:
        return self.prepend_scheme != "never"

    @add_prefix_space.setter
    def add_prefix_space(self, value: bool) -> None:
        if value != self.add_prefix_space:
            self.prepend_scheme = "always" if value else "never"
