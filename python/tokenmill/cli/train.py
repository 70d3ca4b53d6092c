"""`tokenmill train`."""

import json
from typing import Any

import click

from tokenmill import pipeline
from tokenmill._util.progress import show_progress
from tokenmill.cli import options
from tokenmill.cli.terminal import escape_unprintable

_POSITIVE_INTEGER = click.IntRange(1, 2**63)
_RUN_OPTIONS = "threads", "engine", "address", "overwrite"
_TRAINER_OPTIONS = "min_frequency", "limit_alphabet", "max_token_length"


def _format_report(result: dict[str, Any]) -> str:
    text = result["text"]
    lines = [
        f"{result['path']}: {result['vocab_size']:,} tokens, from {text['bytes']:,} bytes of text"
        f" with {text['distinct_words']:,} distinct words"
    ]
    if tokens := text["held_out_tokens"]:
        lines.append(
            f"held out: {text['held_out_bytes'] / tokens:.3f} bytes per token and"
            f" {text['held_out_unknown'] / tokens:.3%} unknown, on {text['held_out_bytes']:,} bytes"
        )
    else:
        lines.append("held out: nothing; to measure the tokenizer, raise --holdout")
    lines += [f"dropped: {count:,} rows ({reason})" for reason, count in result["dropped"].items()]
    return "\n".join(map(escape_unprintable, lines))


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "--model",
    type=click.Choice(list(pipeline.MODELS), case_sensitive=False),
    help="The model type. [default: bpe]",
)
@click.option(
    "--vocab-size",
    type=_POSITIVE_INTEGER,
    required=True,
    metavar="N",
    help="The vocabulary size, including special tokens.",
)
@click.option(
    "--output", "path", required=True, metavar="FILE", help="The tokenizer.json to write."
)
@click.option(
    "--like", metavar="T", help="Copy the components and special tokens of this tokenizer."
)
@click.option(
    "--special-token",
    "special_tokens",
    multiple=True,
    metavar="TOKEN",
    help="A special token; repeatable. These replace the default special tokens, or are added"
    " to the special tokens of --like.",
)
@click.option(
    "--min-frequency",
    type=_POSITIVE_INTEGER,
    metavar="N",
    help="The minimum count of a merged pair, or of a wordlevel word.",
)
@click.option(
    "--limit-alphabet",
    type=_POSITIVE_INTEGER,
    metavar="N",
    help="Keep only the N most frequent characters.",
)
@click.option(
    "--max-token-length",
    type=_POSITIVE_INTEGER,
    metavar="N",
    help="Merged tokens have fewer than N characters.",
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.01,
    show_default=True,
    help="The fraction of the text that is held out to evaluate the tokenizer.",
)
@options.add_recipe_options(*options.READER_KEYS, "keep_crlf", "on_error")
@options.add_threads_option
@options.add_engine_options
@click.option("--overwrite", is_flag=True, help="Replace an existing output file.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def train(inputs: tuple[str, ...], vocab_size: int, as_json: bool, **arguments: Any) -> None:
    """Train a tokenizer, and write its tokenizer.json.

    Each INPUT is a file, a directory, a glob, or - for standard input, as for prepare.
    """
    training_keys = "model", "like", "special_tokens", "holdout", *_RUN_OPTIONS, *_TRAINER_OPTIONS
    training_options = {key: arguments.pop(key) for key in training_keys}
    with show_progress() as progress:
        recipe = options.create_shorthand_recipe(inputs, arguments)
        result = pipeline.train_tokenizer(recipe, vocab_size, progress=progress, **training_options)
    click.echo(json.dumps(result, indent=2) if as_json else _format_report(result))
