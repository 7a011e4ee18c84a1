"""A table's bands: from its columns of quantiles and intervals, or from a row for each quantile."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.numbers import Numbers, read_numbers
from pipelines.inputs.files.cells.table import Mask, quoted
from pipelines.inputs.files.cells.text import fullmatch, value_texts
from pipelines.inputs.files.layouts.bound_names import DECIMALS, MEDIAN, Bounds, quantile_named
from pipelines.inputs.files.layouts.recognition import names_something
from pipelines.inputs.files.limits import check_grid
from pipelines.inputs.files.rows.parsed_columns import ParsedColumns

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class RowGroup:
    """Some rows of a source, such as one level's bands.

    Attributes:
        values: By canonical name, a constant or an array with a value for each row.
        rows: The table's row that each takes its other columns from. None stands for all of them in order.
    """

    values: dict[str, Any]
    rows: Positions | None = None


def pair_quantiles(quantiles: Iterable[float]) -> list[tuple[float | None, float]]:
    """The low and high quantile of each band, in percent. A band with no low one is an upper bound.

    Symmetric quantiles pair first, then the rest from the outside in. A high one left over is an upper
    bound, and a low one left over pairs with the highest quantile there is.
    """
    levels = sorted(set(quantiles))
    mirrors = {low: round(100 - low, DECIMALS) for low in levels if low < MEDIAN}
    even = {low: high for low, high in mirrors.items() if high in levels}
    lows = [low for low in mirrors if low not in even]
    highs = [high for high in reversed(levels) if high > MEDIAN and high not in even.values()]
    return [
        *even.items(),
        *zip(lows, highs, strict=False),
        *((None, high) for high in highs[len(lows) :]),
        *((low, levels[-1]) for low in lows[len(highs) :] if low < levels[-1]),
    ]


def _quantile_bands(
    parsed: ParsedColumns,
    values: Mapping[float, Numbers],
    stated: Mapping[float, Mask],
    rows: Positions,
    shared: dict[str, Any],
) -> Iterator[RowGroup]:
    """Pair each agent's own quantiles. A band is made for each of `rows` that states one of its sides."""
    agents = pd.factorize(parsed["agent"].take(rows).to_pandas(), use_na_sentinel=False)[0]
    offered = np.array([np.bincount(agents, has) > 0 for has in stated.values()]).T
    choices, choice_of = np.unique(offered, axis=0, return_inverse=True)
    for number, choice in enumerate(choices):
        levels = [level for level, is_offered in zip(stated, choice, strict=True) if is_offered]
        theirs, pairs = choice_of[agents] == number, pair_quantiles(levels)
        if not pairs:
            names = parsed["agent"].take(rows[theirs]).unique().drop_null().to_pylist()
            remark = f"has only the quantile {levels[0]:g}% for {quoted(names)}, which makes no band."
            parsed.table.remarks.append(remark)
        for low, high in pairs:
            has = theirs & (stated[high] | stated[high if low is None else low])
            some = slice(None) if has.all() else has
            band = shared | {
                "target_pct": round(high - (low or 0.0), DECIMALS),
                "below_pct": None if low is not None and round(low + high, DECIMALS) == 100 else low or 0.0,
                "low": None if low is None else values[low],
                "high": values[high],
                **({"point": values[MEDIAN]} if MEDIAN in levels else {}),
            }
            own = {name: each[some] if isinstance(each, np.ndarray) else each for name, each in band.items()}
            yield RowGroup(own, rows[some])


def _stated_in_columns(parsed: ParsedColumns, values: Mapping[float, Numbers]) -> dict[float, Mask]:
    """Every row states every quantile, but for one that its agent leaves empty throughout and others fill."""
    agents = pd.factorize(parsed["agent"].to_pandas(), use_na_sentinel=False)[0]
    filled = np.array([np.bincount(agents, ~np.isnan(each)) > 0 for each in values.values()])
    filled |= ~filled.any(axis=0) | ~filled.any(axis=1, keepdims=True)
    return {level: has[agents] for level, has in zip(values, filled, strict=True)}


def _owners_role(parsed: ParsedColumns) -> str | None:
    """Whether the `web` of `web_q0.1` names the agent or the series: whichever the table has room for."""
    every, columns, given = parsed.bounds, parsed.columns, parsed.options.given
    owners = [bounds.owner for bounds in every if bounds.owner and not bounds.is_model]
    role = "agent" if columns.keys() & {"series", "actual"} or len(owners) < len(every) else "series"
    if len(every) == 1:
        is_wanted = role not in columns and role not in given
        return role if is_wanted and owners and names_something(owners[0]) else None
    if given.get("series", owners and owners[0]) not in owners:
        role = "agent"
    if owners and (role in columns or (role in given and "series" in columns and "actual" not in columns)):
        raise UsageError(
            f"{parsed.table.label} has bands for {quoted(owners)}, which can name neither its {role} nor "
            "anything else. Pick one with --map low=COLUMN --map high=COLUMN --target-pct PERCENT."
        )
    return role


