"""No table that a verdict can do without costs a month its verdicts, or goes missing unsaid."""

import pytest

from pipelines.results.unfilled import left_out_notes
from pipelines.warehouse.loader import load_frames
from scoring import score_bands
from tests.alerts.deployment import BAD, FINE, LAST, Deployment, frames, heard, webhook, write_settings

pytestmark = pytest.mark.slow


def out_of_memory(*_):
    raise MemoryError


@pytest.mark.parametrize(
    ("broken", "scoring", "lacking"),
    [
        ("scoring.month.leaderboard", {}, "its leaderboard, which"),
        ("scoring.bands.tally.skill_sums", {"leads": ["1d"]}, "metrics, leaderboard, rivals and losses"),
        ("scoring.bands.tally.error_sketches", {"leads": ["1d"]}, "its errors, which"),
    ],
)
def test_the_verdicts_are_stored_and_sent_and_a_second_run_fills_the_rest_in(
    hook, monkeypatch, caplog, broken, scoring, lacking
):
    site = Deployment(channels=[webhook(hook)], scoring=scoring)
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE})
    with monkeypatch.context() as patch:
        patch.setattr(broken, out_of_memory)
        assert site.score(LAST, forecast_bands=bands, realised_demand=demand) == (1, True)
    assert list(site.store.read("scorecards")["covered"]) == [40, 90]
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
    assert "MemoryError" in caplog.text
    [note] = left_out_notes(site.store, [LAST])
    assert lacking in note

    assert site.monitor.score_and_publish(LAST) == (1, False)
    assert list(site.store.read("leaderboard")["agent"]) == ["disk", "cpu"]
    assert list(site.store.read("corrections")["agent"]) == ["cpu", "disk"]
    assert left_out_notes(site.store, [LAST]) == []


def test_a_missing_leaderboard_is_not_shown_as_an_empty_one(bandwatch, monkeypatch, events_in_memory):
    site = write_settings(Deployment())
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE})
    monkeypatch.setattr("scoring.bands.tally.skill_sums", out_of_memory)
    load_frames(site.settings, {"forecast_bands": bands, "realised_demand": demand})
    said = bandwatch("run").stderr
    assert "stored without its metrics, leaderboard" in said and "1 overconfident (open)" in said
    assert "stored without its metrics, leaderboard" in bandwatch("show", "leaderboard").stderr
    assert "no pooled ranking" in bandwatch("show", "leaderboard", "--pooled").stderr
    with pytest.raises(MemoryError):
        score_bands(bands, demand)
