"""The report of `tokenmill inspect --html`. It has no scripts or external resources."""

import html
import json
import os
from collections.abc import Iterator

from tokenmill.cli import summary
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.dataset import Dataset

GENERATOR_TAG = '<meta name="generator" content="tokenmill inspect">'
_MAX_SHOWN_TOKENS = 20_000
_UNTRAINED_ATTRIBUTE = ' class="untrained"'
_STYLE = """
:root { color-scheme: light dark; --bar: #3b78b8; --faint: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse; width: 100% } th { text-align: left; white-space: pre }
th, td { padding: .2rem 1rem .2rem 0; vertical-align: top } td, p { overflow-wrap: anywhere }
.facts tr { border-bottom: 1px solid var(--faint) }
.plot th, .plot .count { font-weight: normal; text-align: right; width: 1%; white-space: pre }
.plot div { background: var(--bar); height: 1.3em; border-radius: 0 3px 3px 0 }
pre { font: 14px/1.7 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
pre span { color: #111; background: #cfe3fa; unicode-bidi: isolate }
pre span:nth-child(4n+2) { background: #fbe2b8 } pre span:nth-child(4n+3) { background: #cdeccd }
pre span:nth-child(4n) { background: #f3d3e7 } pre span:hover { outline: 2px solid var(--bar) }
pre span.untrained:nth-child(n) { color: #888; background: none }
"""


def _escape_text(value: str) -> str:
    return html.escape(escape_unprintable(value))


def _render_plot(title: str, bars: dict[str, int]) -> Iterator[str]:
    total, max_count = max(sum(bars.values()), 1), max([1, *bars.values()])
    yield f'<h2>{_escape_text(title)}</h2><table class="plot">'
    for label, count in bars.items():
        yield (
            f'<tr><th>{_escape_text(label)}<td class="count">{count:,}'
            f'<td class="count">{count / total:.1%}'
            f'<td><div style="width: max({min(count, 1)}px, {count / max_count:.1%})"></div>'
        )
    yield "</table>"


def _render_row(dataset: Dataset, row: int) -> Iterator[str]:
    file, line = dataset.origin(row)
    yield f"<h2>Row {row}</h2><p>From {_escape_text(os.path.basename(file))}, line {line}.</p>"
    for name, value in summary.get_row_values(dataset, row).items():
        if "tokenizer" not in dataset.manifest["fields"][name]:
            serialized = json.dumps(value, ensure_ascii=False)
            yield f"<p><b>{_escape_text(name)}</b>: <code>{_escape_text(serialized)}</code></p>"
            continue
        ids = value["ids"]
        truncation_note = (
            f"; the first {_MAX_SHOWN_TOKENS:,} are shown" if len(ids) > _MAX_SHOWN_TOKENS else ""
        )
        yield f"<p><b>{_escape_text(name)}</b>: {summary.describe_tokens(value)}{truncation_note}."
        yield " Hover over a token for its id.</p>"
        spans = (
            f"<span{'' if piece.is_trained else _UNTRAINED_ATTRIBUTE}"
            f' title="{" ".join(map(str, piece.ids))}">'
            f"{_escape_text(piece.text)}</span>"
            for piece in summary.decode_pieces(dataset, name, value, _MAX_SHOWN_TOKENS)
        )
        yield f"<pre>{''.join(spans)}</pre>"


def render_report(dataset: Dataset, row: int | None) -> str:
    title, row_counts = _escape_text(os.path.basename(dataset.path)), dataset.manifest["rows"]
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8">{GENERATOR_TAG}',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1><table class="facts">',
        *(
            f"<tr><th>{_escape_text(label)}<td>{_escape_text(text)}"
            for label, text in dataset._data.summarize()
        ),
        "</table>",
        *_render_plot(
            "Kept and dropped rows", {"kept": row_counts["kept"], **row_counts["dropped"]}
        ),
    ]
    for name, statistics in summary.compute_statistics(dataset).items():
        bars = {
            summary.format_bin_label(histogram_bin): histogram_bin["rows"]
            for histogram_bin in statistics["lengths"]["histogram"]
        }
        parts += _render_plot(
            summary.describe_lengths(name, statistics["lengths"], len(dataset)), bars
        )
    return "\n".join([*parts, *([] if row is None else _render_row(dataset, row)), "</html>\n"])
