"""Benchmark inputs, which are converted, generated or downloaded once, into build/bench."""

import functools
import gzip
import html
import json
import math
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import harness
import numpy as np
import tokenmill

FORMATS = ["jsonl", "jsonl.zst", "jsonl.gz", "parquet"]
# Corpora that are not used for tuning: the Debian packages that contain each corpus, and a glob
# pattern for its file names.
DEBIAN_CORPORA = {
    "handbook": (["debian-handbook"], "*.html"),
    "scripts": (["libruby3.1", "perl-modules-5.36"], "*.[rp][bm]"),
}


def _create_once(name: str, write: Callable[[Path], object]) -> Path:
    """Return the path of `name` in the work directory. Call `write` to create it if absent."""
    path = harness.WORK_DIRECTORY / name
    if not path.exists():
        harness.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
        write(partial := path.with_name("partial"))
        partial.rename(path)
    return path


def get_corpus(name: str, half: str | None) -> Path:
    """Return the path of a Debian corpus or a test corpus.

    `half` selects the "even" or "odd" documents of a test corpus, or all of them if it is None.
    """

    def write(path: Path) -> None:
        packages, pattern = DEBIAN_CORPORA[name]
        seen_lines: set[str] = set()
        with tempfile.TemporaryDirectory() as directory, path.open("w") as out:
            subprocess.run(["apt-get", "download", "-qq", *packages], cwd=directory, check=True)
            for archive in Path(directory).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", archive, directory], check=True)
            for file in sorted(filter(Path.is_file, Path(directory).rglob(pattern))):
                text = file.read_text(errors="ignore")
                if file.suffix == ".html":
                    # Translations repeat untranslated paragraphs in English.
                    lines = html.unescape(re.sub("<[^>]*>", "", text)).splitlines()
                    new_lines = [line for line in map(str.strip, lines) if line not in seen_lines]
                    seen_lines.update(new_lines)
                    text = "\n".join(new_lines)
                out.write(json.dumps({"text": text}) + "\n" if text else "")

    return (
        _create_once(f"{name}.jsonl", write)
        if name in DEBIAN_CORPORA
        else harness.get_corpus_path(name, half)
    )


def create_prefix_corpus(corpus: Path, size: int) -> Path:
    """Return a corpus of one document: about the first `size` bytes of `corpus`."""

    def write(path: Path) -> None:
        with corpus.open("rb") as rows:
            joined = "\n".join(json.loads(row)["text"] for row in rows).encode()
        path.write_text(json.dumps({"text": joined[:size].decode(errors="ignore")}) + "\n")

    return _create_once(f"{corpus.stem}-{size}.jsonl", write)


def cache_plan(tokenizer: Path) -> None:
    """Populate the plan cache, which saves a tokenizer's plan on its second load."""
    for _ in range(2):
        tokenmill.Tokenizer.from_file(tokenizer)


def copy_tokenizer(name: str) -> Path:
    """Return a copy of a tokenizer, because some peers save a compiled form beside it."""
    copy = functools.partial(shutil.copyfile, harness.get_tokenizer_path(name))
    return _create_once(f"tokenizer-{harness.get_base_name(name)}.json", copy)


def convert_corpus(corpus: Path, extension: str) -> Path:
    """Convert `corpus` at the default compression level. A Parquet row group has 1,000 rows."""
    import pyarrow.json
    import pyarrow.parquet
    import zstandard

    def write_parquet(path: Path) -> None:
        table = pyarrow.json.read_json(corpus, pyarrow.json.ReadOptions(block_size=64 << 20))
        pyarrow.parquet.write_table(table, path, row_group_size=1000)

    writers: dict[str, Callable[[Path], object]] = {
        "jsonl.zst": lambda path: path.write_bytes(zstandard.compress(corpus.read_bytes())),
        "jsonl.gz": lambda path: path.write_bytes(gzip.compress(corpus.read_bytes(), 6)),
        "parquet": write_parquet,
    }
    return (
        corpus
        if extension == "jsonl"
        else _create_once(f"{corpus.stem}.{extension}", writers[extension])
    )


def convert_to_text(corpus: Path) -> Path:
    """Convert `corpus` to plain lines, which the peers' trainers read."""

    def write(path: Path) -> None:
        with corpus.open("rb") as rows, path.open("wb") as out:
            out.writelines(json.loads(row)["text"].encode() + b"\n" for row in rows)

    return _create_once(f"{corpus.stem}.txt", write)


def convert_to_ids(corpus: Path, name: str) -> Path:
    """Return an .npz file with the ids of `corpus`, as the tokenizer `name` encodes it."""

    def write(path: Path) -> None:
        tokenizer = tokenmill.Tokenizer.from_file(harness.get_tokenizer_path(name))
        with corpus.open("rb") as rows, path.open("wb") as out:
            batch = tokenizer.encode_batch_ids([json.loads(row)["text"] for row in rows], False)
            np.savez(out, ids=batch.ids, offsets=batch.offsets)

    return _create_once(f"{corpus.stem}-{harness.get_base_name(name)}.npz", write)


def enlarge_corpus(corpus: Path, copy_count: int) -> Path:
    """Repeat `corpus`. Each copy swaps two letters, which adds new words as real text would."""

    def write(path: Path) -> None:
        rng, content = random.Random(0), corpus.read_bytes()
        with path.open("wb") as out:
            out.write(content)
            for _ in range(copy_count - 1):
                # None of these letters occurs in a JSON escape or in the key "text".
                pair = bytes(rng.sample(b"ghijkmopqvwyz", 2))
                out.write(content.translate(bytes.maketrans(pair, pair[::-1])))

    return _create_once(f"{corpus.stem}-x{copy_count}.jsonl", write)


