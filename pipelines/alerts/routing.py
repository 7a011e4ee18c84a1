"""Which channel is owed which event after alerts change, and what a team's channel is shown. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pipelines.alerts.channels import channel_type
from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, SeriesNote
from pipelines.common.wording import short_name
from pipelines.review.findings import KINDS, FindingKind
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Delivery

Found = TypeVar("Found", bound=Finding)


def owed_deliveries(
    alerts: Sequence[Alert], known: Sequence[Delivery], channels: Sequence[ChannelSettings]
) -> list[Delivery]:
    """The deliveries that `alerts` call for and that are not among the `known`."""
    status = {(delivery.key, delivery.channel, delivery.action): delivery.status for delivery in known}
    owed = []
    for channel in channels:
        opened = filter_for_channel(channel, [alert for alert in alerts if alert.state == "open"])
        owed += [Delivery(key=alert.key, channel=channel.name, action="trigger") for alert in opened]
        # In a chat the newer alert says it all.
        replaced = {alert.subject for alert in opened} if channel_type(channel).is_chat else set()
        # A resolve follows its trigger, whatever the channel's filters have become since.
        owed += [
            Delivery(key=alert.key, channel=channel.name, action="resolve")
            for alert in alerts
            if alert.state != "open"
            and status.get((alert.key, channel.name, "trigger")) in ("sent", "pending")
            and not (alert.state == "superseded" and alert.subject in replaced)
        ]
    return [delivery for delivery in owed if (delivery.key, delivery.channel, delivery.action) not in status]


def filter_for_channel(channel: ChannelSettings, alerts: Sequence[Found]) -> list[Found]:
    """The alerts that the channel takes. Of one fault, it gets the agent's alert or its own group's part."""
    alerts = [alert for alert in alerts if channel.wants(alert)]
    if not channel.is_narrowed:
        if channel_type(channel).routes_by_labels:
            # Its routes need each group's part. An alert that only lists those parts would repeat them.
            return [alert for alert in alerts if alert.is_group_part or not alert.group]
        return [alert for alert in alerts if not alert.is_group_part]
    parts = [alert for alert in alerts if alert.is_group_part and channel.takes_group(alert.labels)]
    covered = {(alert.kind, alert.agent, alert.month) for alert in parts}
    return parts + [
        alert
        for alert in alerts
        if not alert.is_group_part and (alert.kind, alert.agent, alert.month) not in covered
        if series_of_team(channel, alert) or _concerns_every_team(alert)
    ]


def is_same_fault(one: Finding, other: Finding) -> bool:
    """Whether two findings are one fault, as an agent's and its groups' parts are."""
    is_shared = one.part == other.part or any(
        whole.part is None and part.is_group_part for whole, part in [(one, other), (other, one)]
    )
    return is_shared and (one.kind, one.agent, one.month) == (other.kind, other.agent, other.month)


def describe_missing_replacement(channel: ChannelSettings) -> str:
    return f"the channel {channel.name} is not sent the alert that would replace it"


def series_of_team(channel: ChannelSettings, alert: Finding) -> list[SeriesNote]:
    return [note for note in alert.series if channel.takes_series(note["name"], note["labels"])]


def narrow_to_team(channel: ChannelSettings, alert: Alert) -> Alert | None:
    """The alert as if only a team's series had failed, to judge their recovery. None if it has none."""
    if not (channel.is_narrowed and (own := series_of_team(channel, alert))):
        return None
    figures = [
        each | {"series": names, "periods": 0}
        for each in alert.figures
        if (names := [note["name"] for note in own if _is_in_group(note, each)])
    ]
    return replace(alert, figures=figures) if figures else None


def _is_in_group(note: SeriesNote, figures: dict[str, Any]) -> bool:
    return not figures.get("group") or note["labels"].get(figures["label"]) == figures["group"]


def _concerns_every_team(alert: Finding) -> bool:
    """The run failed, or scored nothing: a team must not take that silence for good news."""
    return alert.agent is None and alert.severity == "critical"


def as_seen_by(channel: ChannelSettings, alert: Alert) -> Alert:
    """The alert as the channel is shown it. A team's names only its own series and group."""
    if not channel.is_narrowed or alert.is_group_part or alert.kind == "run_failed":
        return alert
    # An early warning is no month's finding, and has the defaults.
    own, traits = series_of_team(channel, alert), KINDS.get(alert.kind, FindingKind)
    if traits.names_only_its_series and own == alert.series:
        return alert
    groups = {(None, None), *(pair for note in own for pair in note["labels"].items())}
    figures = [
        {name: value for name, value in each.items() if name not in ("series", "worst_series")}
        for each in alert.figures
        if (each.get("label"), each.get("group")) in groups
    ]
    details = [traits.team_advice, *(note["line"] for note in own)]
    if own and (alert.scope.label, alert.group) not in groups:
        # The summary is another group's.
        summary = f"{short_name(alert.agent or '')} missed too often on some series in {alert.month}"
        alert = replace(alert, summary=summary, group=None, labels={})
    return replace(alert, series=own, details=details, figures=figures, history=[])
