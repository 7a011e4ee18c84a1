"""`bandwatch show`: stored results."""

from typing import TYPE_CHECKING

import click

from pipelines.cli.gaps import in_local_time, say_what_the_store_lacks
from pipelines.cli.options import (
    chosen_months,
    config_option,
    current_monitor,
    format_option,
    month_options,
)
from pipelines.cli.pooling import check_poolable, pooled_option, pooled_tables
from pipelines.cli.scopes import (
    check_scopable,
    read_in_scopes,
    say_about_leads,
    say_about_other_scopes,
    scope_options,
    stored_scopes,
)
from pipelines.cli.terminal import say
from pipelines.cli.views import MAIN_COLUMNS, print_results, say_what_was_not_scored
from pipelines.cli.watch import show_watch
from pipelines.common.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.monitor import Monitor

# The views from which someone could conclude that all is well, or that one agent is best.
_VERDICTS = ("scorecards", "probabilities", "trends", "leaderboard", "costs")


@click.command("show")
@click.argument("what", type=click.Choice(list(MAIN_COLUMNS)), default="scorecards", metavar="[WHAT]")
@month_options
@click.option("--all", "every_month", is_flag=True, help="Every month.")
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--revision", type=click.IntRange(1), metavar="N", help="An earlier revision of one month.")
@scope_options
@pooled_option
@format_option
@config_option
def command(
    what: str,
    month: str | None,
    first: str | None,
    last: str | None,
    every_month: bool,
    agent: str | None,
    revision: int | None,
    lead: str | None,
    by: str | None,
    pooled: bool,
    output_format: str,
) -> None:
    """Show stored results. The default is the scorecards of the latest scored month.

    \b
    WHAT is one of:
      verdicts   scorecards, probabilities, trends, watch, alerts
      detail     slices, metrics
      planning   leaderboard, corrections, costs
      the data   rows, gaps, labels, revisions

    Alerts include every open one. JSON and CSV have more columns than the table. Without a range, --pooled
    takes every month.
    """
    asked = chosen_months(month, first, last)
    if asked and every_month:
        raise UsageError("Give either --all, or the months.")
    if revision and (not month or what in ("alerts", "revisions")):
        raise UsageError("--revision needs --month, and does not apply to alerts or revisions.")
    if agent and what == "revisions":
        raise UsageError("A revision is of a whole month, so --agent does not apply.")
    if agent and what == "labels":
        raise UsageError("Labels are of series, so --agent does not apply.")
    if revision and pooled:
        raise UsageError("A revision is of one month, so --pooled does not apply.")
    check_scopable(what, lead, by)
    check_poolable(what, pooled)
    monitor = current_monitor()
    if what == "watch":
        if revision:
            raise UsageError("The watch keeps only its latest look at each month, so it has no revisions.")
        show_watch(monitor, None if every_month else asked or [], agent, lead, by, output_format)
        return
    store = monitor.store
    scored = store.months()
    months = asked or (None if every_month or pooled else scored[-1:])
    if revision and revision not in store.revisions(months)["revision"].tolist():
        raise UsageError(f"{month} has no revision {revision}. `bandwatch show revisions --all` lists them.")
    scopes = stored_scopes(store, months, lead, by, revision)
    if pooled:
        frame = pooled_tables(monitor.results, months or scored, scopes, bool(lead or by))[what]
        frame = frame[frame["agent"] == agent] if agent else frame
    elif lead or by:
        frame = read_in_scopes(monitor.results, what, months, agent, revision, scopes)
    else:
        frame = _read(monitor, what, months, agent, revision, latest=not asked)
    print_results(what, frame, output_format)

    if not scored:
        say("No month has been scored yet. `bandwatch run` scores the last complete one.")
    elif missing := sorted(set(asked or ()) - set(scored)):
        say(f"Not scored yet: {', '.join(missing)}. The latest scored month is {scored[-1]}.")
    shown = [month for month in scored if months is None or month in months]
    if what in ("corrections", "costs", "gaps") and not pooled:
        from pipelines.results.unfilled import unfilled_note

        if note := unfilled_note(store, shown, with_history=what == "corrections"):
            say(note)
    if what == "scorecards" or frame.empty:
        rows = read_in_scopes(monitor.results, "rows", shown, agent, revision, scopes)
        if agent and shown and rows.empty:
            say(f"No agent named {agent!r} has forecasts in the months shown.")
        else:
            say_what_was_not_scored([] if agent or lead or by else shown, rows)
    if what in _VERDICTS and not revision:
        say_what_the_store_lacks(monitor, shown, agent)
    if what == "scorecards" and (lead or by):
        say_about_leads(frame, lead)
    elif what == "scorecards" and not pooled:
        others = (store.read(name, months, agent, revision) for name in ("scoped_scorecards", "longer_leads"))
        say_about_other_scopes(*others)


def _read(
    monitor: "Monitor",
    what: str,
    months: list[str] | None,
    agent: str | None,
    revision: int | None,
    latest: bool,
) -> "pd.DataFrame":
    if what == "revisions":
        return monitor.store.revisions(months)
    if what == "gaps":
        return in_local_time(monitor.results.read(what, months, agent, revision), monitor.settings.timezone)
    if what != "alerts":
        return monitor.results.read(what, months, agent, revision)
    import pandas as pd

    from pipelines.alerts.failures import outage_trackers

    ledgers = [monitor.ledger, *(tracker.ledger for tracker in outage_trackers(monitor.settings))]
    alerts = pd.concat([ledger.alerts(None if latest else months, agent) for ledger in ledgers])
    if latest and months is not None:
        # Whatever is open matters now. So does a failed run, whose month may not be scored.
        alerts = alerts[(alerts["month"] >= max(months, default="")) | (alerts["state"] == "open")]
    return alerts.sort_values("month", kind="stable")
