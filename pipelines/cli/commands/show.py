"""`bandwatch show`: stored results."""

from typing import TYPE_CHECKING, Any

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import print_line, say
from pipelines.cli.view import MAIN_COLUMNS, View
from pipelines.common.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.runs.monitor import Monitor


@click.command("show")
@click.argument("what", type=click.Choice(list(MAIN_COLUMNS)), default="scorecards", metavar="[WHAT]")
@options.months
@click.option("--all", "every_month", is_flag=True, help="Every month.")
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--revision", type=click.IntRange(1), metavar="N", help="An earlier revision of one month.")
@options.scope
@options.pooled
@options.output_format
@options.config
def command(months: list[str] | None, every_month: bool, **shown: Any) -> None:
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
    from pipelines.cli.printing.month_so_far import print_stored_watch
    from pipelines.cli.printing.stored import print_stored
    from pipelines.cli.printing.tables import print_results

    asked, view = months, View(**shown)
    if asked and every_month:
        raise UsageError("Give either --all, or the months.")
    if view.revision and len(asked or ()) != 1:
        raise UsageError("--revision needs --month.")
    monitor = options.current_monitor()
    if view.what == "watch":
        print_stored_watch(monitor, None if every_month else asked or [], view)
        return
    scored = monitor.store.months()
    months = asked or (None if every_month or view.pooled else scored[-1:])
    if view.revision and view.revision not in monitor.store.revisions(months)["revision"].tolist():
        raise UsageError(
            f"There is no revision {view.revision}. `bandwatch show revisions --all` lists them."
        )
    if view.what == "alerts":
        alerts = _alerts(monitor, months, view.agent, is_default=not (asked or every_month))
        print_results("alerts", alerts, view.output_format)
        for mute in monitor.alerting.mutes():
            if not view.agent or mute.agent in ("", view.agent):
                (print_line if view.output_format == "table" else say)(f"Muted: {mute.target}, {mute.terms}")
    elif view.what == "revisions":
        print_results("revisions", monitor.store.revisions(months), view.output_format)
    else:
        print_stored(monitor, [each for each in scored if each in (months or scored)], view)

    if not scored:
        say("No month has been scored yet. `bandwatch run` scores the last complete one.")
    elif missing := sorted(set(asked or ()) - set(scored)):
        say(f"Not scored yet: {', '.join(missing)}. The latest scored month is {scored[-1]}.")


def _alerts(
    monitor: "Monitor", months: list[str] | None, agent: str | None, is_default: bool
) -> "pd.DataFrame":
    import pandas as pd

    from pipelines.alerts.failures import outage_ledgers

    ledgers = [monitor.ledger, *outage_ledgers(monitor.settings)]
    alerts = pd.concat([ledger.alerts(None if is_default else months, agent) for ledger in ledgers])
    if is_default and months:
        # Whatever is open matters now. So does a failed run, whose month may not be scored.
        alerts = alerts[(alerts["month"] >= months[-1]) | (alerts["state"] == "open")]
    return alerts.sort_values("month", kind="stable")
