"""A month's whole run, without Dagster."""

from tests.alerts.deployment import BAD, LAST, Deployment, frames, heard, webhook
from tests.support.http import Receiver


def test_a_run_stores_the_month_alerts_writes_its_report_and_can_be_repeated():
    with Receiver() as hook:
        site = Deployment(channels=[webhook(hook)])
        bands, demand = frames(LAST, {"cpu": BAD})
        assert site.score(LAST, forecast_bands=bands, realised_demand=demand) == (1, True)
        assert site.score(LAST) == (1, False)
        assert ("trigger", f"overconfident/{LAST}/cpu/1") in heard(hook)
    assert list(site.store.read("scorecards")["covered"]) == [40]
    assert "cpu" in (site.settings.state_folder / f"reports/{LAST}.html").read_text(encoding="utf-8")
