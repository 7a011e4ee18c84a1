"""The outlook of a large fleet: `python -m tests.benchmarks.outlook_speed [SERIES]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

_FILL = """
SELECT setseed(0.5);
CREATE TABLE realised_demand AS
SELECT 'service-' || s AS series, current_date - d::int AS period, 100 + s % 50 + 30 * random() AS actual,
       180.0::double AS capacity
FROM generate_series(1, 400) d(d), generate_series(1, {series}) s(s) ORDER BY period;
CREATE TABLE forecast_bands AS
SELECT 'agent' AS agent, 'service-' || s AS series, current_date - d::int AS period, 90 AS target_pct,
       period - lead AS issued_at, 100 + s % 50 + random() AS low, 128 + s % 50 + random() AS high
FROM generate_series(-28, 400) d(d), generate_series(1, {series}) s(s), unnest([1, 7, 28]) leads(lead)
WHERE issued_at < current_date ORDER BY period
"""
# Each runs in a process of its own, so that the peak memory is its own.
_MEASURE = """
import re, time
from datetime import timedelta
from pipelines.common import clock
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import refresh_outlook
from pipelines.settings.file import load_settings
def pulled():
    return monitor.store.total_reads().get("outlook", {{}}).get("rows", 0)
monitor, now = Monitor(load_settings(None)), clock.now() - timedelta(days={days_ago})
before, started = pulled(), time.monotonic()
with clock.reading(lambda: now):
    rows = refresh_outlook(monitor)
# `ru_maxrss` would include the peak of the process that filled the warehouse.
peak_kb = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
print(f"{{rows['needed'].count():,}} series: {{time.monotonic() - started:.0f}} s,",
      f"{{time.process_time():.0f}} CPU s, {{peak_kb / 1024:.0f}} MB,",
      f"{{pulled() - before:,}} rows pulled")
"""


def main(series=10_000):
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(Path(folder, "fleet.duckdb")) as warehouse:
            warehouse.execute(_FILL.format(series=series))
        Path(folder, "bandwatch.toml").write_text('[warehouse]\nurl = "duckdb:///fleet.duckdb"')
        for name, days_ago in [("The first outlook", 1), ("The next day's", 0)]:
            print(name, end=", ", flush=True)
            Path(folder, "measure.py").write_text(_MEASURE.format(days_ago=days_ago))
            subprocess.run([sys.executable, "measure.py"], cwd=folder, check=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
