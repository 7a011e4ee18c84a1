"""Bands made from forecasts that are none yet: sample paths, or a mean and a standard deviation."""

import re

import numpy as np
import pandas as pd

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.cells.numbers import Numbers
from pipelines.inputs.files.limits import check_grid
from pipelines.inputs.files.rows.parsed_columns import FORECAST_KEY, ParsedColumns, Positions, RowGroup
from scoring.schema.levels import complete_levels

_SAMPLE_NUMBER = re.compile(r"\.?(sample|draw|rep|member|sim|path|chain|iteration|output_type)_?(id)?", re.I)


def _promised_shares(parsed: ParsedColumns, rows: Positions) -> tuple[Numbers, Numbers]:
    """The share that is promised under each row's low and high side. An upper bound has no low one."""
    target, below = complete_levels(parsed["target_pct"].take(rows), parsed["below_pct"].take(rows))
    return np.where(below > 0, below, np.nan) / 100, (below + target) / 100


def normal_band(parsed: ParsedColumns, mean: Numbers, deviation: str) -> RowGroup:
    from scipy.special import ndtri

    spread, shares = parsed.read_numbers(deviation), _promised_shares(parsed, np.arange(len(mean)))
    parsed.table.refuse(deviation, spread < 0, "is not a standard deviation, since it is negative.")
    parsed.table.remarks.append("has means and standard deviations. Its bands are a normal distribution's.")
    low, high = (mean + ndtri(share) * spread for share in shares)
    return RowGroup({"low": low, "high": high, "point": mean})


def sample_band(parsed: ParsedColumns, samples: Numbers, rows: Positions) -> RowGroup:
    """The band of each line of `samples`, which stands for one of the table's `rows`.

    One more draw falls under the kth of n samples k times in n + 1, so these quantiles keep the promise on
    average (Hyndman and Fan's type 6). The usual ones would make a sound forecaster look overconfident.
    """
    ordered, counts = np.sort(samples, axis=1), (~np.isnan(samples)).sum(axis=1)
    lines, band = np.arange(len(rows)), {}
    for name, share in zip(("low", "high", "point"), (*_promised_shares(parsed, rows), 0.5), strict=True):
        place = (share * (counts + 1) - 1).round(9)
        if (too_few := (counts > 0) & ((place < 0) | (place > counts - 1))).any():
            where = f"{parsed.table.label}, {parsed.table.locate(rows[too_few][0])}"
            problem = "too few sample paths for this level. Draw more, or give a lower --target-pct."
            raise BandwatchError(f"{where}: {counts[too_few][0]} are {problem}")
        under, over = (ordered[lines, np.nan_to_num(f(place)).astype(int)] for f in (np.floor, np.ceil))
        band[name] = under + place % 1 * (over - under)
    parsed.table.remarks.append("has sample paths. Its bands are their quantiles.")
    return RowGroup(band, rows)


def band_from_sample_rows(parsed: ParsedColumns) -> RowGroup:
    """The bands of a table with a row for each sample. An unused column keeps forecasts apart."""
    parsed.used.update(filter(_SAMPLE_NUMBER.fullmatch, parsed.table.header.names))
    spare = {f"spare {name}": key.indices for name, key in parsed.spare_keys().items()}
    forecast = pd.Series(parsed.number_groups(*FORECAST_KEY, **spare))
    first, place = np.unique(forecast, return_index=True)[1], forecast.groupby(forecast).cumcount()
    check_grid(parsed.table.label, len(first), place.max() + 1, len(forecast), "sample paths")
    samples = np.full((len(first), place.max() + 1), np.nan)
    samples[forecast, place] = parsed["samples"]
    return sample_band(parsed, samples, first)
