"""How long each live page takes for a fleet with years of results.

    python -m tests.benchmarks.page_speed [--agents 1000] [--months 36] [--series 2] [--leads 7d 28d]

Every month is hourly, with four levels, and half the agents are overconfident and have an open alert.
"""

import argparse
import gc
import tempfile
import time
from pathlib import Path

from pipelines.common.links import ALERTS_PATH, page_path
from pipelines.common.months import add_months, month_range
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import send_alerts
from pipelines.settings.model import Settings
from pipelines.store.derived import DerivedStep
from pipelines.store.revisions import REVISIONS, Revisions
from tests.benchmarks.report_size import MONTH, fleet_tables
from tests.support.pages import served


def fill(monitor, tables, months):
    """Earlier months are copies of the last, written directly: publishing each would take minutes."""
    store, rules = monitor.store, monitor.settings.scoring
    tables = {name: frame for name, frame in tables.items() if not name.endswith("trends")}
    store.publish(MONTH, tables, MONTH, rules)
    with store.database.transaction() as connection:
        [revision] = connection.execute(REVISIONS.select()).mappings()
        for month in month_range(add_months(MONTH, 1 - months), add_months(MONTH, -1)):
            connection.execute(REVISIONS.insert().values({**revision, "month": month}))
            # No page reads an earlier month's largest tables.
            kept = [name for name in tables if not name.endswith(("traces", "hits", "metrics"))]
            Revisions(connection).write(month, {name: tables[name].assign(month=month) for name in kept})
    with store.database.transaction() as connection:
        DerivedStep(Revisions(connection), monitor.settings, print).after_migration()
    send_alerts(monitor, MONTH, notify=True, warn=lambda _: None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--months", type=int, default=36)
    parser.add_argument("--series", type=int, default=2)
    parser.add_argument("--leads", nargs="*", default=[])
    parser.add_argument("--results", help="The URL of an empty database. Default: SQLite.")
    options = parser.parse_args()
    # As the command does.
    gc.set_threshold(200_000)
    with tempfile.TemporaryDirectory() as folder:
        url = options.results or f"sqlite:///{Path(folder) / 'results.db'}"
        settings = Settings(results={"url": url}, scoring={"leads": options.leads})
        fill(
            Monitor(settings), fleet_tables(options.agents, options.series, settings.scoring), options.months
        )
        agents = [page_path(MONTH, f"agent-{options.agents * tenth // 10}") for tenth in (0, 3, 6, 9)]
        with served(settings) as client:
            for path in [*agents, page_path(MONTH), ALERTS_PATH, "metrics"]:
                started, cpu_started = time.perf_counter(), time.process_time()
                size = len(client.get(path).raise_for_status().content)
                seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
                print(f"{path:<40}{seconds:6.2f} s ({cpu_seconds:.2f} s of CPU){size / 1e3:7.0f} kB")


if __name__ == "__main__":
    main()
