"""`show` and `report`: stored results, in the terminal or as an HTML file."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from pipelines.alerts.sending import outage_ledgers
from pipelines.cli import options
from pipelines.cli.printing.months import View
from pipelines.cli.printing.stored import print_stored, print_stored_watch, stored_scopes
from pipelines.cli.printing.tables import MAIN_COLUMNS, print_results
from pipelines.cli.printing.terminal import print_line, say
from pipelines.common.errors import UsageError
from pipelines.common.files import write_whole
from pipelines.runs.monitor import Monitor


@click.command()
@click.argument("what", type=click.Choice(list(MAIN_COLUMNS)), default="scorecards", metavar="[WHAT]")
@options.months
@click.option("--all", "every_month", is_flag=True, help="Every month.")
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--revision", type=click.IntRange(1), metavar="N", help="An earlier revision of one month.")
@options.scope
@options.pooled
@options.output_format
def show(months: list[str] | None, every_month: bool, **shown: Any) -> None:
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
    asked, view = months, View(**shown)
    if asked and every_month:
        raise UsageError("Give either --all, or the months.")
    if view.revision and len(asked or ()) != 1:
        raise UsageError("--revision needs --month.")
    monitor = Monitor(options.current_settings())
    if view.what == "watch":
        print_stored_watch(monitor, None if every_month else asked or [], view)
        return
    scored = monitor.store.months()
    months = asked or (None if every_month or view.pooled else scored[-1:])
    if view.revision and view.revision not in monitor.store.revisions(months)["revision"].tolist():
        raise UsageError(f"There is no revision {view.revision}. See `bandwatch show revisions --all`.")
    if view.what == "alerts":
        _print_alerts(monitor, asked, "" if asked or every_month else max(scored, default=""), view)
    elif view.what == "revisions":
        print_results("revisions", monitor.store.revisions(months), view.output_format)
    else:
        print_stored(monitor, [each for each in scored if each in (months or scored)], view)

    if not scored:
        say("No month has been scored yet. `bandwatch run` scores the last complete one.")
    elif missing := sorted(set(asked or ()) - set(scored)):
        say(f"Not scored yet: {', '.join(missing)}. The latest scored month is {scored[-1]}.")


def _print_alerts(monitor: Monitor, months: list[str] | None, since: str, view: View) -> None:
    ledgers = [monitor.ledger, *outage_ledgers(monitor.settings)]
    alerts = pd.concat([ledger.alerts(months, view.agent) for ledger in ledgers])
    # Whatever is open matters now. So does a failed run, whose month may not be scored.
    alerts = alerts[(alerts["month"] >= since) | (alerts["state"] == "open")]
    print_results("alerts", alerts.sort_values("month", kind="stable"), view.output_format)
    for mute in monitor.alerting.mutes():
        if not view.agent or mute.agent in ("", view.agent):
            (print_line if view.output_format == "table" else say)(f"Muted: {mute.target}, {mute.terms}")


@click.command()
@options.months
@options.out("The HTML file to write.")
@options.scope
def report(months: list[str] | None, out: Path, lead: str | None, by: str | None) -> None:
    """Write a month's report as one self-contained HTML file.

    By default it is the latest scored month. --from and --to pool a range of months.
    """
    site = Monitor(options.current_settings()).site()
    months = months or [site.store.latest_month()]
    # The charts would be drawn in the wrong zone.
    site.store.check_timezone()
    scopes = stored_scopes(site.store, months, View(lead=lead, by=by))
    first, last, is_range = months[0], months[-1], click.get_current_context().params["first"]
    if is_range:
        page = site.range_report(first, last, scopes)
    else:
        page = site.report(*(site.review(first, scope) for scope in scopes))
    write_whole(out, page.encode())
    say(f"Wrote the report for {f'{first} to {last}' if is_range else first} to {out}.")
