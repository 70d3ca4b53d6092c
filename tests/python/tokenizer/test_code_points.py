"""Every code point, through each normalizer and character class."""

import pytest
import tokenizers
import tokenmill
from pipelines import Call, instantiate_component, load_charsmap

CHARS = [chr(code_point) for code_point in range(0x110000) if not 0xD800 <= code_point <= 0xDFFF]
# The characters that are also tested next to other characters. No character class distinguishes
# the code points outside the two ranges below, so only every 257th of them is included.
CONTEXT_CHARS = [
    c for c in CHARS if ord(c) < 0x34000 or 0xE0000 <= ord(c) < 0xE1000 or ord(c) % 257 == 0
]


def make_documents(chars, template):
    """Format each of `chars` with `template`, and join every 512 results into one document."""
    return [
        "".join(map(template.format, chars[offset : offset + 512]))
        for offset in range(0, len(chars), 512)
    ]


@pytest.mark.parametrize(
    "call",
    [
        *(
            Call(name)
            for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents"]
        ),
        Call("ByteLevel"),
        Call("BertNormalizer"),
        Call("BertNormalizer", (False, False, True, False)),
        Call("Precompiled"),
    ],
    ids=lambda call: call.name,
)
def test_normalizers_match_reference(call):
    call = Call(
        f"normalizers.{call.name}",
        (load_charsmap(),) if call.name == "Precompiled" else call.arguments,
    )
    ours, reference = (
        instantiate_component(tokenmill, call),
        instantiate_component(tokenizers, call),
    )
    for text in make_documents(CHARS, "{0}|") + make_documents(
        CONTEXT_CHARS, "a{0}\u0323 {0}\u0301\n"
    ):
        assert ours.normalize_str(text) == reference.normalize_str(text)


def test_strip_matches_reference():
    ours, reference = tokenmill.normalizers.Strip(), tokenizers.normalizers.Strip()
    assert [c for c in CHARS if not ours.normalize_str(c)] == [
        c for c in CHARS if not reference.normalize_str(c)
    ]


def make_splitting_tokenizer(library, call):
    tokenizer = library.Tokenizer(library.models.WordLevel({"?": 0}, "?"))
    tokenizer.pre_tokenizer = instantiate_component(library, call)
    return tokenizer


CHARACTER_CLASSES = [
    r"\p{L}",
    r"\p{N}",
    r"\p{M}",
    r"\p{P}",
    r"\p{S}",
    r"\p{Lu}",
    r"\s",
    r"\w",
    r"\d",
    r"\p{Han}",
]
PRE_TOKENIZER_NAMES = [
    "BertPreTokenizer",
    "Whitespace",
    "WhitespaceSplit",
    "Digits",
    "Punctuation",
    "UnicodeScripts",
]


@pytest.mark.parametrize(
    "call",
    [Call(f"pre_tokenizers.{name}") for name in PRE_TOKENIZER_NAMES]
    + [
        Call("pre_tokenizers.Split", (Call("Regex", (pattern + "+",)), "removed", True))
        for pattern in CHARACTER_CLASSES
    ],
    ids=PRE_TOKENIZER_NAMES + CHARACTER_CLASSES,
)
def test_character_classes_match_reference(call):
    documents = make_documents(CHARS, "{0}") + make_documents(CONTEXT_CHARS, "a{0}")
    actual = make_splitting_tokenizer(tokenmill, call).encode_batch(documents)
    for ours, reference in zip(
        actual, make_splitting_tokenizer(tokenizers, call).encode_batch(documents), strict=True
    ):
        assert ours.offsets == reference.offsets


def test_added_token_word_boundaries_match_reference():
    def encode_ids(library):
        tokenizer = make_splitting_tokenizer(library, None)
        tokenizer.add_tokens(
            [library.AddedToken("xy", single_word=True), library.AddedToken("z", rstrip=True)]
        )
        return [
            encoding.ids
            for encoding in tokenizer.encode_batch_fast(
                make_documents(CONTEXT_CHARS, " xy{0} z{0}")
            )
        ]

    assert encode_ids(tokenmill) == encode_ids(tokenizers)
