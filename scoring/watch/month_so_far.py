"""The month so far: the sequential test of each agent's levels in each scope, and how the month may end."""

from datetime import date

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows
from scoring.bands.tally.hits import POSITION_STEPS
from scoring.formulas.surge import find_surge
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform
from scoring.watch.sequential import NO_WARNING, Course, Days, sequential_test

# How many months of `days` the test runs over, this one included.
MONTHS_WATCHED = 12
_TEST = [*SCOPE, *AGENT_LEVEL]
# A level without bands this month is still watched for so long, as a weekly one may have no period yet.
_DAYS_REMEMBERED = 14
# An agent that has no such level is listed as stopped for so long.
_DAYS_MISSED = 92
# A break that begins this many days after another is a new one.
DAYS_BETWEEN_BREAKS = 7
_DAYS_COMPARED, _LEAST_SURGE_DAYS = 62, 3


@np.errstate(all="ignore")
def watch_tables(tables: Tables, as_of: date, rules: Rules) -> Tables:
    """`watch` and `watch_days`.

    Args:
        tables: The `scorecards` of the month up to `as_of`, and the `days` of it and of earlier months.
        as_of: The last day.
        rules: They say by how much each agent's coverage may fall short.
    """
    month = f"{as_of:%Y-%m}"
    cards, sums = (
        conform(name, tables.get(name)).dropna(subset="target_pct") for name in ("scorecards", "days")
    )
    calendar = pd.date_range(min([month, *sums["month"].unique()]), as_of)
    month_starts = np.flatnonzero(calendar.day == 1)
    coded = code_rows(pd.concat([sums[_TEST], cards[_TEST]], ignore_index=True), _TEST)
    days = _as_matrices(sums, coded.codes[: len(sums)], len(coded.values), calendar)
    has_bands = np.isin(np.arange(len(coded.values)), coded.codes[len(sums) :])
    is_watched = has_bands | days.periods[:, -_DAYS_REMEMBERED:].any(axis=1)
    has_stopped = ~coded.values["agent"].isin(coded.values["agent"][is_watched]).to_numpy()
    is_watched |= has_stopped & days.periods[:, -_DAYS_MISSED:].any(axis=1)
    tests = coded.values[is_watched].reset_index(drop=True)
    days = Days(*(matrix[is_watched] for matrix in vars(days).values()))

    target, below = tests["target_pct"].to_numpy(), tests["below_pct"].to_numpy()
    tolerance_pct = tolerances(rules, tests["agent"])
    course = sequential_test(days, month_starts.tolist(), target, below, tolerance_pct, _chances(tests))
    course.since[:, -1] = _newest_breaks(days, course.since[:, -1])
    watch = tests.merge(cards[[*_TEST, "worst_series"]], "left", _TEST).assign(
        as_of=as_of.isoformat(), provisional=True, **_so_far(days, course, calendar)
    )
    watch["status"] = watch["status"].mask(has_stopped[is_watched], "stopped")
    is_warning = (course.since[:, -1] != NO_WARNING) & ~has_stopped[is_watched]
    periods, covered = _projected(days, course.since[:, -1], calendar)
    watch["projected_pct"] = np.where(is_warning, whole_coverage_pct(periods, covered), np.nan)
    watch["projected_verdict"] = pd.Series(verdicts(periods, covered, target, tolerance_pct)).where(
        is_warning
    )
    found = {"watch": watch, "watch_days": _by_day(tests, days, course, calendar, month_starts[-2:][0])}
    return {name: conform(name, frame.assign(month=month)) for name, frame in found.items()}


def _as_matrices(sums: pd.DataFrame, test: Ints, tests: int, calendar: pd.DatetimeIndex) -> Days:
    codes, months = pd.factorize(sums["month"])
    column = calendar.get_indexer(pd.to_datetime(months))[codes] + sums["day"].to_numpy(int) - 1
    counts = sums[["periods", "under_provisioned", "over_provisioned", "position"]].to_numpy(float)
    matrices = np.zeros((4, tests, len(calendar)))
    matrices[:, test, column] = (counts / [1, 1, 1, POSITION_STEPS]).T
    return Days(*matrices)


