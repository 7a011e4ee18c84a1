"""Put the tables' rows together. A later file's rows replace earlier ones, but only if they are the same."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.errors import UsageError
from pipelines.common.wording import listed
from pipelines.inputs.files.columns import ROW, ParsedColumns
from pipelines.inputs.files.layouts import Columns, columns_in
from pipelines.inputs.files.text import Header, fullmatch, looks_like_times, name_key, quoted
from pipelines.inputs.files.times import HOUR_NAME
from scoring.schema.levels import complete_levels
from scoring.schema.sources import BANDS, DEMAND, SOURCES, Source

NOUNS = dict(zip(SOURCES, ("bands", "actuals", "probabilities", "outcomes"), strict=True))
# The first hubs put the horizon in the target's name.
_AHEAD = re.compile(r"^-?\d+ \w+ ahead ")
_OF_EXPORTS = re.compile("export|extract|download", re.IGNORECASE)
# What an unused column of forecasts is likely to mean, by a word in its name.
_MEANINGS = {"agent": "model|method|agent|forecaster|algorithm", "fold": "fold|split|window|backtest"}


class _Part(NamedTuple):
    """One table's rows of one source."""

    position: int  # among all the tables, by which parts sort
    label: str
    columns: Columns
    target: str | None  # for a hub's truth that does not name it: its file's name, without any date
    rows: pa.Table
    spare: pa.Table  # for each row, its `ROW` and the unused columns that might tell it from another


class Merger:
    """Gathers the tables' rows. A hub's targets, such as cases and deaths, are never pooled."""

    def __init__(self, sentences: list[str]) -> None:
        self._sentences = sentences  # for the user
        self._parts: dict[str, list[_Part]] = {name: [] for name in SOURCES}
        self._spellings: dict[str, str] = {}  # of each unused column, in the first file that has it
        self._targets: dict[str, set[str]] = {}
        self._truth_names_target = False
        self._in_percent: dict[str, str] = {}

    def refuse_second_target(self, parsed: ParsedColumns) -> None:
        """Two targets may be read together only if `--map` keeps them apart."""
        column = parsed.table.header.find(parsed.layout.target)
        if column and column not in columns_in(parsed.columns):
            seen = self._targets.setdefault(parsed.layout.target, set())
            names = parsed.table.read_names(column).unique().drop_null().to_pylist()
            seen.update(_AHEAD.sub("*", name) for name in names)
            if len({name.removeprefix("*") for name in seen}) > 1:
                remedy = f'Pick one with --where {column}="{min(seen)}".'
                raise UsageError(f"The files hold more than one {column}: {quoted(sorted(seen))}. {remedy}")

    def add(self, found: dict[str, pa.Table], parsed: ParsedColumns, position: int, in_folder: bool) -> None:
        """Take the rows that were `found` in a table, by source name."""
        table, target = parsed.table, None
        if (is_truth := parsed.layout.has_file_per_target) and table.header.find(parsed.layout.target):
            self._truth_names_target |= bool(found)
        elif is_truth and (in_folder or Header(dict(table.options.where)).find("target")):
            target = re.sub(r"[\W\d_]", "", Path(table.label).stem)
        spare_keys = parsed.spare_keys().items()
        keys = {self._spellings.setdefault(name_key(column), column): key for column, key in spare_keys}
        for name, rows in found.items():
            spare = pa.table({ROW: rows[ROW]} | {column: key.take(rows[ROW]) for column, key in keys.items()})
            own = rows.select(list(SOURCES[name].columns))
            self._parts[name].append(_Part(position, table.label, parsed.columns, target, own, spare))
        for meaning, column in table.percent_columns.items():
            if meaning in ("", "high", "value", "samples", "actual"):
                source = DEMAND if meaning == "actual" else BANDS
                self._in_percent[source.name] = f"{table.label} has a % sign in {column!r}"

    def finish(self) -> dict[str, pd.DataFrame]:
        """A frame for each source that has rows, by name."""
        unnamed = listed([part.label for part in self._parts[DEMAND.name] if part.target is not None], 10)
        if unnamed and self._truth_names_target:
            self._parts[DEMAND.name] = [part for part in self._parts[DEMAND.name] if part.target is None]
            self._sentences.append(f"Left out {unnamed}: no target is named, and another file names it.")
        elif unnamed and self._targets:
            self._sentences.append(f"No target is named in {unnamed}. Check that it is the forecasts'.")
        frames = {}
        for name in filter(self._parts.get, SOURCES):
            # Let go of what is merged, since it is then held twice.
            frames[name] = _merge(SOURCES[name], sorted(self._parts.pop(name)), self._sentences)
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


