"""Random tokenizer pipelines, which `build_tokenizer` builds in `tokenmill` or `tokenizers`."""

import functools
import json
import random
from typing import NamedTuple

from support import FRAGMENTS, get_tokenizer_path


class Call(NamedTuple):
    """A deferred constructor call. `name` is a dotted path within the library."""

    name: str
    arguments: tuple = ()
    options: tuple = ()


def instantiate_component(library, value):
    """Evaluate `value` in `library` if it is a `Call` or a list of them. Otherwise return it."""
    if isinstance(value, Call):
        function = functools.reduce(getattr, value.name.split("."), library)
        return function(
            *(instantiate_component(library, item) for item in value.arguments),
            **dict(value.options),
        )
    is_component_list = isinstance(value, list) and value and isinstance(value[0], Call)
    return [instantiate_component(library, item) for item in value] if is_component_list else value


SPLIT_BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
REGEXES = [r"\s+", r" {2,}", r"\w+|\p{P}", r"\p{N}{1,3}", r"(?<=a)b", r" ?\p{L}+|\s+(?!\S)", "▁"]
PREPEND_SCHEMES = ["always", "first", "never"]
WORDS = [*"abstAZe.,'19 é中▁\n", "the", " the", "Hello", "ab", "st", "文的", "  ", "[UNK]", "<s>"]


@functools.cache
def load_charsmap():
    """Return T5's character map, the argument of the `Precompiled` normalizer."""
    import base64

    stored = json.loads(get_tokenizer_path("t5").read_text())["normalizer"]["precompiled_charsmap"]
    return base64.b64decode(stored)


