"""For `doctor`: how many of a month's bands find an actual, and why the others do not.

A row's key is the hash of its series plus its period in microseconds. Memory is then eight bytes an actual
whatever the number of bands, and sorted keys are in time order within each series.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.snapshots.fingerprint import text_hashes
from scoring.arrays.codes import instants

Keys = NDArray[np.int64]

_SAMPLE_PER_AGENT = 300
_LONGEST_OFFSET = timedelta(days=31) // timedelta(microseconds=1)
# A cause is named if it accounts for this share of the unmatched bands in the sample.
_NOTABLE_SHARE = 0.25


@dataclass(frozen=True)
class Actuals:
    """A month of demand: the sorted keys of the rows with and without a value, and what they span."""

    usable: Keys
    empty: Keys
    series: set[str]
    last_period: pd.Timestamp | None


@dataclass(frozen=True)
class Matches:
    """`counts` has `bands` and `matched` by agent. `sample` has some rows of each agent, with their `key`."""

    counts: pd.DataFrame
    sample: pd.DataFrame


def collect_actuals(chunks: Iterable[pa.Table]) -> Actuals:
    usable, empty = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    series: set[str] = set()
    ends = []
    for chunk in chunks:
        keys, finite = _keys(chunk), np.isfinite(chunk["actual"].to_numpy())
        usable.append(keys[finite])
        empty.append(keys[~finite])
        series.update(pc.unique(chunk["series"]).drop_null().to_pylist())
        ends.append(pd.Timestamp(pc.max(chunk["period"]).as_py()))
    usable_keys, empty_keys = (np.sort(np.concatenate(keys)) for keys in (usable, empty))
    return Actuals(usable_keys, empty_keys, series, max(ends, default=None))


def match_bands(chunks: Iterable[pa.Table], actuals: Actuals) -> Matches | None:
    """None if there are no bands."""
    random = np.random.default_rng(0)
    counts, sample = None, None
    for chunk in chunks:
        keys = _keys(chunk)
        rows = chunk.select(["agent", "series", "period", "target_pct"]).to_pandas()
        rows = rows.fillna({"agent": "", "series": ""}).assign(
            key=keys, matched=_among(keys, actuals.usable), draw=random.random(len(keys))
        )
        counted = rows.groupby("agent")["matched"].agg(bands="size", matched="sum")
        counts = pd.concat([counts, counted]).groupby("agent").sum()
        sample = pd.concat([sample, rows]).sort_values("draw").groupby("agent").head(_SAMPLE_PER_AGENT)
    return None if counts is None else Matches(counts, sample)


def likely_causes(sample: pd.DataFrame, actuals: Actuals, timezone: str) -> list[str]:
    """Why so many of these bands find no actual, each with its fix."""
    if actuals.last_period is None:
        return ["The month has no demand at all. Load it, or correct warehouse.demand_query."]
    unmatched = sample[~sample["matched"]].sort_values(["period", "series"])
    unknown = ~unmatched["series"].isin(actuals.series)
    empty = _among(unmatched["key"].to_numpy(), actuals.empty)
    causes = []
    if unknown.mean() >= _NOTABLE_SHARE:
        causes.append(_spelling(sorted(set(unmatched["series"][unknown])), actuals.series))
    if empty.mean() >= _NOTABLE_SHARE:
        causes.append("Their demand rows are there, but actual is empty or not finite. Fill it in.")
    if offset := _offset(sample["key"].to_numpy(), actuals.usable):
        hours = abs(offset) / timedelta(hours=1)
        causes.append(
            f"Actuals are stamped {f'{hours:g} h' if hours >= 0.25 else abs(offset)} "
            f"{'after' if offset > timedelta(0) else 'before'} the bands. Check that times without an offset "
            f"are in {timezone} (the timezone setting), and that both sides stamp a period with its start."
        )
    elif (unmatched["period"] > actuals.last_period).mean() >= _NOTABLE_SHARE:
        end = actuals.last_period.tz_convert(timezone)
        causes.append(
            f"Demand ends at {end:%Y-%m-%d %H:%M}, before the bands do. Load the rest, or wait for it."
        )
    if not causes:
        first = unmatched.iloc[0]
        causes.append(
            f"Demand has gaps, or a longer step than the bands: {first['series']!r} has none for "
            f"{first['period'].tz_convert(timezone)}. Give it one row for each series and period."
        )
    return causes


def _keys(chunk: pa.Table) -> Keys:
    return text_hashes(chunk["series"]).view(np.int64) + instants(chunk["period"])


def _among(keys: Keys, ordered: Keys) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys


def _offset(keys: Keys, usable: Keys) -> timedelta | None:
    """The shift in time that would give many more of these bands an actual, if there is one."""
    if not len(usable):
        return None
    found = _among(keys, usable)
    missed = keys[~found]
    places = np.searchsorted(usable, missed)
    # The distance to each band's nearest actual, of the two on either side.
    gaps = np.stack([usable.take(places - step, mode="clip") - missed for step in (0, 1)])
    nearest = np.take_along_axis(gaps, np.abs(gaps).argmin(axis=0)[None], axis=0)[0]
    shifts, counts = np.unique(nearest[np.abs(nearest) <= _LONGEST_OFFSET], return_counts=True)
    if not len(shifts):
        return None
    shift = shifts[counts.argmax()]
    # Half, because a change of the clocks splits a month between two offsets.
    gained = _among(keys + shift, usable).sum() - found.sum()
    return timedelta(microseconds=int(shift)) if gained >= len(missed) / 2 else None


def _spelling(unknown: list[str], known: set[str]) -> str:
    by_plain_name = {_plain(name): name for name in sorted(known)}
    for name in unknown[:10]:
        if close := get_close_matches(_plain(name), by_plain_name, n=1, cutoff=0.7):
            return (
                f"Series may be spelled differently: bands have {name!r} and demand has "
                f"{by_plain_name[close[0]]!r}. Names must match exactly; rename one side."
            )
    return (
        f"Demand has no series {unknown[0]!r}; it has {', '.join(map(repr, sorted(known)[:3])) or 'no names'}"
        f"{' and more' if len(known) > 3 else ''}. Add its demand, or rename one side."
    )


def _plain(name: str) -> str:
    """A name without letter case, punctuation and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]+", "", name.casefold()))