def _merge(source: Source, parts: list[_Part], sentences: list[str]) -> pd.DataFrame:
    """One frame. Rows that share a key within one table all stay."""
    rows = pa.concat_tables(part.rows for part in parts).to_pandas(split_blocks=True, use_threads=False)
    if len(parts) == 1 and parts[0].spare.column_names == [ROW]:
        return rows
    keys, noun = rows[list(source.key)], NOUNS[source.name]
    if source is BANDS:
        keys["target_pct"], keys["below_pct"] = complete_levels(keys["target_pct"], keys["below_pct"])
    key = keys.groupby(list(source.key), dropna=False, sort=False).ngroup().to_numpy()
    if not len(places := np.flatnonzero(np.bincount(key)[key] > 1)):
        return rows
    ends = np.cumsum([len(part.rows) for part in parts])
    shared = pd.DataFrame({"key": key[places], "part": np.searchsorted(ends, places, side="right")}, places)
    sentences += _check_spare_columns(source, shared, parts)
    shared["last"] = shared.groupby("key")["part"].transform("max")
    if (replaced := shared[shared["part"] < shared["last"]]).empty:
        return rows
    pairs = [(parts[a], parts[b]) for a, b in replaced[["part", "last"]].drop_duplicates().to_numpy()]
    for earlier, later in pairs:
        if earlier.target and later.target and earlier.target != later.target:
            raise UsageError(
                f"{earlier.label} and {later.label} have {noun} for the same periods, and do not say of "
                "which target. Give the right one by name, in place of their folder."
            )
    files = listed([f"{earlier.label} by {later.label}" for earlier, later in pairs], 2)
    sentences.append(f"Rows that a later file replaced. {noun.title()}: {len(replaced):,}. Those of {files}.")
    return rows.drop(replaced.index).reset_index(drop=True)


def _differing(shared: pd.DataFrame, values: pa.ChunkedArray) -> pd.DataFrame:
    """The rows of `shared` that an unused column tells apart, with its `value`."""
    known = shared.assign(value=values.take(shared.index.to_numpy()).to_pandas().array)
    differing = known[known.groupby("key")["value"].transform("nunique") > 1].dropna()
    names = pa.array(differing["value"].unique().astype(str), pa.string())
    # Whole numbers that hardly repeat are counts of something, and do not name it.
    is_count = fullmatch(names, r"[-\d.,]*").all() and len(names) > max(len(differing) / 2, 2)
    return differing[:0] if is_count else differing


def _check_spare_columns(source: Source, shared: pd.DataFrame, parts: list[_Part]) -> list[str]:
    """Rows that share a `key` but differ in an unused column are not the same. Refuses, or warns."""
    spare = pa.concat_tables([part.spare for part in parts], promote_options="default").drop_columns(ROW)
    found = {name: rows for name in spare.column_names if len(rows := _differing(shared, spare[name]))}
    if not found:
        return []
    column = max(found, key=lambda name: (len(found[name]), -found[name]["value"].nunique()))
    rows = found[column]
    values, involved = sorted(rows["value"].unique()), [parts[i] for i in rows["part"].unique()]
    is_time = looks_like_times(pa.array(values))
    way, pick = _suggest_map(source, involved[0].columns, column, is_time), f"{column}={values[-1][:60]}"
    message = (
        f"{len(rows):,} {NOUNS[source.name]} in {listed([part.label for part in involved], 2)} differ from "
        f"another in {column!r}, which is not used: {quoted(values, 4)}. Keep them apart with "
        f"--map {shlex.quote(way)}, pick one with --where {shlex.quote(pick)}, or give "
        f"--ignore {shlex.quote(column)} if they are the same."
    )
    # Within a file they are counted as conflicting. And a later export is meant to replace an earlier one.
    if (rows.groupby("key")["part"].nunique() > 1).any():
        is_harmless = is_time and _is_later_export(source, column, rows)
    else:
        is_harmless = 2 * len(rows) < sum(len(part.rows) for part in involved)
    if not is_harmless:
        raise UsageError(message)
    return [message]


def _is_later_export(source: Source, column: str, rows: pd.DataFrame) -> bool:
    """Whether each file's time in `column` is that of its export, and no earlier than the last file's."""
    # Any other time of a forecast may be when it was issued, and hindsight must not replace it.
    if "agent" in source.columns and not _OF_EXPORTS.search(column):
        return False
    times = pd.to_datetime(rows["value"].astype(str), errors="coerce", format="mixed", utc=True)
    latest = times.groupby([rows["key"], rows["part"]]).max()
    return bool(times.notna().all() and not (latest.groupby("key").diff() < pd.Timedelta(0)).any())


def _suggest_map(source: Source, columns: Columns, column: str, is_time: bool) -> str:
    """The `--map` that gives an unused column its likeliest meaning."""
    if is_time:
        return f"{'issued_at' if 'agent' in source.columns else 'recorded_at'}={column}"
    for meaning, words in _MEANINGS.items():
        if "agent" in source.columns and re.search(words, column, re.IGNORECASE):
            return f"{meaning}={column}"
    name = "period" if HOUR_NAME.search(column) else "series" if "series" in source.columns else "event"
    return f"{name}={'+'.join([*columns.get(name, []), column])}"
