"""What the ledger keeps beside the alerts, also in words: the events owed to each channel, and mutes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from pipelines.common.alert import MOST_NOTES, Alert, Finding

Action = Literal["trigger", "resolve"]


@dataclass(frozen=True)
class Delivery:
    """One event owed to one channel."""

    key: str
    channel: str
    action: Action
    status: Literal["pending", "sent", "refused"] = "pending"
    error: str | None = None
    # From Retry-After.
    not_before: datetime | None = None
    # Of the address that refused, so that a mended address is tried again.
    address_checksum: str | None = None
    sent_at: datetime | None = None


@dataclass(frozen=True)
class Mute:
    """Before the day `until`, holds back the alerts about an agent, a team or a series. Empty means any.

    A `team` is a label's value such as `storage`, or with the label, `team=storage`; or an owner of series.
    """

    agent: str
    until: date
    reason: str
    team: str = ""
    series: str = ""
    author: str | None = None

    @property
    def target(self) -> str:
        """Such as `cpu on the series web`."""
        parts = [self.agent, self.team and f"team {self.team}", self.series and f"the series {self.series}"]
        return " on ".join(filter(None, parts))

    @property
    def terms(self) -> str:
        """Such as `until 2031-01-15 by ada: retraining`."""
        return f"until {self.until}{f' by {self.author}' if self.author else ''}: {self.reason}"

    def takes(self, series: str | None, labels: Mapping[str, str], part: str | None) -> bool:
        teams = {"", *labels.values(), *map("=".join, labels.items())}
        return self.series in ("", series) and (self.team in teams or part == f"owner={self.team}")


def find_mute(mutes: Sequence[Mute], finding: Finding) -> Mute | None:
    """The mute that holds a finding back. One that also concerns series which nobody muted is sent."""
    if finding.agent is None and finding.kind in ("run_failed", "data_quality"):
        return None
    own = sorted((one for one in mutes if one.agent in ("", finding.agent)), key=lambda one: one.until)
    # An agent's alert has the label of its worst group, though others may fail too.
    spans_groups = any(each.get("group") not in (None, finding.group) for each in finding.figures)
    labels = {} if spans_groups else finding.labels
    if of_whole := [one for one in own if one.takes(None, labels, finding.part)]:
        return of_whole[-1]
    of_series = [
        next((one for one in own if one.takes(note["name"], note["labels"], finding.part)), None)
        for note in finding.series
    ]
    # A full list may leave some series out.
    return of_series[0] if 0 < len(of_series) < MOST_NOTES and all(of_series) else None


def tell_history(alert: Alert, deliveries: Sequence[Delivery]) -> list[tuple[datetime, str]]:
    """What has happened to an alert and when, in UTC and oldest first. `deliveries` are its own."""
    steps, before = [], None
    for step in alert.history:
        state, why = step["state"], step["why"]
        word = "Updated" if state == before else "Raised" if state == "open" else state.capitalize()
        steps.append((datetime.fromisoformat(step["at"]), why if why.startswith(word) else f"{word}: {why}"))
        before = state
    for each in deliveries:
        what = "Sent" if each.action == "trigger" else "Its resolve was sent"
        steps += [(each.sent_at, f"{what} to {each.channel}.")] if each.sent_at else []
    return sorted(((at.astimezone(UTC), what) for at, what in steps), key=lambda step: step[0])


def describe_delivery(alert: Alert, deliveries: Sequence[Delivery], mutes: Sequence[Mute]) -> str:
    """Such as `chat: sent, resolve sent; pager: pending (HTTP 503)`, or why nothing was sent."""
    by_channel = defaultdict(list)
    for each in sorted(deliveries, key=lambda each: (each.channel, each.action != "trigger")):
        action = "" if each.action == "trigger" else "resolve "
        by_channel[each.channel].append(action + each.status + (f" ({each.error})" if each.error else ""))
    if by_channel:
        return "; ".join(f"{channel}: {', '.join(steps)}" for channel, steps in by_channel.items())
    if alert.state == "muted" and (mute := find_mute(mutes, alert)):
        return f"not sent: muted until {mute.until} ({mute.reason})"
    reasons = {"open": ": no channel takes it", "recorded": ": the run did not notify", "muted": ": muted"}
    return "not sent" + reasons.get(alert.state, "")
