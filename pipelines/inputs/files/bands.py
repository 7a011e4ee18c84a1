"""A table's bands: from its columns of bounds, from a row for each quantile, or made from a distribution."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.bounds import DECIMALS, MEDIAN, Bounds, named_quantiles, parse_name
from pipelines.inputs.files.columns import ROW, ParsedColumns
from pipelines.inputs.files.numbers import Numbers, read_numbers
from pipelines.inputs.files.table import Positions, check_grid
from pipelines.inputs.files.text import Mask, fullmatch, quoted, value_texts
from scoring.schema.levels import complete_levels

# Some rows of a source, such as one level's bands: a constant or an array for some canonical columns. The
# others come from the table's rows that `ROW` lists, or from all of them in order if it is not there.
RowGroup = dict[str, Any]
_FORECAST_KEY = ("agent", "series", "period", "issued_at")
_ABOUT_A_BOUND = re.compile("error|loss|residual|pinball|covered", re.IGNORECASE)
_SAMPLE_NUMBER = re.compile(r"\.?(sample|draw|rep|member|sim|path|chain|iteration|output_type)_?(id)?", re.I)


def make_bands(parsed: ParsedColumns) -> list[RowGroup]:
    """The table's bands, in whichever form it holds them."""
    columns, aliases = parsed.columns, parsed.layout.aliases
    if parsed.bounds:
        return list(_bands_from_columns(parsed))
    if "samples" in columns:
        return [_band_from_sample_rows(parsed)] if len(parsed.table) else []
    if {"point", "sd"} <= columns.keys():
        return [_normal_band(parsed, np.asarray(parsed["point"]), columns["sd"][0])]
    if {"quantile", "value"} <= columns.keys():
        return list(_bands_from_rows(parsed))
    # A tool's point forecast without its bounds is a band with columns missing, not a file of actuals.
    has_tools_point = "point" in columns and aliases and ("high" in aliases or "actual" not in columns)
    return [{}] if has_tools_point or columns.keys() & {"low", "high", "sd"} else []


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
    parsed: ParsedColumns, values: Mapping[float, Numbers], stated: Mapping[float, Mask], rows: Positions
) -> Iterator[RowGroup]:
    """Pair each agent's own quantiles. A band is made for each of `rows` that states one of its sides."""
    agents = parsed.number_groups("agent")[rows]
    offered = np.array([np.bincount(agents, has) > 0 for has in stated.values()]).T
    choices, choice_of = np.unique(offered, axis=0, return_inverse=True)
    for number, choice in enumerate(choices):
        levels = [level for level, is_offered in zip(stated, choice, strict=True) if is_offered]
        theirs, pairs = choice_of[agents] == number, pair_quantiles(levels)
        if levels and not pairs:
            who = quoted(parsed["agent"].take(rows[theirs]).unique().drop_null().to_pylist())
            parsed.table.remarks.append(f"has only the {levels[0]:g}% quantile for {who}: that is no band.")
        for low, high in pairs:
            has = theirs & (stated[high] | stated[high if low is None else low])
            some = slice(None) if has.all() else has
            yield {
                ROW: rows[some],
                "target_pct": round(high - (low or 0.0), DECIMALS),
                "below_pct": None if low is not None and round(low + high, DECIMALS) == 100 else low or 0.0,
                "low": None if low is None else values[low][some],
                "high": values[high][some],
            } | ({"point": values[MEDIAN][some]} if MEDIAN in levels else {})


def _owners_role(parsed: ParsedColumns) -> str | None:
    """Whether the `web` of `web_q0.1` names the agent or the series: whichever the table has room for."""
    first, *others = parsed.bounds
    columns, given = parsed.columns, parsed.options.given
    actuals = len(columns.get("actual", []))
    if any(bounds.is_model for bounds in parsed.bounds):
        return "agent"
    if not others:
        role = "agent" if actuals or "series" in columns else "series"
        return role if role not in {*columns, *given} and first.names_something else None
    if "agent" in columns or actuals > 1:
        return "series"
    if actuals or "series" in columns:
        return "series" if "agent" in given and not actuals else "agent"
    return "series" if given.get("series") in (None, *(each.owner for each in parsed.bounds)) else "agent"


