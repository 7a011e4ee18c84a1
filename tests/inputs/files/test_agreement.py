"""The frame API, `score` and the pipeline say the same about the same rows."""

import json

import numpy as np
import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month
from pipelines.settings.file import load_settings
from scoring import score_bands, score_probabilities
from tests.inputs.files.helpers import SAMPLE_OPTIONS, SAMPLES, read, write
from tests.inputs.warehouse.databases import Database

TABLES = ("scorecards", "rows", "probabilities")


@pytest.mark.slow
def test_scoring_files_directly_agrees_with_the_pipeline(bandwatch, monkeypatch, without_dagster):
    # `load` would score each sample once more, for its notes.
    monkeypatch.setattr("pipelines.cli.commands.load._MOST_ROWS_TRIED", 0)

    def rows(*command):
        return json.loads(bandwatch(*command, "--format=json").stdout)

    def in_order(found):
        # The cause of a row without an actual depends on what else was loaded.
        kept = [{key: row[key] for key in row.keys() - {"revision", "note", "cause"}} for row in found]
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
        frames = read(SAMPLES / sample, "demand", *options, timezone="Europe/Brussels")
        score, verdicts, sources = (
            (score_probabilities, "probabilities", ("forecast_probabilities", "realised_outcomes"))
            if sample == "probabilities.csv"
            else (score_bands, "scorecards", ("forecast_bands", "realised_demand"))
        )
        from_frames = score(*(frames[name] for name in sources), timezone="Europe/Brussels")
        for table in ("rows", verdicts):
            printed = rows("score", SAMPLES / sample, "demand", *options, f"--show={table}")
            expected = json.loads(from_frames[table].to_json(orient="records"))
            assert printed == [pytest.approx(row) for row in expected]
            scored[table] += printed
    bandwatch("run", "--month=2026-03", "--no-notify")

    assert len({row["agent"] for row in scored["scorecards"] if row["periods"]}) == 9
    for table in TABLES:
        stored = in_order(rows("show", table, "--all"))
        assert stored == [pytest.approx(row) for row in in_order(scored[table])]


def three_ways(bandwatch, rows, timezone="UTC"):
    """(periods, covered) from the frame API, from `score`, and from a run on a user's own typed table."""
    rows.to_parquet("rows.parquet")
    select = "SELECT * FROM 'rows.parquet' WHERE period >= :start AND period < :end"
    warehouse = Database("duckdb:///:memory:", timezone)
    warehouse.use(bands_query=select, demand_query=select)
    warehouse.configure()
    from_frames = score_bands(rows, timezone=timezone)["scorecards"]
    [month] = from_frames["month"]
    monitor = Monitor(load_settings(None, {}))
    run_month(monitor, month, notify=False)
    from_file = pd.DataFrame(json.loads(bandwatch("score", "rows.parquet", "--format=json").stdout))
    answers = (from_frames, from_file, monitor.store.read("scorecards"))
    return [tuple(cards.loc[0, ["periods", "covered"]]) for cards in answers]


def september(**columns):
    days = pd.date_range("2026-09-01", periods=30)
    return pd.DataFrame({"agent": "a", "series": "s", "period": days, "target_pct": 90, **columns})


@pytest.mark.slow
def test_an_actual_on_a_32_bit_bound_is_covered_every_way(bandwatch):
    # Widened bit for bit, the low bound would be just over 0.1 and the high one just under 0.7.
    rows = september(low=np.float32(0.1), high=np.float32(0.7), actual=[0.1, 0.7] * 14 + [0.7, 0.71])
    assert rows["low"].dtype == np.float32
    assert three_ways(bandwatch, rows) == [(30, 29)] * 3


@pytest.mark.slow
def test_a_day_without_a_midnight_is_scored_every_way(bandwatch):
    rows = september(low=1, high=3, actual=[2] * 5 + [4] + [2] * 24)
    assert three_ways(bandwatch, rows, "America/Santiago") == [(30, 29)] * 3
