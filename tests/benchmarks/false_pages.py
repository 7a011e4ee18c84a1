"""A fleet of 100 simulated agents: `python -m tests.benchmarks.false_pages [honest|broken] [SHAPE...]`.

Every month is scored from its rows, judged, and taken through the alerts' rules to a pager. Errors are
Gaussian AR(1). An agent's series share half their variance, and so do its leads. To save time, five
fleets run side by side on five times the budget, and the tables that are only shown are left out.
"""

import sys
import time
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special

from pipelines.alerts.month_rules import MonthEvidence, Notify, month_changes
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.review.reading import review_month
from pipelines.settings.alerts import AlertSettings
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from scoring.api import monthly_rows
from scoring.bands.severity import probabilities_severity
from scoring.bands.tally.batch import tally_batch
from scoring.bands.trends import History
from scoring.month import month_tables
from scoring.schema.sources import SOURCES
from scoring.schema.tables import conform, stack
from tests.benchmarks.evidence import errors

FLEETS, YEARS = 5, 20
AGENTS = 100 * FLEETS
# The first months have too few before them, and are not counted.
WARM_UP = 2
PAGER = {"name": "pager", "kind": "webhook", "url": "http://127.0.0.1/never-used", "min_severity": "critical"}


class Shape(NamedTuple):
    step: str
    series: int
    autocorrelation: float
    scoped: bool = False  # two leads and two teams
    probabilities: bool = False


SHAPES = {
    "daily": Shape("D", 1, 0),
    "daily-0.6": Shape("D", 1, 0.6),
    "daily-many": Shape("D", 20, 0.6),
    "daily-scoped": Shape("D", 4, 0.6, scoped=True),
    "hourly": Shape("h", 1, 0),
    "hourly-0.95": Shape("h", 1, 0.95),
    "hourly-scoped": Shape("h", 2, 0.95, scoped=True),
    "events": Shape("D", 1, 0, probabilities=True),
    "events-0.6": Shape("D", 1, 0.6, probabilities=True),
    "events-many": Shape("D", 10, 0.6, probabilities=True),
}


def settings_of(shape):
    teams = [{"name": f"s{n}", "labels": {"team": "ab"[n % 2]}} for n in range(shape.series)]
    scopes = {"scoring": {"leads": ["7d"], "group_by": ["team"]}, "series": teams} if shape.scoped else {}
    return Settings.model_validate(
        {"channels": [PAGER], "alerts": {"false_pages_per_year": FLEETS}, **scopes}
    )


