"""Which channel takes which alert, and what a team's channel is shown. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from pipelines.alerts.channels import channel_type
from pipelines.common.alert import Alert, Finding, SeriesNote, scope_of
from pipelines.common.wording import short_name
from pipelines.review.findings import KINDS, FindingKind
from pipelines.settings.alerts import ChannelSettings

Found = TypeVar("Found", bound=Finding)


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
    wholes = (alert for alert in alerts if not alert.is_group_part)
    others = (alert for alert in wholes if (alert.kind, alert.agent, alert.month) not in covered)
    return parts + [alert for alert in others if series_of_team(channel, alert) or _concerns_all(alert)]


def series_of_team(channel: ChannelSettings, alert: Finding) -> list[SeriesNote]:
    return [note for note in alert.series if channel.takes_series(note["name"], note["labels"])]


def narrow_to_team(channel: ChannelSettings, alert: Alert) -> Alert | None:
    """The alert as if only a team's series had failed, to judge their recovery. None if it has none."""
    own, figures = series_of_team(channel, alert) if channel.is_narrowed else [], []
    for each in alert.figures:
        group = each.get("group")
        if names := [one["name"] for one in own if not group or one["labels"].get(each["label"]) == group]:
            figures.append(each | {"series": names, "periods": 0})
    return replace(alert, figures=figures) if figures else None


def _concerns_all(alert: Finding) -> bool:
    """The run failed, or scored nothing: a team must not take that silence for good news."""
    return alert.agent is None and alert.severity == "critical" and alert.kind != "demand_shift"


def as_seen_by(channel: ChannelSettings, alert: Alert) -> Alert:
    """The alert as the channel is shown it. A team's names only its own series and group."""
    if not channel.is_narrowed or alert.is_group_part or alert.kind in ("run_failed", "capacity_at_risk"):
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
    if alert.figures and scope_of(alert.figures[0])[1:] not in groups:
        # The summary is another group's.
        summary = f"{short_name(alert.agent or '')} missed too often on some series in {alert.month}"
        alert = replace(alert, summary=summary, group=None, labels={})
    return replace(alert, series=own, details=details, figures=figures, first_figures=[], history=[])
