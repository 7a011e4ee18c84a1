"""Users' files to frames with the canonical columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files import option_checks
from pipelines.inputs.files.cells.compound import expand_lists
from pipelines.inputs.files.cells.table import Header, NoDataError, Table, quoted
from pipelines.inputs.files.layouts.recognition import Match, apply_layout, recognise_layout
from pipelines.inputs.files.layouts.tools import PREPARATIONS
from pipelines.inputs.files.merging import Merger
from pipelines.inputs.files.opening import is_data_file, open_tables
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows import selection
from pipelines.inputs.files.rows.labels import read_label_file, read_labels
from pipelines.inputs.files.rows.parsed_columns import ParsedColumns
from pipelines.inputs.files.rows.source_rows import make_source_rows
from pipelines.inputs.files.summary import Summary
from scoring.schema.sources import BANDS, DEMAND, LABELS

_NO_PERIOD = "no period; --map period=COLUMN gives it one"
_OF_BANDS = ("agent", "low", "high", "point")


class _Recognised(NamedTuple):
    table: Table
    match: Match
    given: Path  # the file or folder that the user named
    position: int  # among all the tables


class Reader:
    """Takes files one by one, and gives the rows of them all once it has seen them all."""

    def __init__(self, options: ReadingOptions) -> None:
        option_checks.refuse_unknown_names(options)
        self.summary = Summary(options)
        self._options = options
        self._where = selection.WhereFilter(options.where)
        self._merger = Merger(self.summary)
        self._headers: list[Header] = []
        # Whether these hold forecasts depends on the files that are still to come.
        self._undecided: list[_Recognised] = []
        self._labels: list[pd.DataFrame] = []
        self._counts: Counter[str] = Counter()

    def add(self, path: Path, folder: Path | None = None) -> None:
        """Read a file. One that was found in a `folder` is passed over if it holds something else."""
        if folder and not is_data_file(Path(path.name)):
            self.summary.pass_over(str(path), "not of a type that Bandwatch reads")
            return
        try:
            tables = open_tables(path, self._options, self._columns_needed)
        except NoDataError:
            if folder is None:
                raise
            self.summary.pass_over(str(path))
            return
        matches = [recognise_layout(table.header, self._options) for table in tables]
        if not any(matches) and self._add_label_file(path, tables, folder):
            return
        # Even in a folder, a file that only lacks its period is refused, or its rows would be lost.
        if (folder is None or any(matches)) and not any(match and match.is_readable for match in matches):
            widest = max([*compress(tables, matches)] or tables, key=lambda table: table.cells.num_columns)
            raise option_checks.explain_missing_columns(widest, ["period"] * any(matches), self._options)
        for table, match in zip(tables, matches, strict=True):
            if not match or not match.is_readable:
                self.summary.pass_over(table.label, _NO_PERIOD if match else None)
                continue
            option_checks.refuse_double_maps(table, self._options)
            self._headers.append(table.header)
            table = table.without(self._options.ignore)
            found = _Recognised(table, match, folder or path, len(self._headers))
            if match.may_be_actuals:
                self._undecided.append(found)
            else:
                self._read_table(found)

    def _read_table(self, found: _Recognised, as_actuals: bool = False) -> None:
        layout = found.match.layout
        table = expand_lists(found.table, found.match.used.difference(found.match.columns_of("text")))
        table = self._where.apply(selection.without_idle_rows(table, found.match))
        table = selection.without_other_output_types(table, layout)
        table = PREPARATIONS[layout.prepare](table) if layout.prepare else table
        match = apply_layout(layout, table.header, self._options)
        parsed = ParsedColumns(table, _without_band(table, match) if as_actuals else match, self._options)
        self._merger.refuse_second_target(parsed)
        rows = make_source_rows(parsed, self._counts)
        labels = [column for column in map(table.header.find, self._options.labels) if column]
        if labels and rows.keys() & {BANDS.name, DEMAND.name} and parsed["series"].null_count < len(table):
            parsed.used.update(labels)
            self._labels.append(read_labels(table, parsed["series"], labels))
        counts = {name: len(each) for name, each in rows.items()}
        self._counts.update(counts)
        self.summary.add(found.given, parsed, counts)
        self._merger.add(rows, parsed, found.position, in_folder=found.given.is_dir())

    def finish(self) -> dict[str, pd.DataFrame]:
        """The rows of each source that some file holds, by source name, and any `series_labels`."""
        forecasts_are_elsewhere = self._counts[BANDS.name] > 0 or self._options.speak_only_of_actuals
        while self._undecided:
            self._read_table(self._undecided.pop(0), as_actuals=forecasts_are_elsewhere)
        if not self._headers:
            problem = "No file has columns that Bandwatch knows. Give one by name to see what it lacks."
            raise UsageError("\n".join([problem, *self.summary.lines()]))
        names = list(dict.fromkeys(name for header in self._headers for name in header.named))
        option_checks.refuse_unmet_options(self._headers, names, self._options)
        self._where.check_all_matched(names)
        frames = {LABELS.name: pd.concat(self._labels, ignore_index=True)} if self._labels else {}
        frames |= self._merger.finish()
        if not frames:
            raise BandwatchError("\n".join(["There are no rows to read.", *self.summary.lines()]))
        return frames

    def _add_label_file(self, path: Path, tables: list[Table], folder: Path | None) -> bool:
        """Whether the file is one of labels. In a folder, its name or a label in use must say so."""
        is_meant = "label" in path.name.lower() or any(t.header.find(*self._options.labels) for t in tables)
        # It is opened again, which a pipe cannot be.
        if (folder and not is_meant) or not path.is_file():
            return False
        if (labels := read_label_file(path, self._options)) is None:
            return False
        self._headers += [table.header for table in tables]
        self._labels.append(labels)
        names = quoted(labels.columns[1:])
        self.summary.tell(f"Read {path} as the labels {names} of {len(labels):,} series.")
        return True

    def _columns_needed(self, names: Sequence[str]) -> set[str]:
        match = recognise_layout(header := Header(names), self._options)
        if not match or not match.is_readable:
            return set()
        picked = map(header.find, [*dict(self._options.where), *self._options.labels])
        return match.used.union(filter(None, picked))


def _without_band(table: Table, match: Match) -> Match:
    """The columns of a table of actuals, without what only looks like a band."""
    kept = {name: each for name, each in match.columns.items() if name not in _OF_BANDS}
    actuals = replace(match, columns=kept, bounds=[])
    sides = [column for column in table.header.names if column in match.used - actuals.used]
    remark = f"is not read as forecasts. To read a band from {quoted(sides)}, --map its low and high."
    table.remarks.append(remark)
    return actuals