def simulate(shape, months, seed, true_pct=90):
    """Yield each month with its source rows. The errors run on from one month into the next."""
    random, leads = np.random.default_rng(seed), [1, 7][: 1 + shape.scoped]
    sizes = [(AGENTS, lead, series) for lead in (1, len(leads)) for series in (1, shape.series)]
    last = [random.normal(size=size) for size in sizes]
    for month in pd.period_range("2001-01", periods=months, freq="M"):
        periods = pd.date_range(month.start_time, month.end_time, freq=shape.step, tz="UTC")
        fading = shape.autocorrelation ** np.arange(len(periods) + 1)
        parts = [errors(random, (*size, len(fading)), shape.autocorrelation) for size in sizes]
        parts = [z + (end - z[..., 0])[..., None] * fading for z, end in zip(parts, last, strict=True)]
        last, error = [z[..., -1] for z in parts], sum(parts)[..., 1:].ravel() / 2
        names = [[f"a{n}" for n in range(AGENTS)], leads, [f"s{n}" for n in range(shape.series)], periods]
        names = [pd.CategoricalIndex(each) if isinstance(each[0], str) else each for each in names]
        rows = pd.MultiIndex.from_product(names, names=["agent", "lead", "series", "period"]).to_frame(False)
        rows["issued_at"] = rows["period"] - pd.to_timedelta(rows.pop("lead"), "D")
        if shape.probabilities:
            chance = special.expit(random.normal(-1, 1.2, len(rows)))
            days = np.tile(periods.strftime("-%Y-%m-%d"), len(rows) // len(periods))
            rows = rows.assign(
                event=rows["agent"].astype(str) + rows.pop("series").astype(str) + days, probability=chance
            )
            outcomes = rows[["event"]].assign(outcome=1.0 * (special.ndtr(error) < chance))
            yield str(month), {"forecast_probabilities": rows, "realised_outcomes": outcomes}
            continue
        demand = rows[["series", "period"]][: shape.series * len(periods)]
        demand = demand.assign(actual=random.uniform(100, 200, len(demand)))
        centre, half = np.resize(demand["actual"], len(rows)) + error, special.ndtri(0.5 + true_pct / 200)
        bands = rows.assign(target_pct=90, low=centre - half, high=centre + half)
        yield str(month), {"forecast_bands": bands, "realised_demand": demand}


# No page depends on these sums, so they are made to fail, and are left out.
@patch.multiple("scoring.bands.tally.batch", skill_sums=None, error_sketches=None, trace_rows=None)
def score_month(sources, settings):
    rules, leave_out = settings.scoring, lambda problem: None
    [(month, rows)] = monthly_rows(sources, "UTC", rules)
    bands, demand, *events = (rows[name] for name in SOURCES)
    tally = tally_batch(bands, demand, "UTC", rules, gather_labels(settings, None), leave_out)
    tables = month_tables(month, tally, *events, "UTC", rules, leave_out)
    return {name: conform(name, rows) if name == "hits" else rows for name, rows in tables.items()}


def scored_months(shape, months, seed, true_pct=90):
    """Yield each month with the tables of the last four, and the agents that are critical in it."""
    recent, settings = {}, settings_of(shape)
    for month, sources in simulate(shape, months, seed, true_pct):
        recent = dict([*list(recent.items())[-3:], (month, score_month(sources, settings))])
        names = recent[month].keys() - {"hits"}
        tables = {name: stack(name, [one[name] for one in recent.values()]) for name in names}
        history = History(
            tables["scorecards"], lambda name, of, at=recent: at[of].get(name, conform(name)), FLEETS
        )
        tables["trends"] = graded = history.trends([month])
        if shape.probabilities:
            stated, share = tables["probabilities"], FLEETS / 12 / AGENTS
            graded = stated.assign(severity=probabilities_severity(stated, month, share))
        yield (
            month,
            tables,
            set(graded["agent"][(graded["severity"] == "critical") & (graded["month"] == month)]),
        )


def count_false_pages(shape, seed=27):
    settings = settings_of(shape)
    known, pages = KnownAlerts("fleet", settings.channels), []
    for month, tables, critical in scored_months(shape, WARM_UP + 12 * YEARS // FLEETS, seed):
        # No other agent can reach the pager, so only these are reviewed, with their share of the budget.
        if agents := critical | {
            one.agent for one in known.alerts if (one.state, one.severity) == ("open", "critical")
        }:
            tables = {
                name: rows[rows["agent"].isin(agents) | rows["agent"].isna()] if "agent" in rows else rows
                for name, rows in tables.items()
            }
            theirs = settings.model_copy(
                update={"alerts": AlertSettings(false_pages_per_year=len(agents) / 100)}
            )
            review = review_month(month, tables, settings.scoring, theirs, known.alerts)
            run_stages(month_changes(MonthEvidence.of(review), known, Notify.ALL), known)
        pages.append(sum(delivery.action == "trigger" for delivery in known.deliveries))
    return pages[-1] - pages[WARM_UP - 1]


def share_caught(shape, true_pct, months, rounds=1):
    """The share of such agents that have been critical by each of their first months."""
    caught = np.zeros(months)
    for seed in range(rounds):
        so_far = set()
        for age, (*_, critical) in enumerate(scored_months(shape, months, seed, true_pct)):
            so_far |= critical
            caught[age] += len(so_far)
    return " / ".join(f"{count / rounds / AGENTS:.1%}" for count in caught)


def main(part="honest", *names):
    for name in names or SHAPES:
        shape, started = SHAPES[name], time.process_time()
        if part == "honest":
            result = f"{count_false_pages(shape) / YEARS:.2f} false pages a year"
        elif not shape.probabilities:
            cases = [(10, 1, 2), (50, 2, 2), (75, 3, 2)] if shape.step == "D" else [(10, 1, 1), (75, 2, 2)]
            result = "; ".join(f"true {case[0]}%: {share_caught(shape, *case)}" for case in cases)
        else:
            continue
        print(f"{name:14} {result}  ({time.process_time() - started:.0f} CPU seconds)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
