"""The Dagster instance that the commands share, and running jobs on it so that the UI records them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from filelock import FileLock

import pipelines
from pipelines.cli.options import config_path
from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError, StoppedError
from pipelines.common.files import write_whole
from pipelines.orchestration.assembly import monthly_job, monthly_job_in_a_worker
from pipelines.orchestration.assets.watch import WATCH_JOB, watch_definitions
from pipelines.orchestration.execution import job
from pipelines.orchestration.execution.failures import first_failure
from pipelines.orchestration.execution.sqlite_history import syncing_at_the_end
from pipelines.orchestration.internals import quiet_instance, was_stopped
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.refresh import refresh_links
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import CONFIG_VARIABLE, find_settings_file
from pipelines.settings.model import Settings

# The events are in the UI. On the terminal they would bury the one message that matters.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Dagster imports from this folder first. By default it is where the user stands, which may hold other code.
CODE_FOLDER = str(Path(pipelines.__file__).parents[1])


class Ended(NamedTuple):
    """How a month's run ended. `outcome` says what became of the month, and is None if it was not scored."""

    outcome: str | None
    failure: BandwatchError | None


@contextmanager
def month_runner(
    monitor: Monitor, repair: str | None, replace: bool
) -> Iterator[Callable[[str, str, bool | None, bool], Ended]]:
    """Yield a function that runs a month. Its caller must report a failure, since the daemon will not."""
    settings = monitor.settings
    tags = {job.SCORING_TAG: settings.scoring.model_dump_json(exclude_defaults=True)}
    tags |= {job.REPLACE_TAG: "true"} if replace else {}
    tags |= {job.REASON_TAG: repair} if repair else {}
    monthly = monthly_job(monitor)

    def execute(month: str, run_id: str, tags: dict[str, str]) -> Any:
        if settings.execution.executor == "in_process":
            return monthly.execute_in_process(
                _QUIET, instance, month, raise_on_error=False, run_id=run_id, tags=tags
            )
        os.environ.update(child_variables(settings))
        rebuilt = dg.build_reconstructable_job(
            monthly_job_in_a_worker.__module__,
            monthly_job_in_a_worker.__name__,
            reconstructor_working_directory=CODE_FOLDER,
        )
        return dg.execute_job(rebuilt, instance, _QUIET, {**tags, job.PARTITION_TAG: month})

    def run(month: str, run_id: str, notify: bool | None, more_follow: bool) -> Ended:
        own = {} if notify is None else {job.NOTIFY_TAG: str(notify).lower()}
        result = execute(month, run_id, tags | own | ({job.MORE_FOLLOW_TAG: "true"} if more_follow else {}))
        made = [
            event.step_materialization_data.materialization
            for event in result.get_asset_materialization_events()
        ]
        revision, kept = (
            next((str(each.metadata[name].value) for each in made if name in each.metadata), None)
            for name in ("revision", "kept")
        )
        outcome = kept or (revision and f"{month}: revision {revision}")
        if result.success:
            return Ended(outcome, None)
        instance.add_run_tags(result.run_id, {job.TOLD_TAG: "true"})
        if any(map(was_stopped, result.all_events)):
            return Ended(outcome, StoppedError(month))
        outside = BandwatchError(
            f"The run for {month} failed outside its steps. `bandwatch ui` shows its log."
        )
        return Ended(outcome, first_failure(result.get_step_failure_events(), month) or outside)

    with _open_instance(settings) as instance:
        yield run


def run_watch(monitor: Monitor) -> None:
    names = Namespace(monitor)
    with _open_instance(monitor.settings) as instance:
        watch = watch_definitions(names).resolve_job_def(names.name(WATCH_JOB))
        result = watch.execute_in_process(_QUIET, instance, raise_on_error=False)
    if failure := first_failure(result.get_step_failure_events(), "the month so far"):
        raise failure


def move_links(settings: Settings, months: list[str]) -> None:
    with _open_instance(settings) as instance:
        refresh_links(settings, months, instance)


@contextmanager
def _open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(settings)
    with syncing_at_the_end(home):
        try:
            # Two first runs at once would both create Dagster's tables.
            with FileLock(home / "opening.lock"):
                instance = quiet_instance(home)
        except Exception as error:
            cause = " ".join(str(error).split())
            raise BandwatchError(f"Cannot open the Dagster instance in {home}: {cause}") from None
        with instance:
            yield instance


def dagster_home(settings: Settings) -> Path:
    """DAGSTER_HOME, or a folder of Bandwatch's own. One without a `dagster.yaml` is given Bandwatch's."""
    home = Path(os.environ.get("DAGSTER_HOME") or settings.state_folder / "dagster").expanduser().absolute()
    if not (home / "dagster.yaml").exists():
        write_whole(home / "dagster.yaml", bundled_path("dagster.yaml").read_bytes())
    return home


def child_variables(settings: Settings) -> dict[str, str]:
    """What a Dagster process needs to find the same settings, instance and code as this one."""
    file = find_settings_file(config_path())
    # Without a safe path, a folder named `pipelines` where the user stands would be imported instead.
    variables = {"DAGSTER_HOME": str(dagster_home(settings)), "PYTHONSAFEPATH": "1"}
    return variables | ({CONFIG_VARIABLE: str(file)} if file else {})
