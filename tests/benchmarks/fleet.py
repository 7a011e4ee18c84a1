"""Times `bandwatch run` against a tuned script, as whole processes: `python -m tests.benchmarks.fleet`.

Needs the `benchmark` extra, 8 GB of memory and 10 GB of disk. Name some fleets to run only those. Sizes are
timed beside the script, and shapes once. `lake-large` has 288 million rows, and takes 20 GB of disk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple

import dagster as dg
import psycopg

from tests.benchmarks import rival_scripts
from tests.benchmarks.fleet_data import MONTH, Fleet, MixedFleet
from tests.support.postgres import Postgres

BANDWATCH = str(Path(sys.executable).with_name("bandwatch"))
ROUNDS = 3
SIZES = {
    "small": Fleet(100, 10, optional_columns=False),
    "large": Fleet(100, 100, optional_columns=False),
    "small-issued": Fleet(100, 10),
    "large-issued": Fleet(100, 100),
    # The series of `small-issued` and nearly as many rows, from agents of three kinds.
    "small-mixed": MixedFleet(95, 10),
}
SHAPES = {
    "daily-series": Fleet(1, 100_000, optional_columns=False, daily=True),
    "daily-agents": Fleet(6000, 10, optional_columns=False, daily=True),
    "hourly-agents": Fleet(1000, 10),
    "hourly-series": Fleet(1, 10_000),
    "issues": Fleet(10, 10, 100),
}
TEAMS = [{"name": "*1", "labels": {"team": "one"}}, {"name": "*", "labels": {"team": "others"}}]
SCOPES = {
    "BANDWATCH_SCORING__LEADS": '["1h"]',
    "BANDWATCH_SCORING__GROUP_BY": '["team"]',
    "BANDWATCH_SERIES": json.dumps(TEAMS),
}
LAKES = {"lake": SIZES["large"], "lake-large": Fleet(100, 1000, optional_columns=False)}
LAKE = '[warehouse]\nbands_query = "bands.sql"\ndemand_query = "demand.sql"\n'
# The stage of each of Dagster's steps, by a part of its name.
STAGES = {
    "forecast_bands": "reading the rows",
    "realised_demand": "reading the rows",
    "score_batches": "scoring",
    "publish": "making and storing the tables",
}
OTHER_STEPS = "checks, alerts and the report"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:,.0f} MB"


def measure(command, **options):
    """What one process takes."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)


def stages(home):
    """Seconds in each stage of the one run in a Dagster instance."""
    with dg.DagsterInstance.from_config(str(home)) as instance:
        steps = instance.get_run_step_stats(instance.get_runs()[0].run_id)
    seconds = Counter()
    for step in steps:
        stage = next((stage for part, stage in STAGES.items() if part in step.step_key), OTHER_STEPS)
        seconds[stage] += step.end_time - step.start_time
    return seconds


def execute(server, statement):
    with psycopg.connect(server, autocommit=True) as connection:
        return connection.execute(statement).rowcount


def database_url(server, name):
    return f"{server.rpartition('/')[0]}/{name}"


def filled_warehouse(server, name, fleet):
    """The fleet's database. It gets its name once it is full, and is then kept for the next benchmark."""
    name = "fleet_" + name.replace("-", "_")
    if not execute(server, f"SELECT FROM pg_database WHERE datname = '{name}'"):
        execute(server, f"CREATE DATABASE {(filling := f'filling_{uuid.uuid4().hex}')}")
        fleet.fill(database_url(server, filling))
        execute(server, f"ALTER DATABASE {filling} RENAME TO {name}")
    return database_url(server, name)


@contextmanager
def first_run(server, url, fleet, program=BANDWATCH, **variables):
    """Into an empty store and Dagster instance, so that nothing is skipped. Yields its cost and place."""
    execute(server, f"CREATE DATABASE {(store := f'results_{uuid.uuid4().hex}')}")
    with tempfile.TemporaryDirectory() as folder:
        clean = {
            name: value for name, value in os.environ.items() if not name.startswith(("BANDWATCH", "DAGSTER"))
        }
        urls = {"BANDWATCH_WAREHOUSE__URL": url, "BANDWATCH_RESULTS__URL": database_url(server, store)}
        if isinstance(fleet, MixedFleet):
            variables["BANDWATCH_AGENTS"] = json.dumps(fleet.RULES)
        place = {"cwd": Path(folder), "env": clean | urls | variables}
        options = ["--forecasts", "all"] if fleet.issues > 1 else []
        cost = measure([program, "run", "--month", MONTH, *options], **place)
        with psycopg.connect(database_url(server, store)) as connection:
            assert connection.execute("SELECT sum(periods) FROM scorecards").fetchone() == (fleet.rows,)
        yield cost, place
    execute(server, f"DROP DATABASE {store}")


