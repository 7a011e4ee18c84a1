"""Runs months through the Dagster job, so that they are recorded in the UI."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import dagster as dg
from filelock import FileLock

from pipelines.alerts.failures import note_failed_run
from pipelines.cli.dagster_home import CODE_FOLDER, child_variables, dagster_home
from pipelines.cli.terminal import progress_bar, say
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.months import last_complete_month
from pipelines.monitor import Monitor
from pipelines.orchestration.assembly import build_definitions, monthly_job_in_a_worker
from pipelines.orchestration.execution.failures import first_failure
from pipelines.orchestration.execution.job import MONTHLY_JOB, NOTIFY_TAG, PARTITION_TAG, SCORING_TAG
from pipelines.orchestration.internals import quiet_instance, was_stopped
from pipelines.settings.first_month import note_month
from pipelines.settings.model import Settings

_Result = dg.ExecuteInProcessResult | dg.JobExecutionResult
# The events are in the UI. On the terminal they would bury the one message that matters.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_months(monitor: Monitor, months: Sequence[str], notify: bool | None) -> None:
    """Run each month in turn. One that cannot be scored stops the rest; trouble with alerts does not."""
    settings = monitor.settings
    _check_runnable(settings, months)
    note_month(settings, months[0])
    tags = {SCORING_TAG: settings.scoring.model_dump_json(exclude_defaults=True)}
    tags |= {} if notify is None else {NOTIFY_TAG: str(notify).lower()}
    failure = None
    with _runner(settings, tags) as run, progress_bar("Scoring months", len(months)) as advance:
        for month in months:
            result = run(month)
            scored = result.asset_materializations_for_node("scorecards")
            if scored:
                say(f"{month}: revision {scored[0].metadata['revision'].value}")
            if any(map(was_stopped, result.all_events)):
                raise BandwatchError(f"The run for {month} was stopped. Run it again to finish it.")
            if not result.success:
                failure = first_failure(result.get_step_failure_events(), month) or BandwatchError(
                    f"The run for {month} failed outside its steps. `bandwatch ui` shows its log."
                )
                note_failed_run(monitor.tracker, month, str(failure), notify)
                if not scored:
                    break
            advance(1)
    if failure:
        raise failure


def _check_runnable(settings: Settings, months: Sequence[str]) -> None:
    last = last_complete_month(settings.timezone)
    if months[-1] > last:
        raise UsageError(
            f"{months[-1]} is not over yet in {settings.timezone}. The last complete month is {last}; "
            "for a look at a part of a month, use `bandwatch score FILE`."
        )
    if settings.start_month and months[0] < settings.start_month:
        raise UsageError(f"{months[0]} is before start_month, {settings.start_month}. Set an earlier one.")


@contextmanager
def _runner(settings: Settings, tags: dict[str, str]) -> Iterator[Callable[[str], _Result]]:
    job = build_definitions(settings).resolve_job_def(MONTHLY_JOB)
    with _open_instance(settings) as instance:
        if settings.execution.executor == "in_process":
            yield lambda month: job.execute_in_process(
                _QUIET, instance, month, raise_on_error=False, tags=tags
            )
            return
        os.environ.update(child_variables(settings))
        rebuilt = dg.build_reconstructable_job(
            monthly_job_in_a_worker.__module__,
            monthly_job_in_a_worker.__name__,
            reconstructor_working_directory=CODE_FOLDER,
        )
        yield lambda month: dg.execute_job(rebuilt, instance, _QUIET, {**tags, PARTITION_TAG: month})


def _open_instance(settings: Settings) -> dg.DagsterInstance:
    home = dagster_home(settings)
    try:
        # Two first runs at once would both create Dagster's tables.
        with FileLock(home / "opening.lock"):
            return quiet_instance(home)
    except Exception as error:
        cause = " ".join(str(error).split())
        raise BandwatchError(f"Cannot open the Dagster instance in {home}: {cause}") from None
