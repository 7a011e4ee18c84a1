"""`bandwatch alerts`: try the channels, and act on alerts by hand."""

from datetime import datetime
from typing import TYPE_CHECKING, get_args

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import print_line, say
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.finding import Kind
from pipelines.common.months import parse_month
from pipelines.store.alert_records import Mute

if TYPE_CHECKING:
    from pipelines.alerts.alerting import Alerting
    from pipelines.alerts.outbox import Outcome


@click.group("alerts")
@options.config
def command() -> None:
    """Test channels; mute, resolve, send or replay alerts."""


def _open_alerting() -> "Alerting":
    alerting = options.current_monitor().alerting
    alerting.ledger.store.migrate()
    return alerting


def report_outcomes(outcomes: list["Outcome"]) -> None:
    from pipelines.alerts.outbox import describe_failures

    for outcome in outcomes:
        if outcome.sent:
            print_line(f"{outcome.channel}: {outcome.sent} sent")
    if problem := describe_failures(outcomes):
        raise BandwatchError(problem)


@command.command("test")
@click.option("--channel", "name", metavar="NAME", help="Only this channel.")
@options.config
def try_channels(name: str | None) -> None:
    """Send each channel a marked test alert, and resolve it."""
    from pipelines.alerts.events import trial_events
    from pipelines.alerts.outbox import send_unrecorded

    settings = options.current_settings()
    if not settings.channels:
        raise UsageError("There are no channels. Add a [[channels]] section to bandwatch.toml.")
    chosen = tuple(channel for channel in settings.channels if name in (None, channel.name))
    if not chosen:
        names = ", ".join(channel.name for channel in settings.channels)
        raise UsageError(f"No channel is named {name!r}. There are: {names}.")
    tried = settings.model_copy(update={"channels": chosen})
    outcomes = send_unrecorded(tried, lambda _: trial_events(settings))
    for outcome in outcomes:
        print_line(f"{outcome.channel}: {'failed: ' + outcome.errors[0] if outcome.errors else 'ok'}")
    if failed := [outcome.channel for outcome in outcomes if outcome.errors]:
        raise BandwatchError(f"The test did not reach {', '.join(failed)}. Check it and its settings.")


@command.command()
@click.argument("agent")
@click.option("--until", required=True, type=options.DAY, metavar="YYYY-MM-DD", help="The day it ends.")
@click.option("--reason", required=True, help="Shown beside the alerts that are held back.")
@options.config
def mute(agent: str, until: datetime, reason: str) -> None:
    """Record AGENT's alerts without sending them."""
    if until.date() <= clock.today(options.current_settings().timezone):
        raise UsageError(f"--until {until:%Y-%m-%d} is not in the future. Give the day the mute ends.")
    if not reason.strip():
        raise UsageError("--reason is empty. Say why, for whoever finds the mute.")
    ledger = _open_alerting().ledger
    ledger.mute(Mute(agent, until.date(), reason))
    print_line(f"Muted {agent} until {until:%Y-%m-%d}.")
    if ledger.store.read("rows", agent=agent).empty:
        say(f"No scored month has an agent named {agent!r}. Check the spelling.")
    if any(alert.agent == agent for alert in ledger.open_alerts()):
        say("Its open alerts stay open; `bandwatch alerts resolve` closes them.")


@command.command(short_help="End AGENT's mute.")
@click.argument("agent")
@options.config
def unmute(agent: str) -> None:
    """End AGENT's mute, and send what it held back of the last complete month."""
    from pipelines.alerts.outbox import Sender

    alerting = _open_alerting()
    muted = alerting.muted_agents()
    if agent not in muted:
        raise UsageError(f"{agent!r} is not muted. Muted agents: {', '.join(muted) or 'none'}.")
    alerting.ledger.unmute(agent)
    alerting.release_unmuted()
    print_line(f"Unmuted {agent}.")
    report_outcomes(
        Sender(alerting.settings, alerting.ledger, lambda _, alert: alert.agent == agent).deliver()
    )


@command.command()
@click.argument("target", metavar="[AGENT|KEY]", required=False)
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only alerts of this kind.")
@click.option("--month", metavar="YYYY-MM", help="Only alerts of this month.")
@options.config
def resolve(target: str | None, kind: str | None, month: str | None) -> None:
    """Close open alerts, here and on their channels."""
    from pipelines.alerts.failures import for_each_ledger
    from pipelines.alerts.outbox import Sender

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
        alerting.resolve(keys)
        outcomes += Sender(alerting.settings, alerting.ledger, lambda _, alert: alert.key in keys).deliver()
    if not keys:
        raise UsageError("No open alert matches. `bandwatch show alerts --all` lists them.")
    report_outcomes(outcomes)


@command.command()
@click.option("--refused", is_flag=True, help="Also try again what a service refused.")
@options.config
def send(refused: bool) -> None:
    """Send what is pending, as the daemon does each minute."""
    from pipelines.alerts.sending import send_pending

    monitor = options.current_monitor()
    outcomes = send_pending(monitor.alerting, retry_refused=refused)
    report_outcomes(outcomes)
    if not any(outcome.sent for outcome in outcomes):
        say("Nothing was pending.")
    for alert in monitor.ledger.open_alerts():
        if alert.kind == "run_failed" and not alert.is_provisional:
            say(f"Still open: {alert.summary}. `bandwatch run --month {alert.month}` closes that.")


@command.command("replay", short_help="List what past months would have sent.")
@options.months
@options.output_format
@options.config
def replay_months(months: list[str] | None, output_format: str) -> None:
    """List what the scored months would have sent under today's settings. Sends nothing."""
    from pipelines.alerts.replay import replay
    from pipelines.cli.printing.formats import print_table

    monitor = options.current_monitor()
    if not any(months is None or scored in months for scored in monitor.store.months()):
        raise BandwatchError("There is no scored month to replay. `bandwatch run` scores one.")
    events = replay(monitor.settings, monitor.store, months)
    print_table(events, output_format, ["month", "action", "severity", "channels", "summary"])
