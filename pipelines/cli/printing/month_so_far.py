"""Prints what the watch saw, for `watch` and `show watch`."""

from collections.abc import Sequence

from pipelines.cli.printing.tables import print_results
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common.errors import UsageError
from pipelines.review.month_so_far import WatchReview
from pipelines.runs.monitor import Monitor
from pipelines.store.reviews import stored_watch
from pipelines.store.watches import watched_days
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope, choose_scopes
from scoring.schema.selection import in_scope, select_rows
from scoring.schema.tables import stack

_MOST_STORIES = 5


def check_watched_scope(rules: Rules, view: View) -> None:
    watched = [*map(Scope, rules.all_leads), *(Scope(label=each) for each in rules.group_by)]
    try:
        choose_scopes(watched, view.lead, view.by)
    except ValueError as error:
        raise UsageError(str(error)) from None


def print_stored_watch(monitor: Monitor, months: Sequence[str] | None, view: View) -> None:
    """`months` is None for all that were watched, and empty for the latest."""
    check_watched_scope(monitor.settings.scoring, view)
    watched = list(watched_days(monitor.store))
    shown = watched if months is None else months or watched[-1:]
    reviews = [review for month in shown if (review := stored_watch(monitor.store, month, view.agent))]
    print_watch(reviews, view)
    if not reviews:
        say("That has not been watched. `bandwatch watch` looks at the month so far.")


def print_watch(reviews: Sequence[WatchReview], view: View) -> None:
    """The rows of one lead and label. What is said beside them is about every scope."""
    rows = stack("watch", [review.table for review in reviews])
    rows = select_rows(rows, view.lead, view.by) if view.has_scope else in_scope(rows)
    print_results("watch", rows, view.output_format)
    if reviews:
        say_watch_summary(reviews[-1])


def say_watch_summary(review: WatchReview) -> None:
    say(f"{review.headline} {review.caveat}")
    for level in review.warnings[:_MOST_STORIES]:
        told = review.explain(level)
        say(f"{told.summary(level.agent)}. {told.to_do}")
    for problem in review.problems[:_MOST_STORIES]:
        say(f"{problem.summary}.")
