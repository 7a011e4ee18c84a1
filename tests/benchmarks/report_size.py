"""How long the report and the UI's metadata take for a fleet, and how large they are.

    python -m tests.benchmarks.report_size [--agents 200] [--series 10]

The month is hourly, with four levels. Half the agents are overconfident, and each has a year of verdicts.
"""

import argparse
import tempfile
import time
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd
from scipy.special import ndtri

from pipelines.common.months import month_range
from pipelines.orchestration.ui.metadata import scorecard_metadata, trend_metadata
from pipelines.pages.page import render_report
from pipelines.settings.model import Settings
from pipelines.store.reviews import stored_review
from pipelines.store.store import ResultsStore
from scoring.api import score_sources
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

MONTH = "2026-01"


def fleet_tables(agents, series, rules):
    random = np.random.default_rng(0)
    periods = pd.date_range(MONTH, periods=744, freq="h", tz="UTC")
    demand = pd.DataFrame({"series": [f"service-{n}" for n in range(series)]}, dtype="category").merge(
        pd.DataFrame({"period": periods}), how="cross"
    )
    expected = 1000 + 300 * np.sin(np.arange(len(demand)) * np.pi / 12)
    levels = pd.DataFrame(
        {"agent": [f"agent-{n}" for n in range(agents)], "sd": random.uniform(25, 65, agents)}
    )
    levels = levels.astype({"agent": "category"}).merge(
        pd.DataFrame({"target_pct": [50.0, 80, 90, 95]}), how="cross"
    )
    bands = levels.merge(demand.assign(point=expected), how="cross")
    half_width = bands.pop("sd") * ndtri(0.5 + bands["target_pct"] / 200)
    bands = bands.assign(
        low=bands["point"] - half_width,
        high=bands["point"] + half_width,
        issued_at=bands["period"].dt.floor("D") - pd.Timedelta(days=28),
    )
    demand["actual"] = expected + random.normal(0, 50, len(demand))
    return score_sources({"forecast_bands": bands, "realised_demand": demand}, "UTC", rules)


def fill(store, tables):
    for month in month_range("2025-02", "2025-12"):
        verdicts = {"scorecards": tables["scorecards"].assign(month=month)}
        store.publish(month, {name: conform(name) for name in MONTH_TABLES} | verdicts, month, Rules())
    store.publish(MONTH, {name: tables[name] for name in MONTH_TABLES}, MONTH, Rules())


def serialised(metadata):
    return dg.serialize_value(dg.AssetMaterialization("scorecards", metadata=metadata))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--series", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = ResultsStore(Settings().with_stores_in(Path(folder)))
        fill(store, fleet_tables(options.agents, options.series, Rules()))
        jobs = {
            "scorecard metadata": lambda: serialised(
                scorecard_metadata(stored_review(store, MONTH, Settings(), [], for_charts=True))
            ),
            "trend metadata": lambda: serialised(
                trend_metadata(stored_review(store, MONTH, Settings(), [], for_charts=True))
            ),
            "report": lambda: render_report(stored_review(store, MONTH, Settings(), [], for_charts=True)),
        }
        for name, job in jobs.items():
            started, cpu_started = time.perf_counter(), time.process_time()
            size = len(job().encode())
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
            print(f"{name:<20}{seconds:6.2f} s ({cpu_seconds:.2f} s of CPU){size / 1e6:7.2f} MB")


if __name__ == "__main__":
    main()
