"""When bands and demand are stamped: each side's times per series, and the step between them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK


class Steps(NamedTuple):
    """The gaps between the times of some timelines. They are NaN for a timeline with one time."""

    least: Floats
    short: Floats  # a tenth are shorter: the step, however many times are missing
    usual: Floats  # the median: the step, however unevenly the times are stamped
    regular: Flags  # the last two agree, and on more than one gap unless that is a day or a week


class Timelines:
    """Entries of a series and a period. Timeline i is those from `edges[i]` up to the next edge, in order."""

    def __init__(self, series: Coded, period: Coded, edges: Ints) -> None:
        self.series, self.period, self.edges, self.lengths = series, period, edges, np.diff(edges)
        self.times: Ints = period.values[period.codes]

    @cached_property
    def mean_gaps(self) -> Floats:
        """Per timeline, or NaN for one with under two times. Unlike `steps`, it takes no sort."""
        spans = self.times[self.edges[1:] - 1] - self.times[self.edges[:-1]]
        return np.where(self.lengths > 1, spans, np.nan) / (self.lengths - 1)

    @cached_property
    def steps(self) -> Steps:
        several, found = self.lengths > 1, np.full((3, len(self.lengths)), np.nan)
        counts = self.lengths[several] - 1
        gaps = Segments(np.cumsum(counts) - counts, int(counts.sum()))
        last_entries = self.edges[1:][self.lengths > 0] - 1
        waits = np.delete(np.diff(self.times[: self.edges[-1]], append=0), last_entries)
        ordered = waits if (gaps.min(waits) == gaps.max(waits)).all() else gaps.sorted(waits)
        found[:, several] = ordered[gaps.starts + np.stack([0 * counts, counts // 10, (counts - 1) // 2])]
        least, short, usual = on_the_calendar(found)
        regular = (short == usual) & ((self.lengths > 2) | (usual == DAY) | (usual == WEEK))
        return Steps(least, short, usual, regular)


def on_the_calendar(gaps: Floats) -> Floats:
    """A day of 23 hours is a day, and 28 to 31 days are a month."""
    days, months = np.round(gaps / DAY) * DAY, np.round(gaps / MONTH) * MONTH
    gaps = np.where((days > 0) & (np.abs(gaps - days) <= HOUR), days, gaps)
    return np.where((months > 0) & (np.abs(gaps - months) < 3 * DAY), months, gaps)


class BandPeriods(Timelines):
    """The periods of some bands, with a timeline for each series and agent. Levels and issues share an entry.

    Attributes:
        sequences: Segments of rows that are of one `series` and `agent`. `of_sequence` is their timeline.
        of_row: Each band's entry. `timeline_of_row` is its timeline.
        timelines: The entries of each timeline.
        agent: Per timeline, as are the codes `timeline_series` and `first_periods`.
        names: The `agent` and `series` of each `timeline`, with its number.
    """

    def __init__(self, sequences: Segments, series: Coded, agent: Coded, period: Coded) -> None:
        self.of_sequence, pairs = codes.compact(codes.combine(series, agent))
        self.sequences, self.timeline_of_row = sequences, sequences.repeat(self.of_sequence.astype(np.int32))
        entry = codes.compact(codes.combine(Key(self.timeline_of_row, len(pairs)), period))
        of_entries, periods = np.divmod(entry.values, max(len(period.values), 1))
        self.of_row, self.timelines = entry.codes.astype(np.int32), Segments.of(of_entries)
        self.timeline_series, agents = np.divmod(pairs, len(agent.values))
        self.agent, self.first_periods = Coded(agents, agent.values), periods[self.timelines.starts]
        names = {"agent": agent.values[agents], "series": series.values[self.timeline_series]}
        self.names = pd.DataFrame({"timeline": np.arange(len(pairs)), **names})
        series = Coded(self.timelines.repeat(self.timeline_series), series.values)
        edges = np.append(self.timelines.starts, len(periods))
        super().__init__(series, Coded(periods, period.values), edges)

    def of_rows(self, of_timelines: Flags) -> Flags:
        return self.sequences.repeat(of_timelines[self.of_sequence])

    def select(self, chosen: Flags) -> tuple["BandPeriods", Ints]:
        """The chosen timelines by themselves, and the place here of each of their entries."""
        entries, some = self.timelines.take(np.flatnonzero(chosen))
        series = Coded(self.timeline_series[chosen], self.series.values)
        return BandPeriods(some, series, self.agent.take(chosen), self.period.take(entries)), entries


class Demand(Timelines):
    """The newest rows of `realised_demand`, with a timeline for each of the bands' `series`.

    `times` and the `rows` from `newest_actuals` end with one more entry, so that place −1 finds no row.
    """

    def __init__(self, rows: pa.Table, series: Coded) -> None:
        named, timed = codes.code_text(rows["series"]), codes.code_column(rows["period"])
        name, self._width = series.values.get_indexer(named.values)[named.codes], len(timed.values) + 1
        key, recorded = name * self._width + timed.codes, codes.instants(rows["recorded_at"])
        columns = key, recorded, codes.numbers(rows["actual"]), codes.numbers(rows["capacity"])
        newest = newest_actuals(*(columns if (name > 0).all() else (each[name > 0] for each in columns)))
        self._keys = newest.pop("key")
        names, times = np.divmod(self._keys, self._width)
        edges = np.searchsorted(names, np.arange(len(series.values) + 1))
        super().__init__(Coded(names, series.values), Coded(times, timed.values), edges)
        no_row = {"actual": np.nan, "disputed": False, "at_capacity": False}
        self.rows = Columns({name: np.append(newest[name], value) for name, value in no_row.items()})
        self.times = np.append(self.times, 0)

    def first_from(self, series: Ints, time: Coded) -> Ints:
        """The place of each series' first row at or after the time, or else of the next series' first."""
        ranks = np.searchsorted(self.period.values, time.values)
        return np.searchsorted(self._keys, series * self._width + ranks[time.codes])

    def at(self, series: Ints, time: Coded) -> Ints:
        """The place of each series' row at that very time, or −1."""
        place = self.first_from(series, time)
        found = (place < self.edges[series + 1]) & (self.times[place] == time.values[time.codes])
        return np.where(found, place, -1)

    def step_for(self, bands: BandPeriods) -> Floats:
        """The usual step of each timeline's series."""
        return self.steps.usual[bands.timeline_series]

    @cached_property
    def last_times(self) -> Ints:
        """When each series last has an actual, or 0 if it never has."""
        usable = np.append(-1, np.flatnonzero(~np.isnan(self.rows["actual"])))
        last = usable[np.searchsorted(usable, self.edges[1:]) - 1]
        return np.where(last >= self.edges[:-1], self.times[last], 0)


def newest_actuals(key: Ints, recorded: Ints, actual: Floats, capacity: Floats | None = None) -> Columns:
    """The `actual` that stands for each `key`, in sorted order: the one recorded last.

    It is NaN if it is not finite, or if it is `disputed` by another as new. `at_capacity` says that it is
    at or above the capacity recorded with it.
    """
    order = codes.in_key_order(Key(key, int(key.max(initial=0)) + 1), np.arange(len(key)))
    same_key, current = Segments.of(key[order]), actual[order]
    current[~np.isfinite(current)] = np.nan
    least = most = current
    if len(same_key) < len(key):
        current[recorded[order] < same_key.repeat(same_key.max(recorded[order]))] = np.nan
        least, most = np.fmin.reduceat(current, same_key.starts), np.fmax.reduceat(current, same_key.starts)
    has_capacity = capacity is not None and not np.isnan(capacity).all()
    at_capacity = has_capacity and same_key.max(current >= np.asarray(capacity)[order])
    found = Columns(key=key[order[same_key.starts]], actual=np.where(least == most, most, np.nan))
    return found.assign(disputed=least < most, at_capacity=at_capacity)
