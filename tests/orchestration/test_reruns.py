"""Running a month again from the UI or a sensor, which know nothing of the command's options."""

import shutil
from datetime import date

import dagster as dg
import pytest

from pipelines.common.errors import TransientError
from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from scoring.schema.sources import SOURCES
from tests.alerts.deployment import BAD, LAST, Deployment, correct_actuals, heard, load, webhook
from tests.faults.site import MONTH, OLD


@pytest.mark.slow
def test_an_exclusion_written_as_toml_dates_adds_no_revision(site):
    days = {edge: date.fromisoformat(f"{MONTH}-0{day}") for edge, day in [("start", 2), ("end", 3)]}
    score_month(
        site.configure(scoring={"exclusions": [{"reason": "outage", **days}]}).load(OLD).monitor, MONTH
    )
    build_definitions(site.settings).resolve_job_def("monthly").execute_in_process(partition_key=MONTH)
    assert list(site.store.revisions()["revision"]) == [1]
    assert list(site.store.read("scorecards")["periods"]) == [4 * 26] * 2


def materialize(settings, *assets):
    """As the UI's button does."""
    job = build_definitions(settings).resolve_implicit_global_asset_job_def()
    keys = list(map(dg.AssetKey, assets))
    return job.execute_in_process(partition_key=LAST, asset_selection=keys, raise_on_error=False)


@pytest.mark.slow
def test_materializing_scorecards_alone_scores_the_warehouse_and_the_rest_follows(bandwatch, hook):
    site, key = Deployment(channels=[webhook(hook)]), f"overconfident/{LAST}/cpu/1"
    load(bandwatch, {LAST: BAD})
    made = materialize(site.settings, "scorecards").get_asset_materialization_events()
    # The sources that it pulled are recorded too, or the UI would call them missing.
    assert [(event.asset_key.path, event.partition) for event in made] == [
        ([name], LAST) for name in (*SOURCES, "scorecards", "trends", "report", "alerts", "corrections")
    ]
    assert heard(hook) == [("trigger", key)]

    correct_actuals(bandwatch, LAST)
    made = materialize(site.settings, "scorecards", "alerts").get_asset_materialization_events()
    assert len(made) == len(SOURCES) + 5 and heard(hook) == [("resolve", key)]

    shutil.rmtree(site.settings.execution.snapshots)
    assert materialize(site.settings, "scorecards").success
    assert list(site.store.read("scorecards")[["covered", "revision"]].itertuples(index=False)) == [(90, 2)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "error", [TransientError("The line is dead."), KeyError("The line is dead.")], ids=repr
)
def test_a_step_that_runs_out_of_tries_fails_with_its_cause(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(Monitor, "read_month", fail)
    monkeypatch.setattr(dg.RetryPolicy, "calculate_delay", lambda *_: 0)
    result = materialize(Deployment().settings, "forecast_bands")
    [failure] = result.get_step_failure_events()
    assert "The line is dead." in failure.step_failure_data.error.message
    assert sum(event.is_step_up_for_retry for event in result.all_events) == 3
