from datetime import date
from types import SimpleNamespace

import dagster as dg
import pytest

from pipelines.common.links import page_path
from pipelines.common.months import add_months
from pipelines.common.wording import month_name
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui import refresh
from pipelines.runs.month import report_path
from pipelines.runs.watch import watch
from pipelines.settings.model import Settings
from pipelines.store.reviews import stored_watch
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, frames, load

pytestmark = pytest.mark.slow


def shown(fetch, asset, month=None):
    """The metadata of the asset's last event, which is what its overview shows."""
    [record] = fetch(dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=month and [month]), 1).records
    return {name: entry.value for name, entry in record.asset_event.metadata.items()}


def test_a_backfill_brings_the_later_month_up_to_date_and_tells_no_false_all_clear(bandwatch, monkeypatch):
    empty, fine, refreshed = add_months(BEFORE, -2), add_months(BEFORE, -1), []
    summary = refresh.summary_metadata
    monkeypatch.setattr(refresh, "summary_metadata", lambda one: refreshed.append(one.month) or summary(one))
    load(bandwatch, {fine: FINE, BEFORE: BAD, LAST: BAD})
    bandwatch("run")
    bandwatch("run", "--from", empty, "--to", BEFORE)

    site = Deployment()
    assert refreshed.count(LAST) == 1
    assert "overconfident for 2 months" in report_path(site.settings, LAST).read_text()
    [alert] = site.ledger.open_alerts()
    assert alert.figures[0]["streak"] == 2
    assert site.ledger.alerts([empty]).empty
    with dg.DagsterInstance.from_config(".bandwatch/dagster") as instance:
        made = instance.fetch_materializations
        assert shown(made, "trends", LAST)["longest_streak"] == 2
        of_a_good_month = shown(made, "scorecards", fine)["summary"]
        assert of_a_good_month.startswith(f"{month_name(fine)}: ")
        assert of_a_good_month.count("broke a promise") == 1
        assert f"{month_name(LAST)}: 1 of 1 agent broke a promise" in of_a_good_month
        assert shown(made, "alerts")["open_alerts"] == 1
        [run] = instance.get_runs(dg.RunsFilter(tags={"dagster/partition": empty}))
        logs = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [log.dagster_event.event_specific_data for log in logs]
        nothing = f"{empty}: Nothing to check: the forecasts begin in {fine}."
        assert [(check.passed, check.description) for check in checks] == [(True, nothing)] * 2

        refresh.refresh_links(Settings(), [LAST], instance)
        assert not instance.fetch_observations(dg.AssetKey("report"), 1).records
        refresh.refresh_links(Settings(report_url="http://127.0.0.1:4000"), [LAST], instance)
        moved = shown(instance.fetch_observations, "scorecards", LAST)
        assert moved == {"pages": f"http://127.0.0.1:4000/{page_path(LAST)}"}


def test_the_month_so_far_follows_a_correction_of_the_month_before():
    site, events = Deployment(), []

    def misses():
        days = stored_watch(site.store).tables["watch_days"]
        return (days["under_provisioned"] + days["over_provisioned"]).sum()

    bands, demand = frames(BEFORE, {"cpu": BAD})
    site.score(BEFORE, forecast_bands=bands, realised_demand=demand)
    watch(site.monitor, date.fromisoformat(f"{LAST}-01"))
    assert misses() == 100 - BAD
    site.publish(BEFORE, {"cpu": FINE}, fingerprint="corrected")
    run = SimpleNamespace(partition_key=BEFORE, run=SimpleNamespace(tags={}), log_event=events.append)
    refresh.refresh_later_months(Namespace(site.monitor), run)
    assert misses() == 100 - FINE
    assert "Provisional" in events[0].metadata["summary"].value
