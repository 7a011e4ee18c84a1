"""How long each live page takes for a large fleet with two years of results.

    python -m tests.benchmarks.page_speed [--agents 1000] [--series 100000] [--months 24] [--keep FOLDER]

Each series has one agent's daily 90% band, a price, and one of 50 teams. A tenth of the agents are
overconfident, and have an alert in every month. Every series has an outlook, and the next month is watched.
"""

import argparse
import gc
import tempfile
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from pipelines.common.links import ALERTS_PATH, page_path, range_path, series_path, team_path
from pipelines.common.months import add_months
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import horizon_of, work_out
from pipelines.runs.watch import watch
from pipelines.settings.model import Settings
from pipelines.store.outlook import save_outlook
from pipelines.store.parquet import to_parquet
from pipelines.store.revisions import REVISIONS
from scoring.api import score_months
from scoring.outlook.days import summarise_days
from scoring.schema.conversion import source_table
from scoring.schema.labels import Labels
from scoring.schema.scope import Scope
from scoring.schema.sources import BANDS, DEMAND
from tests.outlook.made_up import AS_OF, made_up
from tests.support.pages import served

MONTH, NEXT, TEAMS = "2026-01", "2026-02", 50
PATHS = [
    *(page_path(month, agent) for month in (MONTH, "2025-06", NEXT) for agent in (None, "agent-0")),
    page_path(MONTH, scope=Scope(None, "team", "team-0")),
    *(series_path(name) for name in ("team-0/service-1", "team-1/service-101", None)),
    "series?table=series&sort=cost&filter=e-7",
    *(team_path("team", name) for name in ("team-0", None)),
    "search?q=service-77",
    "outlook",
    "outlook?table=outlook&sort=needed&filter=e-7",
    ALERTS_PATH,
    "metrics",
    "range",
    range_path("2025-02", MONTH),
]
_STORED = sa.table("revision_tables", *map(sa.column, ["month", "revision", "name", "parquet"]))


def fleet_rows(agents, series, month=MONTH):
    random, days = np.random.default_rng(0), pd.date_range(month, periods=31, tz="UTC")
    owner = np.arange(series) * agents // series
    names = pd.Categorical([f"team-{agent % TEAMS}/service-{n}" for n, agent in enumerate(owner)])
    rows = pd.DataFrame({"series": names.repeat(31), "period": days[np.tile(np.arange(31), series)]})
    half_width = np.where(owner % 10, 82, 45).repeat(31)
    bands = rows.assign(
        agent=pd.Categorical([f"agent-{n}" for n in owner]).repeat(31),
        target_pct=90,
        low=1000 - half_width,
        high=1000 + half_width,
    )
    demand = rows.assign(actual=random.normal(1000, 50, len(rows)))
    return {"forecast_bands": bands, "realised_demand": demand}


def add_outlook(monitor, names):
    """Every series has a copy of one made-up outlook."""
    horizon, (bands, demand) = horizon_of(monitor.settings, AS_OF.date()), made_up(["web"], days=400)
    rows = source_table(BANDS, bands, "UTC"), source_table(DEMAND, demand.assign(capacity=130.0), "UTC")
    tables = work_out(
        monitor.settings, [summarise_days(*rows, horizon, "UTC", monitor.settings.scoring)], horizon
    )
    copies = {name: one.take([0] * len(names)).assign(series=names) for name, one in tables.items()}
    save_outlook(monitor.store, copies, [], {})


def add_watch(monitor, agents):
    """The watch keeps nothing by series, so one for each agent will do."""
    load_frames(monitor.settings, fleet_rows(agents, agents, NEXT))
    watch(monitor, date.fromisoformat(f"{NEXT}-20"))


def fill(monitor, tables, months):
    """Earlier months are copies of the last, written directly: publishing each would take minutes."""
    store, earlier = monitor.store, [add_months(MONTH, -back) for back in range(1, months)]
    store.publish(MONTH, tables, MONTH, monitor.settings.scoring)
    monitor.alerting.record_month(MONTH, notify=True)
    alerts = monitor.ledger.open_alerts()
    with store.database.transaction() as connection:
        [revision] = connection.execute(REVISIONS.select()).mappings()
        connection.execute(REVISIONS.insert(), [{**revision, "month": month} for month in earlier])
        for name in store.table_names(MONTH):
            rows = store.read(name, [MONTH], scope=None)
            for month in earlier:
                copy = rows.assign(month=month)
                if "period" in copy:
                    copy["period"] += pd.Timestamp(month) - pd.Timestamp(MONTH)
                stored = {"month": month, "revision": 1, "name": name, "parquet": to_parquet(name, copy)}
                connection.execute(_STORED.insert(), stored)
    for month in earlier:
        over = {"month": month, "first_month": month, "state": "resolved", "closed_at": alerts[0].raised_at}
        monitor.ledger.save([replace(one, key=one.key.replace(MONTH, month), **over) for one in alerts])


def monitor_in(folder):
    teams = [{"name": f"team-{n}/*", "labels": {"team": f"team-{n}"}} for n in range(TEAMS)]
    prices = {"name": "*", "shortfall_cost": 3, "idle_cost": 1}
    settings = Settings(scoring={"group_by": ["team"]}, series=[*teams, prices])
    return Monitor(settings.with_stores_in(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--months", type=int, default=24)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the store for the next time.")
    options = parser.parse_args()
    # As the command does.
    gc.set_threshold(200_000)
    with tempfile.TemporaryDirectory() as folder:
        monitor = monitor_in(options.keep or Path(folder))
        if not monitor.store.exists():
            settings, sources = monitor.settings, fleet_rows(options.agents, options.series)
            fill(
                monitor,
                score_months(sources, "UTC", settings.scoring, Labels(settings.series)),
                options.months,
            )
            add_outlook(monitor, list(sources.pop("realised_demand")["series"].cat.categories))
            add_watch(monitor, options.agents)
        with served(monitor.settings) as client:
            for path in PATHS:
                print(f"{path:<52}{_timed(client, path)}", flush=True)


def _timed(client, path):
    started, cpu_started = time.perf_counter(), time.process_time()
    client.get(path).raise_for_status()
    return f"{time.perf_counter() - started:10.2f} s ({time.process_time() - cpu_started:.2f} s of CPU)"


if __name__ == "__main__":
    main()
