"""What the ledger keeps beside the alerts: the events owed to each channel, and mutes."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

Action = Literal["trigger", "resolve"]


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
