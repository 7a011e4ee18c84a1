"""Users' files to frames with the canonical columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.wording import listed
from pipelines.inputs.files.cells.table import Header, NotOurData, Table, quoted
from pipelines.inputs.files.layouts.recognition import Match, apply_layout, find_match, is_readable
from pipelines.inputs.files.layouts.tools import HUB_TRUTH
from pipelines.inputs.files.limits import check_rows
from pipelines.inputs.files.merging import Part, merge, possible_key
from pipelines.inputs.files.opening import open_tables
from pipelines.inputs.files.option_checks import (
    Quantities,
    ask_for_issue_time,
    refuse_double_maps,
    refuse_unmet_options,
    unknown_columns,
)
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows.labels import labels_beside, read_labels
from pipelines.inputs.files.rows.parsed_columns import KINDS, Fields
from pipelines.inputs.files.rows.selection import RowPicker, without_empty_rows, without_units_and_total
from pipelines.inputs.files.rows.source_rows import ROW, assemble
from pipelines.inputs.files.summary import Summary, unused_columns
from scoring.schema.sources import BANDS, DEMAND, LABELS, SOURCES


@dataclass
class _Entry:
    """A table in its place among the others. `table` is kept only until it has been read."""

    table: Table | None
    match: Match
    given: Path
    parts: dict[str, Part] = field(default_factory=dict)
    names_its_quantity: bool = False


class Reader:
    """Takes files one by one, and gives the rows of them all once it has seen them all."""

    def __init__(self, options: ReadingOptions) -> None:
        for name, _ in options.maps:
            if name not in KINDS:
                raise UsageError(f"--map: {name!r} is not one of {', '.join(KINDS)}.")
        self.summary = Summary()
        self._options = options
        self._picker = RowPicker(options.where)
        self._entries: list[_Entry] = []
        self._headers: list[Header] = []
        self._labels: list[pd.DataFrame] = []
        self._quantities = Quantities()
        self._passed_over: dict[str, str] = {}
        self._unneeded = set(options.given)
        self._counts: Counter[str] = Counter()

    def add(self, path: Path, folder: Path | None = None) -> None:
        """Read a file. One that was found in a `folder` is passed over if it holds something else."""
        try:
            tables = open_tables(path, self._options, self._columns_needed)
        except NotOurData:
            if folder is None:
                raise
            self._pass_over(str(path), None)
            return
        matches = [self._match(table.header.names) for table in tables]
        if not any(matches) and self._add_labels(path, tables, folder):
            return
        # Even in a folder, a file that only lacks its period is refused, or its rows would be lost.
        if (folder is None or any(matches)) and not any(map(is_readable, matches)):
            raise unknown_columns(max(tables, key=lambda table: table.cells.num_columns), self._options)
        for table, match in zip(tables, matches, strict=True):
            if not match or not is_readable(match):
                self._pass_over(table.label, match)
                continue
            self._headers.append(table.header)
            refuse_double_maps(table, self._options)
            self._entries.append(_Entry(table.without(self._options.ignore), match, folder or path))
            # Whether the others are forecasts depends on the files that are still to come.
            if not match.may_be_actuals:
                self._read(self._entries[-1])

    def finish(self) -> dict[str, pd.DataFrame]:
        """The rows of each source that some file holds, by source name, and any `series_labels`."""
        # Forecasts are elsewhere if other files gave some, or if the options speak of actuals alone.
        told = {*dict(self._options.maps), *self._options.given}
        only_actuals = self._counts[BANDS.name] > 0 or told & {"actual", "agent", "target_pct"} == {"actual"}
        for entry in self._entries:
            self._read(entry, only_actuals)
        self._check_options()
        self._check_unnamed_truths()
        parts = {name: [e.parts.pop(name) for e in self._entries if name in e.parts] for name in SOURCES}
        if not any(parts.values()) and not self._labels:
            problem = f"There are no rows to read in {listed(self.summary.labels)}."
            raise BandwatchError("\n".join([problem, *self.summary.remarks()]))
        self.summary.endings += [f"Passed over {label}: {why}." for label, why in self._passed_over.items()]
        self.summary.endings += [
            f"--{name.replace('_', '-')} changed nothing: it only supplies what a file lacks."
            for name in sorted(self._unneeded)
        ]
        frames = {LABELS.name: pd.concat(self._labels, ignore_index=True)} if self._labels else {}
        for name in [name for name in SOURCES if parts[name]]:
            frames[name], remarks = merge(SOURCES[name], parts.pop(name))
            self.summary.endings += remarks
            pa.default_memory_pool().release_unused()
        return frames

    def _add_labels(self, path: Path, tables: list[Table], folder: Path | None) -> bool:
        """Whether the file is one of labels. In a folder, its name or a label in use must say so."""
        is_meant = "label" in path.name.lower() or any(t.header.find(*self._options.labels) for t in tables)
        if (
            (folder and not is_meant)
            or not path.is_file()
            or (labels := read_labels(path, self._options)) is None
        ):
            return False
        self._headers += [table.header for table in tables]
        self._labels.append(labels)
        self.summary.endings.append(
            f"Read {path} as the labels {quoted(labels.columns[1:])} of {len(labels):,} series."
        )
        return True

    def _match(self, names: Sequence[str]) -> Match | None:
        return find_match(Header(names), self._options)

    def _columns_needed(self, names: Sequence[str]) -> set[str]:
        match = self._match(names)
        if not match or not is_readable(match):
            return set()
        groups = [*match.columns.values(), *(bounds.columns for bounds in match.bounds)]
        picked = map(Header(names).find, [*dict(self._options.where), *self._options.labels])
        return {column for group in groups for column in group} | set(filter(None, picked))

    def _pass_over(self, label: str, match: Match | None) -> None:
        why = "no period; --map period=COLUMN gives it one" if match else "no columns of forecasts or actuals"
        self._passed_over[label] = why

    def _check_options(self) -> None:
        """An option that met no column or no row is a mistake."""
        if not self._headers:
            raise UsageError(
                f"No file has columns that Bandwatch knows: {quoted(self._passed_over)}. "
                "Give one of them by name to see what it lacks."
            )
        refuse_unmet_options(self._headers, self._options, self._picker)

    def _read(self, entry: _Entry, only_actuals: bool = False) -> None:
        if (table := entry.table) is None:
            return
        entry.table, layout = None, entry.match.layout
        table = without_units_and_total(without_empty_rows(table), entry.match.columns)
        table = layout.prepare(self._picker.pick(table))
        match = apply_layout(layout, table.header, self._options)
        if only_actuals:
            table, match = _as_actuals(table, match)
        entry.names_its_quantity = self._quantities.note(table, match)
        fields = Fields(table, match.columns, self._options)
        found = {name: rows for name, rows in assemble(match, fields).items() if len(rows)}
        if layout.has_fitted_rows and BANDS.name in found and fields["issued_at"].null_count == len(table):
            ask_for_issue_time(fields)
        labels = [column for column in map(table.header.find, self._options.labels) if column]
        if labels and found.keys() & {BANDS.name, DEMAND.name} and fields["series"].null_count < len(table):
            self._labels.append(labels_beside(fields, labels))
        self._unneeded -= fields.given_and_used
        self.summary.add(entry.given, layout, fields, {name: len(rows) for name, rows in found.items()})

        keys = {column: possible_key(table, column) for column in unused_columns(layout, fields)}
        series = tuple(match.columns.get("series") or match.columns.get("event") or ())
        for name, rows in found.items():
            self._counts[name] += len(rows)
            check_rows(table.label, self._counts[name])
            at = rows[ROW].combine_chunks() if ROW in rows.column_names else None
            spare = {c: cells.take(at) for c, cells in keys.items() if cells is not None and at is not None}
            entry.parts[name] = Part(table.label, rows.select(list(SOURCES[name].columns)), spare, series)

    def _check_unnamed_truths(self) -> None:
        """A hub may keep a file for each target's truth, and only the file's name says which that is."""
        truths = [entry for entry in self._entries if entry.match.layout is HUB_TRUTH and entry.parts]
        has_named = any(entry.names_its_quantity for entry in truths)
        is_picked = Header(list(dict(self._options.where))).has("target")
        for entry in [e for e in truths if not e.names_its_quantity and (is_picked or e.given.is_dir())]:
            label = next(iter(entry.parts.values())).label
            if has_named:
                entry.parts.clear()
                self.summary.remark(label, "is left out: it does not name its target, and another file does.")
                continue
            subject = re.sub(r"[\W\d_]", "", Path(label).stem)
            entry.parts = {name: replace(part, subject=subject) for name, part in entry.parts.items()}
            if self._quantities.seen:
                self.summary.remark(label, "does not name its target. Check that it is the forecasts'.")


def _as_actuals(table: Table, match: Match) -> tuple[Table, Match]:
    """The table without what only looks like a band."""
    sides = [column for name in ("low", "high") for column in match.columns.get(name, [])]
    sides += [column for bounds in match.bounds for column in bounds.columns]
    columns = {name: each for name, each in match.columns.items() if name not in ("low", "high", "point")}
    remark = f"is not read as forecasts. To read a band from {quoted(sides)}, --map its low and high."
    return table.remarking(remark), replace(match, columns=columns, bounds=[])
