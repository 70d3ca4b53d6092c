"""Text to tokens, and back."""

from __future__ import annotations

import collections
import functools
import itertools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

from tokenmill import _core, hub, trainers
from tokenmill._tokenizers.representation import format_repr
from tokenmill.added_token import AddedToken, get_token_state
from tokenmill.decoders import Decoder
from tokenmill.errors import UsageError
from tokenmill.models import Model
from tokenmill.normalizers import Normalizer
from tokenmill.pre_tokenizers import PreTokenizer
from tokenmill.processors import PostProcessor

if TYPE_CHECKING:
    import asyncio
    from collections.abc import Callable, Iterable

    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import Self

    from tokenmill._core import Encoding
    from tokenmill._tokenizers.component import Component
    from tokenmill._util.progress import ProgressCallback

TextInputSequence = str
PreTokenizedInputSequence = Sequence[str]
InputSequence = TextInputSequence | PreTokenizedInputSequence
TextEncodeInput = TextInputSequence | Sequence[TextInputSequence]
PreTokenizedEncodeInput = PreTokenizedInputSequence | Sequence[PreTokenizedInputSequence]
EncodeInput = TextEncodeInput | PreTokenizedEncodeInput
# The truncation or padding of one call: on or off, a length, options, or None for the default.
LengthOption = bool | int | Mapping[str, Any] | None

StageType = TypeVar("StageType")
Result = TypeVar("Result")


class IdBatch(NamedTuple):
    """The ids of many texts: text `i` has `ids[offsets[i] : offsets[i + 1]]`."""

    ids: NDArray[np.uint32]
    offsets: NDArray[np.int64]


class Settings:
    """The options that apply to a call unless it overrides them."""

    def __init__(
        self,
        truncation: _core.Truncation | None,
        padding: _core.Padding | None,
        parse_special: bool,
    ) -> None:
        self.truncation, self.padding, self.parse_special = truncation, padding, parse_special

    def copy(self) -> Settings:
        return Settings(self.truncation, self.padding, self.parse_special)


class _Stage(Generic[StageType]):
    """A descriptor for a tokenizer's component. Editing the component rebuilds the tokenizer."""

    def __init__(self, component_class: type[Component]) -> None:
        self._component_class = component_class

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, tokenizer: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tokenizer: Tokenizer, owner: type) -> StageType: ...
    def __get__(self, tokenizer: Tokenizer | None, owner: type) -> Any:
        if tokenizer is None:
            return self
        if self._name not in tokenizer._stages:
            native = getattr(tokenizer._compiled, self._name)
            tokenizer._attach_stage(
                self._name, None if native is None else self._component_class._wrap(native)
            )
        return tokenizer._stages[self._name]

    def __set__(self, tokenizer: Tokenizer, component: StageType) -> None:
        stage = (
            None
            if component is None and self._component_class is not Model
            else self._component_class._coerce(component)
        )
        tokenizer._compile_stage(self._name, stage)
        tokenizer._attach_stage(self._name, stage)


def _resolve_thread_count(threads: int | None) -> int:
    """Return the thread count for the core, where 0 means every CPU core."""
    if threads is not None and threads < 1:
        raise UsageError(f"threads is {threads}; expected 1 or more, or None for every core")
    return threads or 0


def _resolve_call_option(
    override: LengthOption, default: Any, options_class: Any, length_key: str
) -> Any:
    """Return one call's truncation or padding: `override` applied on top of `default`."""
    if override is None or override is False:
        return default if override is None else None
    if override is True:
        override = {"length": None} if options_class is _core.Padding else {}
    elif not isinstance(override, Mapping):
        override = {length_key: override}
    return options_class(**(default.get_options() if default else {}) | dict(override))


def _run_in_executor(call: Callable[..., Result], *arguments: object) -> asyncio.Future[Result]:
    import asyncio

    return asyncio.get_running_loop().run_in_executor(None, functools.partial(call, *arguments))


