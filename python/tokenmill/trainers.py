"""Vocabulary trainers. Pass one to `Tokenizer.train` or `train_from_iterator`."""

from __future__ import annotations

import contextlib
import json
import sys
from typing import TYPE_CHECKING, Any, ClassVar

from tokenmill import _core
from tokenmill._util.messages import warn
from tokenmill._util.progress import ProgressCallback, show_progress
from tokenmill.added_token import AddedToken, get_token_state
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    Tokens = Iterable[str | AddedToken]

# Maps each name in the JSON of a `tokenizers` trainer to its `progress_format` value. "indicatif"
# selects the terminal progress display, and is named after a Rust library that `tokenizers` uses.
_PROGRESS_FORMATS = {"Indicatif": "indicatif", "JsonLines": "json", "Silent": "silent"}


def _report_as_json(done: int, total: int, training: bool = False) -> None:
    stage = "Compute merges" if training else "Pre-processing"
    print(json.dumps({"stage": stage, "current": done, "total": total}), file=sys.stderr)


class Trainer:
    """Each option is an attribute, and may be changed until training starts."""

    _model: ClassVar[str]
    vocab_size: int
    show_progress: bool
    _word_count = 0

    def _set_options(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            if name != "self":
                setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "special_tokens":
            if isinstance(value, str):
                raise TypeError("expected a list of special tokens, found one str")
            value = [AddedToken(**get_token_state(token, True)) for token in value or ()]
        elif name == "initial_alphabet":
            value = list(dict.fromkeys(entry[0] for entry in value or () if entry))
        elif name == "progress_format" and value not in _PROGRESS_FORMATS.values():
            raise UsageError(f"progress_format is {value!r}; expected indicatif, json or silent")
        elif not name.startswith("_") and name not in self._get_option_names():
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        super().__setattr__(name, value)

    @classmethod
    def _get_option_names(cls) -> list[str]:
        trainer_class = next(ancestor for ancestor in cls.__mro__ if "_model" in vars(ancestor))
        # Importing `inspect` would slow the start of every command.
        code = vars(trainer_class)["__init__"].__code__
        return list(code.co_varnames[1 : code.co_argcount])

    @classmethod
    def _coerce(cls, trainer: Any) -> Trainer:
        """Return `trainer`, converted if it comes from Hugging Face `tokenizers`."""
        if isinstance(trainer, Trainer):
            return trainer
        classes_by_name = {subclass.__name__: subclass for subclass in Trainer.__subclasses__()}
        if (trainer_class := classes_by_name.get(type(trainer).__name__)) is None:
            raise TypeError(f"expected a Trainer, found {type(trainer).__name__}")
        state = json.loads(trainer.__getstate__())[trainer_class.__name__]
        state = state.get("bpe_trainer", state) | {"special_tokens": trainer.special_tokens}
        state["progress_format"] = _PROGRESS_FORMATS.get(state.get("progress_format"), "indicatif")
        return trainer_class(**{name: state[name] for name in trainer_class._get_option_names()})

    def _open_progress(self) -> contextlib.AbstractContextManager[ProgressCallback]:
        progress_format = getattr(self, "progress_format", "indicatif")
        if progress_format == "indicatif" and self.show_progress:
            return show_progress()
        return contextlib.nullcontext(
            _report_as_json if progress_format == "json" else lambda *_: None
        )

    def _train(
        self,
        base_tokenizer: _core.Tokenizer,
        add_texts: Callable[[_core.TokenizerTrainer, ProgressCallback], None],
        threads: int,
    ) -> _core.Tokenizer:
        options = {
            name: getattr(self, name) for name in self._get_option_names() if "progress" not in name
        }
        options["special_tokens"] = [token.__getstate__() for token in options["special_tokens"]]
        options["initial_alphabet"] = "".join(options.get("initial_alphabet", ()))
        training = _core.TokenizerTrainer(
            base_tokenizer,
            json.dumps(options | {"type": self._model}, default=lambda number: number.item()),
        )
        with self._open_progress() as report:
            add_texts(training, report)
            trained, statistics_json = training.finish(threads, report)
            if report is _report_as_json:
                report(self.vocab_size, self.vocab_size, True)
        statistics = json.loads(statistics_json)
        self._word_count = statistics["distinct_words"]
        if statistics["base_size"] > self.vocab_size:
            warn(
                f"the alphabet and the special tokens alone are {statistics['base_size']} tokens,"
                f" so the vocabulary is larger than vocab_size ({self.vocab_size})"
            )
        return trained

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._get_option_names())
        return f"{type(self).__name__}({options})"


class BpeTrainer(Trainer):
    """Repeatedly merges the most frequent pair of tokens.

    `limit_alphabet` is the number of most frequent characters to keep. `initial_alphabet` adds
    characters that the text may lack. A merged token is shorter than `max_token_length` characters,
    unless it is a pair of characters.
    """

    _model = "BPE"

    def __init__(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        progress_format: str = "indicatif",
        special_tokens: Tokens = (),
        limit_alphabet: int | None = None,
        initial_alphabet: Iterable[str] = (),
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        max_token_length: int | None = None,
    ) -> None:
        self._set_options(locals())

    def get_word_count(self) -> int:
        """Return the number of distinct words in the last training."""
        return self._word_count


class WordPieceTrainer(Trainer):
    """Trains BPE with a prefix on each token that continues a word, and keeps its vocabulary."""

    _model = "WordPiece"

    def __init__(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        special_tokens: Tokens = (),
        limit_alphabet: int | None = None,
        initial_alphabet: Iterable[str] = (),
        continuing_subword_prefix: str | None = "##",
        end_of_word_suffix: str | None = None,
    ) -> None:
        self._set_options(locals())


class WordLevelTrainer(Trainer):
    """Keeps the most frequent words."""

    _model = "WordLevel"

    def __init__(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        special_tokens: Tokens = (),
    ) -> None:
        self._set_options(locals())


class UnigramTrainer(Trainer):
    """Starts from `seed_size` substrings, and keeps `shrinking_factor` of them in each round."""

    _model = "Unigram"

    def __init__(
        self,
        vocab_size: int = 8000,
        show_progress: bool = True,
        special_tokens: Tokens = (),
        initial_alphabet: Iterable[str] = (),
        shrinking_factor: float = 0.75,
        unk_token: str | None = None,
        max_piece_length: int = 16,
        n_sub_iterations: int = 2,
        seed_size: int = 1_000_000,
    ) -> None:
        self._set_options(locals())


def create_trainer(model_type: str) -> Trainer:
    """Return the trainer, with its defaults, for a model's `type` in tokenizer.json."""
    return next(
        subclass for subclass in Trainer.__subclasses__() if subclass._model == model_type
    )()
