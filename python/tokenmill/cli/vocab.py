"""`tokenmill vocab`."""

from typing import Any

import click

from tokenmill import pipeline
from tokenmill._util.progress import show_progress
from tokenmill.cli import options
from tokenmill.cli.terminal import escape_unprintable


@click.command()
@click.argument("recipe", metavar="RECIPE.yaml")
@click.argument("overrides", nargs=-1, metavar="[key.path=value]...")
@options.add_threads_option
@options.add_engine_options
@click.option("--overwrite", is_flag=True, help="Replace existing vocabulary files.")
@click.option("--dump-samples", metavar="DIR", help="Also write the examples that were counted.")
def vocab(recipe: str, overrides: tuple[str, ...], **arguments: Any) -> None:
    """Count a recipe's words, and write the vocabulary files that it names."""
    with show_progress() as progress:
        report = pipeline.count_vocab(recipe, overrides, progress=progress, **arguments)
    for source in report["sources"]:
        description = f"{source['examples']:,} examples"
        if source["is_sampled"]:
            description = f"the first {description}; n_sample: -1 counts all"
        click.echo(escape_unprintable(f"{source['name']}: {description}"))
    for file in report["files"]:
        click.echo(
            escape_unprintable(
                f"{file['path']}: {file['tokens']:,} distinct of {file['occurrences']:,} tokens"
            )
        )
