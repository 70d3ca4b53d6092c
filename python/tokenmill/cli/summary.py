"""The statistics and rows that `inspect` shows, independent of their rendering."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenmill.dataset import Dataset
from tokenmill.decoders import DecodeStream


def compute_statistics(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Return the statistics of each token array by name, such as its row lengths."""
    statistics: dict[str, dict[str, Any]] = json.loads(dataset._data.compute_statistics())
    return statistics


def describe_lengths(name: str, lengths: dict[str, Any], row_count: int) -> str:
    mean = lengths["total"] / max(row_count, 1)
    return (
        f"{name}: {lengths['least']:,} to {lengths['most']:,} tokens a row, {mean:,.1f} on average"
    )


def format_bin_label(histogram_bin: dict[str, int]) -> str:
    return f"{histogram_bin['from']:,}" + (
        f"-{histogram_bin['to']:,}" if histogram_bin["to"] > histogram_bin["from"] else ""
    )


def get_row_values(dataset: Dataset, index: int) -> dict[str, Any]:
    """Return row `index` as JSON-compatible values, with the decoded text of its ids."""
    dataset._verify_once()
    row = dataset._resolve_index(index)
    return {name: dataset._data.describe_value(name, row) for name in dataset.manifest["fields"]}


class Piece(NamedTuple):
    """The text of one token, or of the consecutive tokens that encode one character."""

    ids: list[int]
    text: str
    #: Whether the piece is in a conversation's loss mask. Always true for other text.
    is_trained: bool


def decode_pieces(
    dataset: Dataset, name: str, value: dict[str, Any], max_tokens: int | None = None
) -> Iterator[Piece]:
    """Decode the first `max_tokens` ids of `value`, one field from `get_row_values`."""
    tokenizer, stream = dataset.tokenizer(name), DecodeStream()
    pending_ids: list[int] = []
    is_trained = True
    for index, id in enumerate(value["ids"][:max_tokens]):
        pending_ids.append(id)
        is_trained = "loss_mask" not in value or bool(value["loss_mask"][index])
        if text := stream.step(tokenizer, id):
            yield Piece(pending_ids, text, is_trained)
            pending_ids = []
    if pending_ids:
        yield Piece(pending_ids, stream.flush() or "", is_trained)


def describe_tokens(value: dict[str, Any]) -> str:
    trained = (
        f", of which {sum(value['loss_mask']):,} are trained on" if "loss_mask" in value else ""
    )
    return f"{len(value['ids']):,} tokens{trained}"
