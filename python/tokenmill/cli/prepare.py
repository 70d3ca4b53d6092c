"""`tokenmill prepare`."""

import contextlib
import os
import re
import signal
from collections.abc import Iterator
from typing import Any

import click

from tokenmill import pipeline
from tokenmill._util.progress import show_progress
from tokenmill.cli import options, remedies
from tokenmill.cli.inspect import format_summary
from tokenmill.errors import UsageError


def _is_recipe(path: str) -> bool:
    # A YAML file may also be a document to tokenize.
    return path.lower().endswith((".yaml", ".yml")) and not options.is_on_command_line("tokenizer")


def _check_part_options(part: str | None, finish: bool) -> None:
    if part is not None and finish:
        raise UsageError("--finish cannot be combined with --part; run it after every part")
    if options.is_on_command_line("overwrite"):
        raise UsageError(
            "parts would remove each other's shards under --overwrite; choose another output, or"
            " remove this one first"
        )
    if click.get_current_context().params["engine"] != "local" or options.is_on_command_line(
        "address"
    ):
        raise UsageError("--part and --finish cannot be combined with --engine ray or --address")


@contextlib.contextmanager
def _print_resume_hint_on_sigint(can_resume: bool) -> Iterator[None]:
    def handle_sigint(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        advice = "run the same command to resume" if can_resume else "a pipe cannot resume"
        with contextlib.suppress(OSError):
            os.write(2, f"\nstopped; {advice}\n".encode())
        signal.raise_signal(signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _write_part(
    recipe: pipeline.RecipeSource, overrides: list[str], part: str, **run_options: Any
) -> None:
    if not (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", part)):
        raise UsageError(f"--part is {part!r}; expected I/N, such as 0/8")
    shard_indices, shard_count = pipeline.prepare_part(
        recipe, overrides, part=int(match[1]), parts=int(match[2]), **run_options
    )
    click.echo(
        f"part {part}: {len(shard_indices)} of {shard_count} shards;"
        " after the last, run with --finish"
    )


@click.command()
@click.argument(
    "inputs", nargs=-1, required=True, metavar="INPUT... | RECIPE.yaml [key.path=value]..."
)
@options.add_recipe_options(
    *("tokenizer", "path", *options.READER_KEYS, "keep_crlf", "eos", "dtype"),
    *(
        "add_special_tokens",
        "parse_special_tokens",
        "keep_empty",
        "fraction",
        "seed",
        "on_error",
        "shard_size",
    ),
    is_required=False,
)
@options.add_threads_option
@options.add_engine_options
@click.option(
    "--part", metavar="I/N", help="Write only part I of N of the shards. I is 0 to N-1, or 1 to N."
)
@click.option(
    "--finish",
    is_flag=True,
    help="After every --part has run: check the shards, and write the manifest.",
)
@click.option("--overwrite", is_flag=True, help="Replace another job's dataset in the output.")
def prepare(inputs: tuple[str, ...], part: str | None, finish: bool, **arguments: Any) -> None:
    """Tokenize files into shards, or run a recipe.

    Each INPUT is a file, a directory, a glob, the URL of one, or - for standard input. Without a
    recipe, --tokenizer and --output are required. Run the same command again to resume a job that
    was stopped.
    """
    run_options = {key: arguments.pop(key) for key in ("threads", "engine", "address", "overwrite")}
    if part is not None or finish:
        _check_part_options(part, finish)
    recipe: pipeline.RecipeSource
    overrides: list[str] = []
    if _is_recipe(inputs[0]):
        remedies.keep_as_recipe_keys(arguments)
        recipe, overrides = inputs[0], [*inputs[1:], *options.to_overrides(arguments)]
    elif missing := [key for key in ("tokenizer", "path") if not arguments[key]]:
        raise UsageError(f"{options.get_flag(missing[0])} is missing; pass it, or a RECIPE.yaml")
    else:
        recipe = options.create_shorthand_recipe(inputs, arguments)
    with _print_resume_hint_on_sigint("-" not in inputs), show_progress() as report:
        if part is not None:
            return _write_part(
                recipe, overrides, part, threads=run_options["threads"], progress=report
            )
        if finish:
            dataset = pipeline.finish_parts(recipe, overrides, threads=run_options["threads"])
        else:
            dataset = pipeline.prepare(recipe, overrides, progress=report, **run_options)
    click.echo(format_summary(arguments["path"] or dataset.path, dataset))
