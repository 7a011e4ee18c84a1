"""A finding: something that is wrong. The review makes them, and the ledger keeps them as alerts."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["overconfident", "agent_stopped", "data_quality", "run_failed"]
Severity = Literal["warning", "critical"]
# What alerts of different months have in common: a kind, and an agent unless the kind is month-wide.
Subject = tuple[str, str | None]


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
