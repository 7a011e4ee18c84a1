import dagster as dg
import numpy as np
import pytest

from pipelines.orchestration.assets.checks import check_definitions, check_results
from pipelines.orchestration.assets.downstream import downstream_definitions
from pipelines.orchestration.namespace import Namespace
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules
from scoring.schema.tables import conform
from tests.pages.months import MONTH, MONTH_BEFORE, bands, probabilities, stored

pytestmark = pytest.mark.slow


def run(_filled_store, selection=None, month=MONTH):
    names = Namespace(Monitor(Settings(start_month="2026-01")))

    @dg.asset(partitions_def=names.partitions)
    def scorecards():
        """Stands in for scoring: the test has filled the store."""

    job = dg.define_asset_job("job", selection or dg.AssetSelection.assets("scorecards"))
    definitions = dg.Definitions.merge(
        dg.Definitions([scorecards], jobs=[job]), check_definitions(names), downstream_definitions(names)
    )
    result = definitions.resolve_job_def("job").execute_in_process(partition_key=month)
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def judge(_filled_store):
    """The same results, without Dagster."""
    review = Monitor(Settings()).review(MONTH)
    return {check.check_name: check for check in check_results(review)}


def failures(checks):
    return {name: check.description for name, check in checks.items() if not check.passed}


def test_a_good_month_passes_both_checks():
    checks = judge(stored(bands("fine", above=30, below=30), bands("wide")))
    assert [check.passed for check in checks.values()] == [True, True]


def test_overconfidence_names_the_agents_and_the_report_is_still_written(tmp_path):
    store = stored(bands("fine", above=30, below=30), bands("narrow", above=300), probabilities("sure", 0.95))
    checks = run(store, dg.AssetSelection.assets("scorecards", "report"))
    assert failures(checks) == {"no_overconfident_agents": "2026-03: Overconfident: narrow and sure."}
    assert [check.partition for check in checks.values()] == [MONTH, MONTH]
    page = (tmp_path / ".bandwatch" / "reports" / "2026-03.html").read_text(encoding="utf-8")
    assert "2 of 3 agents broke a promise." in page


def test_the_failed_check_weighs_three_months_as_the_alert_does():
    months = ["2026-01", MONTH_BEFORE, MONTH]
    daily = (bands("slow", above=6, periods=28, month=month, freq="D") for month in months)
    [row] = judge(stored(*daily, months=months))["no_overconfident_agents"].metadata["agents"].records
    assert "hardly the last 3 months together, which covered 78%" in row.data["what happened"]


@pytest.mark.parametrize("parts", [[], [bands("a").assign(actual=np.nan)]], ids=["no bands", "no actuals"])
def test_a_month_with_nothing_scored_fails_both(parts):
    assert set(failures(judge(stored(*parts)))) == {"no_overconfident_agents", "data_quality"}


def test_data_quality_follows_the_configured_limit_and_names_the_agents():
    holey = bands("holey", above=70, periods=700)
    late = bands("holey", series="new", periods=100)
    # Every fourth band is invalid, so no series is lost altogether.
    store = stored(*(rows.assign(high=rows["high"].mask(rows.index % 4 == 0)) for rows in (holey, late)))
    failed = failures(judge(store))
    assert list(failed) == ["data_quality"]
    assert "200 of 800 rows" in failed["data_quality"]
    assert "Rows were lost by holey." in failed["data_quality"]

    # A month is judged when it is published, by the limit of that time.
    lenient = Monitor(Settings(alerts={"max_unscorable_pct": 30})).store
    tables = {name: conform(name, store.read(name, [MONTH])) for name in MONTH_TABLES}
    lenient.publish(MONTH, tables, "again", Rules())
    assert not failures(judge(lenient))


def test_an_agent_that_stopped_fails_data_quality_also_when_that_check_runs_alone():
    store = stored(bands("quiet", above=30, below=30, month=MONTH_BEFORE), bands("fine", above=30, below=30))
    other = dg.AssetCheckKey(dg.AssetKey("scorecards"), "no_overconfident_agents")
    checks = run(store, dg.AssetSelection.assets("scorecards") - dg.AssetSelection.checks(other))
    assert list(checks) == ["data_quality"]
    assert failures(checks) == {"data_quality": "2026-03: Stopped forecasting: quiet."}


def test_checks_run_without_a_month_judge_the_latest_and_keep_names_out_of_markdown():
    store = stored(
        bands("a", above=30, below=30, month=MONTH_BEFORE),
        bands("a", above=30, below=30),
        bands("``**b**", above=300),
    )
    checks = run(store, dg.AssetSelection.all_asset_checks(), month=None)
    assert failures(checks) == {"no_overconfident_agents": "``` 2026-03: Overconfident: ``**b**. ```"}
