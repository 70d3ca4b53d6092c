"""Tokenizers, token datasets and batch loaders for model training."""

from tokenmill import (
    config,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
    transforms,
)
from tokenmill._core import Encoding, Vocab
from tokenmill._options import Regex, SplitDelimiterBehavior
from tokenmill._transformers import accelerate
from tokenmill.added_token import AddedToken
from tokenmill.chat import ChatTemplate
from tokenmill.dataset import Dataset
from tokenmill.errors import DataError, DataWarning, Error, UsageError
from tokenmill.fields import Fields
from tokenmill.implementations import (
    BertWordPieceTokenizer,
    ByteLevelBPETokenizer,
    CharBPETokenizer,
    SentencePieceBPETokenizer,
    SentencePieceUnigramTokenizer,
)
from tokenmill.loader import Loader
from tokenmill.pipeline import count_vocab, finish_parts, prepare, prepare_part, train_tokenizer
from tokenmill.strings import (
    NormalizedString,
    OffsetReferential,
    Offsets,
    OffsetType,
    PreTokenizedString,
    Token,
)
from tokenmill.tokenizer import (
    EncodeInput,
    IdBatch,
    InputSequence,
    PreTokenizedEncodeInput,
    PreTokenizedInputSequence,
    TextEncodeInput,
    TextInputSequence,
    Tokenizer,
)

__version__ = "0.1.0"
__all__ = [
    "AddedToken",
    "BertWordPieceTokenizer",
    "ByteLevelBPETokenizer",
    "CharBPETokenizer",
    "ChatTemplate",
    "DataError",
    "DataWarning",
    "Dataset",
    "EncodeInput",
    "Encoding",
    "Error",
    "Fields",
    "IdBatch",
    "InputSequence",
    "Loader",
    "NormalizedString",
    "OffsetReferential",
    "OffsetType",
    "Offsets",
    "PreTokenizedEncodeInput",
    "PreTokenizedInputSequence",
    "PreTokenizedString",
    "Regex",
    "SentencePieceBPETokenizer",
    "SentencePieceUnigramTokenizer",
    "SplitDelimiterBehavior",
    "TextEncodeInput",
    "TextInputSequence",
    "Token",
    "Tokenizer",
    "UsageError",
    "Vocab",
    "accelerate",
    "config",
    "count_vocab",
    "decoders",
    "finish_parts",
    "models",
    "normalizers",
    "pre_tokenizers",
    "prepare",
    "prepare_part",
    "processors",
    "train_tokenizer",
    "trainers",
    "transforms",
]
