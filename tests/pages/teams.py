"""Two daily months of a fleet with teams, prices and a longer lead, and a few faults in the last."""

import pandas as pd

from tests.alerts.deployment import BEFORE, LAST, Deployment, begin_with, write_settings
from tests.review.fleet import bands, demand

DISKS = [f"disk-{number}" for number in range(4)]
# Two names that differ only in the middle, and one that a spreadsheet would run.
TWINS = [f"{'edge-requests-' * 4}{region}{'-per-second' * 4}" for region in ("eu", "us")]
WEB = [*(f"web-{number:02d}" for number in range(11)), *TWINS, "=1+1"]
RUNBOOK = "https://wiki.example.com/storage"
SETTINGS = {
    "scoring": {"leads": ["28d"], "group_by": ["team"]},
    "agents": [{"name": "near*", "owner": "Forecasting", "runbook": "https://wiki.example.com/agents"}],
    "series": [
        {"name": "disk-*", "labels": {"team": "storage"}, "owner": "Ada's crew", "runbook": RUNBOOK},
        {"name": "*", "labels": {"team": "web"}, "shortfall_cost": 3, "idle_cost": 1},
    ],
}


def month_of(month, is_faulty):
    """`near sighted` fails on the disks 28 days ahead, `drops` drops that lead, and `web-07` has a gap."""
    actuals = demand(month, [*DISKS, *WEB])

    def issued(days, agent, **options):
        rows = bands(actuals, agent, **options)
        return rows.assign(issued_at=rows["period"] - pd.Timedelta(days=days))

    parts = [issued(days, agent) for days in (1, 30) for agent in ("steady", "drops")][: 4 - is_faulty]
    parts += [issued(1, "near sighted"), issued(30, "near sighted", failing=DISKS if is_faulty else ())]
    parts[0]["high"] -= 1
    is_lost = is_faulty & (actuals["series"] == "web-07") & (actuals["period"].dt.day > 10)
    return {"forecast_bands": pd.concat(parts, ignore_index=True), "realised_demand": actuals[~is_lost]}


def fleet():
    deployment = write_settings(Deployment(**SETTINGS))

    def build():
        for month in (BEFORE, LAST):
            Deployment(**SETTINGS).score(month, **month_of(month, month == LAST))

    begin_with("teams", build)
    return deployment
