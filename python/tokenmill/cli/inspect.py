"""`tokenmill inspect`."""

import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

import click

from tokenmill import _core
from tokenmill.cli import summary
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.dataset import Dataset
from tokenmill.errors import UsageError

# Indices in the 256-color terminal palette.
_BACKGROUND_COLORS = (153, 223, 157, 218, 189)
_BLACK = 16
_BAR_WIDTH = 40
_MAX_COLORED_TOKENS = 100_000
_MAX_INDENTED_BYTES = 1 << 20


def format_summary(directory: str, dataset: Dataset) -> str:
    lines = [("dataset", directory), *dataset._data.summarize()]
    return escape_unprintable("\n".join(f"{label:<12} {text}" for label, text in lines))


def _format_histograms(dataset: Dataset) -> Iterator[str]:
    for name, statistics in summary.compute_statistics(dataset).items():
        bins = statistics["lengths"]["histogram"]
        yield "\n" + summary.describe_lengths(name, statistics["lengths"], len(dataset))
        max_row_count = max((histogram_bin["rows"] for histogram_bin in bins), default=0)
        count_width = len(f"{max_row_count:,}")
        for histogram_bin in bins:
            bar = "#" * -(-_BAR_WIDTH * histogram_bin["rows"] // max_row_count)
            label = summary.format_bin_label(histogram_bin)
            yield f"{label:>17} {histogram_bin['rows']:>{count_width},} {bar}".rstrip()


def _split_into_pieces(
    dataset: Dataset, name: str, value: dict[str, Any]
) -> Iterator[summary.Piece]:
    """Yield a piece for each token, or in a very long row, for each run of the loss mask."""
    ids = value["ids"]
    if len(ids) <= _MAX_COLORED_TOKENS:
        yield from summary.decode_pieces(dataset, name, value)
        return
    start = 0
    for is_trained, run in itertools.groupby(value.get("loss_mask") or [1] * len(ids)):
        run_ids = ids[start : start + len(list(run))]
        yield summary.Piece(
            run_ids,
            dataset.tokenizer(name).decode(run_ids, skip_special_tokens=False),
            bool(is_trained),
        )
        start += len(run_ids)


def _colorize_tokens(dataset: Dataset, name: str, value: dict[str, Any]) -> str:
    """Return the text with a color per trained token, or no colors above `_MAX_COLORED_TOKENS`.

    If `value` has a loss mask, the trained spans are also in brackets. The brackets remain when the
    output is a pipe, which has no colors.
    """
    colors, parts = itertools.cycle(_BACKGROUND_COLORS), []
    has_colors = len(value["ids"]) <= _MAX_COLORED_TOKENS
    for is_trained, run in itertools.groupby(
        _split_into_pieces(dataset, name, value), lambda piece: piece.is_trained
    ):
        text = "".join(
            "\n".join(
                click.style(line, fg=_BLACK, bg=color) if is_trained and has_colors else line
                for line in escape_unprintable(piece.text).split("\n")
            )
            for piece, color in zip(run, colors, strict=False)
        )
        parts.append(f"⟦{text}⟧" if is_trained and "loss_mask" in value else text)
    return "".join(parts)


def _format_row_as_json(values: dict[str, Any]) -> str:
    """Return indented JSON, or compact JSON for a large row, since indenting is much slower."""
    compact = json.dumps(values)
    return compact if len(compact) > _MAX_INDENTED_BYTES else json.dumps(values, indent=2)


def _format_row(dataset: Dataset, row: int) -> Iterator[str]:
    file, line = dataset.origin(row)
    yield escape_unprintable(f"row {row} from {file}:{line}")
    for name, value in summary.get_row_values(dataset, row).items():
        if "tokenizer" in dataset.manifest["fields"][name]:
            yield f"{name}: {summary.describe_tokens(value)}\n{value['ids']}"
            yield _colorize_tokens(dataset, name, value)
        else:
            yield escape_unprintable(f"{name}: {json.dumps(value, ensure_ascii=False)}")


def _write_html_report(dataset: Dataset, row: int | None, path: str) -> None:
    from tokenmill.cli import html_report

    exists = os.path.lexists(path) or _core.get_file_size(path) is not None
    if exists and html_report.GENERATOR_TAG.encode() not in _core.read_file(path)[:512]:
        raise UsageError(
            f"{path}: the file exists, and is not an HTML report of inspect; choose another name"
        )
    _core.write_file(
        path, html_report.render_report(dataset, 0 if row is None and len(dataset) else row)
    )


@click.command()
@click.argument("directory", metavar="DIR")
@click.option("--row", type=int, metavar="N", help="Show this row's ids and text, counting from 0.")
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the manifest and statistics, or the row, as JSON.",
)
@click.option("--html", metavar="FILE", help="Also write an HTML report with plots and the row.")
def inspect(directory: str, row: int | None, as_json: bool, html: str | None) -> None:
    """Show a dataset's summary and statistics, or one of its rows."""
    dataset = Dataset(directory)
    if row is not None and not -len(dataset) <= row < len(dataset):
        raise UsageError(
            f"--row: no row {row} in a dataset of {len(dataset)} rows; rows count from 0"
        )
    if html is not None:
        _write_html_report(dataset, row, html)
    if as_json and row is None:
        click.echo(
            json.dumps(
                dataset.manifest | {"statistics": summary.compute_statistics(dataset)}, indent=2
            )
        )
    elif row is None:
        click.echo("\n".join([format_summary(directory, dataset), *_format_histograms(dataset)]))
    elif as_json:
        click.echo(_format_row_as_json(summary.get_row_values(dataset, row)))
    else:
        click.echo(
            "\n".join(_format_row(dataset, row)),
            color=False if os.environ.get("NO_COLOR") else None,
        )
