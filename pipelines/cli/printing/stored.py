"""Prints what the store holds: scored months, and the month so far."""

from collections.abc import Sequence

from pipelines.cli.printing.months import MOST_NOTES, Selection, View, print_months
from pipelines.cli.printing.tables import print_results
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import as_usage_error
from pipelines.common.wording import listed, month_arguments
from pipelines.review.month_so_far import WatchReview
from pipelines.runs.monitor import Monitor
from pipelines.store.reviews import describe_missing_tables, known_alerts, stored_watch
from pipelines.store.store import ResultsStore
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope, choose_scopes, in_scope, same_lead, scopes_in, select_rows
from scoring.schema.tables import stack


def print_stored(monitor: Monitor, months: Sequence[str], view: View) -> None:
    """`months` are all scored."""
    store = monitor.store
    shown = Selection(store, monitor.settings, months, view, stored_scopes(store, months, view))
    alerts = known_alerts(monitor.ledger, months[-1], view.agent) if months else []
    print_months(shown, f"`bandwatch show gaps {month_arguments(months)}`" if months else "", alerts)
    if not view.revision:
        say(*describe_missing_tables(store, months, with_history=view.what == "corrections"))


def stored_scopes(store: ResultsStore, months: Sequence[str], view: View) -> list[Scope]:
    """The scopes that `--lead` and `--by` mean. Says which of the months were scored without them."""
    lead, by = view.lead, view.by
    if not view.has_scope or not (rules := {m: each for m, each in store.rules().items() if m in months}):
        return [MAIN]
    scored = store.read("scopes", months, revision=view.revision)
    is_main = lead and not view.revision and all(same_lead(lead, each.min_lead) for each in rules.values())
    is_main = is_main and not any(same_lead(str(lead), other) for other in scored["lead"].dropna())
    with as_usage_error():
        chosen = choose_scopes(scopes_in(scored), None if is_main else lead, by)
    if without := [one for one in rules if not {*scopes_in(scored[scored["month"] == one])} & {*chosen}]:
        say(f"Scored without this lead or label: {listed(without)}. `bandwatch run` scores a month again.")
    return chosen or [Scope(lead, by)]


def check_watched_scope(rules: Rules, view: View) -> None:
    watched = [*map(Scope, rules.all_leads), *(Scope(label=each) for each in rules.group_by)]
    with as_usage_error():
        choose_scopes(watched, view.lead, view.by)


def print_stored_watch(monitor: Monitor, months: Sequence[str] | None, view: View) -> None:
    """`months` is None for all that were watched, and empty for the latest."""
    check_watched_scope(monitor.settings.scoring, view)
    watched = list(monitor.store.watched_days())
    shown = watched if months is None else months or watched[-1:]
    print_watch([seen for month in shown if (seen := stored_watch(monitor.store, month, view.agent))], view)


def print_watch(reviews: Sequence[WatchReview], view: View) -> None:
    """The rows of one lead and label. What is said beside them is about every scope."""
    rows = stack("watch", [review.table for review in reviews])
    rows = select_rows(rows, view.lead, view.by) if view.has_scope else in_scope(rows)
    if len(rows) or view.output_format != "table":
        print_results("watch", rows, view.output_format)
    if not reviews:
        say("That has not been watched. `bandwatch watch` looks at the month so far.")
        return
    if rows.empty:
        month, which = reviews[-1].month, "such bands" if view.has_scope or view.agent else "bands"
        say(f"There are no {which} for {month}. `bandwatch doctor --month {month}` says what there is.")
    say_watch_summary(reviews[-1])


def say_watch_summary(review: WatchReview) -> None:
    say(f"{review.headline} {review.caveat}")
    for level in review.warnings[:MOST_NOTES]:
        told = review.explain(level)
        say(f"{told.summary(level.agent)}. {told.to_do}")
    say(*(f"{problem.summary}." for problem in review.problems[:MOST_NOTES]))
