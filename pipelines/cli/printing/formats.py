"""Rows on stdout: as a table for people, JSON for programs, or CSV for spreadsheets."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import click
import pandas as pd
import tabulate
from wcwidth import wcswidth

from pipelines.cli.printing.terminal import line_width, say
from pipelines.common.records import plain_records
from pipelines.common.spreadsheets import to_csv
from pipelines.common.wording import MISSING, UNPRINTABLE, printable

_NARROWEST_WRAP = 30


def print_table(
    frame: pd.DataFrame, output_format: str, columns: Sequence[str] | None = None, spare: Sequence[str] = ()
) -> None:
    """Print every column as JSON or CSV, or `columns` as a table.

    A terminal that is too narrow does without the `spare` columns, the first of them first.
    """
    if output_format != "table":
        text = _json(plain_records(frame)) if output_format == "json" else to_csv(frame)
        # Files are UTF-8 whatever the locale.
        click.echo(text.encode(), nl=False)
    elif len(frame):
        _print_for_people(frame[list(columns or frame.columns)], spare)


def _json(rows: list[dict[str, Any]]) -> str:
    lines = (json.dumps(row, allow_nan=False, ensure_ascii=False) for row in rows)
    # JSON may hold some characters raw that a terminal would obey.
    escaped = [UNPRINTABLE.sub(lambda char: f"\\u{ord(char[0]):04x}", line) for line in lines]
    return "[\n" + ",\n".join(escaped) + "\n]\n" if rows else "[]\n"


def _print_for_people(frame: pd.DataFrame, spare: Sequence[str]) -> None:
    """Only the last column wraps, so that no figure is ever cut."""
    rows, numeric = plain_records(frame), set(frame.select_dtypes("number"))
    cells = {name: [_cell(row[name]) for row in rows] for name in frame}
    widths = {name: max(map(wcswidth, {name, *column})) for name, column in cells.items()}
    left_out = []
    for name in spare:
        if name in cells and _room_to_wrap([widths[one] for one in cells]) is None:
            left_out.append(name)
            del cells[name]
    *_, last = cells
    if (room := _room_to_wrap([widths[one] for one in cells])) and room < widths[last]:
        cells[last] = [textwrap.fill(cell, room) for cell in cells[last]]
    tabulate.MIN_PADDING = 0
    alignment = ["right" if name in numeric else "left" for name in cells]
    table = tabulate.tabulate(cells, "keys", colalign=alignment, disable_numparse=True)
    header, rule, body = table.split("\n", 2)
    click.echo(f"{header}\n{'─' * len(rule)}\n{body}")
    if left_out:
        say(f"Widen the terminal to see {', '.join(left_out)} too.")


def _room_to_wrap(widths: list[int]) -> int | None:
    """The width that is left for the last column, or None if that is too little."""
    *others, last = widths
    room = line_width() - sum(others) - 2 * len(others)
    return room if room >= min(last, _NARROWEST_WRAP) else None


def _cell(value: Any) -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return printable(str(value))
