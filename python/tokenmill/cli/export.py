"""`tokenmill export`."""

import csv
import sys
from typing import Any

import click

from tokenmill._util.ranges import PACK_LENGTH_BOUNDS, ROW_LIMIT_BOUNDS
from tokenmill.cli import options
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.dataset import EXPORT_FORMATS, Dataset


@click.command()
@click.argument("directory", metavar="DIR")
@click.option("--format", type=click.Choice(EXPORT_FORMATS, case_sensitive=False), required=True)
@click.option(
    "--output",
    "path",
    metavar="PATH",
    required=True,
    help="The path to write. For tables and text, - is standard output.",
)
@click.option(
    "--field",
    metavar="NAME",
    help="The field to export. [default: all for a table, else the text field]",
)
@click.option(
    "--separator",
    default=r"\n",
    show_default=True,
    help="For text: the string after each document.",
)
@click.option(
    "--tokens-per-file",
    type=click.IntRange(1, 2**31 - 1),
    default=100_000_000,
    show_default=True,
    metavar="N",
    help="The maximum number of tokens in each llmc file.",
)
@click.option(
    "--pack",
    type=click.IntRange(*PACK_LENGTH_BOUNDS),
    metavar="N",
    help="For parquet: pack documents into rows of N tokens.",
)
@click.option(
    "--columns",
    metavar="A,B",
    help="For tables: write only these columns or fields, in this order.",
)
@click.option(
    "--limit",
    type=click.IntRange(*ROW_LIMIT_BOUNDS),
    default=-1,
    metavar="N",
    help="For tables: write only the first N rows.",
)
@click.option("--delimiter", metavar="CHAR", help="For csv and tsv: the cell delimiter.")
@click.option("--header/--no-header", default=True, help="For csv and tsv: write a header row.")
@click.option(
    "--raw-text",
    is_flag=True,
    help="Do not prefix ' to text that a spreadsheet would run as a formula.",
)
@click.option(
    "--label", metavar="NAME", help="For svmlight: the label column. [default: label or y]"
)
@options.add_threads_option
@click.option("--overwrite", is_flag=True, help="Replace existing output files.")
def export(directory: str, separator: str, **arguments: Any) -> None:
    """Write a dataset in another tool's layout, and list the files."""
    dataset = Dataset(directory)
    if arguments["columns"] is not None:
        arguments["columns"] = next(csv.reader([arguments["columns"]], skipinitialspace=True), [])
    if arguments["delimiter"] is not None:
        arguments["delimiter"] = options.unescape(arguments["delimiter"])
    for file in dataset.export(separator=options.unescape(separator), **arguments):
        click.echo(escape_unprintable(file))
    sys.stdout.flush()
