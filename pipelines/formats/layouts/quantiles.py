"""Quantiles, in percent, paired into bands."""

from collections.abc import Iterable, Mapping
from typing import Any

from pipelines.common.errors import BandwatchError
from pipelines.formats.fields import Fields
from pipelines.formats.layouts.base import Bands

MEDIAN = 50.0
# Rounds away the error in 0.30000000000000004, and in a 32-bit 0.1.
DECIMALS = 4


def pair_quantiles(quantiles: Iterable[float]) -> list[tuple[float | None, float]]:
    """The low and high quantile of each band. A band with no low one is an upper bound.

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


def band_values(low: float | None, high: float, by_quantile: Mapping[float, Any]) -> dict[str, Any]:
    """The level, bounds and median of one pair."""
    below = low or 0.0
    return {
        "target_pct": round(high - below, DECIMALS),
        "below_pct": None if low is not None and round(low + high, DECIMALS) == 100 else below,
        "low": None if low is None else by_quantile[low],
        "high": by_quantile[high],
        **({"point": by_quantile[MEDIAN]} if MEDIAN in by_quantile else {}),
    }


def bands_from_columns(fields: Fields, columns: Mapping[str, float]) -> list[Bands]:
    """The bands of a table with a column for each quantile."""
    columns = {name: level for name, level in columns.items() if [name] not in fields.columns.values()}
    values = {round(level, DECIMALS): fields.numbers.read(name) for name, level in columns.items()}
    pairs = pair_quantiles(values)
    if values and not pairs:
        raise BandwatchError(
            f"{fields.table.label} has only the quantile {next(iter(columns))!r}, which makes no band. "
            "Export a higher one too."
        )
    return [Bands(band_values(low, high, values)) for low, high in pairs]
