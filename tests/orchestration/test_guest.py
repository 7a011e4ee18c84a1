"""Two monitors and a host project in one Dagster deployment."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
import tomlkit
from dagster._core.remote_origin import RegisteredCodeLocationOrigin
from dagster.components.testing import create_defs_folder_sandbox

from pipelines.alerts.events import trial_events
from pipelines.common.errors import UsageError
from pipelines.guest import BandwatchComponent, bandwatch_definitions
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.orchestration.internals import tick_is_owed
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import load_settings
from tests.alerts.deployment import BAD, FINE, LAST, frames, webhook
from tests.support.daemon import start_schedule_at
from tests.support.sensors import Ticks

pytestmark = pytest.mark.slow

DAY = f"{LAST}-05"


class Refusing(dg.IOManager):
    def handle_output(self, context, obj):
        raise AssertionError("A guest used the host's storage.")

    def load_input(self, context):
        raise AssertionError("A guest used the host's storage.")


def host():
    """It has every name that a monitor would have without a prefix, and days in a zone of its own."""
    days = dg.DailyPartitionsDefinition(f"{LAST}-01", timezone="Asia/Tokyo")

    @dg.asset(group_name="sources", partitions_def=days)
    def forecast_bands(context, warehouse: dg.ResourceParam[str]) -> None:
        assert (warehouse, context.partition_key) == ("the host's", f"{LAST}-01")

    @dg.asset(group_name="capacity_sources")
    def scorecards() -> None: ...

    @dg.op
    def publish() -> None: ...

    @dg.job
    def exam():
        publish()

    monthly = dg.define_asset_job("monthly", [forecast_bands])
    return dg.Definitions(
        [forecast_bands, scorecards],
        [dg.ScheduleDefinition("monthly_schedule", job=exam, cron_schedule="0 0 1 1 *")],
        jobs=[monthly, exam],
        resources={"warehouse": "the host's", "settings": 1, "store": 2, "io_manager": Refusing()},
        executor=dg.multiprocess_executor,
    )


def install(folder, hook, covered=None, **dagster):
    Path(folder).mkdir(exist_ok=True)
    file = Path(folder, "bandwatch.toml")
    values = {"start_month": LAST, "schedule": {"day": 1, "hour": 0}, "channels": [webhook(hook)]}
    file.write_text(tomlkit.dumps({**values, "dagster": dagster}))
    monitor = Monitor(load_settings(file))
    if covered:
        load_frames(
            monitor.settings,
            dict(zip(["forecast_bands", "realised_demand"], frames(LAST, {"cpu": covered}), strict=True)),
        )
    return monitor


def keys(hook):
    found = [event["key"] for event in hook.events]
    hook.requests.clear()
    return found


def test_two_monitors_and_a_host_run_with_no_crosstalk(site, hook):
    upstream = {"forecast_bands": ["forecast_bands", "analytics/forecasts"]}
    capacity = install("one", hook, BAD, key_prefix="capacity", upstream=upstream)
    network = install("two", hook, FINE, key_prefix="infra/network", exam=False)
    guests = [bandwatch_definitions(f"{folder}/bandwatch.toml") for folder in ("one", "two")]
    merged = dg.Definitions.merge(host(), *guests)
    dg.Definitions.validate_loadable(merged)
    parents = merged.resolve_asset_graph().get(dg.AssetKey(["capacity", "forecast_bands"])).parent_keys
    assert {key.to_user_string() for key in parents} == set(upstream["forecast_bands"])
    assert {job.name for job in merged.jobs} & {"capacity_exam", "infra_network_exam"} == {"capacity_exam"}

    with site.instance() as instance:
        watchers = [Ticks(merged, instance, f"{name}_failed_runs") for name in ("capacity", "infra_network")]
        repairs = [Ticks(merged, instance, f"{name}_self_repair") for name in ("capacity", "infra_network")]

        def failures_told():
            for tick in watchers:
                tick()
            return keys(hook)

        failures_told()
        for day, succeeds in [(f"{LAST}-01", True), (DAY, False)]:
            job = merged.resolve_job_def("monthly")
            assert job.execute_in_process(None, instance, day, raise_on_error=False).success == succeeds
        assert failures_told() == []

        for tags in ({"dagster/partition": LAST}, {"dagster/partition": LAST, "bandwatch/monitor": "other"}):
            instance.add_run(dg.DagsterRun("monthly", tags=tags, status=dg.DagsterRunStatus.STARTED))
        for tick, prefix in zip(repairs, [["capacity"], ["infra", "network"]], strict=True):
            result = tick.run(tick())
            made = [event.asset_key.path for event in result.get_asset_materialization_events()]
            assert result.success and len(made) == 9 and all(path[:-1] == prefix for path in made)
            assert len(result.get_asset_check_evaluations()) == 2
        assert "/assets/capacity/scorecards?" in trial_events(capacity.settings)[0].ui_link
        assert keys(hook) == [f"capacity/overconfident/{LAST}/cpu/1"]
        assert [each.store.read("scorecards")["covered"].item() for each in (capacity, network)] == [40, 90]

        Path("two/.bandwatch/warehouse.db").unlink()
        button = merged.resolve_implicit_global_asset_job_def()
        chosen = [dg.AssetKey(["infra", "network", "scorecards"])]
        button.execute_in_process(None, instance, LAST, raise_on_error=False, asset_selection=chosen)
        assert failures_told() == [f"infra.network/run_failed/{LAST}/1"]


def test_a_schedule_of_the_same_name_in_another_code_location_holds_up_no_repair(site):
    with site.instance() as instance:
        state = start_schedule_at(instance, datetime.now(UTC) - timedelta(days=70), "0 0 1 1 *")
        for location, is_owed in [(state.origin.location_name, True), ("ours", False)]:
            context = dg.build_sensor_context(instance)
            context._code_location_origin = RegisteredCodeLocationOrigin(location)
            assert tick_is_owed(context, "monthly_schedule", datetime.now(UTC).timestamp()) == is_owed


def test_the_component_loads_from_a_defs_yaml(hook):
    with create_defs_folder_sandbox() as sandbox:
        folder = sandbox.defs_folder_path / "capacity"
        install(folder, hook, key_prefix="capacity")
        (folder / "defs.yaml").write_text(
            "type: pipelines.guest.BandwatchComponent\nattributes:\n  config: bandwatch.toml\n"
        )
        with sandbox.load_component_and_build_defs(defs_path=folder) as (component, definitions):
            assert isinstance(component, BandwatchComponent)
            assert definitions.resolve_job_def("capacity_monthly") and definitions.executor is None


@pytest.mark.parametrize(
    ("dagster", "message"),
    [
        ({"key_prefix": "my team"}, "dagster.key_prefix: write"),
        ({"upstream": {"bands": ["a"]}}, "not a source"),
    ],
)
def test_wrong_settings_are_named(hook, dagster, message):
    with pytest.raises(UsageError, match=message):
        install("one", hook, **dagster)
