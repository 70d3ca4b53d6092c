"""`tokenmill encode`, `decode` and `count`."""

import json
import sys
from typing import Any

import click

from tokenmill import _core, hub
from tokenmill._adapters.sources import Host
from tokenmill._run import create_run_options
from tokenmill._util.messages import create_stdout_writer
from tokenmill.cli import options
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.pipeline import load_recipe

_files_argument = click.argument("files", nargs=-1, metavar="[FILE]...")
_encoding_options = options.add_recipe_options(
    *options.READER_KEYS, "add_special_tokens", "on_error", parse_special_tokens=True
)


def _create_recipe(
    files: tuple[str, ...], tokenizers: tuple[str, ...], arguments: dict[str, Any]
) -> tuple[_core.Recipe, Host]:
    """Return a recipe with a field per tokenizer, which yields the ids of `encode_ids`."""
    verbatim_options = {
        "eos": "none",
        "keep_empty": True,
        "keep_crlf": arguments["split"] == "file",
    }
    if not files and arguments["format"] == "auto" and not options.is_on_command_line("column"):
        verbatim_options["format"] = "text"
    recipe = options.create_shorthand_recipe(files, arguments | verbatim_options)
    text_field = recipe["fields"].pop("text") | {"column": arguments["column"] or "text"}
    for index, tokenizer in enumerate(tokenizers):
        field = recipe["fields"][f"text{index or ''}"] = text_field | {"tokenizer": tokenizer}
        if hub.encodes_special_tokens(tokenizer) and not options.is_on_command_line(
            "parse_special_tokens"
        ):
            field["parse_special_tokens"] = False
    return load_recipe(recipe)


@click.command()
@_files_argument
@options.add_recipe_options("tokenizer")
@_encoding_options
@options.add_threads_option
def encode(files: tuple[str, ...], tokenizer: str, threads: int | None, **arguments: Any) -> None:
    """Print token ids, a line for each document. Reads standard input by default."""
    recipe, host = _create_recipe(files, (tokenizer,), arguments)
    _core.print_ids(recipe, create_run_options(host, threads), sys.stdout.buffer.write)
    sys.stdout.flush()


@click.command()
@_files_argument
@options.add_recipe_options("tokenizer")
@click.option("--keep-special-tokens", is_flag=True, help="Print special tokens too.")
def decode(files: tuple[str, ...], tokenizer: str, keep_special_tokens: bool) -> None:
    """Print the text of each line of token ids. Reads standard input by default."""
    native = _core.Tokenizer.from_model_directory(hub.locate(tokenizer))
    _core.print_text(native, list(files or ["-"]), not keep_special_tokens, create_stdout_writer())
    click.echo(nl=sys.stdout.isatty())


def _format_comparison(counts_by_tokenizer: dict[str, list[dict[str, Any]]]) -> str:
    """Return a table with a row for each input and tokenizer."""
    rows = [("input", "tokenizer", "tokens", "bytes/token", "unknown")]
    for files in counts_by_tokenizer.values():
        if len(files) > 1:
            keys = "tokens", "bytes", "unknown_tokens"
            files.append(
                {"path": "total"} | {key: sum(file[key] for file in files) for key in keys}
            )
    for file_counts in zip(*counts_by_tokenizer.values(), strict=True):
        for tokenizer, file in zip(counts_by_tokenizer, file_counts, strict=True):
            tokens = file["tokens"]
            bytes_per_token = f"{file['bytes'] / tokens:.3f}" if tokens else "-"
            unknown_rate = f"{file['unknown_tokens'] / tokens:.3%}" if tokens else "-"
            rows.append(
                (
                    escape_unprintable(file["path"]),
                    escape_unprintable(tokenizer),
                    f"{tokens:,}",
                    bytes_per_token,
                    unknown_rate,
                )
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{alignment}{width}}"
            for cell, alignment, width in zip(row, "<<>>>", widths, strict=True)
        )
        for row in rows
    )


@click.command()
@_files_argument
@click.option(
    "--tokenizer",
    "tokenizers",
    multiple=True,
    required=True,
    metavar="T",
    help="A tokenizer.json, a directory with one, a SentencePiece model or a Hub name. Repeat the"
    " option to compare tokenizers.",
)
@_encoding_options
@options.add_threads_option
@click.option("--json", "as_json", is_flag=True, help="Print rows, bytes and tokens as JSON.")
def count(
    files: tuple[str, ...],
    tokenizers: tuple[str, ...],
    threads: int | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Count the tokens that encode would print. Reads standard input by default."""
    recipe, host = _create_recipe(files, tokenizers, arguments)
    counts_by_path = _core.count_tokens(recipe, create_run_options(host, threads))
    zero_counts = dict.fromkeys(("rows", "bytes", "tokens", "unknown_tokens"), 0)
    counts_by_tokenizer: dict[str, list[dict[str, Any]]] = {
        tokenizer: [{"path": path} | zero_counts | fields[index] for path, fields in counts_by_path]
        for index, tokenizer in enumerate(tokenizers)
    }
    results: dict[str, dict[str, Any]] = {
        tokenizer: {"tokens": sum(file["tokens"] for file in file_counts), "files": file_counts}
        for tokenizer, file_counts in counts_by_tokenizer.items()
    }
    first_result = results[tokenizers[0]]
    total = first_result["tokens"]
    if as_json:
        click.echo(json.dumps(results if len(tokenizers) > 1 else first_result, indent=2))
    elif len(tokenizers) > 1:
        click.echo(_format_comparison(counts_by_tokenizer))
    elif len(counts_by_path) == 1:
        click.echo(total)
    else:
        for file in [*first_result["files"], {"tokens": total, "path": "total"}]:
            click.echo(f"{file['tokens']:>{len(str(total))}} {escape_unprintable(file['path'])}")
