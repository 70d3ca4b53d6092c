"""Write src/text/unicode/unicode_tables.cpp. Run it in the test environment, with no arguments.

`tokenizers` mixes several Unicode versions, and the ids depend on which code points each of its
components recognizes. So each set is computed by running a component on every code point.
"""

import itertools
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import tokenizers
from tokenizers import normalizers, pre_tokenizers

OUTPUT_PATH = Path(__file__).resolve().parents[1] / "src/text/unicode/unicode_tables.cpp"
CHARS = [chr(code_point) for code_point in range(0x110000) if not 0xD800 <= code_point <= 0xDFFF]


def filter_chars(predicate: Callable[[str], bool]) -> list[str]:
    return [char for char in CHARS if predicate(char)]


def find_changed_chars(normalizer: normalizers.Normalizer) -> list[str]:
    return filter_chars(lambda char: normalizer.normalize_str(char) != char)


def split_text(pre_tokenizer: pre_tokenizers.PreTokenizer, text: str) -> list[str]:
    return [piece for piece, _ in pre_tokenizer.pre_tokenize_str(text)]


def compute_normal_form_sets() -> dict[str, Iterable[str]]:
    forms = {name: getattr(normalizers, name.upper())() for name in ("Nfc", "Nfd", "Nfkc", "Nfkd")}
    changed = {name: find_changed_chars(form) for name, form in forms.items()}
    nfd = forms["Nfd"].normalize_str
    last_mark = "\u0345"  # Canonical ordering puts every other combining mark before this one.
    composed = set(changed["Nfd"]) - set(changed["Nfc"])
    return {
        **{f"ChangedBy{name}": chars for name, chars in changed.items()},
        "Combining": filter_chars(
            lambda char: char == last_mark or nfd(last_mark + char)[0] != last_mark
        ),
        "Composing": {mark for char in composed for mark in nfd(char)[1:]},
    }


def create_bert_normalizer(**steps: bool) -> normalizers.Normalizer:
    names = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return normalizers.BertNormalizer(**dict.fromkeys(names, False) | steps)


def find_chars_mapped_to(normalizer: normalizers.Normalizer, result: str) -> list[str]:
    return [
        char for char in find_changed_chars(normalizer) if normalizer.normalize_str(char) == result
    ]


def find_isolated_chars(pre_tokenizer: pre_tokenizers.PreTokenizer) -> list[str]:
    """Return the characters that `pre_tokenizer` splits from a letter on both sides."""
    return filter_chars(lambda char: len(split_text(pre_tokenizer, f"a{char}a")) == 3)


def compute_class_sets() -> dict[str, Iterable[str]]:
    spaces, words = pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Whitespace()
    return {
        "Whitespace": filter_chars(lambda char: not split_text(spaces, char)),
        "Word": filter_chars(lambda char: split_text(words, f"a{char}") == [f"a{char}"]),
        "ChangedByLowercase": find_changed_chars(normalizers.Lowercase()),
        "Numeric": find_isolated_chars(pre_tokenizers.Digits()),
        "Mark": find_changed_chars(normalizers.StripAccents()),
        "Punctuation": find_isolated_chars(pre_tokenizers.Punctuation()),
        "RemovedByBert": find_chars_mapped_to(create_bert_normalizer(clean_text=True), ""),
        "ChineseForBert": find_changed_chars(create_bert_normalizer(handle_chinese_chars=True)),
        "AccentForBert": find_chars_mapped_to(create_bert_normalizer(strip_accents=True), ""),
        "RemovedByNmt": find_chars_mapped_to(normalizers.Nmt(), ""),
        "SpaceForNmt": find_chars_mapped_to(normalizers.Nmt(), " "),
    }


def format_script_runs() -> Iterator[str]:
    """Yield the first code point and the script number of each run of one Unicode script.

    Scripts are numbered from 1 in order of appearance, and 0 matches any script. Two characters
    have the same script if `UnicodeScripts` does not split between them.
    """
    splitter = pre_tokenizers.UnicodeScripts()
    examples: list[str] = []  # One character of each script found so far.

    def get_script_number(char: str) -> int:
        if not split_text(splitter, char):
            return 0
        for number in range(len(examples), 0, -1):
            if len(split_text(splitter, examples[number - 1] + char)) == 1:
                return number
        examples.append(char)
        return len(examples)

    for number, run in itertools.groupby(CHARS, get_script_number):
        yield f"{{0x{ord(next(run)):X},{number}}},"


def format_ranges(chars: Iterable[str]) -> Iterator[str]:
    numbered = enumerate(sorted(map(ord, chars)))
    # Consecutive code points have the same difference from their index.
    for _, group in itertools.groupby(numbered, lambda pair: pair[1] - pair[0]):
        run = [code_point for _, code_point in group]
        yield f"{{0x{run[0]:X},0x{run[-1]:X}}},"


def format_table(name: str, element_type: str, items: Iterable[str]) -> str:
    rows = textwrap.fill(" ".join(items), 100, initial_indent="  ", subsequent_indent="  ")
    return (
        f"constexpr {element_type} k{name}Data[] = {{\n{rows}\n}};\n"
        f"constinit const std::span<const {element_type}> k{name} = k{name}Data;\n\n"
    )


def main() -> None:
    sets = compute_normal_form_sets() | compute_class_sets()
    OUTPUT_PATH.write_text(
        f"// Generated by tools/{Path(__file__).name} from tokenizers {tokenizers.__version__}.\n"
        '// clang-format off\n#include "text/unicode/unicode_tables.h"\n\n'
        "namespace tokenmill::unicode {\n\n"
        + "".join(
            format_table(name, "CharRange", format_ranges(chars)) for name, chars in sets.items()
        )
        + format_table("Scripts", "ScriptRun", format_script_runs())
        + "}  // namespace tokenmill::unicode\n"
    )


if __name__ == "__main__":
    main()
