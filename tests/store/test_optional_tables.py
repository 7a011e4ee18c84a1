"""No table that a verdict can do without costs a month its verdicts, or goes missing unsaid."""

import pandas as pd
import pytest

from pipelines.inputs.warehouse.loader import load_frames
from pipelines.orchestration.assembly import monthly_job
from pipelines.runs.month import report_path, run_month, score_month
from pipelines.store.reviews import describe_missing_tables
from scoring import score_bands
from tests.alerts.deployment import BAD, FINE, LAST, Deployment, frames, heard, webhook, write_settings
from tests.orchestration.test_reruns import materialize

pytestmark = pytest.mark.slow


def out_of_memory(*_):
    raise MemoryError


@pytest.mark.parametrize(
    ("broken", "lacking"),
    [
        (["bands.tally.batch.skill_sums"], "without metrics, leaderboard and pooled ranking."),
        (
            [
                "month.leaderboard_table",
                "bands.tally.batch.error_sketches",
                "bands.tally.merging.worst_traces",
            ],
            "without leaderboard, corrections and charts of series.",
        ),
    ],
)
def test_the_verdicts_are_stored_and_sent_and_a_second_run_stores_the_rest(
    hook, monkeypatch, caplog, broken, lacking
):
    site = Deployment(channels=[webhook(hook)], scoring={"leads": ["1d"]})
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE})
    # A lead with nothing to score would raise an alert of its own.
    bands["issued_at"] = bands["period"] - pd.Timedelta(days=2)
    with monkeypatch.context() as patch:
        for name in broken:
            patch.setattr(f"scoring.{name}", out_of_memory)
        assert site.score(LAST, forecast_bands=bands, realised_demand=demand) == (1, True)
    assert list(site.store.read("scorecards")["covered"]) == [40, 90]
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
    assert "MemoryError" in caplog.text
    [note] = describe_missing_tables(site.store, [LAST])
    assert lacking in note and lacking in report_path(site.settings, LAST).read_text(encoding="utf-8")

    assert score_month(site.monitor, LAST) == (2, True)
    assert list(site.store.read("leaderboard")["agent"]) == ["disk", "cpu"]
    assert list(site.store.read("corrections")["agent"]) == ["cpu", "disk"]
    assert describe_missing_tables(site.store, [LAST]) == []


def test_a_missing_leaderboard_is_not_shown_as_an_empty_one(bandwatch, monkeypatch, without_dagster):
    site = write_settings(Deployment())
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE})
    monkeypatch.setattr("scoring.bands.tally.batch.skill_sums", out_of_memory)
    load_frames(site.settings, {"forecast_bands": bands, "realised_demand": demand})
    said = bandwatch("run").stderr
    assert "stored without metrics, leaderboard" in said and "1 overconfident (open)" in said
    assert "stored without metrics, leaderboard" in bandwatch("show", "leaderboard").stderr
    assert (
        f"no pooled ranking until {LAST} is run again" in bandwatch("show", "leaderboard", "--pooled").stderr
    )
    with pytest.raises(MemoryError):
        score_bands(bands, demand)


@pytest.mark.parametrize("way", ["monitor", "job", "button"])
def test_what_is_only_shown_cannot_hold_back_an_alert(hook, monkeypatch, way):
    site = Deployment(channels=[webhook(hook)])
    bands, demand = frames(LAST, {"cpu": BAD})
    load_frames(site.settings, {"forecast_bands": bands, "realised_demand": demand})
    monkeypatch.setattr("pipelines.review.figures.series.costs_table", out_of_memory)
    monkeypatch.setattr("dagster.RetryPolicy.calculate_delay", lambda *_: 0)
    if way == "monitor":
        with pytest.raises(MemoryError):
            run_month(site.monitor, LAST)
    elif way == "job":
        result = monthly_job(site.monitor).execute_in_process(partition_key=LAST, raise_on_error=False)
        assert result.get_failed_step_keys() == {"report"}
    else:
        assert not materialize(site.settings, "scorecards").success
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
