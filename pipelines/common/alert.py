"""An alert: a finding with a key and a state."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pipelines.common.finding import Finding

State = Literal["open", "recorded", "muted", "superseded", "resolved", "retracted"]
# Stored as the start of `closed_because`, so it never changes.
BY_HAND = "Resolved by hand"


@dataclass(frozen=True, kw_only=True)
class Alert(Finding):
    """A finding in the ledger. Each step of its `history` has `at`, the `state` after it, and `why`."""

    key: str
    state: State
    raised_at: datetime
    closed_at: datetime | None = None
    closed_because: str | None = None
    still_open_because: str | None = None
    history: list[dict[str, str]] = field(default_factory=list)

    @property
    def was_opened(self) -> bool:
        """Whether people were told of it, and it was not taken back."""
        return self.state in ("open", "superseded", "resolved")

    @property
    def resolved_by_hand(self) -> bool:
        return (self.closed_because or "").startswith(BY_HAND)
