import dagster as dg
import pytest

from pipelines.common.months import add_months
from pipelines.orchestration.ui import refresh
from pipelines.runs.reports import report_path
from tests.alerts.deployment import BAD, BEFORE, LAST, Deployment, load

pytestmark = pytest.mark.slow


def test_a_backfill_brings_the_later_month_up_to_date_once(bandwatch, monkeypatch):
    first, refreshed = add_months(BEFORE, -1), []
    summary = refresh.summary_metadata
    monkeypatch.setattr(refresh, "summary_metadata", lambda one: refreshed.append(one.month) or summary(one))
    load(bandwatch, dict.fromkeys([first, BEFORE, LAST], BAD))
    bandwatch("run")
    bandwatch("run", "--from", first, "--to", BEFORE)

    assert refreshed.count(LAST) == 1
    assert "overconfident for 3 months" in report_path(Deployment().settings, LAST).read_text()
    with dg.DagsterInstance.from_config(".bandwatch/dagster") as instance:
        wanted = dg.AssetRecordsFilter(dg.AssetKey("trends"), asset_partitions=[LAST])
        [trends] = instance.fetch_materializations(wanted, 1).records
    assert trends.asset_materialization.metadata["longest_streak"].value == 3
