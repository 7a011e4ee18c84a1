"""`bandwatch alerts`: try the channels, and act on alerts by hand."""

from datetime import datetime
from typing import TYPE_CHECKING, get_args

import click

from pipelines.cli.options import (
    chosen_months,
    config_option,
    current_monitor,
    current_settings,
    format_option,
    month_options,
)
from pipelines.cli.printing.terminal import printable, say
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.finding import Kind
from pipelines.common.months import parse_month
from pipelines.store.alert_records import Mute

if TYPE_CHECKING:
    from pipelines.alerts.alerting import Alerting
    from pipelines.alerts.outbox import Outcome


@click.group("alerts")
@config_option
def command() -> None:
    """Test channels; mute, resolve, send or replay alerts."""


def _open_alerting() -> "Alerting":
    alerting = current_monitor().alerting
    alerting.ledger.store.migrate()
    return alerting


def report_outcomes(outcomes: list["Outcome"]) -> None:
    from pipelines.alerts.outbox import describe_failures

    for outcome in outcomes:
        if outcome.sent:
            click.echo(printable(f"{outcome.channel}: {outcome.sent} sent"))
    if problem := describe_failures(outcomes):
        raise BandwatchError(problem)


@command.command("test")
@click.option("--channel", "name", metavar="NAME", help="Only this channel.")
@config_option
def try_channels(name: str | None) -> None:
    """Send each channel a marked test alert, and resolve it."""
    from pipelines.alerts.events import trial_events
    from pipelines.alerts.outbox import send_unrecorded

    settings = current_settings()
    if not settings.channels:
        raise UsageError("There are no channels. Add a [[channels]] section to bandwatch.toml.")
    chosen = tuple(channel for channel in settings.channels if name in (None, channel.name))
    if not chosen:
        raise UsageError(
            f"No channel is named {name!r}. There are: {', '.join(c.name for c in settings.channels)}."
        )

    outcomes = send_unrecorded(
        settings.model_copy(update={"channels": chosen}), lambda _: trial_events(settings)
    )
    for outcome in outcomes:
        click.echo(
            printable(f"{outcome.channel}: {'failed: ' + outcome.errors[0] if outcome.errors else 'ok'}")
        )
    if failed := [outcome.channel for outcome in outcomes if outcome.errors]:
        raise BandwatchError(
            f"The test did not reach {', '.join(failed)}. Check the service and its settings."
        )


@command.command()
@click.argument("agent")
@click.option(
    "--until",
    required=True,
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="The day on which its alerts are sent again.",
)
@click.option("--reason", required=True, help="Shown beside the alerts that are held back.")
@config_option
def mute(agent: str, until: datetime, reason: str) -> None:
    """Record AGENT's alerts without sending them."""
    if until.date() <= clock.today(current_settings().timezone):
        raise UsageError(
            f"--until {until:%Y-%m-%d} is not in the future. Give the day on which the mute ends."
        )
    if not reason.strip():
        raise UsageError("--reason is empty. Say why, for whoever finds the mute.")
    ledger = _open_alerting().ledger
    ledger.mute(Mute(agent, until.date(), reason))
    click.echo(printable(f"Muted {agent} until {until:%Y-%m-%d}."))
    if ledger.store.read("rows", agent=agent).empty:
        say(f"No scored month has an agent named {agent!r}. Check the spelling.")
    if any(alert.agent == agent for alert in ledger.open_alerts()):
        say("Its open alerts stay open; `bandwatch alerts resolve` closes them.")


@command.command(short_help="End AGENT's mute.")
@click.argument("agent")
@config_option
def unmute(agent: str) -> None:
    """End AGENT's mute, and send what it held back of the last complete month."""
    from pipelines.alerts.outbox import Sender

    alerting = _open_alerting()
    muted = alerting.muted_agents()
    if agent not in muted:
        raise UsageError(f"{agent!r} is not muted. Muted agents: {', '.join(muted) or 'none'}.")
    alerting.ledger.unmute(agent)
    alerting.release_unmuted()
    click.echo(printable(f"Unmuted {agent}."))
    report_outcomes(
        Sender(alerting.settings, alerting.ledger, lambda _, alert: alert.agent == agent).deliver()
    )


@command.command()
@click.argument("target", metavar="[AGENT|KEY]", required=False)
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only alerts of this kind.")
@click.option("--month", metavar="YYYY-MM", help="Only alerts of this month.")
@config_option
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
                click.echo(printable(f"Resolved: {alert.summary}"))
        alerting.resolve(keys)
        outcomes += Sender(alerting.settings, alerting.ledger, lambda _, alert: alert.key in keys).deliver()
    if not keys:
        raise UsageError("No open alert matches. `bandwatch show alerts --all` lists them.")
    report_outcomes(outcomes)


@command.command()
@click.option("--refused", is_flag=True, help="Also try again what a service refused.")
@config_option
def send(refused: bool) -> None:
    """Send what is pending, as the daemon does each minute."""
    from pipelines.alerts.sending import send_pending

    monitor = current_monitor()
    outcomes = send_pending(monitor.alerting, retry_refused=refused)
    report_outcomes(outcomes)
    if not any(outcome.sent for outcome in outcomes):
        say("Nothing was pending.")
    for alert in monitor.ledger.open_alerts():
        if alert.kind == "run_failed" and not alert.is_provisional:
            say(f"Still open: {alert.summary}. `bandwatch run --month {alert.month}` closes that.")


@command.command("replay", short_help="List what past months would have sent.")
@month_options
@format_option
@config_option
def replay_months(month: str | None, first: str | None, last: str | None, output_format: str) -> None:
    """List what the scored months would have sent under today's settings. Sends nothing."""
    from pipelines.alerts.replay import replay
    from pipelines.cli.printing.output import print_table

    monitor = current_monitor()
    months = chosen_months(month, first, last)
    if not any(months is None or scored in months for scored in monitor.store.months()):
        raise BandwatchError("There is no scored month to replay. `bandwatch run` scores one.")
    events = replay(monitor.settings, monitor.store, months)
    print_table(events, output_format, ["month", "action", "severity", "channels", "summary"])
