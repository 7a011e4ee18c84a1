"""`bandwatch watch`: the month so far."""

from datetime import datetime

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common.errors import BandwatchError


@click.command("watch", short_help="Look at the month so far, and warn of a broken forecast.")
@click.option(
    "--as-of",
    type=options.DAY,
    metavar="YYYY-MM-DD",
    help="The last day to look at. Default: the last that has settled. An earlier day sends nothing.",
)
@options.scope
@options.output_format
@options.config
def command(as_of: datetime | None, lead: str | None, by: str | None, output_format: str) -> None:
    """Look at the month so far, bring the outlook up to date, and send their warnings.

    The result is provisional. No scorecard, trend or revision is written.
    """
    from pipelines.alerts.outbox import describe_failures
    from pipelines.alerts.sending import send_pending
    from pipelines.cli.printing.month_so_far import check_watched_scope, print_watch
    from pipelines.review.findings.capacity import outlook_headline
    from pipelines.runs.outlook import refresh_or_alert
    from pipelines.runs.watch import last_settled_day, watch, watch_or_alert

    monitor, outcomes = options.current_monitor(), []
    view = View(lead=lead, by=by, output_format=output_format)
    check_watched_scope(monitor.settings.scoring, view)
    try:
        review = watch(monitor, as_of.date()) if as_of else watch_or_alert(monitor)
        print_watch([review], view)
        if as_of and as_of.date() > review.as_of:
            say(f"The actuals after {review.as_of} may still be arriving: see settle under [watch].")
        if not as_of or as_of.date() >= last_settled_day(monitor):
            say(outlook_headline(refresh_or_alert(monitor)))
    finally:
        if not as_of or as_of.date() >= last_settled_day(monitor):
            outcomes = send_pending(monitor.alerting)
    if sent := sum(outcome.sent for outcome in outcomes):
        say(f"Sent {sent} event(s). `bandwatch show alerts` has their deliveries.")
    if problem := describe_failures(outcomes):
        raise BandwatchError(problem)