def _chances(tests: pd.DataFrame) -> Floats:
    """An agent's false alarm rate is split among its leads and labels, then among their groups and levels.

    So a label with a thousand groups does not slow the test of all series by more than one with two.
    """
    way = tests.groupby(["agent", "lead", "label"], dropna=False).ngroup()
    return (way.groupby(tests["agent"]).transform("nunique") * way.map(way.value_counts())).to_numpy(float)


def _newest_breaks(days: Days, since: Ints) -> Ints:
    """A warning that stands cannot rise, so a new break behind it is found as a surge that is going on."""
    newest = since.copy()
    for test in np.flatnonzero(since != NO_WARNING):
        scored = (since[test] + np.flatnonzero(days.periods[test, since[test] :]))[-_DAYS_COMPARED:]
        run = find_surge((days.above[test, scored] + days.below[test, scored]) / days.periods[test, scored])
        is_going_on = run and len(run) >= _LEAST_SURGE_DAYS and len(scored) - run.stop < DAYS_BETWEEN_BREAKS
        if run and is_going_on and scored[run.start] - since[test] >= DAYS_BETWEEN_BREAKS:
            newest[test] = scored[run.start]
    return newest


def _so_far(days: Days, course: Course, calendar: pd.DatetimeIndex) -> dict[str, object]:
    month = slice(-calendar[-1].day, None)
    dates = np.array([*calendar.strftime("%Y-%m-%d"), None])
    periods, above, below = (sums[:, month].sum(axis=1) for sums in (days.periods, days.above, days.below))
    over, since = course.evidence[:, month] == 1, course.since[:, -1]
    return {
        "periods": periods,
        "covered": periods - above - below,
        "coverage_pct": np.where(periods > 0, whole_coverage_pct(periods, periods - above - below), np.nan),
        "under_provisioned": above,
        "over_provisioned": below,
        "status": np.select([since != NO_WARNING, periods == 0], ["warning", "no_data"], "no_warning"),
        "evidence_pct": np.floor(100 * course.evidence[:, -1]),
        "warned_on": np.where(over.any(axis=1), dates[:-1][month][over.argmax(axis=1)], dates[-1:]),
        "since": dates[since],
    }


def _projected(days: Days, since: Ints, calendar: pd.DatetimeIndex) -> tuple[Floats, Floats]:
    """The month's periods and covered periods, if the rest of it goes as the days from `since` did."""
    covered, columns = days.periods - days.above - days.below, np.arange(len(calendar))
    during = columns >= since[:, None]
    # The last days may have no actuals yet. They are still to come, like the rest of the month.
    last_scored = (columns * (days.periods > 0)).max(axis=1)
    month_start = len(calendar) - calendar[-1].day
    days_left = month_start + calendar[-1].days_in_month - np.maximum(last_scored + 1, month_start)
    stretch = days_left / np.maximum(last_scored + 1 - since, 1)
    periods, hits = (
        np.rint(sums[:, month_start:].sum(axis=1) + stretch * sums.sum(axis=1, where=during))
        for sums in (days.periods, covered)
    )
    return periods, hits


def _by_day(
    tests: pd.DataFrame, days: Days, course: Course, calendar: pd.DatetimeIndex, first: int
) -> pd.DataFrame:
    """The days from the column `first` on, and any earlier ones of a break that is still going on."""
    since = course.since[:, -1:]
    wanted = np.arange(len(calendar)) >= np.where(since == NO_WARNING, first, np.minimum(since, first))
    at = np.nonzero(wanted & (days.periods > 0))
    return tests.take(at[0]).assign(
        day=calendar.strftime("%Y-%m-%d")[at[1]],
        periods=days.periods[at],
        under_provisioned=days.above[at],
        over_provisioned=days.below[at],
        warning=course.since[at] != NO_WARNING,
    )
