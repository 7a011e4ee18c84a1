"""The `watch` asset, and the job and schedule that keep it a day old at most."""

import dagster as dg

from pipelines.alerts.outbox import describe_failures
from pipelines.alerts.sending import send_pending
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import watch_metadata
from pipelines.runs.watch import watch

WATCH_ASSET, WATCH_JOB, WATCH_SCHEDULE = "watch", "daily_watch", "watch_schedule"


def watch_definitions(names: Namespace) -> dg.Definitions:
    settings = names.settings

    @dg.asset(**names.asset(WATCH_ASSET, "early_warning"), retry_policy=RETRY)
    def month_so_far(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """Provisional: the settled days of this month, read from the warehouse, with its early warnings."""
        with clean_failures():
            review = watch(names.monitor)
            outcomes = send_pending(names.monitor.alerting)
        # What is left stays pending, and the `pending_alerts` sensor sends it.
        if problem := describe_failures(outcomes):
            context.log.warning(problem)
        sent = sum(outcome.sent for outcome in outcomes)
        return dg.MaterializeResult(metadata={**watch_metadata(review), "events_sent": sent})

    job = dg.define_asset_job(
        names.name(WATCH_JOB),
        [month_so_far],
        description="Looks at the month so far, and sends early warnings.",
        tags=names.run_tags,
        executor_def=dg.in_process_executor,
    )
    status = dg.DefaultScheduleStatus
    schedule = dg.ScheduleDefinition(
        name=names.name(WATCH_SCHEDULE),
        job=job,
        cron_schedule=f"0 {settings.watch.hour} * * *",
        execution_timezone=settings.timezone,
        default_status=status.RUNNING if settings.watch.enabled else status.STOPPED,
        description="Runs the watch each day. `enabled` under [watch] turns it on or off.",
    )
    return dg.Definitions(assets=[month_so_far], jobs=[job], schedules=[schedule])


def is_watch_run(names: Namespace, run: dg.DagsterRun) -> bool:
    of_the_job = names.owns(run) and run.job_name == names.name(WATCH_JOB)
    return of_the_job or names.key(WATCH_ASSET) in (run.asset_selection or ())
