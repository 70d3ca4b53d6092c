"""Translates the options that a message names into the flags of the running command.

Messages name an option by its recipe key or Python keyword, in backticks: `key` or `key=value`.
"""

import re
from collections.abc import Iterable

import click

_OPTION_PATTERN = r"`([a-z][a-z0-9_]*)(?:=([^`\n]+))?`"

# The running command's options. They are not stored in click's context, because the context is
# closed before an error is printed, and is not visible to a worker thread that issues a warning.
_option_by_key: dict[str, click.Option] = {}
_has_recipe_file = False


def select_subcommand(context: click.Context) -> None:
    """Make `translate_options` use the flags of the subcommand that `context` is about to run."""
    global _has_recipe_file
    _has_recipe_file = False
    assert isinstance(context.command, click.Group)
    command = context.command.commands[context.invoked_subcommand or ""]
    _option_by_key.clear()
    for option in command.params:
        if isinstance(option, click.Option):
            _option_by_key.setdefault(option.opts[0].lstrip("-").replace("-", "_"), option)
            _option_by_key[option.name or ""] = option


def keep_as_recipe_keys(option_names: Iterable[str]) -> None:
    """Show the options in `option_names` as YAML keys, because a recipe file sets them."""
    global _has_recipe_file
    _has_recipe_file = True
    excluded_names = set(option_names)
    for key, option in list(_option_by_key.items()):
        if option.name in excluded_names:
            del _option_by_key[key]


def _format_flag(match: re.Match[str]) -> str:
    key, value = match.groups()
    if (option := _option_by_key.get(key)) is None:
        return f"`{key}: {value}`" if _has_recipe_file and value is not None else match[0]
    flag = option.opts[0]
    if value is None:
        return flag
    if not option.is_flag:
        return f"{flag} {value}"
    if value.lower() == "true":
        return flag
    if value.lower() == "false" and option.secondary_opts:
        return option.secondary_opts[0]
    return match[0]


def translate_options(message: str) -> str:
    """Return `message` with each option of the running command as its flag. Other keys remain."""
    return re.sub(_OPTION_PATTERN, _format_flag, message)
