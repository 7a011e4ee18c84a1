"""An alert: a finding with a key and a state."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pipelines.common.finding import Finding

State = Literal["open", "recorded", "muted", "superseded", "resolved", "retracted"]
# Stored as the start of `closed_because`, so it never changes.
BY_HAND = "Resolved by hand"


@dataclass(frozen=True, kw_only=True)
class Alert(Finding):
    """A finding in the ledger. While its fault goes on, its `month`, words and figures are the latest.

    Attributes:
        first_month: The month that raised it, which is in its key.
        first_figures: Those that it was sent with.
        history: Each step has `at`, the `state` after it, and `why`.
    """

    key: str
    first_month: str = ""
    first_figures: list[dict[str, Any]] = field(default_factory=list)
    state: State
    raised_at: datetime
    closed_at: datetime | None = None
    closed_because: str | None = None
    still_open_because: str | None = None
    history: list[dict[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "first_month", self.first_month or self.month)

    @property
    def was_opened(self) -> bool:
        """Whether people were told of it, and it was not taken back."""
        return self.state in ("open", "superseded", "resolved")

    @property
    def resolved_by_hand(self) -> bool:
        return (self.closed_because or "").startswith(BY_HAND)
