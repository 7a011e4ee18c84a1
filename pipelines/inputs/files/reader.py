"""Users' files to frames with the canonical columns, and to what the user is told about them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.wording import listed
from pipelines.inputs.files.columns import ParsedColumns
from pipelines.inputs.files.layouts import COLUMN_TYPES, Match, apply_layout, map_columns, recognise_layout
from pipelines.inputs.files.merging import NOUNS, Merger
from pipelines.inputs.files.opening import is_data_file, open_tables
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.rows import explain_missing_columns, explain_unknown_column, make_source_rows
from pipelines.inputs.files.table import NoDataError, Table
from pipelines.inputs.files.text import Header, looks_like_times, name_key, quoted
from pipelines.inputs.files.tidying import tidy_rows
from scoring.schema.names import matches
from scoring.schema.sources import BANDS, DEMAND, LABELS

_OF_BANDS = ("agent", "low", "high", "point")
_OTHER_TYPE = "is passed over: it is not of a type that Bandwatch reads."
_NO_DATA = "is passed over: it has no columns of forecasts or actuals."
_NO_PERIOD = "is passed over: it has no period, which --map period=COLUMN would give it."


class Reader:
    """Takes files one by one, and gives the rows of them all once it has seen them all."""

    def __init__(self, options: ReadingOptions) -> None:
        self._options = options
        self._headers: list[Header] = []
        # Whether these tables hold forecasts depends on the files that are still to come.
        self._undecided: list[tuple[Table, Match, Path, int]] = []
        self._labels: list[pd.DataFrame] = []
        self._counts: Counter[str] = Counter()
        self._seen_by_where: dict[str, set[str]] = {}
        self._unneeded_options = set(options.given)
        # For the summary, in which tables that are read alike, or get the same remark, share a line.
        self._readings: dict[tuple[Path, str], tuple[list[str], Counter[str]]] = {}
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._sentences: list[str] = []
        self._merger = Merger(self._sentences)

    def add(self, path: Path, folder: Path | None = None) -> None:
        """Read a file. One that was found in a `folder` is passed over if it holds something else."""
        if folder and not is_data_file(Path(path.name)):
            self._remarks[_OTHER_TYPE].append(str(path))
            return
        try:
            tables = open_tables(path, self._options, self._columns_needed)
        except NoDataError:
            if folder is None:
                raise
            self._remarks[_NO_DATA].append(str(path))
            return
        found = [recognise_layout(table.header, self._options) for table in tables]
        if not any(found) and self._add_label_file(path, tables, folder):
            return
        # Even in a folder, a file that only lacks its period is refused, or its rows would be lost.
        if (folder is None or any(found)) and not any(match and match.is_readable for match in found):
            widest = max([*compress(tables, found)] or tables, key=lambda table: table.cells.num_columns)
            raise explain_missing_columns(widest, ["period"] if any(found) else [])
        for table, match in zip(tables, found, strict=True):
            if not match or not match.is_readable:
                self._remarks[_NO_PERIOD if match else _NO_DATA].append(table.label)
                continue
            self._headers.append(table.header)
            recognised = (table.without(self._options.ignore), match, folder or path, len(self._headers))
            if match.may_be_actuals:
                self._undecided.append(recognised)
            else:
                self._read_table(*recognised, as_actuals=False)

    def _columns_needed(self, names: Sequence[str]) -> set[str]:
        match = recognise_layout(header := Header(names), self._options)
        if not match or not match.is_readable:
            return set()
        return match.used.union(header.find_all([*dict(self._options.where), *self._options.labels]))

    def _read_table(self, table: Table, match: Match, given: Path, place: int, as_actuals: bool) -> None:
        """The table was found at the path that the user had `given`, and has this `place` among all."""
        table = tidy_rows(table, match, self._seen_by_where)
        match = apply_layout(match.layout, table.header, self._options)
        parsed = ParsedColumns(table, _without_band(table, match) if as_actuals else match)
        self._merger.refuse_second_target(parsed)
        rows = make_source_rows(parsed, self._counts)
        labels = table.header.find_all(self._options.labels)
        if labels and rows.keys() & {BANDS.name, DEMAND.name} and parsed["series"].null_count < len(table):
            parsed.used.update(labels)
            self._labels.append(_read_labels(table, parsed["series"], labels))
        self._merger.add(rows, parsed, place, in_folder=given.is_dir())
        self._counts.update({name: len(each) for name, each in rows.items()})
        self._unneeded_options -= parsed.given_and_used
        tables, counts = self._readings.setdefault((given, _describe(parsed)), ([], Counter()))
        tables.append(table.label)
        counts.update({NOUNS[name]: len(each) for name, each in rows.items()})
        counts["rows of history, not scored"] += int(parsed.history.sum())
        for remark in table.remarks:
            self._remarks[remark].append(table.label)

    def _add_label_file(self, path: Path, tables: list[Table], folder: Path | None) -> bool:
        """Whether the file has a row for each series, and nothing that a forecast or an actual has.

        In a folder, its name or a label in use must say so.
        """

        def find_series(header: Header) -> list[str]:
            return map_columns(header, self._options.maps).get("series") or header.find_all(["series"])

        def columns_needed(names: Sequence[str]) -> set[str]:
            return set(header.names) if find_series(header := Header(names)) else set()

        is_meant = "label" in path.name.lower() or any(t.header.find(*self._options.labels) for t in tables)
        # It is opened again, which a pipe cannot be.
        if (folder and not is_meant) or not path.is_file():
            return False
        for table in open_tables(path, self._options, columns_needed):
            series = find_series(table.header)
            columns = [name for name in table.header.named if name not in series]
            has_values = table.header.find_all(name for name, kind in COLUMN_TYPES.items() if kind != "text")
            if series and columns and not has_values:
                labels = _read_labels(table, table.read_names(*series), columns).dropna(how="all")
                is_timed = any(looks_like_times(table.column(column)) for column in columns)
                if not is_timed and 2 * labels["series"].nunique() >= len(labels) > 0:
                    self._headers.append(table.header)
                    self._labels.append(labels)
                    names = quoted(labels.columns[1:])
                    self._sentences.append(f"Read {path} as the labels {names} of {len(labels):,} series.")
                    return True
        return False

    def finish(self) -> dict[str, pd.DataFrame]:
        """The rows of each source that some file holds, by source name, and any `series_labels`."""
        named = {*dict(self._options.maps), *self._options.given} & {"actual", "agent", "target_pct"}
        forecasts_are_elsewhere = self._counts[BANDS.name] > 0 or named == {"actual"}
        while self._undecided:
            self._read_table(*self._undecided.pop(0), as_actuals=forecasts_are_elsewhere)
        if not self._headers:
            problem = "No file has columns that Bandwatch knows. Give one by name to see what it lacks."
            raise UsageError("\n".join([problem, *self.summarise()]))
        self._refuse_unmet_options()
        frames = {LABELS.name: pd.concat(self._labels, ignore_index=True)} if self._labels else {}
        if not (frames := frames | self._merger.finish()):
            raise BandwatchError("\n".join(["There are no rows to read.", *self.summarise()]))
        return frames

    def _refuse_unmet_options(self) -> None:
        """An option that met no column, or picked no row, is a mistake."""
        names = list(dict.fromkeys(name for header in self._headers for name in header.named))
        for name, wanted in self._options.maps:
            if not any(map_columns(header, [(name, wanted)]) for header in self._headers):
                raise explain_unknown_column(f"--map {name}", wanted, names)
        for column in self._options.ignore:
            if not any(header.find(column) for header in self._headers):
                raise explain_unknown_column("--ignore", column, names)
        for column, wanted in self._options.where:
            if (seen := self._seen_by_where.get(name_key(column))) is None:
                raise explain_unknown_column("--where", column, names)
            if not any(matches(wanted, value) for value in seen):
                values = quoted(sorted(seen))
                raise UsageError(f"--where: no row has {column} {wanted!r}. The values are {values}.")

    def summarise(self) -> Iterator[str]:
        """How the files were read, as lines for stderr."""
        for (given, how), (labels, rows) in self._readings.items():
            what = f"{len(labels)} tables in {given}" if labels[1:] else labels[0]
            counts = ", ".join(f"{noun}: {count:,}" for noun, count in rows.items() if count)
            yield f"Read {what} as {how}. {counts.capitalize() or 'No rows'}."
        for remark, (label, *others) in self._remarks.items():
            yield f"{label}, like {listed(others, 9)}, {remark}" if others else f"{label} {remark}"
        yield from self._sentences
        for name in sorted(self._unneeded_options):
            yield f"--{name.replace('_', '-')} changed nothing: it only supplies what a file lacks."


def _describe(parsed: ParsedColumns) -> str:
    renamed = [f"{name}={'+'.join(each)}" for name, each in parsed.columns.items() if each != [name]]
    details = [", ".join([parsed.table.file_type, *sorted(parsed.table.notes)]), ", ".join(renamed)]
    if unused := parsed.unused():
        details.append(f"not used: {quoted(unused)}")
    return f"{parsed.layout.name} ({'; '.join(filter(None, details))})"


def _read_labels(table: Table, series: pa.Array, columns: Sequence[str]) -> pd.DataFrame:
    """Each series with its values in `columns`, once for each way that they go together."""
    labelled = pa.table({"series": series} | {name.lower(): table.read_names(name) for name in columns})
    return labelled.group_by(labelled.column_names, use_threads=False).aggregate([]).to_pandas()


def _without_band(table: Table, match: Match) -> Match:
    """The columns of a table of actuals, without what only looks like a band."""
    kept = {name: each for name, each in match.columns.items() if name not in _OF_BANDS}
    actuals = match._replace(columns=kept, bounds=[])
    sides = quoted(column for column in table.header.names if column in match.used - actuals.used)
    table.remarks.append(f"is not read as forecasts. To read a band from {sides}, --map its low and high.")
    return actuals
