"""The words of alerting: a finding becomes an alert, and each change to it is an event for the channels."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

Kind = Literal["overconfident", "agent_stopped", "data_quality", "run_failed"]
Severity = Literal["warning", "critical"]
State = Literal["open", "recorded", "muted", "superseded", "resolved", "retracted"]
Action = Literal["trigger", "resolve"]
# What alerts of different months have in common: a kind, and an agent unless the kind is month-wide.
Subject = tuple[str, str | None]


def one_line(text: str, limit: int) -> str:
    """The text without line breaks or control characters, cut to `limit` characters."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something wrong in a month. `figures` has the numbers of each `forecast` at fault, worst first."""

    month: str
    kind: str
    agent: str | None = None
    severity: Severity
    summary: str
    details: list[str] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)

    @property
    def subject(self) -> Subject:
        return self.kind, self.agent

    @property
    def urgency(self) -> tuple[bool, bool]:
        """Sorts the critical first, and among equals what concerns the whole month."""
        return self.severity != "critical", self.agent is not None


@dataclass(frozen=True, kw_only=True)
class Alert(Finding):
    """A finding in the ledger."""

    key: str
    state: State
    raised_at: datetime
    closed_at: datetime | None = None
    closed_because: str | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """What a channel is asked to send."""

    action: Action
    alert: Alert
    link: str
    owner: str | None = None
    runbook: str | None = None

    @property
    def deployment(self) -> str:
        # From the key, so that a resolve still matches its trigger after the deployment is renamed.
        return self.alert.key.partition("/")[0]

    @property
    def title(self) -> str:
        label = self.alert.severity if self.action == "trigger" else self.alert.state
        return f"[{self.deployment}] {label.upper()}: {self.alert.summary}"

    @property
    def lines(self) -> list[str]:
        if self.action == "resolve" and self.alert.closed_because:
            return [self.alert.closed_because]
        return [*self.alert.details, *([f"Owner: {self.owner}"] if self.owner else [])]

    @property
    def links(self) -> dict[str, str]:
        return {"Open in Dagster": self.link} | ({"Runbook": self.runbook} if self.runbook else {})


@dataclass(frozen=True, kw_only=True)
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
    """An agent's alerts are held back before the day `until`."""

    agent: str
    until: date
    reason: str
