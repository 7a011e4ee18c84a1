"""Times `load` and `score` on large files, as whole processes: `python -m tests.benchmarks.loading`.

The file has 2.2 million bands with every optional column, and numbers that hardly repeat.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

BANDWATCH = str(Path(sys.executable).with_name("bandwatch"))
AGENTS, SERIES, HOURS, LEVELS = 10, 74, 744, (50, 80, 90, 95)
ROWS = AGENTS * SERIES * HOURS * len(LEVELS)


def write_files(folder):
    periods = pd.date_range("2026-03-01", periods=HOURS, freq="h", tz="UTC")
    names = {
        "agent": [f"agent-{n:02d}" for n in range(AGENTS)],
        "series": [f"cluster-{n:03d}-cores" for n in range(SERIES)],
        "period": periods,
    }
    random = np.random.default_rng(1)
    bands = pd.MultiIndex.from_product([*names.values(), LEVELS], names=[*names, "target_pct"]).to_frame(
        False
    )
    point = random.normal(1000, 100, ROWS)
    bands["issued_at"] = bands["period"].dt.normalize() - pd.Timedelta(days=1)
    for name, side in {"low": -1, "high": 1, "point": 0}.items():
        bands[name] = (point + side * 2 * bands["target_pct"]).round(3)
    demand = bands[["series", "period"]].drop_duplicates()
    demand["actual"] = random.normal(1000, 100, len(demand)).round(3)
    for name, frame in {"bands": bands, "demand": demand}.items():
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pyarrow.parquet.write_table(table, Path(folder, f"{name}.parquet"))
        pyarrow.csv.write_csv(
            table, Path(folder, f"{name}.csv"), pyarrow.csv.WriteOptions(quoting_style="none")
        )


def measure(command, folder):
    """CPU seconds and peak gigabytes of one process."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("BANDWATCH")}
    clean["BANDWATCH_WAREHOUSE__URL"] = "sqlite:///warehouse.db"
    process = subprocess.Popen(
        command, cwd=folder, env=clean, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def main():
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", __spec__.name, folder], check=True)
        for suffix in ("csv", "parquet"):
            files = [f"bands.{suffix}", f"demand.{suffix}"]
            print(f"{suffix}, {Path(folder, files[0]).stat().st_size / 1e6:.0f} MB, {ROWS:,} bands")
            Path(folder, "warehouse.db").unlink(missing_ok=True)
            for what in ("load", "load again", "score"):
                print(f"  {what}: {measure([BANDWATCH, what.split()[0], *files], folder)}", flush=True)
            with closing(sqlite3.connect(Path(folder, "warehouse.db"))) as warehouse:
                assert warehouse.execute("SELECT count(*) FROM forecast_bands").fetchone() == (ROWS,)


if __name__ == "__main__":
    write_files(sys.argv[1]) if sys.argv[1:] else main()
