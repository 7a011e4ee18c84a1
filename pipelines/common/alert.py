"""A finding, which is something that is wrong, and an alert, which is a finding with a key and a state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict

from scoring.schema.scope import Scope

# What a month's review can find. Each is a row of `KINDS` in `pipelines/review/findings`.
# They are listed this low so that the settings know them without loading the review.
_BrokenPromise = Literal["overconfident", "hot_spot", "broken_within_tolerance", "top_exceeded"]
MonthKind = Literal[_BrokenPromise, "demand_shift", "data_quality", "agent_stopped"]
Kind = Literal[MonthKind, "run_failed", "early_warning", "capacity_at_risk"]
Severity = Literal["warning", "critical"]
# With its title, owner and links, a message then has eight lines. The link has the rest.
MOST_DETAILS = 5
# What alerts of different months have in common: a kind, an agent unless it is month-wide, and a part.
Subject = tuple[str, str | None, str | None]
# A finding names up to so many series for each set of channels.
MOST_NOTES = 10
State = Literal["open", "recorded", "muted", "superseded", "resolved", "retracted"]
# Stored as the start of `closed_because`, so it never changes.
BY_HAND = "Resolved by hand"


class SeriesNote(TypedDict):
    """A series that a finding is about, and what is wrong there, as a sentence that names no other."""

    name: str
    labels: dict[str, str]
    line: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something wrong in a month.

    Attributes:
        summary: Names a series only if it is the only one, so that any team may read it.
        details: What to do, and then the rest, most important first.
        figures: The numbers of each `forecast` at fault, worst first.
        part: Sets apart an agent's findings of one kind, such as `team=storage`.
        lead: With `group`, the scope of what the summary tells. None is the main one.
        labels: The group's label, or else those that all its series share.
        series: The worst few, and as many more as it takes for each channel to find its own.
        checksum: Of the agent's bands, to tell later whether they were rewritten.
    """

    month: str
    kind: str
    agent: str | None = None
    severity: Severity = "warning"
    summary: str
    details: list[str] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    part: str | None = None
    lead: str | None = None
    group: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    series: list[SeriesNote] = field(default_factory=list)
    owner: str | None = None
    runbook: str | None = None
    checksum: int | None = None

    @property
    def subject(self) -> Subject:
        return self.kind, self.agent, self.part

    @property
    def scope(self) -> Scope:
        return Scope(self.lead, next(iter(self.labels)) if self.group else None, self.group)

    @property
    def series_names(self) -> set[str]:
        """All that it names, for its channels or in its figures."""
        in_figures = (name for figures in self.figures for name in figures.get("series", ()))
        return {*in_figures, *(note["name"] for note in self.series)}

    @property
    def is_group_part(self) -> bool:
        """One group's share of a fault, for that group's channels. The agent's own finding lists it too."""
        return bool(self.part and self.group)

    @property
    def is_provisional(self) -> bool:
        """The daily watch found it, and no run of its month has taken it over."""
        return any(figures.get("provisional") for figures in self.figures)

    @property
    def is_from_outlook(self) -> bool:
        """The outlook found it, and no month or look of the watch can end it."""
        return any(figures.get("outlook") for figures in self.figures)

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """Sorts the critical first, then what concerns the whole month, then what falls furthest short."""
        return self.severity != "critical", self.agent is not None, -shortfall_pct(self.figures)

    def agent_of(self, figures: dict[str, Any]) -> str | None:
        """Whose one of its `figures` are. Those of a stopped feed each name an agent."""
        return figures.get("agent") or self.agent


def shortfall_pct(figures: Sequence[dict[str, Any]]) -> float:
    """The most points by which any of them covers less than it promises."""
    return max(
        (each["target_pct"] - each["coverage_pct"] for each in figures if "coverage_pct" in each), default=0
    )


def scope_of(figures: dict[str, Any]) -> Scope:
    return Scope(*map(figures.get, Scope._fields))


def group_part(scope: Scope) -> str:
    """The `part` of a group's share of a fault. Alert keys hold it, so it never changes."""
    return f"{scope.label}={scope.group}"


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
