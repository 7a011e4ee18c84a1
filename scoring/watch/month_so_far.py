"""The month so far: the sequential test of each agent's levels in each scope, and how the month may end."""

from datetime import date

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows, group_totals, totals
from scoring.arrays.frames import Columns
from scoring.bands.tally.hits import POSITION_STEPS
from scoring.formulas.surge import find_surge
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform
from scoring.watch.sequential import NO_WARNING, Days, sequential_test

# How many months of `days` the test runs over, this one included.
MONTHS_WATCHED = 12
_TEST, _SUMS = [*SCOPE, *AGENT_LEVEL], ["periods", "under_provisioned", "over_provisioned", "position"]
# A level without bands this month is still watched for so long, as a weekly one may have no period yet.
_DAYS_REMEMBERED = 14
# An agent that has no such level is listed as stopped for so long.
_DAYS_MISSED = 92
# A break that begins this many days after another is a new one.
DAYS_BETWEEN_BREAKS = 7
_DAYS_COMPARED, _LEAST_SURGE_DAYS = 62, 3


@np.errstate(all="ignore")
def watch_tables(tables: Tables, as_of: date, rules: Rules) -> Tables:
    """`watch` and `watch_days`, from the `scorecards` of the month up to `as_of` and all months' `days`."""
    month, this_month = f"{as_of:%Y-%m}", slice(-as_of.day, None)
    calendar, tests, days = _watched_days(tables, as_of)
    dates = calendar.astype(str).astype(object)
    firsts = np.flatnonzero(calendar == calendar.astype("M8[M]")).tolist()
    target, tolerance = tests["target_pct"], tolerances(rules, tests["agent"])
    # An agent's false alarm rate is split among its leads and labels, then among their groups and levels.
    # So a label with a thousand groups does not slow the test of all series by more than one with two.
    agent, way = tests.group("agent"), tests.group("agent", "lead", "label")
    chances = totals(agent.take(way.values))[agent.codes] * group_totals(way)
    evidence, began = sequential_test(days, firsts, target, tests["below_pct"], tolerance, chances)
    began[:, -1] = since = _newest_breaks(days, began[:, -1])
    is_warning, reached = (since != NO_WARNING) & ~tests["stopped"], evidence[:, this_month] == 1
    periods, above, below, _ = (sums[:, this_month].sum(axis=1) for sums in days)
    covered, projected = periods - above - below, _project_month(days, since, as_of)
    statuses = {"stopped": tests["stopped"], "warning": is_warning, "no_data": periods == 0}
    watch = tests.assign(
        as_of=as_of.isoformat(),
        provisional=True,
        periods=periods,
        covered=covered,
        coverage_pct=np.where(periods > 0, whole_coverage_pct(periods, covered), np.nan),
        under_provisioned=above,
        over_provisioned=below,
        status=np.select(list(statuses.values()), list(statuses), "no_warning"),
        evidence_pct=np.floor(100 * evidence[:, -1]),
        warned_on=np.where(reached.any(axis=1), dates[this_month][reached.argmax(axis=1)], np.nan),
        since=np.where(since != NO_WARNING, dates[since], np.nan),
        projected_pct=np.where(is_warning, whole_coverage_pct(*projected), np.nan),
        projected_verdict=np.where(is_warning, verdicts(*projected, target, tolerance), np.array(None)),
    )
    # The days of this month and the one before, and any earlier ones of a break that is still going on.
    first = np.minimum(np.where(since == NO_WARNING, len(dates), since), firsts[-2:][0])
    at = np.nonzero((np.arange(len(dates)) >= first[:, None]) & (days.periods > 0))
    by_day = tests.take(at[0]).assign(day=dates[at[1]], warning=began[at] != NO_WARNING)
    by_day |= {name: sums[at] for name, sums in zip(_SUMS, days, strict=True)}
    found = {"watch": watch, "watch_days": by_day}
    return {name: conform(name, table.assign(month=month)) for name, table in found.items()}


def _watched_days(tables: Tables, as_of: date) -> tuple[np.ndarray, Columns, Days]:
    """The calendar; the levels to test, with their `worst_series` and whether they `stopped`; their days."""
    cards, sums = (conform(name, tables.get(name)) for name in ("scorecards", "days"))
    codes, months = pd.factorize(sums["month"])
    firsts = np.array([*months, as_of.replace(day=1)], "M8[D]")
    calendar = np.arange(firsts.min(), np.datetime64(as_of) + 1)
    column = (firsts - firsts.min()).astype(int)[codes] + sums["day"].to_numpy(int) - 1
    test = code_rows(pd.concat([sums[_TEST], cards[_TEST]]), _TEST)
    tests, matrices = Columns.of(test.values), np.zeros((4, len(test.values), len(calendar)))
    of_sums, of_cards = np.split(test.codes, [len(sums)])
    for place, name in enumerate(_SUMS):
        matrices[place, of_sums, column] = sums[name].to_numpy(float)
    matrices[3] /= POSITION_STEPS
    tests["worst_series"] = np.full(tests.size, None)
    tests["worst_series"][of_cards] = cards["worst_series"]
    is_watched = np.isin(np.arange(tests.size), of_cards) | matrices[0, :, -_DAYS_REMEMBERED:].any(axis=1)
    is_watched &= ~np.isnan(tests["target_pct"])
    stopped = group_totals(tests.group("agent"), is_watched) == 0
    is_watched |= stopped & matrices[0, :, -_DAYS_MISSED:].any(axis=1)
    return calendar, tests.assign(stopped=stopped).take(is_watched), Days(*matrices[:, is_watched])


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


def _project_month(days: Days, since: Ints, as_of: date) -> tuple[Floats, Floats]:
    """The month's periods and covered periods, if the rest of it goes as the days from `since` did."""
    sums = np.array([days.periods, days.periods - days.above - days.below])
    columns = np.arange(sums.shape[2])
    # The last days may have no actuals yet. They are still to come, like the rest of the month.
    scored_until, month_start = (columns * (days.periods > 0)).max(axis=1) + 1, len(columns) - as_of.day
    days_left = month_start + pd.Timestamp(as_of).days_in_month - np.maximum(scored_until, month_start)
    stretch = days_left / np.maximum(scored_until - since, 1)
    during = sums.sum(axis=2, where=columns >= since[:, None])
    return tuple(np.rint(sums[..., month_start:].sum(axis=2) + stretch * during))
