"""What the ledger keeps: alerts, the events owed to each channel, and mutes."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pipelines.common.finding import Finding

State = Literal["open", "recorded", "muted", "superseded", "resolved", "retracted"]
Action = Literal["trigger", "resolve"]
# Stored as `closed_because`, so it never changes.
BY_HAND = "Resolved by hand."


@dataclass(frozen=True, kw_only=True)
class Alert(Finding):
    """A finding in the ledger."""

    key: str
    state: State
    raised_at: datetime
    closed_at: datetime | None = None
    closed_because: str | None = None
    still_open_because: str | None = None

    @property
    def was_opened(self) -> bool:
        """Whether people were told of it, and it was not taken back."""
        return self.state in ("open", "superseded", "resolved")

    @property
    def resolved_by_hand(self) -> bool:
        return self.closed_because == BY_HAND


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
