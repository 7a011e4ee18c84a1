"""How long each live page takes for a large fleet with two years of results.

    python -m tests.benchmarks.page_speed [--agents 1000] [--series 100000] [--months 24] [--keep FOLDER]

Each series has one agent's daily 90% band, a price, and one of 50 teams. A tenth of the agents are
overconfident, and have an alert in every month.
"""

import argparse
import gc
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from pipelines.common.links import ALERTS_PATH, page_path, series_path, team_path
from pipelines.common.months import add_months
from pipelines.pages.server import prepare_pages
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from pipelines.store.parquet import to_parquet
from pipelines.store.revisions import REVISIONS
from scoring.api import score_months
from scoring.schema.labels import Labels
from tests.support.pages import served

MONTH, TEAMS = "2026-01", 50
_STORED = sa.table("revision_tables", *map(sa.column, ["month", "revision", "name", "parquet"]))


def fleet_tables(agents, series, settings):
    random, days = np.random.default_rng(0), pd.date_range(MONTH, periods=31, tz="UTC")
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
    sources = {"forecast_bands": bands, "realised_demand": demand}
    return score_months(sources, "UTC", settings.scoring, Labels(settings.series))


def fill(monitor, tables, months):
    """Earlier months are copies of the last, written directly: publishing each would take minutes."""
    store, earlier = monitor.store, [add_months(MONTH, -back) for back in range(1, months)]
    store.publish(MONTH, tables, MONTH, monitor.settings.scoring)
    monitor.alerting.record_month(MONTH, notify=True)
    alerts = monitor.ledger.open_alerts()
    with store.database.transaction() as connection:
        [revision] = connection.execute(REVISIONS.select()).mappings()
        connection.execute(REVISIONS.insert(), [{**revision, "month": month} for month in earlier])
        for name in store.table_names(MONTH) - {"errors"}:
            rows = store.read(name, [MONTH], scope=None)
            for month in earlier:
                copy = rows.assign(month=month)
                if name == "hits":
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
            fill(monitor, fleet_tables(options.agents, options.series, monitor.settings), options.months)
        paths = [page_path(MONTH), page_path(MONTH, "agent-0"), series_path("team-0/service-1")]
        paths += [team_path("team", "team-0"), "team", "series", "series?table=series&sort=cost&filter=e-7"]
        paths += ["search?q=service-77", ALERTS_PATH, "range", "metrics"]
        # Nothing is prepared of an earlier month.
        paths += [page_path(add_months(MONTH, -1))] * 2
        with served(monitor.settings, site=(site := monitor.site())) as client:
            print(f"{'Preparing, as the server does after a change':<46}{_timed(prepare_pages, site)}")
            for path in paths:
                print(f"{path:<46}{_timed(lambda at: client.get(at).raise_for_status(), path)}", flush=True)


def _timed(work, argument):
    started, cpu_started = time.perf_counter(), time.process_time()
    work(argument)
    return f"{time.perf_counter() - started:10.2f} s ({time.process_time() - cpu_started:.2f} s of CPU)"


if __name__ == "__main__":
    main()
