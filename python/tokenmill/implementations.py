"""Ready-made tokenizers, with the names and options of `tokenizers.implementations`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, ClassVar

from tokenmill import decoders, models, normalizers, pre_tokenizers, processors, trainers
from tokenmill._options import Regex
from tokenmill.errors import DataError
from tokenmill.tokenizer import EncodeInput, Tokenizer

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from typing_extensions import Self

    from tokenmill._core import Encoding
    from tokenmill.added_token import AddedToken

    StrPath = str | os.PathLike[str]
    VocabSource = Mapping[str, int] | StrPath | None
    MergesSource = Iterable[tuple[str, str]] | StrPath | None
    Token = str | AddedToken
    Tokens = Iterable[Token]


class BaseTokenizer:
    """Wraps a Tokenizer, and has its methods and stages."""

    _STAGES: ClassVar = "normalizer", "pre_tokenizer", "model", "post_processor", "decoder"
    # Creates the trainer. Its parameters are those of `train`, after `files`.
    _create_trainer: Callable[..., trainers.Trainer]

    def __init__(self, tokenizer: Tokenizer, parameters: Mapping[str, Any] | None = None) -> None:
        self._tokenizer = tokenizer
        self._parameters = dict(parameters or {})

    def _build_tokenizer(
        self, name: str, arguments: dict[str, Any], special_tokens: Tokens = (), **stages: Any
    ) -> None:
        """Initialize from `stages`, and add the `special_tokens` that are in the vocabulary.

        `arguments` is the `locals()` of the subclass's constructor.
        """
        parameters = {
            key: arguments[key] for key in arguments if key not in ("self", "vocab", "merges")
        }
        BaseTokenizer.__init__(self, Tokenizer(stages.pop("model")), {"model": name} | parameters)
        known_tokens = [
            str(token) for token in special_tokens if self.token_to_id(str(token)) is not None
        ]
        self.add_special_tokens(known_tokens)
        for stage, component in stages.items():
            setattr(self, stage, component)

    def _resolve_special_tokens(self, tokens: Tokens | None, *roles: str) -> Tokens:
        """Return `tokens`, or if None the tokenizer's own special tokens for `roles`."""
        return [self._parameters[f"{role}_token"] for role in roles] if tokens is None else tokens

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._tokenizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._STAGES or name == "encode_special_tokens":
            setattr(self._tokenizer, name, value)
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        parameters = {"vocabulary_size": self.get_vocab_size()} | self._parameters
        return f"Tokenizer({', '.join(f'{key}={value}' for key, value in parameters.items())})"

    def normalize(self, sequence: str) -> str:
        normalizer = self._tokenizer.normalizer
        return sequence if normalizer is None else normalizer.normalize_str(sequence)

    def encode_batch(
        self, inputs: Iterable[EncodeInput], *options: Any, **keyword_options: Any
    ) -> list[Encoding]:
        return self._tokenizer.encode_batch(inputs, *options, **keyword_options)

    def enable_padding(
        self,
        direction: str = "right",
        pad_to_multiple_of: int | None = None,
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
    ) -> None:
        self._tokenizer.enable_padding(
            direction, pad_id, pad_type_id, pad_token, length, pad_to_multiple_of
        )

    def save_model(self, directory: StrPath, prefix: str | None = None) -> list[str]:
        return self._tokenizer.model.save(directory, prefix)

    def train(
        self, files: StrPath | Iterable[StrPath], *options: Any, **keyword_options: Any
    ) -> None:
        """Learn a vocabulary from the lines of text files."""
        paths = [files] if isinstance(files, str | os.PathLike) else files
        self._tokenizer.train(paths, self._create_trainer(*options, **keyword_options))

    def train_from_iterator(
        self, iterator: Iterable[str | Iterable[str]], *options: Any, **keyword_options: Any
    ) -> None:
        """Learn a vocabulary from texts. Takes the options of `train`, and then `length`."""
        import inspect

        parameter_count = len(inspect.signature(self._create_trainer).parameters)
        length = (
            options[parameter_count]
            if len(options) > parameter_count
            else keyword_options.pop("length", None)
        )
        trainer = self._create_trainer(*options[:parameter_count], **keyword_options)
        self._tokenizer.train_from_iterator(iterator, trainer, length)


