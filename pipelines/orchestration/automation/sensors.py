"""The sensors that keep silence honest: pending deliveries and failed runs."""

import dagster as dg

from pipelines.alerts.outbox import describe_failures
from pipelines.alerts.sending import report_failed_run, send_pending
from pipelines.orchestration.assets.watch import is_watch_run
from pipelines.orchestration.execution.failures import first_failure
from pipelines.orchestration.execution.job import TOLD_TAG, notify_choice
from pipelines.orchestration.namespace import Namespace
from pipelines.runs.failed_runs import report_killed_runs
from pipelines.runs.outlook import is_outlook_due
from pipelines.runs.watch import last_settled_day, report_failed_watch

# Dagster gives a tick a minute, and a request that is under way may take half of it.
_SECONDS_TO_SEND = 20
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]


def sensor_definitions(names: Namespace) -> dg.Definitions:
    @dg.sensor(**names.sensor("pending_alerts"))
    def pending_alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Sends alerts that are still owed, renews open ones in Alertmanager, and reports killed commands."""
        try:
            report_killed_runs(names.monitor)
        finally:
            outcomes = send_pending(names.monitor.alerting, seconds=_SECONDS_TO_SEND)
        if problem := describe_failures(outcomes):
            context.log.warning(problem)
        return dg.SkipReason(problem or f"Sent {sum(outcome.sent for outcome in outcomes)} pending event(s).")

    @dg.run_failure_sensor(
        description="Raises a run_failed alert when a month's run or the daily watch fails.",
        # A command's run belongs to no code location.
        monitor_all_code_locations=True,
        **names.sensor("failed_runs"),
    )
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        if is_watch_run(names, run):
            # After downtime, a later look may have succeeded.
            if last_settled_day(names.monitor) not in names.monitor.store.watched_days().values():
                report_failed_watch(names.monitor, _cause(context, "the month so far"))
            elif is_outlook_due(names.monitor):
                report_failed_watch(names.monitor, _cause(context, "the outlook"), outlook=True)
            return
        if not (month := names.month_of(run)) or TOLD_TAG in run.tags:
            return
        # After downtime the sensor meets failures that someone has mended meanwhile.
        newest = names.runs_of(context.instance, month, statuses=_ENDED)[:1]
        if not any(record.dagster_run.is_success for record in newest):
            report_failed_run(names.monitor.alerting, month, _cause(context, month), notify_choice(run.tags))

    return dg.Definitions(sensors=[pending_alerts, failed_runs])


def _cause(context: dg.RunFailureSensorContext, month: str) -> Exception | str:
    outside = f"It ended outside its steps, as when it is killed or hangs. {context.failure_event.message}"
    return first_failure(context.get_step_failure_events(), month) or outside
