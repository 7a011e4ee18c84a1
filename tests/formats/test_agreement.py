"""`score` says the same as `load`, `run` and `show` about every sample."""

import json

import pytest

from tests.formats.helpers import SAMPLE_OPTIONS, SAMPLES, write

TABLES = ("scorecards", "rows", "probabilities")


def test_scoring_files_directly_agrees_with_the_pipeline(bandwatch):
    def rows(*command):
        return json.loads(bandwatch(*command, "--format=json").stdout)

    def in_order(found):
        kept = [{key: value for key, value in row.items() if key != "revision"} for row in found]
        return sorted(kept, key=lambda row: row["agent"])

    write("bandwatch.toml", 'timezone = "Europe/Brussels"\n')
    # No two samples share an agent or a series, so one run can score them all.
    write(
        "demand/more.csv",
        "series,period,actual\nbatch,2026-03-02T11:06Z,80\netl,2026-03-02,7\ngpu,2026-03-14,20\n",
    )
    scored = {table: [] for table in TABLES}
    for sample, options in SAMPLE_OPTIONS.items():
        bandwatch("load", SAMPLES / sample, "demand", *options)
        for table in ("rows", "probabilities" if sample == "probabilities.csv" else "scorecards"):
            scored[table] += rows("score", SAMPLES / sample, "demand", *options, f"--show={table}")
    bandwatch("run", "--month=2026-03", "--no-notify")

    assert len({row["agent"] for row in scored["scorecards"] if row["periods"]}) == 9
    for table in TABLES:
        stored = in_order(rows("show", table, "--all"))
        assert stored == [pytest.approx(row) for row in in_order(scored[table])]