class Tokenizer:
    """The API of `tokenizers.Tokenizer`, and methods that return NumPy arrays.

    Threads may share a tokenizer, and a forked child may continue to use it.
    """

    normalizer = _Stage[Normalizer | None](Normalizer)
    pre_tokenizer = _Stage[PreTokenizer | None](PreTokenizer)
    model = _Stage[Model](Model)
    post_processor = _Stage[PostProcessor | None](PostProcessor)
    decoder = _Stage[Decoder | None](Decoder)
    _settings_class: type[Settings] = Settings

    def __init__(self, model: Model) -> None:
        model = Model._coerce(model)
        self._set_native(_core.Tokenizer(model._native))
        self._attach_stage("model", model)

    def _set_native(self, compiled: _core.Tokenizer, parse_special: bool | None = None) -> None:
        saved_encode_special = compiled.saved_encode_special_tokens
        # `tokenizers` does not save `encode_special_tokens`, but a SentencePiece model needs it.
        self._is_sentencepiece = saved_encode_special is not None
        parse_special = not saved_encode_special if parse_special is None else parse_special
        self._compiled = compiled
        self._mutation_lock = threading.RLock()
        self._stages: dict[str, Component | None] = {}
        self._settings = self._settings_class(compiled.truncation, compiled.padding, parse_special)

    @classmethod
    def _wrap(cls, compiled: _core.Tokenizer, parse_special: bool | None = None) -> Self:
        self = cls.__new__(cls)
        self._set_native(compiled, parse_special)
        return self

    def _attach_stage(self, name: str, stage: Component | None) -> None:
        self._stages[name] = stage
        if stage is not None:
            stage._parents.add(self)

    def _compile_stage(self, name: str, stage: Component | None) -> None:
        with self._mutation_lock:
            replace = getattr(self._compiled, f"with_{name}")
            self._compiled = replace(None if stage is None else stage._native)

    def _rebuild_from_children(self) -> None:
        for name, stage in self._stages.items():
            self._compile_stage(name, stage)

    # Loading and saving

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Load a tokenizer.json, a directory that has one, or a SentencePiece `.model`."""
        self = cls._wrap(_core.Tokenizer.from_file(path))
        if hub.is_sentencepiece(path):
            # SentencePiece never finds its control tokens in text.
            self._is_sentencepiece = self.encode_special_tokens = True
        return self

    @classmethod
    def from_str(cls, json: str) -> Self:
        return cls._wrap(_core.Tokenizer.from_json(json))

    @classmethod
    def from_buffer(cls, buffer: bytes) -> Self:
        return cls.from_str(bytes(buffer).decode())

    @classmethod
    def from_pretrained(
        cls, identifier: str, revision: str = "main", token: str | None = None
    ) -> Self:
        """Load the tokenizer of a model on the Hugging Face Hub."""
        return cls.from_file(hub.download(identifier, revision, token))

    @classmethod
    def from_tiktoken(
        cls,
        path: str | os.PathLike[str],
        pattern: str,
        special_tokens: Mapping[str, int] | None = None,
    ) -> Self:
        """Load a rank file. `pattern` is its split pattern, or a name such as "cl100k_base"."""
        special_ids = None if special_tokens is None else dict(special_tokens)
        return cls._wrap(_core.Tokenizer.from_tiktoken(path, pattern, special_ids))

    def to_str(self, pretty: bool = False) -> str:
        """Return the text of a tokenizer.json."""
        return self._format_json(self._settings, pretty)

    def _format_json(self, settings: Settings, pretty: bool) -> str:
        saved_encode_special = not settings.parse_special if self._is_sentencepiece else None
        return self._compiled.to_json(
            settings.truncation, settings.padding, pretty, saved_encode_special
        )

    def save(self, path: str | os.PathLike[str], pretty: bool = True) -> None:
        _core.write_file(path, self.to_str(pretty))

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        return self._compiled.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._compiled.id_to_token(id)

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        added = json.loads(self._compiled.get_added_tokens_json()) if with_added_tokens else []
        return self._compiled.model.get_vocab() | {token["content"]: token["id"] for token in added}

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self._compiled.get_vocab_size(bool(with_added_tokens))

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        added = json.loads(self._compiled.get_added_tokens_json())
        return {token.pop("id"): AddedToken(**token) for token in added}

    def _add_tokens(self, tokens: Iterable[str | AddedToken], special: bool) -> int:
        if isinstance(tokens, str):
            raise TypeError("expected a list of tokens, found one str")
        states = json.dumps([get_token_state(token, special) for token in tokens])
        with self._mutation_lock:
            self._compiled, changed_count = self._compiled.with_tokens(states)
        return changed_count

    def add_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        """Add tokens, and return how many were new or changed."""
        return self._add_tokens(tokens, special=False)

    def add_special_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        """Like `add_tokens`, for tokens that decoding can skip."""
        return self._add_tokens(tokens, special=True)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        processor = self._compiled.post_processor
        return 0 if processor is None else processor.count_added_tokens(bool(is_pair))

    # Training

    def train(
        self,
        files: Iterable[str | os.PathLike[str]],
        trainer: trainers.Trainer | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        """Learn a new vocabulary from the lines of text files, including their newlines."""
        if isinstance(files, str | os.PathLike):
            raise TypeError("expected a list of files, found one path")
        # A source reads each file once, so a repeated file needs one source per repetition.
        path_counts = collections.Counter(
            os.fspath(file) if _core.is_url(file) else os.path.realpath(file) for file in files
        )
        sources = {
            f"pass{repetition}": {
                "paths": [path for path in path_counts if path_counts[path] > repetition]
            }
            | {"format": "text", "split": "line"}
            for repetition in range(max(path_counts.values(), default=0))
        }

        def add_texts(training: _core.TokenizerTrainer, report: ProgressCallback) -> None:
            recipe = json.dumps({"sources": sources, "fields": {"text": {"type": "text"}}})
            if sources:
                training.add_lines(
                    _core.Recipe.from_json(recipe), _resolve_thread_count(threads), report
                )

        self._train(trainer, add_texts, threads)

    def train_from_iterator(
        self,
        iterator: Iterable[str | Iterable[str]],
        trainer: trainers.Trainer | None = None,
        length: int | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        """Learn a new vocabulary from texts, or from lists or Arrow arrays of them.

        `length` is the number of texts, for the progress bar.
        """

        def add_texts(training: _core.TokenizerTrainer, report: ProgressCallback) -> None:
            def report_progress(text_count: int, byte_count: int) -> None:
                report(byte_count, byte_count * (length or 0) // max(text_count, 1))

            training.add_texts(iterator, _resolve_thread_count(threads), report_progress)

        self._train(trainer, add_texts, threads)

    def _train(
        self,
        trainer: trainers.Trainer | None,
        add_texts: Callable[[_core.TokenizerTrainer, ProgressCallback], None],
        threads: int | None,
    ) -> None:
        model = self.model
        resolved_trainer = (
            model.get_trainer() if trainer is None else trainers.Trainer._coerce(trainer)
        )
        with self._mutation_lock:
            self._compiled = resolved_trainer._train(
                self._compiled, add_texts, _resolve_thread_count(threads)
            )
            model._replace_native(self._compiled.model)

    # Default options

    @property
    def encode_special_tokens(self) -> bool:
        """Whether the text of a special token is encoded as ordinary text."""
        return not self._settings.parse_special

    @encode_special_tokens.setter
    def encode_special_tokens(self, value: bool) -> None:
        self._settings.parse_special = not value

    @property
    def truncation(self) -> dict[str, Any] | None:
        return (
            None if (truncation := self._settings.truncation) is None else truncation.get_options()
        )

    def enable_truncation(
        self,
        max_length: int,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
    ) -> None:
        content_length = max_length - self.num_special_tokens_to_add(False)
        if 0 <= content_length < stride:
            raise UsageError(
                f"stride {stride} must be less than the {content_length} tokens that"
                " max_length leaves after special tokens"
            )
        self._settings.truncation = _core.Truncation(max_length, stride, strategy, direction)

    def no_truncation(self) -> None:
        self._settings.truncation = None

    @property
    def padding(self) -> dict[str, Any] | None:
        return None if (padding := self._settings.padding) is None else padding.get_options()

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
        *,
        max_length: int | None = None,
    ) -> None:
        """Pad to `length` (legacy name: `max_length`), or else to the longest of each batch."""
        length = max_length if length is None else length
        self._settings.padding = _core.Padding(
            direction, pad_id, pad_type_id, pad_token, length, pad_to_multiple_of
        )

    def no_padding(self) -> None:
        self._settings.padding = None

    def _create_encoding_options(
        self,
        add_special_tokens: bool,
        truncation: LengthOption = None,
        padding: LengthOption = None,
        threads: int | None = None,
    ) -> _core.EncodingOptions:
        settings = self._settings
        return _core.EncodingOptions(
            bool(add_special_tokens),
            settings.parse_special,
            _resolve_call_option(truncation, settings.truncation, _core.Truncation, "max_length"),
            _resolve_call_option(padding, settings.padding, _core.Padding, "length"),
            _resolve_thread_count(threads),
        )

    # Encoding

    def encode(
        self,
        sequence: InputSequence,
        pair: InputSequence | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        truncation: LengthOption = None,
        padding: LengthOption = None,
    ) -> Encoding:
        """Encode a text or a pair. With `is_pretokenized`, each is a list of words.

        `truncation` and `padding` apply to this call only. Each is a length, a mapping of options
        of `enable_truncation` or `enable_padding`, or False for none.
        """
        options = self._create_encoding_options(add_special_tokens, truncation, padding)
        return self._compiled.encode(sequence, pair, bool(is_pretokenized), options)

    def encode_batch(
        self,
        input: Iterable[EncodeInput],
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        truncation: LengthOption = None,
        padding: LengthOption = None,
        threads: int | None = None,
    ) -> list[Encoding]:
        """Like `encode`, for texts or pairs, on every core. `padding=True` pads to the longest."""
        options = self._create_encoding_options(add_special_tokens, truncation, padding, threads)
        return self._compiled.encode_batch(input, bool(is_pretokenized), options)

    encode_batch_fast = encode_batch

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        """Truncate, add the special tokens, and pad."""
        return self._compiled.post_process(
            encoding, pair, self._create_encoding_options(add_special_tokens)
        )

    def encode_ids(
        self,
        text: str | bytes,
        add_special_tokens: bool = True,
        *,
        parse_special_tokens: bool | None = None,
        threads: int | None = None,
    ) -> NDArray[np.uint32]:
        """Return the ids of the whole text, never truncated or padded.

        With `parse_special_tokens=False`, text such as "<|endoftext|>" stays ordinary text; the
        default is `not encode_special_tokens`. A very long text is divided among threads.
        """
        parse_special = (
            self._settings.parse_special if parse_special_tokens is None else parse_special_tokens
        )
        # Skip the function call by default: it adds 4% to the time for a short text.
        thread_count = 0 if threads is None else _resolve_thread_count(threads)
        return self._compiled.encode_ids(text, add_special_tokens, parse_special, thread_count)

    def encode_batch_ids(
        self,
        texts: Iterable[str | bytes],
        add_special_tokens: bool = True,
        *,
        parse_special_tokens: bool | None = None,
        threads: int | None = None,
    ) -> IdBatch:
        """Like `encode_ids`, for a list or an Arrow array of texts."""
        parse_special = (
            self._settings.parse_special if parse_special_tokens is None else parse_special_tokens
        )
        return IdBatch(
            *self._compiled.encode_batch_ids(
                texts, add_special_tokens, parse_special, _resolve_thread_count(threads)
            )
        )

    # Decoding

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        """Return the text of a list or array of ids."""
        return self._compiled.decode(ids, bool(skip_special_tokens))

    def decode_batch(
        self,
        sequences: Iterable[Iterable[int]] | IdBatch,
        skip_special_tokens: bool = True,
        *,
        threads: int | None = None,
    ) -> list[str]:
        if isinstance(batch := sequences, IdBatch):
            sequences = (
                batch.ids[begin:end] for begin, end in itertools.pairwise(batch.offsets.tolist())
            )
        return self._compiled.decode_batch(
            sequences, bool(skip_special_tokens), _resolve_thread_count(threads)
        )

    # Asynchronous methods, which run in the event loop's executor with the current options

    def async_encode(
        self,
        sequence: InputSequence,
        pair: InputSequence | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        truncation: LengthOption = None,
        padding: LengthOption = None,
    ) -> asyncio.Future[Encoding]:
        options = self._create_encoding_options(add_special_tokens, truncation, padding)
        return _run_in_executor(
            self._compiled.encode, sequence, pair, bool(is_pretokenized), options
        )

    def async_encode_batch(
        self,
        input: Iterable[EncodeInput],
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        truncation: LengthOption = None,
        padding: LengthOption = None,
    ) -> asyncio.Future[list[Encoding]]:
        options = self._create_encoding_options(add_special_tokens, truncation, padding)
        return _run_in_executor(self._compiled.encode_batch, input, bool(is_pretokenized), options)

    async_encode_batch_fast = async_encode_batch

    def async_decode_batch(
        self, sequences: Iterable[Iterable[int]], skip_special_tokens: bool = True
    ) -> asyncio.Future[list[str]]:
        return _run_in_executor(self.decode_batch, sequences, skip_special_tokens)

    # Copies

    def __getstate__(self) -> bytes:
        return self.to_str().encode()

    def __setstate__(self, state: bytes | tuple[bytes, bool]) -> None:
        text, parse_special = (state, None) if isinstance(state, bytes) else state
        self._set_native(_core.Tokenizer.from_json(text.decode()), parse_special)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), (self.__getstate__(), self._settings.parse_special)

    def __deepcopy__(self, memo: object) -> Self:
        """Return an independent tokenizer, which shares the immutable tables."""
        copy = self._wrap(self._compiled)
        copy._is_sentencepiece = self._is_sentencepiece
        copy._settings = self._settings.copy()
        for name, stage in self._stages.items():
            copy._attach_stage(name, None if stage is None else stage.__deepcopy__(memo))
        return copy

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __repr__(self) -> str:
        return format_repr(self.__getstate__, "Tokenizer", limit=100)

    def __str__(self) -> str:
        return format_repr(self.__getstate__, "Tokenizer", limit=5)
