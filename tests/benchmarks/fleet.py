"""Times `bandwatch run` against plain scripts, as whole processes: `python -m tests.benchmarks.fleet`.

Needs the `benchmark` extra, 8 GB of memory and 10 GB of disk. Add `shapes` for fleets of other shapes,
with a lead and groups too, or `parquet` for 288 million rows from files, which takes 20 GB of disk.
`mixed` times a fleet with three kinds of agent against one with one kind.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import dagster as dg

from tests.benchmarks import rival_scripts
from tests.benchmarks.fleet_data import MONTH, Fleet, MixedFleet
from tests.support.postgres import Postgres

BANDWATCH = str(Path(sys.executable).with_name("bandwatch"))
ROUNDS = 3
SIZES = [Fleet(100, 10), Fleet(100, 100)]
SHAPES = {
    "many daily series": Fleet(1, 100_000, optional_columns=False, daily=True),
    "many daily agents": Fleet(6000, 10, optional_columns=False, daily=True),
    "many hourly agents": Fleet(1000, 10),
    "many hourly series": Fleet(1, 10_000),
    "many issues": Fleet(10, 10, 100),
}
TEAMS = [{"name": "*1", "labels": {"team": "one"}}, {"name": "*", "labels": {"team": "others"}}]
SCOPES = {
    "BANDWATCH_SCORING__LEADS": '["1h"]',
    "BANDWATCH_SCORING__GROUP_BY": '["team"]',
    "BANDWATCH_SERIES": json.dumps(TEAMS),
}
LAKES = [Fleet(100, 100, optional_columns=False), Fleet(100, 1000, optional_columns=False)]
LAKE = '[warehouse]\nbands_query = "bands.sql"\ndemand_query = "demand.sql"\n'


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
    """Seconds in each step of the one run in a Dagster instance."""
    with dg.DagsterInstance.from_config(str(home)) as instance:
        steps = instance.get_run_step_stats(instance.get_runs()[0].run_id)
    return Counter({step.step_key: step.end_time - step.start_time for step in steps})


@contextmanager
def first_run(server, url, fleet, *options, **variables):
    """Into an empty store and Dagster instance, so that nothing is skipped. Yields its cost and place."""
    with tempfile.TemporaryDirectory() as folder:
        clean = {
            name: value for name, value in os.environ.items() if not name.startswith(("BANDWATCH", "DAGSTER"))
        }
        urls = {"BANDWATCH_WAREHOUSE__URL": url, "BANDWATCH_RESULTS__URL": server.new_database()}
        place = {"cwd": Path(folder), "env": clean | urls | variables}
        cost = measure([BANDWATCH, "run", "--month", MONTH, *options], **place)
        rows = json.loads(subprocess.check_output([BANDWATCH, "show", "rows", "--format", "json"], **place))
        assert sum(row["count"] for row in rows if row["reason"] == "scored") == fleet.rows
        yield cost, place


def snapshot_megabytes(place):
    return sum(file.stat().st_size for file in (place["cwd"] / ".bandwatch/snapshots").rglob("*.*")) / 1e6


def summary(costs):
    times = [cost.seconds for cost in costs]
    return f"{Cost(*map(median, zip(*costs, strict=True)))} ({min(times):.1f}–{max(times):.1f} s)"


def compare(server, url, fleet):
    script = [sys.executable, rival_scripts.__file__]
    copy = [server.binaries / "psql", url, "-c", f"COPY ({rival_scripts.BANDS}) TO STDOUT"]
    ours, tuned, by_stage = [], [], []
    for left in reversed(range(ROUNDS)):
        with first_run(server, url, fleet) as (cost, place):
            ours.append(cost)
            by_stage.append(stages(place["cwd"] / ".bandwatch/dagster"))
            by_stage[-1]["start-up and Dagster"] = cost.seconds - by_stage[-1].total()
            if not left:
                print(f"  show:          {measure([BANDWATCH, 'show'], **place)}")
                print(f"  watch:         {measure([BANDWATCH, 'watch', '--as-of', f'{MONTH}-30'], **place)}")
        tuned.append(measure([*script, "tuned", url]))
    print(f"  bandwatch run: {summary(ours)}\n  tuned script:  {summary(tuned)}")
    print(f"  run / tuned:   {median(r.seconds for r in ours) / median(r.seconds for r in tuned):.2f}")
    print(f"  psql COPY:     {measure(copy).seconds:.1f} s")
    if fleet.rows < 5_000_000:
        print(f"  usual script:  {measure([*script, 'usual', url])}")
    for stage in by_stage[0]:
        print(f"    {median(each[stage] for each in by_stage):6.2f} s  {stage}", flush=True)


def sizes(server):
    print(f"--help: {median(measure([BANDWATCH, '--help']).seconds for _ in range(ROUNDS)):.2f} s")
    url = server.new_database()
    for fleet in [size._replace(optional_columns=has) for has in (False, True) for size in SIZES]:
        fleet.fill(url)
        print(f"{fleet.rows:,} rows, {fleet}")
        compare(server, url, fleet)


def shapes(server):
    url = server.new_database()
    for name, fleet in SHAPES.items():
        fleet.fill(url)
        with first_run(server, url, fleet, *["--forecasts", "all"] * (fleet.issues > 1)) as (cost, place):
            print(f"{name}, {fleet.rows:,} rows: {cost}, {snapshot_megabytes(place):,.0f} MB of snapshots")
            if fleet.daily:
                print(f"  watch: {measure([BANDWATCH, 'watch', '--as-of', f'{MONTH}-30'], **place)}")
        if fleet.daily:
            with first_run(server, url, fleet, **SCOPES) as (cost, _):
                print(f"  with a second lead and two groups: {cost}", flush=True)


def mixed(server):
    """Both fleets have the same series and nearly the same number of rows."""
    fleets = {"one kind": (SIZES[0], []), "three kinds": (MixedFleet(95, 10), MixedFleet.RULES)}
    urls, costs = {name: server.new_database() for name in fleets}, {name: [] for name in fleets}
    for name, (fleet, _) in fleets.items():
        fleet.fill(urls[name])
    for name, (fleet, rules) in [*fleets.items()] * ROUNDS:
        with first_run(server, urls[name], fleet, BANDWATCH_AGENTS=json.dumps(rules)) as (cost, _):
            costs[name].append(cost)
    for name, (fleet, _) in fleets.items():
        print(f"{name}, {fleet.rows:,} rows: {summary(costs[name])}")


def parquet(server):
    for fleet in LAKES:
        with tempfile.TemporaryDirectory() as folder:
            fleet.write_parquet(lake := Path(folder))
            (lake / "bandwatch.toml").write_text(LAKE)
            for name, files in (("bands", "bands/*"), ("demand", "demand")):
                select = f"SELECT * FROM read_parquet('{files}.parquet')"
                (lake / f"{name}.sql").write_text(f"{select} WHERE period >= :start AND period < :end")
            config = str(lake / "bandwatch.toml")
            with first_run(server, "duckdb:///:memory:", fleet, BANDWATCH_CONFIG=config) as (cost, _):
                print(f"{fleet.rows:,} rows from Parquet: {cost}", flush=True)


def main(what="sizes"):
    with Postgres() as server:
        {"sizes": sizes, "shapes": shapes, "parquet": parquet, "mixed": mixed}[what](server)


if __name__ == "__main__":
    main(*sys.argv[1:])
