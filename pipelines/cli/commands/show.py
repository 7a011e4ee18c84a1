"""`bandwatch show`: stored results."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.commands.watch import show_watch
from pipelines.cli.options import (
    chosen_months,
    config_option,
    current_monitor,
    format_option,
    month_options,
)
from pipelines.cli.printing.gaps import in_local_time, say_what_the_store_lacks
from pipelines.cli.printing.pooling import check_poolable, pooled_option, pooled_tables
from pipelines.cli.printing.scopes import (
    OTHER_SCOPES,
    check_scopable,
    read_in_scopes,
    say_about_other_scopes,
    scope_options,
    stored_scopes,
)
from pipelines.cli.printing.terminal import say
from pipelines.cli.printing.views import MAIN_COLUMNS, print_results, say_what_was_not_scored
from pipelines.common.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.runs.monitor import Monitor
    from scoring.schema.scope import Scope

# The views from which someone could conclude that all is well, or that one agent is best.
_VERDICTS = ("scorecards", "probabilities", "trends", "leaderboard", "costs")


@dataclass(frozen=True)
class _View:
    """The options that say what to show, whatever the months."""

    what: str
    agent: str | None
    revision: int | None
    lead: str | None
    by: str | None
    pooled: bool

    @property
    def has_scope(self) -> bool:
        return bool(self.lead or self.by)

    def check(self) -> None:
        if self.agent and self.what == "revisions":
            raise UsageError("A revision is of a whole month, so --agent does not apply.")
        if self.agent and self.what == "labels":
            raise UsageError("Labels are of series, so --agent does not apply.")
        if self.revision and self.pooled:
            raise UsageError("A revision is of one month, so --pooled does not apply.")
        if self.revision and self.what == "watch":
            raise UsageError("The watch keeps only its latest look at each month, so it has no revisions.")
        check_scopable(self.what, self.lead, self.by)
        check_poolable(self.what, self.pooled)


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
    month: str | None,
    first: str | None,
    last: str | None,
    every_month: bool,
    output_format: str,
    **options: Any,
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
    asked, view = chosen_months(month, first, last), _View(**options)
    if asked and every_month:
        raise UsageError("Give either --all, or the months.")
    if view.revision and (not month or view.what in ("alerts", "revisions")):
        raise UsageError("--revision needs --month, and does not apply to alerts or revisions.")
    view.check()
    monitor = current_monitor()
    if view.what == "watch":
        show_watch(
            monitor, None if every_month else asked or [], view.agent, view.lead, view.by, output_format
        )
        return
    scored = monitor.store.months()
    months = asked or (None if every_month or view.pooled else scored[-1:])
    if view.revision and view.revision not in monitor.store.revisions(months)["revision"].tolist():
        raise UsageError(
            f"{month} has no revision {view.revision}. `bandwatch show revisions --all` lists them."
        )
    scopes = stored_scopes(monitor.store, months, view.lead, view.by, view.revision)
    if view.what == "alerts":
        frame = _alerts(monitor, months, view.agent, is_default=not (asked or every_month))
    else:
        frame = _read(monitor, view, months, scopes)
    print_results(view.what, frame, output_format)

    if not scored:
        say("No month has been scored yet. `bandwatch run` scores the last complete one.")
    elif missing := sorted(set(asked or ()) - set(scored)):
        say(f"Not scored yet: {', '.join(missing)}. The latest scored month is {scored[-1]}.")
    _say_what_it_leaves_out(
        monitor, view, [each for each in scored if each in (months or scored)], scopes, frame
    )


def _read(monitor: "Monitor", view: _View, months: list[str] | None, scopes: "list[Scope]") -> "pd.DataFrame":
    from scoring.schema.scoped import without_scope

    if view.pooled:
        rows = pooled_tables(monitor.results, months or monitor.store.months(), scopes, view.has_scope)[
            view.what
        ]
        return rows[rows["agent"] == view.agent] if view.agent else rows
    if view.has_scope:
        return read_in_scopes(monitor.results, view.what, months, view.agent, view.revision, scopes)
    if view.what == "revisions":
        return monitor.store.revisions(months)
    rows = without_scope(monitor.results.read(view.what, months, view.agent, view.revision))
    return in_local_time(rows, monitor.settings.timezone) if view.what == "gaps" else rows


def _alerts(
    monitor: "Monitor", months: list[str] | None, agent: str | None, is_default: bool
) -> "pd.DataFrame":
    import pandas as pd

    from pipelines.alerts.failures import outage_trackers

    ledgers = [monitor.ledger, *(tracker.ledger for tracker in outage_trackers(monitor.settings))]
    alerts = pd.concat([ledger.alerts(None if is_default else months, agent) for ledger in ledgers])
    if is_default and months:
        # Whatever is open matters now. So does a failed run, whose month may not be scored.
        alerts = alerts[(alerts["month"] >= months[-1]) | (alerts["state"] == "open")]
    return alerts.sort_values("month", kind="stable")


def _say_what_it_leaves_out(
    monitor: "Monitor", view: _View, months: list[str], scopes: "list[Scope]", frame: "pd.DataFrame"
) -> None:
    """`frame` is what was shown, and `months` are the scored ones in it."""
    from pipelines.store.unfilled import left_out_notes, unfilled_note

    what, agent, revision = view.what, view.agent, view.revision
    may_be_unfilled = what in ("corrections", "costs", "gaps") and not view.pooled
    if may_be_unfilled and (note := unfilled_note(monitor.store, months, with_history=what == "corrections")):
        say(note)
    for note in [] if revision else left_out_notes(monitor.store, months):
        say(note)
    if what == "scorecards" or frame.empty:
        rows = read_in_scopes(monitor.results, "rows", months, agent, revision, scopes)
        if agent and months and rows.empty:
            say(f"No agent named {agent!r} has forecasts in the months shown.")
        else:
            say_what_was_not_scored([] if agent or view.has_scope else months, rows)
    if what in _VERDICTS and not revision:
        say_what_the_store_lacks(monitor, months, agent)
    if what == "scorecards" and not (view.has_scope or view.pooled):
        say_about_other_scopes(
            {name: monitor.store.read(name, months, agent, revision, None) for name in OTHER_SCOPES}
        )
