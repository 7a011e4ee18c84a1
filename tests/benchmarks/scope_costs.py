"""What leads, groups and a long history add to a run: `python -m tests.benchmarks.scope_costs [history]`."""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from pipelines.common.months import add_months
from pipelines.inputs.snapshots.batches import finish_month
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import plan_month, tally_month
from pipelines.settings.model import Settings
from tests.benchmarks.fleet import BANDWATCH, measure
from tests.benchmarks.fleet_data import MONTH, Fleet
from tests.support.postgres import Postgres

# Four issues for each period, 6 to 24 hours ahead.
FLEETS = [Fleet(1, 250, 4), Fleet(5, 50, 4), Fleet(25, 10, 4)]
SCOPES = '[scoring]\nleads = ["12h", "18h", "24h"]\ngroup_by = ["team"]\n' + "".join(
    f'[[series]]\nname = "*{digit}"\nlabels = {{ team = "team-{digit}" }}\n' for digit in range(10)
)


def run(server, url, settings):
    """The seconds, CPU seconds and megabytes of a first run."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bandwatch.toml").write_text(settings)
        clean = {
            key: value for key, value in os.environ.items() if not key.startswith(("BANDWATCH", "DAGSTER"))
        }
        urls = {"BANDWATCH_WAREHOUSE__URL": url, "BANDWATCH_RESULTS__URL": server.new_database()}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, megabytes = measure([BANDWATCH, "run", "--month", MONTH], cwd=folder, env=clean | urls)[:2]
        return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes


def scopes(server, url, fleets):
    for fleet in fleets:
        fleet.fill(url)
        plain, scoped = (run(server, url, settings) for settings in ("", SCOPES))
        figures = zip(("s", "CPU s", "MB"), plain, scoped, strict=True)
        print(
            fleet,
            "; ".join(f"{a:.1f} and {b:.1f} {unit}, {b / a:.2f} times" for unit, a, b in figures),
            flush=True,
        )


def history(server, url, months=60):
    """Stores one month's results as each of many, then again as the newest and as the oldest."""
    Fleet(100, 1).fill(url)
    with tempfile.TemporaryDirectory() as folder:
        places = {"warehouse": {"url": url}, "results": {"url": server.new_database()}}
        monitor = Monitor(Settings.model_validate(places, context={"folder": Path(folder)}))
        started = time.process_time()
        plan = plan_month(monitor, MONTH, "benchmark")
        tables = finish_month(monitor.snapshots, plan, [tally_month(monitor, plan, plan.batches(10**6))])
        print(f"reading and scoring any month: {time.process_time() - started:.1f} CPU s")

        def publish(age, fingerprint, **changed):
            month, started = add_months(MONTH, -age), time.process_time()
            dated = {name: frame.assign(month=month) for name, frame in (tables | changed).items()}
            monitor.store.publish(month, dated, fingerprint, plan.rules)
            return time.process_time() - started

        for age in reversed(range(months)):
            publish(age, "first")
        # Another verdict changes every later streak.
        other = tables["scorecards"].assign(verdict="underconfident")
        print(f"storing the newest: {publish(0, 'again'):.1f} CPU s")
        print(f"storing the oldest: {publish(months - 1, 'again'):.1f} CPU s")
        print(f"the same with other verdicts: {publish(months - 1, 'third', scorecards=other):.1f} CPU s")


def main(what="0,1,2"):
    with Postgres() as server:
        if what == "history":
            history(server, server.new_database())
        else:
            scopes(server, server.new_database(), [FLEETS[int(place)] for place in what.split(",")])


if __name__ == "__main__":
    main(*sys.argv[1:])
