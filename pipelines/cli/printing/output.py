"""Results on stdout: as a table for people, JSON for programs, or CSV for spreadsheets."""

import csv
import io
import json
import shutil
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from pipelines.common.spreadsheets import escape_formulas
from pipelines.common.wording import printable

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

_NARROWEST_WRAP = 30


def print_table(frame: "pd.DataFrame", output_format: str, columns: Sequence[str] | None = None) -> None:
    """Print every column as JSON or CSV, or `columns` as a table."""
    if output_format == "json":
        lines = [json.dumps(row, allow_nan=False, ensure_ascii=False) for row in _records(frame)]
        _write("[\n" + ",\n".join(map(_escape_controls, lines)) + "\n]\n" if lines else "[]\n")
    elif output_format == "csv":
        _write(_csv(frame))
    elif len(frame):
        shown = frame[list(columns or frame.columns)]
        lines = _lines(shown)
        # Squeezed into a terminal that is too narrow, figures would be cut.
        if sys.stdout.isatty() and len(lines[1]) > _terminal_width() and fits_the_terminal(shown):
            print_layout(_table(shown))
        else:
            click.echo("\n".join(lines))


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


def _inert(value: Any) -> Any:
    """A cell that neither a spreadsheet nor a terminal would run."""
    return escape_formulas(printable(value, keep="\t\n")) if isinstance(value, str) else value


def _csv(frame: "pd.DataFrame") -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, frame.columns))
    writer.writerows(map(_inert, row.values()) for row in _records(frame))
    return text.getvalue()


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return printable(str(value))


def _columns(frame: "pd.DataFrame") -> list[list[str]]:
    """Each column's name, rule and cells, padded to one width."""
    from rich.cells import cell_len

    numeric, rows, columns = set(frame.select_dtypes("number")), _records(frame), []
    for name in frame.columns:
        cells = [name, *(_cell(row[name]) for row in rows)]
        widths = list(map(cell_len, cells))
        widest = max(widths)
        padded = zip(cells, (" " * (widest - width) for width in widths), strict=True)
        cells = [room + cell if name in numeric else cell + room for cell, room in padded]
        columns.append([cells[0], "─" * widest, *cells[1:]])
    return columns


def _lines(frame: "pd.DataFrame") -> list[str]:
    """A table in which nothing wraps. Rich would take seconds to lay out a few thousand rows."""
    header, rule, *rows = zip(*_columns(frame), strict=True)
    return ["  ".join(header).rstrip(), "──".join(rule), *("  ".join(row).rstrip() for row in rows)]


def _terminal_width() -> int:
    return shutil.get_terminal_size().columns


def fits_the_terminal(frame: "pd.DataFrame") -> bool:
    """A file or a pipe has room for anything, and a long last column wraps."""
    if not sys.stdout.isatty():
        return True
    *widths, last = (len(rule) for _, rule, *_ in _columns(frame))
    return sum(widths) + 2 * len(widths) + min(last, _NARROWEST_WRAP) <= _terminal_width()


def print_layout(table: "Table") -> None:
    """Only a terminal wraps: in a log, a message stays on one line, where it can be searched for."""
    from rich.console import Console

    width = _terminal_width() if sys.stdout.isatty() else sys.maxsize
    with (console := Console(width=width, height=1, markup=False, emoji=False)).capture() as captured:
        console.print(table)
    click.echo("\n".join(map(str.rstrip, captured.get().splitlines())))


def _table(frame: "pd.DataFrame") -> "Table":
    from rich import box
    from rich.table import Table

    numeric = set(frame.select_dtypes("number"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), header_style="")
    for name in frame.columns:
        table.add_column(name, justify="right" if name in numeric else "left", no_wrap=True, overflow="fold")
    table.columns[-1].no_wrap = False
    for row in _records(frame):
        table.add_row(*map(_cell, row.values()))
    return table
