"""Shared helpers for the tests of `words` fields."""

import json
from pathlib import Path

import tokenmill
from support import get_data_path


def load_vocab_cases(*operations):
    all_cases = json.loads((Path(__file__).parents[1] / "cases/vocab.json").read_text())
    return [case for case in all_cases if case["op"] in operations]


def get_parallel_path(name):
    return get_data_path(f"corpora/parallel/{name}")


def read_parallel_lines(name):
    """Return the lines of the file `name`.

    Line 5 of a training file is omitted, because the source side of that sentence pair is blank.
    """
    lines = get_parallel_path(name).read_bytes().decode().split("\n")[:-1]
    return lines[:4] + lines[5:] if "train" in name else lines


def create_words_recipe(directory, corpora, **field):
    """Return a recipe. Each corpus maps columns to text, lines or paths, and may set options."""
    sources = {}
    for name, corpus in corpora.items():
        sources[name] = source = {"files": {}}
        for key, value in corpus.items():
            if key in ("weight", "transforms") or key.endswith(("_prefix", "_suffix")):
                source[key] = value
                continue
            source["files"][key] = path = (
                value if isinstance(value, Path) else directory / f"{name}.{key}"
            )
            if path is not value:
                text = value if isinstance(value, str) else "".join(line + "\n" for line in value)
                directory.mkdir(exist_ok=True)
                path.write_bytes(text.encode())
    return {
        "sources": sources,
        "fields": {"words": {"type": "words", "skip_empty_level": "silent", **field}},
        "output": {"path": directory / "out"},
    }


def prepare_words_dataset(directory, src, tgt=None, *, source=None, **field):
    """Prepare one corpus. Without `tgt`, the result is a language modeling dataset."""
    corpus = {"src": src} if tgt is None else {"src": src, "tgt": tgt}
    field = field if tgt is not None else {"share_vocab": True, **field}
    recipe = create_words_recipe(directory, {"a": corpus | (source or {})}, **field)
    return tokenmill.prepare(recipe, overwrite=True)


def collect_examples(loader, *names):
    """Return an epoch's rows in line order, as tokens without BOS, EOS and padding.

    Each row has one token list for each of the vocabulary `names`, by default "src" and "tgt".
    With a single name, the row is that token list itself.
    """
    vocabs = {name: vocab.tokens for name, vocab in loader.datasets[0].fields.vocabs.items()}
    rows = []
    for batch in loader:
        loader.spec.validate(batch, exact_match=True)
        for row_index, line_index in enumerate(batch["indices"].tolist()):
            src_length = batch["src_lengths"][row_index]
            ids = {
                "src": batch["src"][row_index, :src_length],
                "tgt": batch["tgt"][row_index, : batch["tgt_lengths"][row_index]],
            }
            # The vocabularies after "src" and "tgt" are those of the source features.
            for feature_index, name in enumerate(list(vocabs)[2:]):
                ids[name] = batch["src_feats"][row_index, :src_length, feature_index]
            decoded = (
                [vocabs[name][id] for id in ids[name].tolist()] for name in names or ["src", "tgt"]
            )
            rows.append(
                (
                    line_index,
                    [[t for t in tokens if t not in ("<s>", "</s>")] for tokens in decoded],
                )
            )
    return [row[0] if len(names) == 1 else row for _, row in sorted(rows, key=lambda row: row[0])]


def read_stored_words(data, side="src"):
    """Return the words of `side` for each row, including out-of-vocabulary words."""
    tokens = {name: vocab.tokens for name, vocab in data.fields.vocabs.items()}
    rows = []
    for row in (record["words"] for record in data):
        # Id 0 is `<unk>`. The row's "unknown" text has one line for each word with that id.
        unknown_words = iter(row["unknown"].split("\n"))
        decoded = {
            name: [tokens[name][id] if id else next(unknown_words) for id in row[name].tolist()]
            for name in ("src", "tgt")
            if name in row
        }
        rows.append(decoded[side])
    return rows
