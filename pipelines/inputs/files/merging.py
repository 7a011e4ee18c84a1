"""Put the tables' rows together. A later file's rows replace earlier ones, but only if they are the same."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.errors import UsageError
from pipelines.common.wording import listed
from pipelines.inputs.files.cells.table import Header, name_key, quoted
from pipelines.inputs.files.cells.text import fullmatch, looks_like_times, read_names
from pipelines.inputs.files.cells.times import HOUR_NAME
from pipelines.inputs.files.layouts.recognition import Columns
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns
from pipelines.inputs.files.summary import NOUNS, Summary
from scoring.schema.levels import complete_levels
from scoring.schema.sources import BANDS, DEMAND, SOURCES, Source

# The first hubs put the horizon in the target's name.
_AHEAD = re.compile(r"^-?\d+ \w+ ahead ")
_OF_EXPORTS = re.compile("export|extract|download", re.IGNORECASE)
_OF_AGENTS = re.compile("model|method|agent|forecaster|algorithm", re.IGNORECASE)
_OF_FOLDS = re.compile("fold|split|window|backtest", re.IGNORECASE)


@dataclass(frozen=True)
class TableRows:
    """One table's rows of one source.

    Attributes:
        position: The table's place among all that were read.
        spare: For each row, the unused columns that might tell it from another.
        columns: The table's columns for each canonical one.
        names_target: It is a hub's truth, and has a column that says of which target.
        target_by_file: It is a hub's truth without that column, and this is its file's name without any date.
    """

    source: Source
    label: str
    position: int
    rows: pa.Table
    spare: dict[str, pa.Array]
    columns: Columns
    names_target: bool
    target_by_file: str | None


class Merger:
    """Gathers the tables' rows. A hub's targets, such as cases and deaths, are never pooled."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._tables: list[TableRows] = []
        self._targets: dict[str, set[str]] = {}
        self._in_percent: dict[str, str] = {}

    def refuse_second_target(self, parsed: ParsedColumns) -> None:
        """Two targets may be read together only if `--map` keeps them apart."""
        column = parsed.table.header.find(parsed.layout.target)
        if not column or any(column in columns for columns in parsed.columns.values()):
            return
        seen = self._targets.setdefault(parsed.layout.target, set())
        names = read_names(parsed.table, column).unique().drop_null().to_pylist()
        seen.update(_AHEAD.sub("*", name) for name in names)
        if len({name.removeprefix("*") for name in seen}) > 1:
            raise UsageError(
                f"The files hold more than one {column}: {quoted(sorted(seen))}. "
                f'Pick one with --where {column}="{min(seen)}".'
            )

    def add(self, found: dict[str, pa.Table], parsed: ParsedColumns, position: int, in_folder: bool) -> None:
        """Take the rows that were `found` in a table, by source name."""
        table, columns, keys = parsed.table, parsed.columns, parsed.spare_keys()
        is_truth = parsed.layout.has_file_per_target
        named = is_truth and table.header.has(parsed.layout.target)
        is_doubtful = in_folder or Header(list(dict(parsed.options.where))).has("target")
        stem = re.sub(r"[\W\d_]", "", Path(table.label).stem)
        target = (named, stem if is_truth and is_doubtful and not named else None)
        for name, rows in found.items():
            # A truth beside forecasts stands for several of the table's rows, and so has no `ROW`.
            has_row, own = ROW in rows.column_names, rows.select(list(SOURCES[name].columns))
            spare = {column: key.take(rows[ROW].combine_chunks()) for column, key in keys.items() if has_row}
            self._tables.append(TableRows(SOURCES[name], table.label, position, own, spare, columns, *target))
        for meaning, column in table.percent_columns.items():
            if meaning in ("", "high", "value", "samples", "actual"):
                source = DEMAND if meaning == "actual" else BANDS
                self._in_percent[source.name] = f"{table.label} has a % sign in {column!r}"

    def finish(self) -> dict[str, pd.DataFrame]:
        """A frame for each source that has rows, by name."""
        unnamed = [table.label for table in self._tables if table.target_by_file is not None]
        if any(table.names_target for table in self._tables):
            self._tables = [table for table in self._tables if table.target_by_file is None]
            remark = "is left out: it does not name its target, and another file does."
        else:
            remark = "does not name its target. Check that it is the forecasts'." if self._targets else ""
        for label in unnamed if remark else ():
            self._summary.remark(label, remark)
        frames = {}
        for name, source in SOURCES.items():
            if tables := sorted((t for t in self._tables if t.source is source), key=lambda t: t.position):
                frames[name] = _merge(source, tables, self._summary)
                # Let go of what is merged, since it is now held twice.
                self._tables, tables = [table for table in self._tables if table.source is not source], []
                pa.default_memory_pool().release_unused()
        if len(self._in_percent) == 1 and {BANDS.name, DEMAND.name} <= frames.keys():
            _refuse_percent_beside_shares(frames, *self._in_percent.popitem())
        return frames


def _refuse_percent_beside_shares(frames: dict[str, pd.DataFrame], in_percent: str, where: str) -> None:
    """`52%` is read as 52, which no band from 0.4 to 0.6 was meant for. One source is `in_percent`."""
    values = {BANDS.name: "high", DEMAND.name: "actual"}
    by_series = pd.DataFrame({name: frames[name].groupby("series")[values[name]].mean() for name in values})
    means, (other,) = by_series.dropna().mean(), values.keys() - {in_percent}
    if 0 < means[other] <= 1 and means[in_percent] > 10 * means[other]:
        raise UsageError(f"{where}: 52% is read as 52, but the {NOUNS[other]} are under 1. Write them alike.")


