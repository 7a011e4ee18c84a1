"""The `watch` and `outlook` assets, and the job and schedule that keep them a day old at most."""

import dagster as dg

from pipelines.alerts.outbox import describe_failures
from pipelines.alerts.sending import send_pending
from pipelines.common.links import live_link
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import watch_metadata
from pipelines.review.findings.capacity import outlook_headline
from pipelines.runs.outlook import refresh_outlook
from pipelines.runs.watch import watch
from scoring.outlook.table import STATUSES

WATCH_ASSET, WATCH_JOB, WATCH_SCHEDULE = "watch", "daily_watch", "watch_schedule"
OUTLOOK_ASSET = "outlook"


def watch_definitions(names: Namespace) -> dg.Definitions:
    settings = names.settings

    def send(context: dg.AssetExecutionContext) -> int:
        outcomes = send_pending(names.monitor.alerting)
        # What is left stays pending, and the `pending_alerts` sensor sends it.
        if problem := describe_failures(outcomes):
            context.log.warning(problem)
        return sum(outcome.sent for outcome in outcomes)

    @dg.asset(**names.asset(WATCH_ASSET, "early_warning"), retry_policy=RETRY)
    def month_so_far(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """Provisional: the settled days of this month, read from the warehouse, with its early warnings."""
        with clean_failures():
            review = watch(names.monitor)
            return dg.MaterializeResult(metadata={**watch_metadata(review), "events_sent": send(context)})

    @dg.asset(**names.asset(OUTLOOK_ASSET, "early_warning", [WATCH_ASSET]), retry_policy=RETRY)
    def outlook(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """How much of each series to hold for the next weeks, with a warning for each limit at risk."""
        with clean_failures():
            rows = refresh_outlook(names.monitor)
            counts = {f"series_{status}": int((rows["status"] == status).sum()) for status in STATUSES}
            link = {"page": dg.MetadataValue.url(url)} if (url := live_link(settings, "outlook")) else {}
            return dg.MaterializeResult(
                metadata={"summary": outlook_headline(rows), **link, **counts, "events_sent": send(context)}
            )

    job = dg.define_asset_job(
        names.name(WATCH_JOB),
        [month_so_far, outlook],
        description="Looks at the month so far and the weeks ahead, and sends their warnings.",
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
    return dg.Definitions(assets=[month_so_far, outlook], jobs=[job], schedules=[schedule])


def is_watch_run(names: Namespace, run: dg.DagsterRun) -> bool:
    of_the_job = names.owns(run) and run.job_name == names.name(WATCH_JOB)
    return of_the_job or any(
        names.key(one) in (run.asset_selection or ()) for one in (WATCH_ASSET, OUTLOOK_ASSET)
    )
