"""Flags for recipe options. Their help, defaults and choices come from the core."""

import json
import os
import re
import signal
from collections.abc import Callable
from typing import Any, TypeVar

import click

from tokenmill import _core
from tokenmill._run import ENGINES
from tokenmill.errors import UsageError

Command = TypeVar("Command", bound=Callable[..., Any])

_SECTIONS: dict[str, dict[str, dict[str, Any]]] = json.loads(_core.describe_options())
# The key prefix, in a recipe, of each section that has flags.
_KEY_PREFIX_BY_SECTION = {
    "source": "sources.NAME.",
    "text": "fields.NAME.",
    "validation": "validation.",
    "output": "output.",
    "recipe": "",
}
_DECLARED_OPTIONS = {
    key: option | {"prefix": prefix}
    for section, prefix in _KEY_PREFIX_BY_SECTION.items()
    for key, option in _SECTIONS[section].items()
}
# The flags whose names are not derived from their recipe keys.
_FLAG_BY_KEY = {
    "column": "--text-key",
    "path": "--output",
    "fraction": "--validation",
    "seed": "--validation-seed",
}
_METAVARS = {
    "column": "KEY",
    "path": "DIR",
    "tokenizer": "T",
    "eos": "auto|none|TOKEN",
    "encoding": "NAME",
    "row_path": "KEY",
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "0": "\0", "\\": "\\"}

# The recipe options that control how input files are read.
READER_KEYS = (
    *("column", "format", "encoding", "row_path", "split", "separator"),
    *("delimiter", "quoting", "multiline_cells"),
)

add_threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="The number of threads. [default: every core]",
)


def _set_up_engine(context: click.Context, _: object, engine: str) -> str:
    address = context.params.get("address") or os.environ.get("RAY_ADDRESS") or "local"
    if engine == "ray" and address == "local":
        # This process will start its own Ray instance. Make that instance listen only on the
        # loopback interface. Make Ctrl-C raise KeyboardInterrupt, so that Ray is shut down.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return engine


def add_engine_options(command: Command) -> Command:
    address_help = "The Ray cluster's address. [default: RAY_ADDRESS, or else start a local one]"
    command = click.option("--address", metavar="A", is_eager=True, help=address_help)(command)
    return click.option(
        "--engine",
        type=click.Choice(ENGINES),
        default="local",
        callback=_set_up_engine,
        help="Where the job runs. On Ray, --threads is for each task.",
    )(command)


def get_flag(key: str) -> str:
    return _FLAG_BY_KEY.get(key, "--" + key.replace("_", "-"))


def _create_option(key: str, default: object, is_required: bool) -> Callable[[Command], Command]:
    declared, flag = _DECLARED_OPTIONS[key], get_flag(key)
    settings: dict[str, Any] = {"help": declared["doc"], "metavar": _METAVARS.get(key)}
    if key == "column":
        settings["help"] = "The column that contains the text.  [default: text]"
    if isinstance(default, bool):
        flag += f"/--no-{flag[2:]}"
    elif "choices" in declared:
        settings["type"] = click.Choice(declared["choices"], case_sensitive=False)
    elif isinstance(default, int):
        settings |= {"type": int, "metavar": "N"}
    # An empty default means that the option has no default.
    if default == "":
        return click.option(flag, key, required=is_required, **settings)
    return click.option(flag, key, default=default, show_default=True, **settings)


def add_recipe_options(
    *keys: str, is_required: bool = True, **defaults: object
) -> Callable[[Command], Command]:
    """Return a decorator that adds a flag for each recipe option in `keys` or `defaults`.

    `defaults` overrides the declared default of an option. With `is_required`, each option whose
    default is the empty string must be passed.
    """

    def decorate(command: Command) -> Command:
        default_by_key = {key: _DECLARED_OPTIONS[key]["default"] for key in keys} | defaults
        for key, default in reversed(default_by_key.items()):
            command = _create_option(key, default, is_required)(command)
        return command

    return decorate


def is_on_command_line(key: str) -> bool:
    source = click.get_current_context().get_parameter_source(key)
    return source is click.core.ParameterSource.COMMANDLINE


def to_overrides(options: dict[str, Any]) -> list[str]:
    """Convert the flags that were passed with a recipe to `key.path=value` overrides."""
    overrides = []
    for key in filter(is_on_command_line, options):
        path = _DECLARED_OPTIONS[key]["prefix"] + key
        if "NAME" in path:
            raise UsageError(f"{get_flag(key)} cannot be used with a recipe; pass {path}=VALUE")
        overrides.append(f"{path}={json.dumps(options[key], ensure_ascii=False)}")
    return overrides


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), text)


def create_shorthand_recipe(paths: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe with one source, and one text field named "text"."""
    if (separator := options.get("separator")) is not None:
        options = options | {
            "separator": unescape(separator),
            "split": "separator" if options["split"] == "file" else options["split"],
        }
    if options["delimiter"] is not None:
        options = options | {"delimiter": unescape(options["delimiter"])}
    if options["format"] == "auto" and is_on_command_line("column") and set(paths) <= {"-"}:
        options = options | {"format": "jsonl"}
    if options["row_path"] is not None and not is_on_command_line("format") and set(paths) <= {"-"}:
        options = options | {"format": "json"}
    options_by_section = {
        name: {key: options[key] for key in section if key in options}
        for name, section in _SECTIONS.items()
    }
    return {
        "sources": {"input": {"paths": paths or ["-"], **options_by_section["source"]}},
        "fields": {"text": {"type": "text", **options_by_section["text"]}},
        "validation": options_by_section["validation"],
        "output": options_by_section["output"],
        **options_by_section["recipe"],
    }