def _bands_of(parsed: ParsedColumns, bounds: Bounds, point: Numbers | None) -> Iterable[RowGroup]:
    rows = np.arange(len(parsed.table))
    if bounds.samples:
        return [_sample_band(parsed, np.column_stack(list(map(parsed.read_numbers, bounds.samples))), rows)]
    if bounds.deviation and point is not None:
        return [_normal_band(parsed, point, *bounds.deviation)]
    if bounds.sides:
        return [{side: parsed.read_numbers(column) for side, column in bounds.sides.items()}]
    if not pair_quantiles(bounds.quantiles):
        return []
    values = {level: parsed.read_numbers(column) for level, column in bounds.quantiles.items()}
    # Every row states every quantile, but for one that its agent leaves empty throughout and others fill.
    agents = parsed.number_groups("agent")
    filled = np.array([np.bincount(agents, ~np.isnan(each)) > 0 for each in values.values()])
    filled |= ~filled.any(axis=0) | ~filled.any(axis=1, keepdims=True)
    return _quantile_bands(parsed, values, dict(zip(values, filled[:, agents], strict=True)), rows)


def _bands_from_columns(parsed: ParsedColumns) -> Iterator[RowGroup]:
    role = _owners_role(parsed)
    for bounds in parsed.bounds:
        column = (bounds.sides and bounds.quantiles.get(MEDIAN)) or bounds.point
        point = parsed.read_numbers(column) if column else None
        for band in _bands_of(parsed, bounds, point):
            if role and bounds.owner:
                band[role] = bounds.owner
                parsed.table.notes.add(f"{role} from the columns' names")
            # The table's own point forecast cannot be that of several owners.
            if point is not None or len(parsed.bounds) > 1:
                band.setdefault("point", None if point is None else point[band.get(ROW, slice(None))])
            yield band
    _refuse_unused_bounds(parsed)


def _refuse_unused_bounds(parsed: ParsedColumns) -> None:
    """A column that is named like a bound is used, unless it repeats one that is, or is a point forecast."""
    table, left = parsed.table, []
    used = [column for bounds in parsed.bounds for column in bounds.columns if column in parsed.used]
    for column in parsed.unused():
        name = parse_name(column)
        if name and name.part in ("low", "high", "quantile") and not _ABOUT_A_BOUND.search(name.owner or ""):
            is_point = used and MEDIAN in named_quantiles([column]).values()
            if not is_point and not any(table.column(column).equals(table.column(each)) for each in used):
                left.append(column)
    if left:
        ignore = " ".join(f"--ignore {shlex.quote(column)}" for column in left[:12])
        raise UsageError(
            f"{table.label} has bounds that make no band, or that differ from another name for the same "
            f"bound: {quoted(left)}. Export both sides of each band once, or give {ignore}."
        )


def _levels(parsed: ParsedColumns) -> Numbers:
    """Each row's quantile in percent, be it written 0.1, 10, 10% or p10. NaN for a point forecast."""
    table, column = parsed.table, parsed.columns["quantile"][0]
    cells = table.distinct(column)
    texts = value_texts(cells.values).fill_null("point")
    # `10%` and `0.1` are read as numbers below, with their decimal marks.
    named = named_quantiles(texts.filter(fullmatch(texts, ".*[a-df-z].*")).to_pylist()) | {"median": MEDIAN}
    levels = np.array(list(map(named.get, texts.to_pylist())), float)[cells.rows]
    plain = np.isnan(levels) & ~fullmatch(texts, "point|mean")[cells.rows]
    shares = read_numbers(table.keep(plain), column, meaning="probability")
    levels[plain] = shares if len(shares) and np.median(np.unique(shares)) > 1 else 100 * shares
    table.refuse(column, plain & ~((levels >= 0) & (levels <= 100)), "is not a quantile from 0 to 1.")
    return levels.round(DECIMALS)


