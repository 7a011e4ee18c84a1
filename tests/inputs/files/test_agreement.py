"""The frame API, `score` and the pipeline say the same about the same rows."""

import json
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from scoring import score_bands, score_probabilities
from tests.inputs.files.helpers import SAMPLES, read, write
from tests.inputs.warehouse.databases import Database
from tests.support.reports import skip_reports

AGENTS = {"a", "planner", "AutoETS", "N-HiTS", "team-model"}


@pytest.mark.slow
def test_scoring_files_directly_agrees_with_the_pipeline(bandwatch, monkeypatch, without_dagster):
    # `load` would score the files once more, for its notes.
    monkeypatch.setattr("pipelines.cli.commands.set_up._MOST_ROWS_TRIED", 0)
    skip_reports(monkeypatch)

    def comparable(text):
        rows = [{key: row[key] for key in row.keys() - {"revision", "note"}} for row in json.loads(text)]
        return sorted(rows, key=itemgetter("agent"))

    write("bandwatch.toml", 'timezone = "Europe/Brussels"\n')
    write(
        "demand.csv",
        "series,period,actual\nbatch,2026-03-02T11:06Z,80\nall,2026-03-14,7\ngpu,2026-03-14,20\n",
    )
    # Options only supply what a file lacks, and no two samples share a series, so one command reads them all.
    given = [SAMPLES, "demand.csv", "--agent=a", "--series=all", "--target-pct=95", "--map=series=cluster"]
    frames = read(*given, timezone="Europe/Brussels")
    of_bands = score_bands(frames["forecast_bands"], frames["realised_demand"], timezone="Europe/Brussels")
    of_events = score_probabilities(
        frames["forecast_probabilities"], frames["realised_outcomes"], timezone="Europe/Brussels"
    )
    from_frames = of_bands | of_events | {"rows": pd.concat([of_bands["rows"], of_events["rows"]])}
    bandwatch("load", *given)
    bandwatch("run", "--month=2026-03", "--no-notify")

    assert set(from_frames["scorecards"].query("periods > 0")["agent"]) == AGENTS
    for table in ("scorecards", "rows", "probabilities"):
        expected = list(map(pytest.approx, comparable(from_frames[table].to_json(orient="records"))))
        assert comparable(bandwatch("show", table, "--all", "--format=json").stdout) == expected
        assert comparable(bandwatch("score", *given, f"--show={table}", "--format=json").stdout) == expected


@pytest.mark.slow
def test_32_bit_bounds_and_a_day_without_a_midnight_are_scored_alike_every_way(bandwatch):
    # Widened bit for bit, the low bound would be just over 0.1 and the high one just under 0.7.
    values = {"low": np.float32(0.1), "high": np.float32(0.7), "actual": [0.1, 0.7] * 14 + [0.7, 0.71]}
    # In Santiago, 6 September starts at 01:00.
    days, timezone = pd.date_range("2026-09-01", periods=30), "America/Santiago"
    rows = pd.DataFrame({"agent": "a", "series": "s", "period": days, "target_pct": 90, **values})
    assert rows["low"].dtype == np.float32
    rows.to_parquet("rows.parquet")
    select = "SELECT * FROM 'rows.parquet' WHERE period >= :start AND period < :end"
    warehouse = Database("duckdb:///:memory:", timezone)
    warehouse.use(bands_query=select, demand_query=select)
    warehouse.configure()
    monitor = Monitor(load_settings(None, {}))
    score_month(monitor, "2026-09", notify=False)

    from_frames = score_bands(rows, timezone=timezone)["scorecards"]
    from_file = pd.DataFrame(json.loads(bandwatch("score", "rows.parquet", "--format=json").stdout))
    answers = (from_frames, from_file, monitor.store.read("scorecards"))
    assert [tuple(cards.loc[0, ["periods", "covered"]]) for cards in answers] == [(30, 29)] * 3