def _shared_keys(source: Source, rows: pd.DataFrame, tables: list[TableRows]) -> pd.DataFrame:
    """The `key` and the `table` of each row whose key another row has too."""
    keys = rows[list(source.key)]
    if source is BANDS:
        keys["target_pct"], keys["below_pct"] = complete_levels(keys["target_pct"], keys["below_pct"])
    key = keys.groupby(list(source.key), dropna=False, sort=False).ngroup().to_numpy()
    shared = np.flatnonzero(np.bincount(key)[key] > 1)
    ends = np.cumsum([len(table.rows) for table in tables])
    return pd.DataFrame({"key": key[shared], "table": np.searchsorted(ends, shared, side="right")}, shared)


def _differing(shared: pd.DataFrame, tables: list[TableRows], column: str) -> pd.DataFrame:
    """The rows of `shared` that `column` tells apart, with its `value`."""
    values = []
    for table in tables:
        same = [cells for name, cells in table.spare.items() if name_key(name) == name_key(column)]
        values.append(same[0] if same else pa.nulls(len(table.rows), pa.dictionary(pa.int32(), pa.string())))
    known = shared.assign(value=pa.chunked_array(values).take(shared.index.to_numpy()).to_pandas().array)
    differing = known[known.groupby("key")["value"].transform("nunique") > 1].dropna()
    names = pa.array(differing["value"].unique().astype(str), pa.string())
    # Whole numbers that hardly repeat are counts of something, and do not name it.
    is_count = fullmatch(names, r"[-\d.,]*").all() and len(names) > max(len(differing) / 2, 2)
    return differing[:0] if is_count else differing


def _is_later_export(source: Source, column: str, rows: pd.DataFrame) -> bool:
    """Whether each file's time in `column` is that of its export, and no earlier than the last file's."""
    # Any other time of a forecast may be when it was issued, and hindsight must not replace it.
    if "agent" in source.columns and not _OF_EXPORTS.search(column):
        return False
    times = pd.to_datetime(rows["value"].astype(str), errors="coerce", format="mixed", utc=True)
    latest = times.groupby([rows["key"], rows["table"]]).max()
    return bool(times.notna().all() and not (latest.groupby("key").diff() < pd.Timedelta(0)).any())


def _suggest_map(table: TableRows, column: str, is_time: bool) -> str:
    """The `--map` that gives an unused column its likeliest meaning."""
    is_forecast = "agent" in table.source.columns
    if is_time:
        return f"{'issued_at' if is_forecast else 'recorded_at'}={column}"
    if is_forecast and (_OF_AGENTS.search(column) or _OF_FOLDS.search(column)):
        return f"{'agent' if _OF_AGENTS.search(column) else 'fold'}={column}"
    name = "period" if HOUR_NAME.search(column) else "series" if "series" in table.source.columns else "event"
    return f"{name}={'+'.join([*table.columns.get(name, []), column])}"


def _check_spare_columns(source: Source, shared: pd.DataFrame, tables: list[TableRows]) -> str | None:
    """Rows that differ in an unused column are not the same row. Refuses, or warns if harmless."""
    columns = dict.fromkeys(name for table in tables for name in table.spare)
    found = {column: rows for column in columns if len(rows := _differing(shared, tables, column))}
    if not found:
        return None
    column = max(found, key=lambda name: (len(found[name]), -found[name]["value"].nunique()))
    rows = found[column]
    values, involved = sorted(rows["value"].unique()), [tables[i] for i in rows["table"].unique()]
    is_time = looks_like_times(pa.array(values))
    way, pick = _suggest_map(involved[0], column, is_time), f"{column}={values[-1][:60]}"
    message = (
        f"{len(rows):,} {NOUNS[source.name]} in {listed([table.label for table in involved], 2)} differ from "
        f"another in {column!r}, which is not used: {quoted(values, 4)}. Keep them apart with "
        f"--map {shlex.quote(way)}, pick one with --where {shlex.quote(pick)}, or give "
        f"--ignore {shlex.quote(column)} if they are the same."
    )
    # Within a file they are counted as conflicting. And a later export is meant to replace an earlier one.
    if (rows.groupby("key")["table"].nunique() > 1).any():
        is_harmless = is_time and _is_later_export(source, column, rows)
    else:
        is_harmless = 2 * len(rows) < sum(len(table.rows) for table in involved)
    if not is_harmless:
        raise UsageError(message)
    return message


def _merge(source: Source, tables: list[TableRows], summary: Summary) -> pd.DataFrame:
    """One frame. Rows that share a key within one table all stay."""
    rows = pa.concat_tables(table.rows for table in tables).to_pandas(split_blocks=True, use_threads=False)
    if (len(tables) == 1 and not tables[0].spare) or (shared := _shared_keys(source, rows, tables)).empty:
        return rows
    if warning := _check_spare_columns(source, shared, tables):
        summary.tell(warning)
    shared["last"] = shared.groupby("key")["table"].transform("max")
    replaced = shared[shared["table"] < shared["last"]]
    pairs = [(tables[a], tables[b]) for a, b in replaced[["table", "last"]].drop_duplicates().to_numpy()]
    for earlier, later in pairs:
        if len({earlier.target_by_file, later.target_by_file} - {None, ""}) > 1:
            raise UsageError(
                f"{earlier.label} and {later.label} have {NOUNS[source.name]} for the same periods, and "
                "do not say of which target. Give the right one by name, in place of their folder."
            )
    if not pairs:
        return rows
    files = listed([f"{earlier.label} by {later.label}" for earlier, later in pairs], 2)
    count = f"{NOUNS[source.name].capitalize()}: {len(replaced):,}"
    summary.tell(f"Rows that a later file replaced. {count}. Those of {files}.")
    return rows.drop(replaced.index).reset_index(drop=True)
