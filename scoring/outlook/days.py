"""What the outlook keeps of a month: for each day, demand's peak and the bands' tops as they were known."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.clocks import local_times
from scoring.pairing.reasons import NO_ACTUAL, SCORED
from scoring.schema.rules import Rules

HISTORY_DAYS, RECENT_DAYS = 365, 28
# Stands for the agent in the rows that tell of a series' demand alone.
NO_AGENT = ""
_A_SUNDAY = 3


@dataclass(frozen=True)
class Horizon:
    """The `days` after the day `as_of`, and the past windows of that length. Days are counted from 1970."""

    as_of: int
    days: int

    @classmethod
    def after(cls, as_of: date, days: int) -> "Horizon":
        return cls((as_of - date(1970, 1, 1)).days, days)

    @property
    def as_of_date(self) -> date:
        return date(1970, 1, 1) + timedelta(days=self.as_of)

    def known_until(self, timezone: str) -> datetime:
        """The end of the as-of day."""
        end = datetime.combine(self.as_of_date + timedelta(days=1), time(), ZoneInfo(timezone))
        return end.astimezone(UTC)

    @property
    def month(self) -> str:
        return f"{self.as_of_date:%Y-%m}"

    @property
    def stride(self) -> int:
        """The days from one past window to the next: whole weeks if it can be, and at most four overlap."""
        return min(self.days, 7 * -(-self.days // 28))

    @property
    def overlap(self) -> int:
        """How many windows a day can be in."""
        return -(-self.days // self.stride)

    def eve_before(self, days: Ints) -> Ints:
        """The eve of the last window to have begun by each day. The calendar fixes them, not `as_of`."""
        return days - 1 - (days - 1 - _A_SUNDAY) % self.stride

    @property
    def eves(self) -> Ints:
        """The day before each window that has ended, and last that before the horizon."""
        days = np.arange(self.as_of - HISTORY_DAYS, self.as_of - self.days + 1)
        return np.append(days[self.eve_before(days + 1) == days], self.as_of)

    @property
    def calendar(self) -> Ints:
        """Every day that bears on the outlook. The first window needs four weeks of demand before it."""
        return np.arange(self.as_of - HISTORY_DAYS - RECENT_DAYS, self.as_of + self.days + 1)

    @property
    def months(self) -> list[str]:
        return np.unique(self.calendar.astype("M8[D]").astype("M8[M]")).astype(str).tolist()


def summarise_days(
    bands: pa.Table, demand: pa.Table, horizon: Horizon, timezone: str, rules: Rules, hindsight: bool = False
) -> pa.Table:
    """Reduce whole series' rows for one month to a row per `series`, `agent` and `day`.

    Only what was known at the end of the as-of day is used. With `hindsight`, so are later corrections.

    Returns:
        A period belongs to the day on which it starts.
        `peak` is the day's highest actual, and `capped` is 1 if it is only a lower bound. `top_0` is the
        highest `high` as known on the eve of the last window to begin, `top_1` of the one before, and so on.
        Days after the as-of day have `low` and `high` instead. Each series with demand also has a row for
        `NO_AGENT`, with its newest `capacity`.
    """

    def before_the_end(rows: pa.Table, column: str) -> pa.Table:
        return rows.filter(pc.less(rows[column], horizon.known_until(timezone)).fill_null(True))

    bands, demand = before_the_end(bands, "issued_at"), before_the_end(demand, "period")
    demand = demand if hindsight else before_the_end(demand, "recorded_at")
    parts = [_newest_capacity(demand)]
    if len(bands):
        parts.append(_band_days(BandsWithActuals(bands, demand, timezone, rules), horizon))
    days = pa.concat_tables(parts, promote_options="permissive")
    return days.filter(pc.not_equal(days["series"], ""))


def _local_days(times: Ints, timezone: str) -> Ints:
    """A missing time comes after every day: a band without an issue time was never known to be ahead."""
    days = local_times(times, timezone).to_numpy("M8[D]").view(np.int64)
    return np.where(times == codes.NO_TIME, np.iinfo(np.int32).max, days).astype(np.int32)


def _newest_capacity(demand: pa.Table) -> pa.Table:
    series, capacity = codes.code_text(demand["series"]), codes.numbers(demand["capacity"])
    period, recorded = codes.instants(demand["period"]), codes.instants(demand["recorded_at"])
    rows, newest = np.flatnonzero(np.isfinite(capacity)), np.full(len(series.values), np.nan)
    # Of the values that are written to one place the last stays: the newest, and of those the least.
    rows = rows[np.lexsort((-capacity[rows], recorded[rows], period[rows]))]
    newest[series.codes[rows]] = capacity[rows]
    agent, day = pa.repeat(NO_AGENT, len(newest)), np.zeros(len(newest), np.int32)
    return pa.table({"series": series.values, "agent": agent, "day": day, "capacity": newest})


def _band_days(paired: BandsWithActuals, horizon: Horizon) -> pa.Table:
    rows, periods, (low, high, _) = paired.rows, paired.periods, paired.bounds
    reasons = rows.assign_reasons(paired.rules.model_copy(update={"allow_late": True, "forecasts": "all"}))
    used = np.flatnonzero(np.isin(reasons, (SCORED, NO_ACTUAL)))
    days, day_of_period = np.unique(_local_days(rows.start.values, paired.timezone), return_inverse=True)
    day_of_row = Coded(day_of_period[rows.start.codes[used]], days)
    cells = codes.group_by(timeline=Key(periods.timeline_of_row[used], len(periods.names)), day=day_of_row)
    day = days[day_of_row.codes]
    issued = _local_days(rows.issue.values, paired.timezone)[rows.issue.codes[used]]
    replaced = np.where(np.diff(rows.subject.numbers[used], append=-1) == 0, np.roll(issued, -1), np.inf)

    def by_day(values: Floats, chosen: Flags, pick: np.ufunc = np.fmax) -> Floats:
        return codes.extremes(pick, cells, np.where(chosen & np.isfinite(values[used]), values[used], np.nan))

    def is_newest_on(eve: Ints | int) -> Flags:
        return (issued <= eve) & (eve < replaced) & (eve < day)

    is_past, is_ahead = day <= horizon.as_of, is_newest_on(horizon.as_of)
    figures = {
        "peak": by_day(rows.actual, is_past),
        "capped": by_day(np.where(paired.at_capacity, 1, np.nan), is_past),
        "low": by_day(low, is_ahead, np.fmin),
        "high": by_day(high, is_ahead),
    }
    for back in range(horizon.overlap):
        eve = horizon.eve_before(day) - back * horizon.stride
        figures[f"top_{back}"] = by_day(high, is_past & is_newest_on(eve))
    names = {name: periods.names[name].array.take(cells.values["timeline"]) for name in ("series", "agent")}
    return pa.table(names | {"day": cells.values["day"]} | figures)