def _bands_from_rows(parsed: ParsedColumns) -> Iterable[RowGroup]:
    """The bands of a table with a row for each quantile."""
    levels = _levels(parsed)
    if len(kept := np.flatnonzero(~np.isnan(levels))) < len(levels):
        parsed.table.notes.add("without the rows that have no quantile")
    if not len(kept):
        return []
    forecast = np.unique(parsed.number_groups(*_FORECAST_KEY)[kept], return_inverse=True)[1]
    quantiles, quantile = np.unique(levels[kept], return_inverse=True)
    cell = pd.Series(forecast * len(quantiles) + quantile)
    # A repeated quantile starts another copy of its forecast, for scoring to count.
    copy = cell.groupby(cell).cumcount().to_numpy()
    _, first, line = np.unique(copy * len(kept) + forecast, return_index=True, return_inverse=True)
    check_grid(parsed.table.label, len(first), len(quantiles), len(kept), "quantiles")
    grid, stated = np.full((len(first), len(quantiles)), np.nan), np.zeros((len(first), len(quantiles)), bool)
    grid[line, quantile] = parsed.read_numbers(parsed.columns["value"][0])[kept]
    stated[line, quantile] = True
    grid = np.where(stated, grid, grid[forecast[first]])
    values, has = (dict(zip(quantiles.tolist(), each.T, strict=True)) for each in (grid, stated))
    return _quantile_bands(parsed, values, has, kept[first])


def _promised_shares(parsed: ParsedColumns, rows: Positions) -> tuple[Numbers, Numbers]:
    """The share that is promised under each row's low and high side. An upper bound has no low one."""
    target, below = complete_levels(parsed["target_pct"].take(rows), parsed["below_pct"].take(rows))
    return np.where(below > 0, below, np.nan) / 100, (below + target) / 100


def _normal_band(parsed: ParsedColumns, mean: Numbers, deviation: str) -> RowGroup:
    from scipy.special import ndtri

    spread, shares = parsed.read_numbers(deviation), _promised_shares(parsed, np.arange(len(mean)))
    parsed.table.refuse(deviation, spread < 0, "is not a standard deviation, since it is negative.")
    parsed.table.remarks.append("has means and standard deviations. Its bands are a normal distribution's.")
    low, high = (mean + ndtri(share) * spread for share in shares)
    return {"low": low, "high": high, "point": mean}


def _sample_band(parsed: ParsedColumns, samples: Numbers, rows: Positions) -> RowGroup:
    """The band of each line of `samples`, which stands for one of the table's `rows`.

    One more draw falls under the kth of n samples k times in n + 1, so these quantiles keep the promise on
    average (Hyndman and Fan's type 6). The usual ones would make a sound forecaster look overconfident.
    """
    ordered, counts = np.sort(samples, axis=1), (~np.isnan(samples)).sum(axis=1)
    lines, band = np.arange(len(rows)), {}
    for name, share in zip(("low", "high", "point"), (*_promised_shares(parsed, rows), 0.5), strict=True):
        place = (share * (counts + 1) - 1).round(9)
        if (too_few := (counts > 0) & ((place < 0) | (place > counts - 1))).any():
            problem = f"{counts[too_few][0]} are too few sample paths. Draw more, or lower --target-pct."
            raise BandwatchError(f"{parsed.table.place(rows[too_few][0])}: {problem}")
        under, over = (ordered[lines, np.nan_to_num(f(place)).astype(int)] for f in (np.floor, np.ceil))
        band[name] = under + place % 1 * (over - under)
    parsed.table.remarks.append("has sample paths. Its bands are their quantiles.")
    return band | {ROW: rows}


def _band_from_sample_rows(parsed: ParsedColumns) -> RowGroup:
    """The bands of a table with a row for each sample. An unused column keeps forecasts apart."""
    parsed.used.update(filter(_SAMPLE_NUMBER.fullmatch, parsed.table.header.names))
    spare = {f"spare {name}": key.indices for name, key in parsed.spare_keys().items()}
    forecast = pd.Series(parsed.number_groups(*_FORECAST_KEY, **spare))
    first, place = np.unique(forecast, return_index=True)[1], forecast.groupby(forecast).cumcount()
    check_grid(parsed.table.label, len(first), place.max() + 1, len(forecast), "sample paths")
    samples = np.full((len(first), place.max() + 1), np.nan)
    samples[forecast, place] = parsed["samples"]
    return _sample_band(parsed, samples, first)
