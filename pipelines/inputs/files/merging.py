"""Put the tables' rows together. A later file's rows replace earlier ones, but only if they are the same."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.wording import listed
from pipelines.inputs.files.cells.table import Table, name_key, quoted
from pipelines.inputs.files.cells.text import fullmatch, looks_like_times, trimmed, value_texts
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns
from scoring.schema.levels import complete_levels
from scoring.schema.sources import BANDS, SOURCES, Source

NOUNS = dict(zip(SOURCES, ("bands", "actuals", "probabilities", "outcomes"), strict=True))
_REMARKS = re.compile("notes?|comments?|remarks?|description|index|row(number|id)?", re.IGNORECASE)
_OF_EXPORTS = re.compile("export|extract|download", re.IGNORECASE)
_OF_AGENTS = re.compile("model|method|agent|forecaster|algorithm", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One table's rows of one source.

    Attributes:
        position: The table's place among all that were read.
        spare: For each row, the unused columns that might tell it from another.
        series: The columns that name its series or event.
        target: What it is about, where only its file's name says so.
    """

    source: Source
    label: str
    position: int
    rows: pa.Table
    spare: dict[str, pa.Array]
    series: list[str]
    target: str | None = None


def make_parts(
    found: dict[str, pa.Table], parsed: ParsedColumns, unused: list[str], position: int
) -> list[Part]:
    """A part for each source that a table has rows of."""
    keys = {column: key for column in unused if (key := _possible_key(parsed.table, column)) is not None}
    series, parts = parsed.columns.get("series") or parsed.columns.get("event", []), []
    for name, rows in found.items():
        # A truth beside forecasts stands for several of the table's rows, and so has no `ROW`.
        spare = {
            c: key.take(rows[ROW].combine_chunks()) for c, key in keys.items() if ROW in rows.column_names
        }
        own = rows.select(list(SOURCES[name].columns))
        parts.append(Part(SOURCES[name], parsed.table.label, position, own, spare, series))
    return parts


def _possible_key(table: Table, column: str) -> pa.DictionaryArray | None:
    """The column as text, unless it holds measurements, remarks or nothing that could name a row."""
    try:
        sample = value_texts(table.head(1000).column(column)).drop_null()
        if _REMARKS.fullmatch(name_key(column)) or fullmatch(sample, r"-?\d*[.,]\d*[1-9]\d*(e.*)?").any():
            return None
        cells, rows = table.distinct(column)
        return trimmed(cells).fill_null("").dictionary_encode().take(rows)
    except (BandwatchError, pa.ArrowException):
        return None


def _shared_keys(source: Source, rows: pd.DataFrame, parts: list[Part]) -> pd.DataFrame:
    """The `key` and the `part` of each row whose key another row has too."""
    keys = rows[list(source.key)]
    if source is BANDS:
        keys["target_pct"], keys["below_pct"] = complete_levels(keys["target_pct"], keys["below_pct"])
    key = keys.groupby(list(source.key), dropna=False, sort=False).ngroup().to_numpy()
    shared = np.flatnonzero(np.bincount(key)[key] > 1)
    ends = np.cumsum([len(part.rows) for part in parts])
    return pd.DataFrame({"key": key[shared], "part": np.searchsorted(ends, shared, side="right")}, shared)


def _differing(shared: pd.DataFrame, parts: list[Part], column: str) -> pd.DataFrame:
    """The rows of `shared` that `column` tells apart, with its `value`."""
    values = [
        next(
            (cells for name, cells in part.spare.items() if name_key(name) == name_key(column)),
            pa.nulls(len(part.rows), pa.dictionary(pa.int32(), pa.string())),
        )
        for part in parts
    ]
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
    latest = times.groupby([rows["key"], rows["part"]]).max()
    return bool(times.notna().all() and not (latest.groupby("key").diff() < pd.Timedelta(0)).any())


def _check_spare_columns(source: Source, shared: pd.DataFrame, parts: list[Part]) -> list[str]:
    """Rows that differ in an unused column are not the same row. Refuses, unless little is at stake."""
    columns = dict.fromkeys(name for part in parts for name in part.spare)
    found = {column: rows for column in columns if len(rows := _differing(shared, parts, column))}
    if not found:
        return []
    column = max(found, key=lambda name: (len(found[name]), -found[name]["value"].nunique()))
    rows = found[column]
    values, involved = sorted(rows["value"].unique()), [parts[i] for i in rows["part"].unique()]
    is_time = looks_like_times(pa.array(values))
    if is_time:
        way = f"{'issued_at' if 'agent' in source.columns else 'recorded_at'}={column}"
    elif _OF_AGENTS.search(column) and "agent" in source.columns:
        way = f"agent={column}"
    else:
        name = "series" if "series" in source.columns else "event"
        way = f"{name}={'+'.join([*involved[0].series, column])}"
    message = (
        f"{len(rows):,} {NOUNS[source.name]} in {listed([part.label for part in involved], 2)} differ from "
        f"another in {column!r}, which is not used: {quoted(values, 4)}. Keep them apart with "
        f"--map {_shell_word(way)}, pick one with --where {_shell_word(f'{column}={values[-1]}')}, or give "
        f"--ignore {_shell_word(column)} if they are the same."
    )
    # Within a file they are counted as conflicting. And a later export is meant to replace an earlier one.
    replaces = (rows.groupby("key")["part"].nunique() > 1).any()
    if replaces:
        is_harmless = is_time and _is_later_export(source, column, rows)
    else:
        is_harmless = 2 * len(rows) < sum(len(part.rows) for part in involved)
    if not is_harmless:
        raise UsageError(message)
    return [message]


def _shell_word(argument: str) -> str:
    return argument if re.fullmatch(r"[\w=+./:-]+", argument) else f'"{argument[:80]}"'


def merge(source: Source, parts: list[Part]) -> tuple[pd.DataFrame, list[str]]:
    """One frame, and what to tell the user about it. Rows that share a key within one table all stay."""
    parts = sorted(parts, key=lambda part: part.position)
    rows = pa.concat_tables(part.rows for part in parts).to_pandas(split_blocks=True, use_threads=False)
    if (len(parts) == 1 and not parts[0].spare) or (shared := _shared_keys(source, rows, parts)).empty:
        return rows, []
    remarks = _check_spare_columns(source, shared, parts)
    shared["last"] = shared.groupby("key")["part"].transform("max")
    replaced = shared[shared["part"] < shared["last"]]
    pairs = [(parts[a], parts[b]) for a, b in replaced[["part", "last"]].drop_duplicates().to_numpy()]
    for earlier, later in pairs:
        if earlier.target and later.target and earlier.target != later.target:
            raise UsageError(
                f"{earlier.label} and {later.label} have {NOUNS[source.name]} for the same periods, and "
                "do not say of which target. Give the right one by name, in place of their folder."
            )
    if pairs:
        files = listed([f"{earlier.label} by {later.label}" for earlier, later in pairs], 2)
        remarks.append(
            f"Rows that a later file replaced. {NOUNS[source.name].capitalize()}: {len(replaced):,}. "
            f"Those of {files}."
        )
        rows = rows.drop(replaced.index).reset_index(drop=True)
    return rows, remarks
