"""Times `bandwatch run` against plain scripts, as whole processes: `python -m tests.benchmarks.fleet`.

Needs the `benchmark` extra, 8 GB of memory and 10 GB of disk. Add `shapes` to see how time grows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import dagster as dg

from tests.benchmarks import rival_scripts
from tests.benchmarks.fleet_data import MONTH, Fleet
from tests.support.postgres import Postgres

BANDWATCH = str(Path(sys.executable).with_name("bandwatch"))
ROUNDS = 3
SIZES = [Fleet(100, 10), Fleet(100, 100)]
SHAPES = {
    "many agents": [Fleet(100, 10), Fleet(1000, 10)],
    "one agent, many series": [Fleet(1, 1000), Fleet(1, 10_000)],
    "many issues": [Fleet(10, 10, 10), Fleet(10, 10, 100)],
}


def measure(command, **options):
    """Seconds and peak megabytes of one process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def stages(home):
    """Seconds in each step of the one run in a Dagster instance."""
    with dg.DagsterInstance.from_config(str(home)) as instance:
        steps = instance.get_run_step_stats(instance.get_runs()[0].run_id)
    return Counter({step.step_key: step.end_time - step.start_time for step in steps})


def run_bandwatch(server, url, fleet, *options):
    """A first run, into an empty results store and Dagster instance, so that nothing is skipped."""
    with tempfile.TemporaryDirectory() as folder:
        clean = {
            name: value for name, value in os.environ.items() if not name.startswith(("BANDWATCH", "DAGSTER"))
        }
        urls = {"BANDWATCH_WAREHOUSE__URL": url, "BANDWATCH_RESULTS__URL": server.new_database()}
        place = {"cwd": folder, "env": clean | urls}
        seconds, megabytes = measure([BANDWATCH, "run", "--month", MONTH, *options], **place)
        rows = json.loads(subprocess.check_output([BANDWATCH, "show", "rows", "--format", "json"], **place))
        assert sum(row["count"] for row in rows if row["reason"] == "scored") == fleet.rows
        by_stage = stages(Path(folder, ".bandwatch/dagster"))
        by_stage["start-up and Dagster"] = seconds - by_stage.total()
        return seconds, megabytes, by_stage, measure([BANDWATCH, "show"], **place)[0]


def summary(results):
    times = [result[0] for result in results]
    return f"{median(times):.1f} s ({min(times):.1f}–{max(times):.1f}), {max(r[1] for r in results):,.0f} MB"


def compare(server, url, fleet):
    script = [sys.executable, rival_scripts.__file__]
    copy = [server.binaries / "psql", url, "-c", f"COPY ({rival_scripts.BANDS}) TO STDOUT"]
    ours, tuned, copied = [], [], []
    for _ in range(ROUNDS):
        ours.append(run_bandwatch(server, url, fleet))
        tuned.append(measure([*script, "tuned", url]))
        copied.append(measure(copy))
    print(f"  bandwatch run: {summary(ours)}\n  tuned script:  {summary(tuned)}")
    print(f"  psql COPY:     {median(seconds for seconds, _ in copied):.1f} s")
    if fleet.rows < 5_000_000:
        print(f"  usual script:  {summary([measure([*script, 'usual', url])])}")
    print(f"  run / tuned:   {median(r[0] for r in ours) / median(r[0] for r in tuned):.2f}")
    print(f"  show:          {median(r[3] for r in ours):.2f} s")
    for stage in ours[0][2]:
        print(f"    {median(r[2][stage] for r in ours):6.2f} s  {stage}", flush=True)


def main(what="sizes"):
    print(f"--help: {median(measure([BANDWATCH, '--help'])[0] for _ in range(ROUNDS)):.2f} s")
    with Postgres() as server:
        url = server.new_database()
        if what == "sizes":
            for fleet in [size._replace(optional_columns=has) for size in SIZES for has in (False, True)]:
                fleet.fill(url)
                print(f"{fleet.rows:,} rows, {fleet}")
                compare(server, url, fleet)
        else:
            for name, fleet in [(name, fleet) for name, fleets in SHAPES.items() for fleet in fleets]:
                fleet.fill(url)
                result = run_bandwatch(server, url, fleet, "--forecasts", "all")
                print(f"{name}, {fleet.rows:,} rows: {result[0]:.1f} s, {result[1]:,.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
