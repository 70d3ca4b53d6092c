"""Renders chat templates in Jinja2's sandbox. When run as a script, it is a worker process.

This module imports nothing from tokenmill, so that a worker process starts quickly.
"""

from __future__ import annotations

import datetime
import functools
import json
import struct
import sys
import types
from collections.abc import Callable
from typing import IO, Any, NoReturn

import jinja2
from jinja2 import ext, nodes, runtime, sandbox, utils

# Noncharacters that delimit the output of a `{% generation %}` block if a request sets `__marks`.
_GENERATION_START, _GENERATION_END = "\ufdd4", "\ufdd5"
_SIZE_HEADER = struct.Struct("<Q")
_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_POSITION_ATTRIBUTES = frozenset(("index", "index0", "first", "last"))
_JINJA_INTERNAL_KEYWORDS = frozenset(("_loop_vars", "_block_vars"))
# `format` and `format_map` can access other objects, so they go through the sandbox's checks.
_SAFE_STRING_METHODS = frozenset(name for name in dir(str) if not name.startswith(("_", "format")))


class _Sandbox(sandbox.ImmutableSandboxedEnvironment):
    """Jinja's sandbox, with equivalent fast paths for the most common lookups and calls."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) is str and attribute in _SAFE_STRING_METHODS:
            return getattr(obj, attribute)
        if type(obj) is runtime.LoopContext and attribute in _LOOP_POSITION_ATTRIBUTES:
            return getattr(obj, attribute)
        if type(obj) is utils.Namespace and not attribute.startswith("_"):
            value = getattr(obj, attribute, None)
            if type(value) in (bool, int, str):
                return value
        return super().getattr(obj, attribute)

    def call(self, context: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        if (
            type(function) is types.BuiltinMethodType
            and type(function.__self__) is str
            and function.__name__ in _SAFE_STRING_METHODS
            and options.keys() <= _JINJA_INTERNAL_KEYWORDS
        ):
            return function(*args)
        return super().call(context, function, *args, **options)


class _GenerationExtension(ext.Extension):
    """The `{% generation %}` tag, with which a template marks the assistant's output."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        call = self.call_method("_render_block", [nodes.ContextReference()])
        return nodes.CallBlock(call, [], [], body).set_lineno(line)

    def _render_block(self, context: Any, caller: Callable[[], str]) -> str:
        return (
            f"{_GENERATION_START}{caller()}{_GENERATION_END}"
            if context.get("__marks")
            else caller()
        )


class _MissingTokenError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is printed, but no file of the model declares it; set it in"
            " tokenizer_config.json, or in the option variables"
        )
        self.name = name


class _MissingToken(jinja2.Undefined):
    """A token such as `bos_token` that the model does not declare. A template may test for it."""

    def __str__(self) -> NoReturn:
        raise _MissingTokenError(str(self._undefined_name))

    def __add__(self, other: object) -> NoReturn:
        raise _MissingTokenError(str(self._undefined_name))

    __radd__ = __add__


def _check_missing_tokens(render_chat: Callable[[dict[str, Any]], str], source: str) -> None:
    """Fail before the first row if even a minimal conversation prints a missing token."""
    messages = [{"role": role, "content": "text"} for role in ("user", "assistant")]
    try:
        render_chat({"messages": messages})
    except _MissingTokenError as error:
        line_number = source.partition(error.name)[0].count("\n") + 1
        raise jinja2.TemplateAssertionError(str(error), line_number) from None
    except Exception:  # The template may reject this minimal conversation for another reason.
        return


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@functools.lru_cache(maxsize=16)
def _compile_template(source: bytes) -> Callable[[dict[str, Any]], str]:
    config = json.loads(source)
    environment = _Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationExtension, ext.loopcontrols]
    )
    environment.filters["tojson"] = _tojson
    today = datetime.datetime.fromisoformat(config["date"])
    environment.globals |= {"raise_exception": _raise_exception, "strftime_now": today.strftime}
    default_template = environment.from_string(config["template"])
    tool_template = (
        environment.from_string(config["tool_template"])
        if config["tool_template"]
        else default_template
    )
    for template in (default_template, tool_template):
        # Each render copies the globals, which is faster from a dict than from a ChainMap.
        template.globals = dict(template.globals)
    missing_tokens = {name: _MissingToken(name=name) for name in config.get("missing_tokens", ())}
    variables = {"tools": None, "documents": None, **missing_tokens, **config["variables"]}

    def render_chat(request: dict[str, Any]) -> str:
        return (tool_template if "tools" in request else default_template).render(
            variables | request
        )

    if missing_tokens:
        _check_missing_tokens(render_chat, config["template"])
    return render_chat


def render(source: bytes, requests: bytes) -> bytes:
    """Render a JSON list of requests. include/tokenmill/chat/renderer.h defines the format."""
    render_chat = _compile_template(source)

    def try_render(variables: dict[str, Any]) -> object:
        try:
            return render_chat(variables)
        except Exception as error:  # A template can fail as any Python expression can.
            return {"error": str(error) or type(error).__name__}

    return json.dumps(list(map(try_render, json.loads(requests))), ensure_ascii=False).encode()


def send_message(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.writelines((_SIZE_HEADER.pack(len(message)), message))
    pipe.flush()


def receive_message(pipe: IO[bytes]) -> bytes | None:
    """Read one length-prefixed message, or return None if the other process closed the pipe."""
    header = pipe.read(_SIZE_HEADER.size)
    size = _SIZE_HEADER.unpack(header)[0] if len(header) == _SIZE_HEADER.size else None
    return message if size is not None and len(message := pipe.read(size)) == size else None


def _serve_requests() -> None:
    while (source := receive_message(sys.stdin.buffer)) and (
        requests := receive_message(sys.stdin.buffer)
    ):
        send_message(sys.stdout.buffer, render(source, requests))


if __name__ == "__main__":
    _serve_requests()