def bands_from_columns(parsed: ParsedColumns) -> Iterator[RowGroup]:
    """The bands of a table with a column for each quantile, or for each side of each interval."""
    table, role, has_several = parsed.table, _owners_role(parsed), len(parsed.bounds) > 1
    for bounds in parsed.bounds:
        values = {level: parsed.read_numbers(column) for level, column in bounds.quantiles.items()}
        # The table's own point forecast cannot be that of several owners.
        shared: dict[str, Any] = {"point": values.get(MEDIAN)} if MEDIAN in values or has_several else {}
        shared |= _owners_columns(parsed, bounds, role)
        yield from (RowGroup(shared | band) for band in _intervals(parsed, bounds))
        if not pair_quantiles(values) and not bounds.intervals:
            only = bounds.columns[0]
            problem = f"has only the quantile {only!r}, which makes no band. Export a higher one too."
            if not has_several:
                raise BandwatchError(f"{table.label} {problem}")
            table.remarks.append(problem)
        elif pair_quantiles(values) and len(table):
            stated = _stated_in_columns(parsed, values)
            for band in _quantile_bands(parsed, values, stated, np.arange(len(table)), shared):
                # Written both as an interval and as two quantiles, it is still one band.
                if band.values["below_pct"] is not None or band.values["target_pct"] not in bounds.intervals:
                    yield band


def _owners_columns(parsed: ParsedColumns, bounds: Bounds, role: str | None) -> dict[str, Any]:
    """The owner's name as the agent or the series, and its own point forecast."""
    columns: dict[str, Any] = {}
    if owner := bounds.owner:
        point = parsed.table.header.find(f"{owner}-median", owner, f"{owner}-mean", f"{owner}-forecast")
        if point and [point] not in parsed.columns.values():
            columns["point"] = parsed.read_numbers(point)
        if role := "agent" if bounds.is_model else role:
            columns[role] = owner
            parsed.table.notes.add(f"{role} from the columns' names")
    return columns


def _intervals(parsed: ParsedColumns, bounds: Bounds) -> Iterator[dict[str, Any]]:
    for level, sides in bounds.intervals.items():
        if len(sides) < 2:
            problem = f"has column {next(iter(sides.values()))!r} but not the band's other side. Export both."
            raise BandwatchError(f"{parsed.table.label} {problem}")
        band = {"target_pct": level, "below_pct": None} if level else {}
        yield band | {side: parsed.read_numbers(column) for side, column in sides.items()}


def _levels(parsed: ParsedColumns) -> Numbers:
    """Each row's quantile in percent, be it written 0.1, 10, 10% or p10. NaN for a point forecast."""
    table, column = parsed.table, parsed.columns["quantile"][0]
    coded = pc.dictionary_encode(value_texts(table.column(column)).fill_null("point"))
    rows = np.asarray(coded.indices)
    named = [MEDIAN if text == "median" else quantile_named(text) for text in coded.dictionary.to_pylist()]
    levels = np.array(named, float)[rows]
    plain = np.isnan(levels) & ~fullmatch(coded.dictionary, "point|mean")[rows]
    shares = read_numbers(table.keep(plain), column, parsed.options.decimal, meaning="probability")
    in_percent = len(shares) and np.median(np.unique(shares)) > 1
    levels[plain] = shares if in_percent else 100 * shares
    table.refuse(column, plain & ~((levels >= 0) & (levels <= 100)), "is not a quantile from 0 to 1.")
    return levels.round(DECIMALS)


def bands_from_rows(parsed: ParsedColumns) -> Iterable[RowGroup]:
    """The bands of a table with a row for each quantile."""
    levels = _levels(parsed)
    if len(kept := np.flatnonzero(~np.isnan(levels))) < len(levels):
        parsed.table.notes.add("without the rows that have no quantile")
    if not len(kept):
        return []
    keys = pa.table({name: parsed[name] for name in ("agent", "series", "period", "issued_at")})
    forecast = keys.take(kept).to_pandas().groupby(keys.column_names, dropna=False, sort=False).ngroup()
    quantiles, quantile = np.unique(levels[kept], return_inverse=True)
    cell = forecast * len(quantiles) + quantile
    # A repeated quantile starts another copy of its forecast, for scoring to count.
    copy, forecast = cell.groupby(cell).cumcount().to_numpy(), forecast.to_numpy()
    _, first, line = np.unique(copy * len(kept) + forecast, return_index=True, return_inverse=True)
    check_grid(parsed.table.label, len(first), len(quantiles), len(kept), "quantiles")
    grid, stated = np.full((len(first), len(quantiles)), np.nan), np.zeros((len(first), len(quantiles)), bool)
    grid[line, quantile] = parsed.read_numbers(parsed.columns["value"][0])[kept]
    stated[line, quantile] = True
    grid = np.where(stated, grid, grid[forecast[first]])
    values, has = (dict(zip(quantiles.tolist(), each.T, strict=True)) for each in (grid, stated))
    return _quantile_bands(parsed, values, has, kept[first], {})