class _BpeTokenizer(BaseTokenizer):
    @classmethod
    def from_file(cls, vocab_filename: StrPath, merges_filename: StrPath, **options: Any) -> Self:
        constructor: Callable[..., Self] = cls
        return constructor(vocab_filename, merges_filename, **options)


def _create_normalizer(
    unicode_form: str | None, lowercase: bool, *additional: normalizers.Normalizer
) -> normalizers.Normalizer | None:
    steps = [normalizers.unicode_normalizer_from_str(unicode_form)] if unicode_form else []
    steps += [*additional, *([normalizers.Lowercase()] if lowercase else [])]
    return normalizers.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)


def _create_metaspace_stages(replacement: str, add_prefix_space: bool) -> dict[str, Any]:
    scheme = "always" if add_prefix_space else "never"
    return {
        "pre_tokenizer": pre_tokenizers.Metaspace(replacement, scheme),
        "decoder": decoders.Metaspace(replacement, scheme),
    }


class ByteLevelBPETokenizer(_BpeTokenizer):
    """Byte-level BPE, as in GPT-2."""

    def __init__(
        self,
        vocab: VocabSource = None,
        merges: MergesSource = None,
        add_prefix_space: bool = False,
        lowercase: bool = False,
        dropout: float | None = None,
        unicode_normalizer: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        trim_offsets: bool = False,
    ) -> None:
        self._build_tokenizer(
            "ByteLevelBPE",
            locals(),
            model=models.BPE(
                vocab,
                merges,
                dropout=dropout,
                continuing_subword_prefix=continuing_subword_prefix or "",
                end_of_word_suffix=end_of_word_suffix or "",
            ),
            normalizer=_create_normalizer(unicode_normalizer, lowercase),
            pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space),
            post_processor=processors.ByteLevel(trim_offsets=trim_offsets),
            decoder=decoders.ByteLevel(),
        )

    @staticmethod
    def _create_trainer(
        vocab_size: int = 30000,
        min_frequency: int = 2,
        show_progress: bool = True,
        special_tokens: Tokens = (),
    ) -> trainers.Trainer:
        return trainers.BpeTrainer(**locals(), initial_alphabet=pre_tokenizers.ByteLevel.alphabet())


class CharBPETokenizer(_BpeTokenizer):
    """BPE on characters, with a suffix at the end of each word, as in the first GPT."""

    def __init__(
        self,
        vocab: VocabSource = None,
        merges: MergesSource = None,
        unk_token: Token = "<unk>",
        suffix: str = "</w>",
        dropout: float | None = None,
        lowercase: bool = False,
        unicode_normalizer: str | None = None,
        bert_normalizer: bool = True,
        split_on_whitespace_only: bool = False,
    ) -> None:
        self._build_tokenizer(
            "BPE",
            locals(),
            [unk_token],
            model=models.BPE(
                vocab, merges, dropout=dropout, unk_token=str(unk_token), end_of_word_suffix=suffix
            ),
            normalizer=_create_normalizer(
                unicode_normalizer,
                lowercase,
                *([normalizers.BertNormalizer(lowercase=False)] if bert_normalizer else []),
            ),
            pre_tokenizer=pre_tokenizers.WhitespaceSplit()
            if split_on_whitespace_only
            else pre_tokenizers.BertPreTokenizer(),
            decoder=decoders.BPEDecoder(suffix),
        )

    def _create_trainer(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 2,
        special_tokens: Tokens | None = None,
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        suffix: str | None = None,
        show_progress: bool = True,
    ) -> trainers.Trainer:
        return trainers.BpeTrainer(
            vocab_size,
            min_frequency,
            show_progress,
            special_tokens=self._resolve_special_tokens(special_tokens, "unk"),
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
            end_of_word_suffix=self._parameters["suffix"] if suffix is None else suffix,
        )