def split_into_files(corpus: Path, file_count: int) -> Path:
    """Return a directory with the lines of `corpus`, split into `file_count` files."""

    def write(directory: Path) -> None:
        directory.mkdir()
        size = corpus.stat().st_size
        with corpus.open("rb") as lines:
            for file_index in range(file_count):
                content = lines.read(max(size * (file_index + 1) // file_count - lines.tell(), 0))
                (directory / f"{file_index:05}.jsonl").write_bytes(
                    content + (lines.readline() if content else b"")
                )

    return _create_once(f"{corpus.stem}-in-{file_count}", write)


def generate_one_word_rows(corpus: Path, row_count: int) -> Path:
    def write(path: Path) -> None:
        words = [word for word in corpus.read_bytes()[: 32 << 20].split() if word.isalpha()]
        rng = random.Random(0)
        with path.open("wb") as out:
            for _ in range(row_count // 100_000):
                out.write(b'{"text":"%b"}\n' % b'"}\n{"text":"'.join(rng.choices(words, k=100_000)))

    return _create_once(f"words-{row_count}.jsonl", write)


def generate_parallel_text(megabytes: int) -> dict[str, Path]:
    """Return the "src" and "tgt" files of a parallel corpus of about `megabytes` in total.

    The sentence pairs of the test corpus come first, and synthetic pairs follow. A synthetic pair
    copies a real pair, and replaces each word that occurs once in the real text with a new or an
    existing rare word. New words are added so that the number of distinct words follows a power
    law of the text's size, fitted to the real pairs.
    """

    def write(side: str, path: Path) -> None:
        lines = [line.split() for line in sides[side]]
        words = [word for line in lines for word in line]
        counts, rng = Counter(words), random.Random(0)
        exponent = math.log2(len(counts) / len(set(words[: len(words) // 2])))
        rare_words = [word for word, count in counts.items() if count == 1]
        rare_fraction = len(rare_words) / len(words)
        singleton_indices = [
            [word_index for word_index, word in enumerate(line) if counts[word] == 1]
            for line in lines
        ]
        with path.open("w") as out:
            out.writelines(line + "\n" for line in sides[side])
            for pass_index in range(1, pass_count):
                # The power law's slope at the middle of this pass, per replaced word.
                new_word_probability = (
                    exponent
                    * len(counts)
                    / len(words)
                    * (pass_index + 0.5) ** (exponent - 1)
                    / rare_fraction
                )
                # Both sides use this seed, so their lines stay aligned.
                for line_index in random.Random(pass_index).choices(
                    range(len(lines)), k=len(lines)
                ):
                    line = lines[line_index].copy()
                    for word_index in singleton_indices[line_index]:
                        if rng.random() < new_word_probability:
                            rare_words.append(f"{line[word_index][:-3]}{len(rare_words):x}")
                            line[word_index] = rare_words[-1]
                        else:
                            line[word_index] = rng.choice(rare_words)
                    out.write(" ".join(line) + "\n")

    real_paths = {
        side: harness.get_data_path(f"corpora/parallel/{side}-train.txt") for side in ("src", "tgt")
    }
    sides = {side: path.read_bytes().decode().split("\n")[:-1] for side, path in real_paths.items()}
    pass_count = math.ceil(
        megabytes * 1.02e6 / sum(path.stat().st_size for path in real_paths.values())
    )
    return {
        side: _create_once(f"parallel-{megabytes}.{side}", functools.partial(write, side))
        for side in real_paths
    }


def generate_dense_table(row_count: int, digits: int | None) -> Path:
    """Return a CSV of a key, a label and 20 Gaussian values.

    The values have `digits` decimals, or full precision if `digits` is None.
    """

    def write(path: Path) -> None:
        rng = random.Random(0)
        with path.open("w") as out:
            out.write(",".join(["id", "y", *(f"x{index}" for index in range(20))]) + "\n")
            for row in range(row_count):
                numbers = (rng.gauss(0, 1) for _ in range(20))
                cells = (
                    repr(number) if digits is None else f"{number:.{digits}f}" for number in numbers
                )
                out.write(f"r{row},{rng.getrandbits(1)},{','.join(cells)}\n")

    return _create_once(f"table-{row_count}-{digits}.csv", write)


def generate_sparse_table(row_count: int) -> Path:
    """Return a standard svmlight file, with 10 to 90 of 100,000 features per row."""

    def write(path: Path) -> None:
        rng = random.Random(0)
        with path.open("w") as out:
            for _ in range(row_count):
                indices = sorted(rng.sample(range(100_000), rng.randint(10, 90)))
                items = " ".join(f"{index}:{rng.random():.6g}" for index in indices)
                out.write(f"{rng.getrandbits(1)} {items}\n")

    return _create_once(f"table-{row_count}.svm", write)


def generate_conversations(conversation_count: int) -> Path:
    """Return chats of one to four exchanges. Each message is a distinct line of a large corpus."""

    def write(path: Path) -> None:
        rng = random.Random(0)
        with harness.get_corpus_path("english_large").open("rb") as rows, path.open("w") as out:
            all_lines = (
                line.strip() for row in rows for line in json.loads(row)["text"].split("\n")
            )
            lines = iter(
                dict.fromkeys(line for line in all_lines if len(line) > 20 and "<" not in line)
            )
            for _ in range(conversation_count):
                roles = ["user", "assistant"] * rng.randint(1, 4)
                messages = [{"role": role, "content": next(lines)} for role in roles]
                out.write(json.dumps({"messages": messages}) + "\n")

    return _create_once(f"chats-{conversation_count}.jsonl", write)
