"""A month's whole run."""

import pytest

from pipelines.runs.reports import report_path, write_report
from pipelines.store import reviews
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, frames, heard, load, webhook
from tests.support.http import Receiver


@pytest.mark.slow
def test_a_run_stores_the_month_alerts_writes_its_report_and_can_be_repeated():
    with Receiver() as hook:
        site = Deployment(channels=[webhook(hook)])
        bands, demand = frames(LAST, {"cpu": BAD})
        assert site.score(LAST, forecast_bands=bands, realised_demand=demand) == (1, True)
        assert site.score(LAST) == (1, False)
        assert ("trigger", f"overconfident/{LAST}/cpu/1") in heard(hook)
    assert list(site.store.read("scorecards")["covered"]) == [40]
    assert "cpu" in (site.settings.state_folder / f"reports/{LAST}.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_runs_report_is_that_of_a_review_made_after_its_alerts():
    site = Deployment()
    site.run(BEFORE, {"cpu": FINE, "disk": FINE, "gone": FINE})
    bands, demand = frames(LAST, {"cpu": BAD, "disk": FINE, "empty": None})
    site.score(LAST, forecast_bands=bands, realised_demand=demand)
    assert set(site.ledger.alerts([LAST])["kind"]) == {"overconfident", "agent_stopped", "data_quality"}
    written = report_path(site.settings, LAST).read_text(encoding="utf-8")
    assert write_report(Deployment().monitor, LAST).read_text(encoding="utf-8") == written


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
