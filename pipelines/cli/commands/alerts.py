"""`bandwatch alerts`: try the channels, and act on alerts by hand."""

import getpass
from collections.abc import Callable
from datetime import date, datetime
from typing import get_args

import click

from pipelines.alerts.alerting import Alerting
from pipelines.alerts.events import trial_events
from pipelines.alerts.outbox import Outcome, Sender, describe_failures, send_unrecorded
from pipelines.alerts.sending import for_each_ledger, send_pending
from pipelines.cli import options
from pipelines.cli.printing.tables import print_table
from pipelines.cli.printing.terminal import print_line, say
from pipelines.common import clock
from pipelines.common.alert import Kind
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.months import parse_month
from pipelines.review.figures.owners import Owners
from pipelines.runs.dry_run import replay
from pipelines.runs.monitor import Monitor
from pipelines.store.alert_records import Mute, find_mute

_mute_target = options.combine(
    click.argument("agent", default=""),
    click.option("--team", default="", help="Only this team's series: a label's value, or an owner."),
    click.option("--series", default="", metavar="NAME", help="Only this series."),
)
_author = click.option("--author", default=getpass.getuser, help="Who does this. Default: your login.")


@click.group()
def alerts() -> None:
    """Test channels; mute, resolve, send or replay alerts."""


def _open_alerting() -> Alerting:
    alerting = Monitor(options.current_settings()).alerting
    alerting.ledger.store.migrate()
    return alerting


def report_outcomes(outcomes: list[Outcome], tell: Callable[[str], None] = print_line) -> None:
    for outcome in outcomes:
        if outcome.sent:
            tell(f"{outcome.channel}: {outcome.sent} sent")
    if problem := describe_failures(outcomes):
        raise BandwatchError(problem)


@alerts.command("test")
@click.option("--channel", "name", metavar="NAME", help="Only this channel.")
def try_channels(name: str | None) -> None:
    """Send each channel a marked test alert, and resolve it."""
    settings = options.current_settings()
    if not (chosen := tuple(channel for channel in settings.channels if name in (None, channel.name))):
        names = ", ".join(channel.name for channel in settings.channels)
        none = "There are no channels. Add a [[channels]] section to bandwatch.toml."
        raise UsageError(f"No channel is named {name!r}. There are: {names}." if names else none)
    tried = settings.model_copy(update={"channels": chosen})
    outcomes = send_unrecorded(tried, trial_events(settings))
    for outcome in outcomes:
        print_line(f"{outcome.channel}: {'failed: ' + outcome.errors[0] if outcome.errors else 'ok'}")
    if failed := [outcome.channel for outcome in outcomes if outcome.errors]:
        raise BandwatchError(f"The test did not reach {', '.join(failed)}. Check it and its settings.")


@alerts.command(short_help="Record some alerts without sending them.")
@_mute_target
@options.day("--until", "The day it ends.", required=True)
@click.option("--reason", required=True, help="Shown beside the alerts that are held back.")
@_author
def mute(agent: str, team: str, series: str, until: datetime, reason: str, author: str) -> None:
    """Record the alerts about AGENT, a team or a series without sending them.

    An alert that is also about series which are not muted is still sent.
    """
    settings = options.current_settings()
    if not (agent or team or series):
        raise UsageError("Say what to mute: an agent, --team or --series.")
    if until.date() <= clock.today(settings.timezone):
        raise UsageError(f"--until {until:%Y-%m-%d} is not in the future. Give the day the mute ends.")
    if not reason.strip():
        raise UsageError("--reason is empty. Say why, for whoever finds the mute.")
    ledger, new = _open_alerting().ledger, Mute(agent, until.date(), reason, team, series, author)
    ledger.mute(new)
    print_line(f"Muted {new.target} until {until:%Y-%m-%d}.")
    store, latest = ledger.store, ledger.store.months()[-1:]
    if agent and store.read("rows", agent=agent).empty:
        say(f"No scored month has an agent named {agent!r}. Check the spelling.")
    elif team or series:
        names = store.read("presence", latest, agent or None)["series"].unique().tolist()
        owners = Owners(settings, store.read("labels", latest))
        whose = zip(names, owners.of_series("owner", names), strict=True)
        if not any(new.takes(name, owners.labels_of[name], f"owner={owner}") for name, owner in whose):
            say("No series of the latest scored month matches. Check the spelling.")
    if any(find_mute([new], alert) for alert in ledger.open_alerts()):
        say("Its open alerts stay open; `bandwatch alerts resolve` closes them.")


@alerts.command(short_help="End a mute.")
@_mute_target
def unmute(agent: str, team: str, series: str) -> None:
    """End a mute, and send what it held back of the last complete month."""
    alerting = _open_alerting()
    mutes, asked = alerting.mutes(), Mute(agent, date.min, "", team, series)
    if asked.target not in (muted := [one.target for one in mutes]):
        raise UsageError(f"{asked.target!r} is not muted. Muted: {', '.join(muted) or 'nothing'}.")
    alerting.ledger.unmute(asked)
    alerting.release_unmuted()
    print_line(f"Unmuted {asked.target}.")
    sender = Sender(alerting.settings, alerting.ledger, lambda _, alert: bool(find_mute(mutes, alert)))
    report_outcomes(sender.deliver())


@alerts.command()
@click.argument("target", metavar="[AGENT|KEY]", required=False)
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only alerts of this kind.")
@click.option("--month", metavar="YYYY-MM", help="Only alerts of this month.")
@click.option("--reason", help="Why, for the alert's history and its channels.")
@_author
def resolve(target: str | None, kind: str | None, month: str | None, reason: str | None, author: str) -> None:
    """Close open alerts, here and on their channels."""
    if not (target or kind or month):
        raise UsageError("Say what to resolve: an agent, an alert's key, --kind or --month.")
    month = parse_month(month) if month else None
    main = _open_alerting()
    outcomes, keys = [], set()
    for alerting in for_each_ledger(main):
        for alert in alerting.ledger.open_alerts():
            named = not target or target in (alert.agent, alert.key)
            if named and kind in (None, alert.kind) and month in (None, alert.month):
                keys.add(alert.key)
                print_line(f"Resolved: {alert.summary}")
        alerting.resolve(keys, author, reason)
        outcomes += Sender(alerting.settings, alerting.ledger, lambda _, alert: alert.key in keys).deliver()
    if not keys:
        raise UsageError("No open alert matches. `bandwatch show alerts --all` lists them.")
    report_outcomes(outcomes)


@alerts.command()
@click.option("--refused", is_flag=True, help="Also try again what a service refused.")
def send(refused: bool) -> None:
    """Send what is pending, as the daemon does each minute."""
    monitor = Monitor(options.current_settings())
    outcomes = send_pending(monitor.alerting, retry_refused=refused)
    report_outcomes(outcomes)
    if not any(outcome.sent for outcome in outcomes):
        say("Nothing was pending.")
    for alert in monitor.ledger.open_alerts():
        if alert.kind == "run_failed" and not alert.is_provisional:
            say(f"Still open: {alert.summary}. `bandwatch run --month {alert.month}` closes that.")


@alerts.command("replay", short_help="List what past months would have sent.")
@options.months
@options.output_format
def replay_months(months: list[str] | None, output_format: str) -> None:
    """List what the scored months would have sent under today's settings. Sends nothing."""
    monitor = Monitor(options.current_settings())
    if not any(months is None or scored in months for scored in monitor.store.months()):
        raise BandwatchError("There is no scored month to replay. `bandwatch run` scores one.")
    events = replay(monitor, months)
    print_table(events, output_format, ["month", "action", "severity", "channels", "summary"])