class PipelineGenerator(random.Random):
    """Generates random tokenizer components, as `Call` values, and texts to encode."""

    def generate_flags(self, count):
        return tuple(self.random() < 0.5 for _ in range(count))

    def generate_text(self, max_part_count=24):
        parts = (
            self.choice(self.choice([WORDS, WORDS, FRAGMENTS]))
            for _ in range(self.randint(0, max_part_count))
        )
        return "".join(parts)

    def generate_pattern(self):
        if self.random() < 0.5:
            return self.choice([" ", " ", "a", "ab", "▁", "中"])
        return Call("Regex", (self.choice(REGEXES),))

    def generate_stage(self, module, argument_factories, max_component_count=3):
        """Return None, one component of `module`, or a `Sequence` of several.

        `argument_factories` maps each class name to a function that generates its arguments.
        """

        def generate_component():
            name = self.choice(list(argument_factories))
            return Call(f"{module}.{name}", argument_factories[name]())

        count = self.randint(0, max_component_count)
        if count < 2:
            return generate_component() if count else None
        return Call(f"{module}.Sequence", ([generate_component() for _ in range(count)],))

    def generate_normalizer(self, allow_precompiled):
        parameterless = [
            "NFC",
            "NFD",
            "NFKC",
            "NFKD",
            "Lowercase",
            "Nmt",
            "StripAccents",
            "ByteLevel",
        ]
        argument_factories = dict.fromkeys(parameterless, tuple) | {
            "BertNormalizer": lambda: (
                *self.generate_flags(2),
                self.choice([None, True, False]),
                *self.generate_flags(1),
            ),
            "Strip": lambda: self.generate_flags(2),
            "Prepend": lambda: (self.choice(["▁", " ", "ab"]),),
            "Replace": lambda: (self.generate_pattern(), self.choice(["▁", "▁", "", " ", "st"])),
        }
        if allow_precompiled:
            argument_factories["Precompiled"] = lambda: (load_charsmap(),)
        return self.generate_stage("normalizers", argument_factories)

    def generate_metaspace_arguments(self):
        return self.choice("▁▁▁a"), self.choice(PREPEND_SCHEMES), *self.generate_flags(1)

    def generate_pre_tokenizer(self):
        parameterless = ["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"]
        argument_factories = dict.fromkeys(parameterless, tuple) | {
            "ByteLevel": lambda: self.generate_flags(3),
            "CharDelimiterSplit": lambda: (self.choice(" a中"),),
            "Digits": lambda: self.generate_flags(1),
            "FixedLength": lambda: (self.randint(1, 5),),
            "Metaspace": self.generate_metaspace_arguments,
            "Punctuation": lambda: (self.choice(SPLIT_BEHAVIORS),),
            "Split": lambda: (
                self.generate_pattern(),
                self.choice(SPLIT_BEHAVIORS),
                self.random() < 0.2,
            ),
        }
        return self.generate_stage("pre_tokenizers", argument_factories)

    def generate_alphabet(self):
        """Return 2 special tokens, then 22 characters, then 0, 200 or 256 byte fallback tokens."""
        tokens = ["[UNK]", "<s>", *self.sample("abstAZeHlohé.,'19 中文的▁Ġ\nÃ©", 22)]
        return tokens + [f"<0x{byte:02X}>" for byte in range(self.choice([0, 200, 256]))]

    def generate_words(self):
        return [
            "".join(self.choices("abst▁the 中", k=self.randint(2, 4))) for _ in range(30)
        ] + WORDS

    def generate_bpe(self):
        prefix, suffix = self.choice([None, None, "##"]), self.choice([None, None, "</w>"])
        tokens = self.generate_alphabet()
        tokens += [
            start + char + end
            for char in tokens[2:24]
            for start in ("", prefix or "")
            for end in ("", suffix or "")
        ]
        tokens = list(dict.fromkeys(tokens))
        merges = []
        for _ in range(self.choice([10, 300])):
            parts = [token for token in tokens[2:] if not token.startswith("<0x")]
            left, right = (
                self.choice(parts),
                self.choice([t for t in parts if t.startswith(prefix or "")]),
            )
            joined = left + right[len(prefix or "") :]
            if joined not in tokens:
                tokens.append(joined)
                merges.append((left, right))
        options = {
            "unk_token": self.choice(["[UNK]", None]),
            "continuing_subword_prefix": prefix,
            "end_of_word_suffix": suffix,
            **dict(
                zip(
                    ["fuse_unk", "byte_fallback", "ignore_merges"],
                    self.generate_flags(3),
                    strict=True,
                )
            ),
        }
        explicit_options = tuple(
            (key, value) for key, value in options.items() if value is not None
        )
        return Call("models.BPE", (assign_ids(tokens), merges), explicit_options)

    def generate_model(self):
        name = self.choice(["BPE", "BPE", "WordPiece", "WordLevel", "Unigram"])
        tokens = list(dict.fromkeys(self.generate_alphabet() + self.generate_words()))
        if name == "WordLevel":
            return Call("models.WordLevel", (assign_ids(tokens), "[UNK]"))
        if name == "WordPiece":
            vocab = assign_ids(tokens + ["##" + token for token in tokens])
            return Call(
                "models.WordPiece", (vocab,), (("max_input_chars_per_word", self.choice([4, 100])),)
            )
        if name == "Unigram":
            scores = [(token, -self.randint(1, 40) / 4) for token in tokens]
            return Call("models.Unigram", (scores, 0, *self.generate_flags(1)))
        return self.generate_bpe()

    def generate_post_processor(self):
        special_tokens = ("[UNK]", 0), ("<s>", 1)
        argument_factories = {
            "BertProcessing": lambda: special_tokens,
            "RobertaProcessing": lambda: (*special_tokens, *self.generate_flags(2)),
            "ByteLevel": lambda: self.generate_flags(3),
            "TemplateProcessing": lambda: (
                self.choice(["<s> $A", "$A:1 [UNK]", "$A <s> $A"]),
                self.choice(["<s> $A [UNK] $B:1 <s>:2", "$B $A:1"]),
                list(special_tokens),
            ),
        }
        return self.generate_stage("processors", argument_factories, max_component_count=2)

    def generate_decoder(self):
        argument_factories = dict.fromkeys(["ByteLevel", "ByteFallback", "Fuse"], tuple) | {
            "BPEDecoder": lambda: (self.choice(["</w>", "b"]),),
            "CTC": lambda: ("a", self.choice("▁ "), *self.generate_flags(1)),
            "Metaspace": self.generate_metaspace_arguments,
            "Replace": lambda: (self.generate_pattern(), self.choice([" ", "", "st"])),
            "Strip": lambda: (self.choice(" a▁"), self.randint(0, 2), self.randint(0, 1)),
            "WordPiece": lambda: (self.choice(["##", "a"]), *self.generate_flags(1)),
        }
        return self.generate_stage("decoders", argument_factories, max_component_count=4)

    def generate_added_tokens(self):
        contents = self.sample(
            ["<s>", "the", "ab", "中文", "e\u0301", "Hello", "[UNK]", "."], self.randint(0, 3)
        )
        keys = "single_word", "lstrip", "rstrip", "normalized", "special"
        return [
            Call("AddedToken", (content,), tuple(zip(keys, self.generate_flags(5), strict=True)))
            for content in contents
        ]

    def generate_pipeline(self, allow_precompiled=False):
        return {
            "model": self.generate_model(),
            "normalizer": self.generate_normalizer(allow_precompiled),
            "pre_tokenizer": self.generate_pre_tokenizer(),
            "post_processor": self.generate_post_processor(),
            "decoder": self.generate_decoder(),
            "added_tokens": self.generate_added_tokens(),
        }


def assign_ids(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def build_tokenizer(library, pipeline):
    tokenizer = library.Tokenizer(instantiate_component(library, pipeline["model"]))
    for stage in ("normalizer", "pre_tokenizer", "post_processor", "decoder"):
        setattr(tokenizer, stage, instantiate_component(library, pipeline[stage]))
    tokenizer.add_tokens(instantiate_component(library, pipeline["added_tokens"]))
    return tokenizer
