"""`tokenmill verify`."""

import sys

import click

from tokenmill.cli import options
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.dataset import Dataset

_MAX_SHOWN_ERRORS = 20


def _exit_on_errors(errors: list[str]) -> None:
    if errors:
        overflow_note = (
            [f"and {len(errors) - _MAX_SHOWN_ERRORS:,} more"]
            if len(errors) > _MAX_SHOWN_ERRORS
            else []
        )
        click.echo(
            escape_unprintable(
                "\n".join(f"error: {error}" for error in errors[:_MAX_SHOWN_ERRORS] + overflow_note)
            ),
            err=True,
        )
        sys.exit(1)


def _verify_with_reference(dataset: Dataset, label: str, sample_size: int) -> None:
    from tokenmill._adapters.reference import compare_with_reference

    for name in dataset._data.list_tokenized_text_fields():
        compared_count, exempt_count, errors = compare_with_reference(dataset, name, sample_size)
        _exit_on_errors(errors)
        exempt_note = (
            f"; {exempt_count:,} exempt, since its Unigram always matches special-token text"
            if exempt_count
            else ""
        )
        click.echo(
            f"{label}{name}: {compared_count:,} rows have the ids of tokenizers{exempt_note}"
        )


@click.command()
@click.argument("directory", metavar="DIR")
@click.option(
    "--reference", is_flag=True, help="Also encode source rows again, with Hugging Face's library."
)
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    metavar="N",
    help="The number of rows that --reference compares.",
)
@options.add_threads_option
def verify(directory: str, reference: bool, sample: int, threads: int | None) -> None:
    """Check a dataset's checksums, indexes and ids."""
    dataset = Dataset(directory)
    _exit_on_errors(dataset.verify(threads=threads))
    held_out = (
        "" if dataset.validation is None else f" and {len(dataset.validation):,} for validation"
    )
    click.echo(
        escape_unprintable(
            f"{directory}: {len(dataset):,} rows{held_out}; checksums, indexes and ids are right"
        )
    )
    if reference:
        _verify_with_reference(dataset, "", sample)
    if reference and dataset.validation is not None:
        _verify_with_reference(dataset.validation, "validation ", sample)
