"""Draws the README's chart from the last run of the suite `encode` on one core."""

import argparse
import json
from html import escape

import harness

from suites import tokenizer

PANEL_WIDTH, LEFT_MARGIN, TOP_MARGIN, ROW_HEIGHT, MAX_BAR_WIDTH = 200, 86, 66, 26, 140
COLOURS = "#1f6feb", "#a8b1bb"


def _draw_text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(content)}</text>'


def _draw_bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="9" fill="{colour}"/>'


def run(_: argparse.Namespace) -> None:
    table = json.loads(tokenizer.get_results_path("encode", 1).read_text())
    corpora = list(next(iter(table.values())))
    results = [result for row in table.values() for result in row.values()]
    scale = MAX_BAR_WIDTH / max(speed for result in results for speed in result["figures"].values())
    bold = ' font-weight="bold"'
    shapes = [_draw_text(8, 22, "Encoding on one core, text seen once, MB/s", bold)]
    for legend_index, (label, colour) in enumerate(
        zip(("tokenmill", "best peer"), COLOURS, strict=True)
    ):
        x = LEFT_MARGIN + (2 + legend_index / 2) * PANEL_WIDTH
        shapes += [_draw_bar(x, 13, 14, colour), _draw_text(x + 19, 22, label)]
    for panel_index, corpus in enumerate(corpora):
        shapes.append(
            _draw_text(
                LEFT_MARGIN + panel_index * PANEL_WIDTH, TOP_MARGIN - 12, corpus.capitalize(), bold
            )
        )
    for row_index, (name, row) in enumerate(table.items()):
        y = TOP_MARGIN + row_index * ROW_HEIGHT
        shapes.append(_draw_text(8, y + 14, name))
        for panel_index, result in enumerate(row.values()):
            x = LEFT_MARGIN + panel_index * PANEL_WIDTH
            speeds = [result["figures"].get(key, 0) for key in ("Python", result["best"])]
            for bar_index, (speed, colour) in enumerate(zip(speeds, COLOURS, strict=True)):
                shapes.append(_draw_bar(x, y + 10 * bar_index, speed * scale, colour))
            label = " / ".join(f"{speed:.0f}" for speed in speeds)
            shapes.append(_draw_text(x + max(speeds) * scale + 4, y + 14, label, ' font-size="10"'))
    width = LEFT_MARGIN + len(corpora) * PANEL_WIDTH
    height = TOP_MARGIN + len(table) * ROW_HEIGHT + 6
    size = f'width="{width}" height="{height}"'
    header = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    background = f'<rect {size} fill="white"/>'
    (harness.ROOT / "docs/encode.svg").write_text(
        "\n".join([header, background, *shapes, "</svg>\n"])
    )
