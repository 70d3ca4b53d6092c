"""Runs a `transformers` tokenizer on tokenmill. Pickles refer to `Backend` by this path."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from tokenmill import _core
from tokenmill._tokenizers.component import dump_hugging_face_json
from tokenmill.tokenizer import Settings, Tokenizer

Wrapper = TypeVar("Wrapper")


# Each value is wrapped in a new list, whose identity distinguishes successive assignments.
_Assignments = dict[str, list[Any]]


class _ThreadOptions(threading.local):
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        # For each option, the shared assignment that was last copied into `values`.
        self.applied: _Assignments = {}
        # Whether this thread is in an encoding method of the transformers tokenizer (the wrapper).
        self.is_in_wrapper_call = False


class _SharedOption:
    """A descriptor for an option of `_BackendSettings`, which all threads share by default."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, settings: _BackendSettings, owner: type) -> Any:
        return settings.update_thread_options().values[self._name]

    def __set__(self, settings: _BackendSettings, value: Any) -> None:
        if settings.thread.is_in_wrapper_call:
            settings.thread.values[self._name] = value
        else:
            settings.assignments[self._name] = [value]


class _BackendSettings(Settings):
    """An option that is set on the backend applies on every thread.

    transformers also sets each call's options on the backend, and then encodes. Such values apply
    only on the calling thread, until the option is set again.
    """

    truncation: Any = _SharedOption()
    padding: Any = _SharedOption()
    parse_special: Any = _SharedOption()

    def __init__(self, *options: Any) -> None:
        self.assignments: _Assignments = {}
        self.thread = _ThreadOptions()
        super().__init__(*options)

    def update_thread_options(self) -> _ThreadOptions:
        """Apply new assignments to this thread's options, except during a transformers call."""
        thread = self.thread
        if not thread.is_in_wrapper_call:
            for name, assignment in self.assignments.items():
                if thread.applied.get(name) is not assignment:
                    thread.values[name], thread.applied[name] = assignment[0], assignment
        return thread

    def get_shared_settings(self) -> Settings:
        return Settings(**{name: value for name, (value,) in self.assignments.items()})

    def copy(self) -> Settings:
        thread, copy = self.update_thread_options(), _BackendSettings(None, None, True)
        # The three placeholder values are replaced here.
        copy.assignments, copy.thread.applied = dict(thread.applied), dict(thread.applied)
        copy.thread.values = dict(thread.values)
        return copy


def _isolate_options(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method of transformers that sets a call's options on the backend and then encodes."""

    @functools.wraps(method)
    def call_method(self: Any, *arguments: Any, **options: Any) -> Any:
        settings = getattr(self._tokenizer, "_settings", None)
        if not isinstance(settings, _BackendSettings):
            return method(self, *arguments, **options)
        thread = settings.update_thread_options()
        is_nested, thread.is_in_wrapper_call = thread.is_in_wrapper_call, True
        try:
            return method(self, *arguments, **options)
        finally:
            thread.is_in_wrapper_call = is_nested

    vars(call_method)["isolates_options"] = True
    return call_method


def _patch_encoding_methods(wrapper_class: type[Any]) -> None:
    """Apply `_isolate_options` to `wrapper_class` and its subclasses, once for each method."""
    for name in ("_encode_plus", "_batch_encode_plus"):
        method = vars(wrapper_class).get(name)
        if method is not None and not hasattr(method, "isolates_options"):
            setattr(wrapper_class, name, _isolate_options(method))
    for subclass in wrapper_class.__subclasses__():
        _patch_encoding_methods(subclass)


class Backend(Tokenizer):
    """A tokenizer on which concurrent calls of transformers keep their own options."""

    _settings_class = _BackendSettings
    _settings: _BackendSettings

    def _set_native(self, compiled: _core.Tokenizer, parse_special: bool | None = None) -> None:
        from transformers import PreTrainedTokenizerFast

        super()._set_native(compiled, parse_special)
        _patch_response_parsing()
        _patch_encoding_methods(PreTrainedTokenizerFast)

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        # transformers requires instances of its own AddedToken, which only stores the options.
        from transformers import AddedToken

        tokens = super().get_added_tokens_decoder()
        return {id: AddedToken(**token.__getstate__()) for id, token in tokens.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        # A call's options stay out of the pickle, which `datasets` hashes for its cache.
        settings = self._settings.get_shared_settings()
        text = self._format_json(settings, pretty=False).encode()
        return object.__new__, (Backend,), (text, settings.parse_special)


class _DispatchingDecodeStream:
    """Delegates to the `DecodeStream` of the library that the tokenizer comes from.

    The streams of tokenmill and `tokenizers` each accept only their own library's tokenizer.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._arguments, self._options = arguments, options
        self._stream: Any = None

    def step(self, tokenizer: Any, id: Any) -> Any:
        if self._stream is None:
            library = sys.modules["tokenmill" if isinstance(tokenizer, Tokenizer) else "tokenizers"]
            self._stream = library.decoders.DecodeStream(*self._arguments, **self._options)
        return self._stream.step(tokenizer, id)


def _patch_response_parsing() -> None:
    """Replace the `DecodeStream` class that `parse_response` hard-codes."""
    with contextlib.suppress(ImportError):
        vars(importlib.import_module("transformers.utils.chat_parsing.token_ids"))[
            "DecodeStream"
        ] = _DispatchingDecodeStream


def accelerate(tokenizer: Wrapper) -> Wrapper:
    """Swap the backend of a `transformers` tokenizer for tokenmill, in place, and return it."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise TypeError(
            f"{type(tokenizer).__name__} has no backend_tokenizer; accelerate takes a transformers "
            "tokenizer that runs on the tokenizers library"
        )
    if not isinstance(backend, Backend):
        compiled = _core.Tokenizer.from_json(dump_hugging_face_json(backend))
        vars(tokenizer)["_tokenizer"] = Backend._wrap(compiled, not backend.encode_special_tokens)
    return tokenizer
