"""`bandwatch watch`: the month so far."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from pipelines.cli.options import config_option, current_monitor, format_option
from pipelines.cli.printing.scopes import scope_options
from pipelines.cli.printing.terminal import say
from pipelines.cli.printing.views import print_results
from pipelines.common.errors import BandwatchError, UsageError

if TYPE_CHECKING:
    from pipelines.review.watch import WatchReview
    from pipelines.runs.monitor import Monitor

_MOST_STORIES = 5


@click.command("watch", short_help="Look at the month so far, and warn of a broken forecast.")
@click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="The last day to look at. Default: the last that has settled. An earlier day sends nothing.",
)
@scope_options
@format_option
@config_option
def command(as_of: datetime | None, lead: str | None, by: str | None, output_format: str) -> None:
    """Look at the month so far, and send early warnings.

    The result is provisional. No scorecard, trend or revision is written.
    """
    from pipelines.alerts.outbox import describe_failures
    from pipelines.alerts.sending import send_pending
    from pipelines.runs.watch import last_settled_day, watch, watch_or_alert

    monitor, outcomes = current_monitor(), []
    _check_scope(monitor, lead, by)
    try:
        review = watch(monitor, as_of.date()) if as_of else watch_or_alert(monitor)
        print_watch([review], output_format, lead, by)
        if as_of and as_of.date() > review.as_of:
            say(f"The actuals after {review.as_of} may still be arriving: see settle under [watch].")
    finally:
        if not as_of or as_of.date() >= last_settled_day(monitor):
            outcomes = send_pending(monitor.alerting)
    if sent := sum(outcome.sent for outcome in outcomes):
        say(f"Sent {sent} event(s). `bandwatch show alerts` has their deliveries.")
    if problem := describe_failures(outcomes):
        raise BandwatchError(problem)


def show_watch(
    monitor: "Monitor",
    months: Sequence[str] | None,
    agent: str | None,
    lead: str | None,
    by: str | None,
    output_format: str,
) -> None:
    """`months` is None for all that were watched, and empty for the latest."""
    from pipelines.review.watch import stored_watch
    from pipelines.store.watches import watched_days

    _check_scope(monitor, lead, by)
    watched = list(watched_days(monitor.store))
    shown = watched if months is None else months or watched[-1:]
    reviews = [review for month in shown if (review := stored_watch(monitor.store, month, agent))]
    print_watch(reviews, output_format, lead, by)
    if not reviews:
        say("That has not been watched. `bandwatch watch` looks at the month so far.")


def _check_scope(monitor: "Monitor", lead: str | None, by: str | None) -> None:
    from scoring.schema.scope import Scope, choose_scopes

    rules = monitor.settings.scoring
    try:
        choose_scopes([*map(Scope, rules.leads), *(Scope(label=each) for each in rules.group_by)], lead, by)
    except ValueError as error:
        raise UsageError(str(error)) from None


def print_watch(
    reviews: "Sequence[WatchReview]", output_format: str, lead: str | None = None, by: str | None = None
) -> None:
    """The rows of one lead and label. What is said beside them is about every scope."""
    from scoring.schema.scoped import in_scope, select_rows
    from scoring.schema.tables import stack

    rows = stack("watch", [review.tables["watch"] for review in reviews])
    print_results("watch", select_rows(rows, lead, by) if lead or by else in_scope(rows), output_format)
    if reviews:
        say_watch_summary(reviews[-1])


def say_watch_summary(review: "WatchReview") -> None:
    say(f"{review.headline} {review.caveat}")
    for level in review.warnings[:_MOST_STORIES]:
        say(f"{level.who}: {' '.join(review.story(level))}")
    for problem in review.problems[:_MOST_STORIES]:
        say(f"{problem.summary}.")
