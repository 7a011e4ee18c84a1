"""A month's whole run."""

import pytest

from pipelines.runs.month import report_path, score_month, write_report
from pipelines.store import reviews
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, frames, heard, load, webhook


@pytest.mark.slow
def test_a_run_stores_and_alerts_then_writes_the_report_and_can_be_repeated(hook):
    site = Deployment(channels=[webhook(hook)])
    site.publish(BEFORE, {"cpu": FINE, "disk": FINE, "gone": FINE})
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE, "empty": None})
    assert site.score(LAST, forecast_bands=bands, realised_demand=demand) == (1, True)
    assert ("trigger", f"overconfident/{LAST}/cpu/1") in heard(hook)
    assert list(site.store.read("scorecards", [LAST], "cpu")["covered"]) == [40]
    assert set(site.ledger.alerts([LAST])["kind"]) == {"overconfident", "agent_stopped", "data_quality"}
    written = report_path(site.settings, LAST).read_text(encoding="utf-8")
    assert "cpu" in written
    assert write_report(Deployment(**site.values).monitor, LAST).read_text(encoding="utf-8") == written
    assert (score_month(site.monitor, LAST), site.alert(LAST)) == ((1, False), 0)


@pytest.mark.slow
@pytest.mark.usefixtures("events_in_memory")
def test_a_run_reviews_its_month_twice_and_says_what_to_do(bandwatch, monkeypatch):
    """Once to decide the alerts, and once for all that shows the month."""
    review_month, built = reviews.review_month, []
    for module in (reviews.__name__, "pipelines.cli.printing.months"):
        monkeypatch.setattr(f"{module}.review_month", lambda *given: built.append(1) or review_month(*given))
    load(bandwatch, {LAST: BAD})
    said = " ".join(bandwatch("run").stderr.split())
    assert "cpu was overconfident: promised 90%, covered 40%. Raise the top of the 90% band by" in said
    assert len(built) == 2