class SentencePieceBPETokenizer(_BpeTokenizer):
    """BPE on characters, with `replacement` for each space."""

    def __init__(
        self,
        vocab: VocabSource = None,
        merges: MergesSource = None,
        unk_token: Token = "<unk>",
        replacement: str = "▁",
        add_prefix_space: bool = True,
        dropout: float | None = None,
        fuse_unk: bool | None = False,
    ) -> None:
        self._build_tokenizer(
            "SentencePieceBPE",
            locals(),
            [unk_token],
            model=models.BPE(
                vocab, merges, dropout=dropout, unk_token=str(unk_token), fuse_unk=fuse_unk
            ),
            normalizer=normalizers.NFKC(),
            **_create_metaspace_stages(replacement, add_prefix_space),
        )

    def _create_trainer(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 2,
        special_tokens: Tokens | None = None,
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        show_progress: bool = True,
    ) -> trainers.Trainer:
        return trainers.BpeTrainer(
            vocab_size,
            min_frequency,
            show_progress,
            special_tokens=self._resolve_special_tokens(special_tokens, "unk"),
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
        )


class SentencePieceUnigramTokenizer(BaseTokenizer):
    """A Unigram model, as in SentencePiece."""

    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        replacement: str = "▁",
        add_prefix_space: bool = True,
    ) -> None:
        self._build_tokenizer(
            "SentencePieceUnigram",
            locals(),
            model=models.Unigram(vocab),
            normalizer=normalizers.Sequence(
                [normalizers.Nmt(), normalizers.NFKC(), normalizers.Replace(Regex(" {2,}"), " ")]
            ),
            **_create_metaspace_stages(replacement, add_prefix_space),
        )

    @classmethod
    def from_spm(cls, filename: StrPath) -> Self:
        """Load a SentencePiece `.model`, which then produces that library's ids."""
        tokenizer = Tokenizer.from_file(filename)
        if not isinstance(tokenizer.model, models.Unigram):
            raise DataError(f"{filename}: its model is not Unigram; use Tokenizer.from_file")
        self = cls.__new__(cls)
        BaseTokenizer.__init__(self, tokenizer, {"model": "SentencePieceUnigram"})
        return self

    @staticmethod
    def _create_trainer(
        vocab_size: int = 8000,
        show_progress: bool = True,
        special_tokens: Tokens = (),
        initial_alphabet: Iterable[str] = (),
        unk_token: str | None = None,
    ) -> trainers.Trainer:
        return trainers.UnigramTrainer(**locals())


class BertWordPieceTokenizer(BaseTokenizer):
    """WordPiece, as in BERT."""

    def __init__(
        self,
        vocab: VocabSource = None,
        unk_token: Token = "[UNK]",
        sep_token: Token = "[SEP]",
        cls_token: Token = "[CLS]",
        pad_token: Token = "[PAD]",
        mask_token: Token = "[MASK]",
        clean_text: bool = True,
        handle_chinese_chars: bool = True,
        strip_accents: bool | None = None,
        lowercase: bool = True,
        wordpieces_prefix: str = "##",
    ) -> None:
        self._build_tokenizer(
            "BertWordPiece",
            locals(),
            [unk_token, sep_token, cls_token, pad_token, mask_token],
            model=models.WordPiece(
                vocab, str(unk_token), continuing_subword_prefix=wordpieces_prefix
            ),
            normalizer=normalizers.BertNormalizer(
                clean_text, handle_chinese_chars, strip_accents, lowercase
            ),
            pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
            decoder=decoders.WordPiece(wordpieces_prefix),
        )
        if vocab is not None:
            self.post_processor = processors.BertProcessing(
                self._get_token_and_id("sep_token"), self._get_token_and_id("cls_token")
            )

    def _get_token_and_id(self, option: str) -> tuple[str, int]:
        token = str(self._parameters[option])
        if (id := self.token_to_id(token)) is None:
            raise TypeError(f"the vocabulary has no {option} {token!r}")
        return token, id

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> Self:
        return cls(vocab, **options)

    def _create_trainer(
        self,
        vocab_size: int = 30000,
        min_frequency: int = 2,
        limit_alphabet: int = 1000,
        initial_alphabet: Iterable[str] = (),
        special_tokens: Tokens | None = None,
        show_progress: bool = True,
        wordpieces_prefix: str | None = None,
    ) -> trainers.Trainer:
        return trainers.WordPieceTrainer(
            vocab_size,
            min_frequency,
            show_progress,
            self._resolve_special_tokens(special_tokens, "pad", "unk", "cls", "sep", "mask"),
            limit_alphabet,
            initial_alphabet,
            self._parameters["wordpieces_prefix"]
            if wordpieces_prefix is None
            else wordpieces_prefix,
        )
