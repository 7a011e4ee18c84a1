"""When bands and demand are stamped: each side's times per series, and the step between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import (
    Coded,
    Flags,
    Floats,
    Ints,
    Key,
    code_column,
    code_text,
    combine,
    compact,
    in_key_order,
    instants,
    numbers,
)
from scoring.arrays.segments import Segments
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK


class Steps(NamedTuple):
    """The gaps between the times of some timelines. They are NaN for a timeline with one time.

    Attributes:
        least: The shortest gap.
        short: The gap that a tenth are shorter than: the step, however many times are missing.
        usual: The median gap: the step, however unevenly the times are stamped.
        regular: The last two agree, and on more than one gap unless that is a day or a week.
    """

    least: Floats
    short: Floats
    usual: Floats
    regular: Flags


def steps_between(times: Ints, starts: Ints, lengths: Ints) -> Steps:
    """The steps of timelines, of which the i-th is the `lengths[i]` rising `times` from `starts[i]`."""
    least, short, usual = np.full((3, len(starts)), np.nan)
    several = lengths > 1
    counts = lengths[several] - 1
    gaps = Segments(np.cumsum(counts) - counts, int(counts.sum()))
    rows = gaps.repeat(starts[several]) + gaps.positions()
    ordered = gaps.sorted(times[rows + 1] - times[rows])
    least[several] = _on_the_calendar(ordered[gaps.starts])
    short[several] = _on_the_calendar(ordered[gaps.starts + counts // 10])
    usual[several] = _on_the_calendar(ordered[gaps.starts + (counts - 1) // 2])
    return Steps(least, short, usual, (short == usual) & ((lengths > 2) | (usual == DAY) | (usual == WEEK)))


def _on_the_calendar(gaps: Floats) -> Floats:
    """A day of 23 hours is a day, and 28 to 31 days are a month."""
    days, months = np.round(gaps / DAY) * DAY, np.round(gaps / MONTH) * MONTH
    gaps = np.where((days > 0) & (np.abs(gaps - days) <= HOUR), days, gaps)
    return np.where((months > 0) & (np.abs(gaps - months) < 3 * DAY), months, gaps)


def _mean_gaps(time: Coded, starts: Ints, ends: Ints) -> Floats:
    """Of the rising times from each start up to its end. NaN where there are under two."""
    several, gaps = ends - starts > 1, np.full(len(starts), np.nan)
    first, last = starts[several], ends[several] - 1
    gaps[several] = (time.values[time.codes[last]] - time.values[time.codes[first]]) / (last - first)
    return gaps


@dataclass(frozen=True)
class BandPeriods:
    """The distinct series, agents and periods of some bands, sorted so. Levels and issues share an entry.

    A *timeline* is the periods of one agent for one series.

    Attributes:
        of_row: Each band's entry.
        timeline_of_row: Each band's timeline.
        timelines: The entries of each timeline.
        agent: Per timeline.
        series: Per entry, as is `period`.
    """

    of_row: Ints
    timeline_of_row: Ints
    timelines: Segments
    agent: Coded
    series: Coded
    period: Coded

    @classmethod
    def of(cls, series: Coded, agent: Coded, period: Coded) -> "BandPeriods":
        """From the three columns of the bands."""
        timeline = compact(combine(series, agent))
        entry = compact(combine(timeline, period))
        of_entries, periods = np.divmod(entry.values, max(len(period.values), 1))
        timelines = Segments.of(of_entries)
        names, agents = np.divmod(timeline.values, len(agent.values))
        return cls(
            entry.codes,
            timeline.codes,
            timelines,
            Coded(agents, agent.values),
            Coded(timelines.repeat(names), series.values),
            Coded(periods, period.values),
        )

    @cached_property
    def times(self) -> Ints:
        return self.period.values[self.period.codes]

    @cached_property
    def timeline_series(self) -> Ints:
        return self.series.codes[self.timelines.starts]

    @cached_property
    def mean_gaps(self) -> Floats:
        """Per timeline. Unlike `steps`, it takes no sort."""
        first = self.timelines.starts
        return _mean_gaps(self.period, first, first + self.timelines.lengths)

    @cached_property
    def names(self) -> pd.DataFrame:
        """The `agent` and `series` of each `timeline`, with its number."""
        agents, series = self.agent.values[self.agent.codes], self.series.values[self.timeline_series]
        return pd.DataFrame({"agent": agents, "series": series}).reset_index(names="timeline")

    def steps(self, wanted: Flags | bool = True) -> Steps:
        """Per timeline, and NaN for those not `wanted`."""
        if not np.any(wanted):
            return steps_between(self.period.values, self.timelines.starts, 0 * self.timelines.lengths)
        return steps_between(self.times, self.timelines.starts, self.timelines.lengths * wanted)


@dataclass(frozen=True)
class Demand:
    """The newest demand for each series and time, sorted so. Only series that have bands are in it.

    `actual`, `disputed` and `at_capacity` end with one more entry, for no row, so that place −1 finds that.

    Attributes:
        keys: Per row, its series' code × (the number of times + 1) + its time's code.
        edges: Series i has the rows from `edges[i]` up to `edges[i + 1]`.
        unforecast: The names of the other series.
    """

    keys: Ints
    series: Coded
    period: Coded
    edges: Ints
    actual: Floats
    disputed: Flags
    at_capacity: Flags
    unforecast: list[str]

    @classmethod
    def of(cls, rows: pa.Table, series: Coded) -> "Demand":
        """From the rows of `realised_demand`, with the codes of the bands' `series`."""
        named, timed = code_text(rows["series"]), code_column(rows["period"])
        recoded = series.values.get_indexer(named.values)
        codes, width = recoded[named.codes], len(timed.values) + 1
        wanted = codes > 0
        columns = instants(rows["recorded_at"]), numbers(rows["actual"]), numbers(rows["capacity"])
        newest = newest_actuals((codes * width + timed.codes)[wanted], *(each[wanted] for each in columns))
        keys = newest.index.to_numpy()
        names, times = np.divmod(keys, width)
        return cls(
            keys,
            Coded(names, series.values),
            Coded(times, timed.values),
            np.searchsorted(names, np.arange(len(series.values) + 1)),
            np.append(newest["actual"], np.nan),
            np.append(newest["disputed"], False),
            np.append(newest["at_capacity"], False),
            named.values[recoded < 0].tolist(),
        )

    @cached_property
    def times(self) -> Ints:
        """Per row, and 0 for no row."""
        return np.append(self.period.values[self.period.codes], 0)

    def first_from(self, series: Ints, time: Coded) -> Ints:
        """The place of each series' first row at or after the time, or else of the next series' first."""
        ranks = np.searchsorted(self.period.values, time.values)
        return np.searchsorted(self.keys, series * (len(self.period.values) + 1) + ranks[time.codes])

    def at(self, series: Ints, time: Coded) -> Ints:
        """The place of each series' row at that very time, or −1."""
        place = self.first_from(series, time)
        found = (place < self.edges[series + 1]) & (self.times[place] == time.values[time.codes])
        return np.where(found, place, -1)

    def steps(self, series: Ints, wanted: Flags | bool = True) -> Steps:
        """Of each of the series, and NaN where it is not `wanted`."""
        measured = np.zeros(len(self.edges) - 1, bool)
        measured[series[np.broadcast_to(wanted, series.shape)]] = True
        steps = steps_between(self.times, self.edges[:-1], np.diff(self.edges) * measured)
        return Steps(steps.least[series], steps.short[series], steps.usual[series], steps.regular[series])

    @cached_property
    def mean_gaps(self) -> Floats:
        """Per series. Unlike `steps`, it takes no sort."""
        return _mean_gaps(self.period, self.edges[:-1], self.edges[1:])

    def last_time(self, series: Ints) -> Ints:
        """When each series last has an actual, or 0 if it never has."""
        usable = np.append(-1, np.flatnonzero(~np.isnan(self.actual)))
        last = usable[np.searchsorted(usable, self.edges[1:]) - 1]
        return np.where(last >= self.edges[:-1], self.times[last], 0)[series]


def newest_actuals(key: Ints, recorded: Ints, actual: Floats, capacity: Floats | None = None) -> pd.DataFrame:
    """The actual that stands for each key: the one recorded last.

    Returns:
        A row per key, sorted. `actual` is NaN if it is not finite, or if it is `disputed` by another as
        new. `at_capacity` says that it is at or above the capacity recorded with it.
    """
    order = in_key_order(Key(key, int(key.max(initial=0)) + 1), np.arange(len(key)))
    same_key, current = Segments.of(key[order]), actual[order]
    current[~np.isfinite(current)] = np.nan
    least = most = current
    if len(same_key) < len(key):
        current[recorded[order] < same_key.repeat(same_key.max(recorded[order]))] = np.nan
        least, most = np.fmin.reduceat(current, same_key.starts), np.fmax.reduceat(current, same_key.starts)
    has_capacity = capacity is not None and not np.isnan(capacity).all()
    return pd.DataFrame(
        {
            "actual": np.where(least == most, most, np.nan),
            "disputed": least < most,
            "at_capacity": has_capacity and same_key.max(current >= np.asarray(capacity)[order]),
        },
        index=key[order[same_key.starts]],
        copy=False,
    )
