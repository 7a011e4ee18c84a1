"""The sensors that keep silence honest: pending deliveries, failed runs and self-repair."""

import dagster as dg

from pipelines.alerts.backlog import send_backlog
from pipelines.alerts.delivery import describe_failures
from pipelines.alerts.failures import note_failed_run
from pipelines.monitor import Monitor
from pipelines.orchestration.assets.alerts import notify_choice
from pipelines.orchestration.automation.schedule import Job
from pipelines.orchestration.automation.self_repair import self_repair_sensor, tick_seconds
from pipelines.orchestration.execution.failures import first_failure
from pipelines.orchestration.execution.job import PARTITION_TAG

# Dagster gives a tick a minute, and a request that is under way may take half of it.
_SECONDS_TO_SEND = 20


def sensor_definitions(monitor: Monitor, job: Job) -> dg.Definitions:
    always = {
        "default_status": dg.DefaultSensorStatus.RUNNING,
        "minimum_interval_seconds": tick_seconds(monitor.settings),
    }

    @dg.sensor(**always)  # type: ignore[arg-type]
    def pending_alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Sends alerts that are still owed, and renews open ones in Alertmanager."""
        outcomes = send_backlog(monitor.tracker, seconds=_SECONDS_TO_SEND)
        if problem := describe_failures(outcomes):
            context.log.warning(problem)
        return dg.SkipReason(problem or f"Sent {sum(outcome.sent for outcome in outcomes)} pending event(s).")

    @dg.run_failure_sensor(
        description="Raises a run_failed alert when a month's run fails.",
        **always,  # type: ignore[call-overload]
    )
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        month = run.tags.get(PARTITION_TAG)
        if month and not _has_run_since(context.instance, run, month):
            cause = first_failure(context.get_step_failure_events(), month) or context.failure_event.message
            note_failed_run(
                monitor.tracker, month, str(cause or "It gave no reason."), notify_choice(run.tags)
            )

    return dg.Definitions(sensors=[pending_alerts, failed_runs, self_repair_sensor(monitor, job)])


def _has_run_since(instance: dg.DagsterInstance, failed: dg.DagsterRun, month: str) -> bool:
    """After downtime the sensor meets failures that someone has mended meanwhile."""
    ended = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    runs = dg.RunsFilter(job_name=failed.job_name, statuses=ended, tags={PARTITION_TAG: month})
    return any(run.is_success for run in instance.get_runs(runs, limit=1))
