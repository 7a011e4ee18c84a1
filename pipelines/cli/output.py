"""Results on stdout: as a table for people, JSON for programs, or CSV for spreadsheets."""

import csv
import io
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

# Also after a semicolon, where spreadsheets in much of Europe start a new cell.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@])")
_GAP = "  "
_NARROWEST_WRAP = 30


def print_table(frame: "pd.DataFrame", output_format: str, columns: Sequence[str] | None = None) -> None:
    """Print every column as JSON or CSV, or `columns` as a table."""
    if output_format == "json":
        lines = [json.dumps(row, allow_nan=False, ensure_ascii=False) for row in _records(frame)]
        _write("[\n" + ",\n".join(map(_escape_controls, lines)) + "\n]\n" if lines else "[]\n")
    elif output_format == "csv":
        _write(_csv(frame))
    elif len(frame):
        click.echo(_table(frame[list(columns or frame.columns)]))


def _write(text: str) -> None:
    """Files are UTF-8 whatever the locale."""
    click.echo(text.encode(), nl=False)


def _records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    from pipelines.common.records import records

    return [
        {name: value.isoformat() if isinstance(value, datetime) else value for name, value in row.items()}
        for row in records(frame)
    ]


def _escape_controls(line: str) -> str:
    """JSON may hold some characters raw that a terminal would obey."""
    if line.isprintable():
        return line
    return "".join(char if printable(char) == char else f"\\u{ord(char):04x}" for char in line)


def _csv(frame: "pd.DataFrame") -> str:
    def inert(value: Any) -> Any:
        return _FORMULA_START.sub("'", printable(value)) if isinstance(value, str) else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(frame.columns)
    writer.writerows([inert(value) for value in row.values()] for row in _records(frame))
    return text.getvalue()


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return printable(str(value))


def _cells(frame: "pd.DataFrame") -> tuple[list[list[str]], list[int]]:
    """The header and the rows as text, and each column's width."""
    from rich.cells import cell_len

    rows = [list(frame.columns), *([_cell(value) for value in row.values()] for row in _records(frame))]
    return rows, [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def fits_the_terminal(frame: "pd.DataFrame") -> bool:
    """A file or a pipe has room for anything, and a long last column wraps."""
    if not sys.stdout.isatty():
        return True
    *widths, last = _cells(frame)[1]
    needed = sum(widths) + len(_GAP) * len(widths) + min(last, _NARROWEST_WRAP)
    return needed <= shutil.get_terminal_size().columns


def _table(frame: "pd.DataFrame") -> str:
    """Aligned columns that are never cut. On a terminal, a last column of prose wraps to fit."""
    from rich.cells import cell_len

    numeric = set(frame.select_dtypes("number"))
    rows, widths = _cells(frame)
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
    room = shutil.get_terminal_size().columns - indent
    wraps = sys.stdout.isatty() and widths[-1] > room >= _NARROWEST_WRAP
    widths[-1] = room if wraps else widths[-1]
    rows.insert(1, ["─" * width for width in widths])
    lines = []
    for row in rows:
        if wraps:
            row[-1] = ("\n" + " " * indent).join(textwrap.wrap(row[-1], room))
        cells = []
        for name, text, width in zip(frame.columns, row, widths, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if name in numeric else text + padding)
        lines.append(_GAP.join(cells).rstrip())
    return "\n".join(lines)
