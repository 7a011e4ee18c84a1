"""Users' files to frames with the canonical columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.formats.assembling import assemble
from pipelines.formats.fields import KINDS, Fields
from pipelines.formats.layouts import canonical
from pipelines.formats.layouts.base import Layout
from pipelines.formats.limits import check_rows
from pipelines.formats.matching import find_columns, find_layout, mapped_columns
from pipelines.formats.merging import apply_in_order
from pipelines.formats.opening import open_tables
from pipelines.formats.options import ReadingOptions
from pipelines.formats.rows import RowPicker, no_such_column, without_empty_rows, without_units_and_total
from pipelines.formats.table import Header, NotOurData, Table, listed
from pipelines.formats.text import read_names
from scoring.schema.sources import SOURCES

_NOUNS = dict(zip(SOURCES, ("bands", "actuals", "probabilities", "outcomes"), strict=True))


@dataclass
class _Account:
    """The tables that were read in one way, and what came of them."""

    labels: list[str] = field(default_factory=list)
    rows: Counter[str] = field(default_factory=Counter)


class Reader:
    """Takes files one by one, and gives the rows of them all once it has seen them all."""

    def __init__(self, options: ReadingOptions) -> None:
        for name, _ in options.maps:
            if name not in KINDS:
                raise UsageError(f"--map: {name!r} is not one of {', '.join(KINDS)}.")
        self._options = options
        self._picker = RowPicker(options.where)
        self._frames: dict[str, list[pd.DataFrame]] = {}
        self._headers: list[Header] = []
        self._quantities: dict[str, set[str]] = {}
        self._accounts: dict[tuple[Path, str], _Account] = {}
        self._passed_over: list[str] = []
        self._unneeded = set(options.given)
        self._replaced: Counter[str] = Counter()

    def add(self, path: Path, folder: Path | None = None) -> None:
        """Read a file. One that was found in a `folder` is passed over if it holds something else."""
        try:
            tables = open_tables(path, self._options, lambda names: bool(self._layout_of(Header(names))))
            layouts = [self._layout_of(table.header) for table in tables]
            if not any(layouts):
                raise self._unknown_columns(max(tables, key=lambda table: table.cells.num_columns))
        except NotOurData:
            if folder is None:
                raise
            self._passed_over.append(str(path))
            return
        for table, layout in zip(tables, layouts, strict=True):
            if layout:
                self._add_table(table, layout, folder or path)
            else:
                self._passed_over.append(table.label)

    def finish(self) -> dict[str, pd.DataFrame]:
        """The rows of each source that some file holds, by source name."""
        if not self._headers:
            raise UsageError(
                f"No file has columns that Bandwatch knows: {listed(self._passed_over)}. "
                "Give one of them by name to see what it lacks."
            )
        names = list(dict.fromkeys(name for header in self._headers for name in header.names))
        for name, wanted in self._options.maps:
            if not any(mapped_columns(header, name, wanted) for header in self._headers):
                raise no_such_column(f"--map {name}", wanted, names)
        self._picker.check_all_matched(names)
        if not self._frames:
            labels = [label for account in self._accounts.values() for label in account.labels]
            raise BandwatchError(f"There are no rows to read in {', '.join(labels[:3])}.")
        merged = {name: apply_in_order(SOURCES[name], frames) for name, frames in self._frames.items()}
        for name, frame in merged.items():
            self._replaced[name] = sum(map(len, self._frames[name])) - len(frame)
        return merged

    def account(self) -> list[str]:
        """How the files were read, in lines for the user. Like files of one folder share a line."""
        lines = []
        for (given, how), account in self._accounts.items():
            what = f"{len(account.labels)} tables in {given}" if account.labels[1:] else account.labels[0]
            lines.append(f"Read {what} as {how}. {_counted(account.rows)}.")
        lines += [f"Passed over {label}: no columns of forecasts or actuals." for label in self._passed_over]
        lines += [
            f"--{name.replace('_', '-')} changed nothing: it only supplies what a file lacks."
            for name in sorted(self._unneeded)
        ]
        if +self._replaced:
            lines.append(f"Rows that a later file replaced. {_counted(self._replaced)}.")
        return lines

    def _layout_of(self, header: Header) -> Layout | None:
        return find_layout(header, self._options)

    def _unknown_columns(self, table: Table) -> NotOurData:
        names = list(filter(None, table.header.names))
        for name, wanted in self._options.maps:
            if not mapped_columns(table.header, name, wanted):
                return NotOurData(str(no_such_column(f"{table.label}: --map {name}", wanted, names)))
        return NotOurData(
            f"{table.label} is in no known layout. Its columns are {listed(names) or 'none'}.\n"
            "Say which is which with --map NAME=COLUMN: period, low and high for bands; period and actual "
            "for demand; event, period and probability, or event and outcome."
        )

    def _add_table(self, table: Table, layout: Layout, given: Path) -> None:
        self._headers.append(table.header)
        columns = find_columns(layout, table.header, self._options)
        table = self._picker.pick(without_units_and_total(without_empty_rows(table), columns))
        if layout.prepare:
            table = layout.prepare(table)
            columns = find_columns(layout, table.header, self._options)
        self._refuse_mixed_quantities(table, layout, columns.get("series", []))
        fields = Fields(table, columns, self._options, layout.row_keys)
        found = assemble(layout, fields, self._options)
        self._unneeded -= fields.given_and_used

        account = self._accounts.setdefault((given, _how(layout, fields)), _Account())
        account.labels.append(table.label)
        for name, rows in found.items():
            if len(rows):
                account.rows[name] += len(rows)
                check_rows(table.label, sum(each.rows[name] for each in self._accounts.values()))
                self._frames.setdefault(name, []).append(rows.to_pandas())

    def _refuse_mixed_quantities(self, table: Table, layout: Layout, series: Sequence[str]) -> None:
        column = layout.quantity and table.header.find(layout.quantity)
        if not column or column in series:
            return
        seen = self._quantities.setdefault(layout.quantity or "", set())
        seen.update(read_names(table, column).unique().drop_null().to_pylist())
        if len(seen) > 1:
            raise UsageError(
                f"The files hold more than one {column}: {listed(sorted(seen))}. "
                f'Pick one with --where {column}="{min(seen)}".'
            )


def _counted(rows: Counter[str]) -> str:
    counts = [f"{_NOUNS[name]}: {count:,}" for name, count in rows.items() if count]
    return ", ".join(counts).capitalize() or "No rows"


def _how(layout: Layout, fields: Fields) -> str:
    renamed = [f"{name}={'+'.join(columns)}" for name, columns in fields.columns.items() if columns != [name]]
    details = [", ".join([*fields.table.traits, *fields.traits]), ", ".join(renamed)]
    # A tool's spare columns are expected. In a file made by hand, one may be a misspelled `issued_at`.
    used = {column for columns in fields.columns.values() for column in columns}
    if layout is canonical.LAYOUT and (
        spare := [n for n in fields.table.header.names if n and n not in used]
    ):
        details.append(f"not used: {listed(spare)}")
    return f"{layout.name} ({'; '.join(filter(None, details))})"