def snapshot_megabytes(place):
    return sum(file.stat().st_size for file in (place["cwd"] / ".bandwatch/snapshots").rglob("*.*")) / 1e6


def summary(costs):
    times = [cost.seconds for cost in costs]
    return f"{Cost(*map(median, zip(*costs, strict=True)))} ({min(times):.1f}–{max(times):.1f} s)"


def compare(server, url, fleet, against):
    """The contestants take turns, so that a slow minute of the machine hits them alike."""
    programs = {"this code": BANDWATCH} | ({"the other": against} if against else {})
    costs, by_stage = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        costs["script"].append(measure([sys.executable, rival_scripts.__file__, url]))
        for name, program in programs.items():
            with first_run(server, url, fleet, program) as (cost, place):
                costs[name].append(cost)
                seconds = stages(place["cwd"] / ".bandwatch/dagster")
                by_stage[name].append({"start-up and Dagster": cost.seconds - seconds.total(), **seconds})
    for name, each in costs.items():
        print(f"  {name + ':':10} {summary(each)}")
    for name in costs.keys() - {"this code"}:
        pairs = zip(costs["this code"], costs[name], strict=True)
        print(f"  this code / {name}: {median(ours.seconds / theirs.seconds for ours, theirs in pairs):.2f}")
    print(f"  {'':32}" + "".join(f"{name:>12}" for name in programs))
    for stage in by_stage["this code"][0]:
        medians = (median(run[stage] for run in runs) for runs in by_stage.values())
        print(f"  {stage:32}" + "".join(f"{seconds:10.1f} s" for seconds in medians))


def run_shape(server, url, fleet):
    with first_run(server, url, fleet) as (cost, place):
        print(f"  run: {cost}, {snapshot_megabytes(place):,.0f} MB of snapshots")
        if fleet.daily:
            print(f"  watch: {measure([BANDWATCH, 'watch', '--as-of', f'{MONTH}-30'], **place)}")
    if fleet.daily:
        with first_run(server, url, fleet, **SCOPES) as (cost, _):
            print(f"  with a second lead and two groups: {cost}")


def run_lake(server, fleet):
    with tempfile.TemporaryDirectory() as folder:
        fleet.write_parquet(lake := Path(folder))
        (lake / "bandwatch.toml").write_text(LAKE)
        for name, files in (("bands", "bands/*"), ("demand", "demand")):
            select = f"SELECT * FROM read_parquet('{files}.parquet')"
            (lake / f"{name}.sql").write_text(f"{select} WHERE period >= :start AND period < :end")
        config = str(lake / "bandwatch.toml")
        with first_run(server, "duckdb:///:memory:", fleet, BANDWATCH_CONFIG=config) as (cost, _):
            print(f"  from Parquet: {cost}")


def main():
    fleets = SIZES | SHAPES | LAKES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["small", "large"], help=", ".join(fleets))
    parser.add_argument("--against", type=os.path.abspath, help="another `bandwatch`, to time at each size")
    parser.add_argument("--server", help="the URL of a spare PostgreSQL, where the filled databases are kept")
    given = parser.parse_args()
    chosen = {name: fleets[name] for name in given.names}
    sys.stdout.reconfigure(line_buffering=True)
    with nullcontext() if given.server else Postgres() as throwaway:
        server = given.server or throwaway.url()
        for name, fleet in chosen.items():
            print(f"{name}: {fleet.rows:,} rows, {fleet}")
            if name in LAKES:
                run_lake(server, fleet)
            elif name in SHAPES:
                run_shape(server, filled_warehouse(server, name, fleet), fleet)
            else:
                compare(server, filled_warehouse(server, name, fleet), fleet, given.against)


if __name__ == "__main__":
    main()
