"""Typed rows of the result tables. Fields are named after the columns in `scoring.schema.columns`."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import pandas as pd

from pipelines.common.records import records
from pipelines.review.figures.status import VERDICTS, Status
from scoring.bands.severity import EXPLAINED_SHARE
from scoring.schema.columns import FAULTS
from scoring.schema.levels import band_name, level_name

Row = TypeVar("Row")
BANDS, PROBABILITIES = "bands", "probabilities"


def typed(kind: type[Row], frame: pd.DataFrame) -> list[Row]:
    """A `kind` for each row, with None for a missing value."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return [kind(**row) for row in records(frame, names)]


@dataclass
class Coverage:
    """What a scorecard and a slice of it have in common. Without a valid level, nothing was scored."""

    agent: str
    target_pct: float
    below_pct: float
    periods: int
    covered: int
    coverage_pct: int
    coverage_lower: float | None
    coverage_upper: float | None
    under_provisioned: int

    @property
    def level(self) -> tuple[float, float]:
        return self.target_pct, self.below_pct

    @property
    def excess_misses(self) -> float:
        return self.periods * self.target_pct / 100 - self.covered


@dataclass
class Slice(Coverage):
    """`worse` and `local` are set for hot spots: see `scoring.bands.hot_spots`."""

    dimension: str
    slice: str
    hot_spot: bool
    shortfall_sum: float | None
    shortfall_max: float | None
    clear_failure: bool | None = None
    periods_at_capacity: int | None = None
    # For a series: the periods that it has, with a band or with demand.
    due_periods: int | None = None
    worse: bool = False
    local: bool = False


@dataclass
class Level(Coverage):
    """A scorecard. That of the month under review has its trend too."""

    kind: ClassVar[str] = BANDS
    month: str
    over_provisioned: int
    verdict: str
    evidence: str | None
    findings: str | None
    miss_ratio: float | None
    interval_score: float | None
    width_score: float | None
    not_nested: int
    worst_series: str | None
    typical_lead_hours: float | None = None
    # None in a month that an earlier release stored.
    tied_periods: int | None = None
    zero_width_periods: int = 0
    capped_periods: int | None = None
    worst_case_coverage_pct: int | None = None
    ceiling_periods: int | None = None
    severity: str | None = None
    streak: int | None = None
    window_months: int = 0
    window_coverage_pct: int | None = None
    window_evidence: str | None = None
    # Those of its worst series.
    shortfall_sum: float | None = None
    shortfall_max: float | None = None
    is_due_to_frozen_demand: bool = False

    @property
    def status(self) -> Status:
        return VERDICTS[self.verdict]

    @cached_property
    def promise(self) -> str:
        """Such as `90%`."""
        return "no valid level" if self.target_pct is None else level_name(*self.level)

    @cached_property
    def band(self) -> str:
        """Such as `90% band`."""
        return "band" if self.target_pct is None else band_name(*self.level)

    @property
    def is_clear(self) -> bool:
        """Whether chance is ruled out. For overconfidence, that is also what makes an alert critical."""
        if self.status is Status.OVERCONFIDENT or self.has("period_length"):
            return self.severity == "critical"
        return "strong" in (self.evidence, self.window_evidence)

    @property
    def is_due_to_ties(self) -> bool:
        """It covers more than promised, and would not without the actuals on its bounds."""
        untied_misses = self.excess_misses + (self.tied_periods or 0)
        return self.status is Status.UNDERCONFIDENT and not self.is_clear and untied_misses >= 0

    def is_explained_by(self, series: Iterable[Slice]) -> bool:
        """Those series have most of its excess misses."""
        return sum(one.excess_misses for one in series) >= EXPLAINED_SHARE * self.excess_misses

    def has(self, finding: str) -> bool:
        return finding in (self.findings or "").split(",")

    @property
    def badness(self) -> tuple[int, bool, float]:
        """Sorts results, worst first."""
        gap = -self.excess_misses / self.periods if self.periods else 0
        order = min(self.status.order, Status.LOOK.order) if self.findings else self.status.order
        return order, self.severity != "critical", -gap if self.status is Status.UNDERCONFIDENT else gap


@dataclass
class Probabilities:
    """The scores are None where no event was scored."""

    kind: ClassVar[str] = PROBABILITIES
    promise: ClassVar[str] = PROBABILITIES
    findings: ClassVar[None] = None
    month: str
    agent: str
    events: int
    verdict: str
    evidence: str | None
    nll: float
    brier: float
    brier_skill: float | None
    ece: float
    mce: float
    accuracy: float
    precision: float | None
    recall: float | None
    f1: float | None
    mean_probability: float
    base_rate: float
    calibration_slope: float | None
    # In the month under review.
    severity: str | None = None

    @property
    def status(self) -> Status:
        return VERDICTS[self.verdict]

    @property
    def is_clear(self) -> bool:
        return self.evidence == "strong"

    @property
    def badness(self) -> tuple[int, bool, float]:
        return self.status.order, self.severity != "critical", -(self.ece or 0)


Result = Level | Probabilities


@dataclass
class Judgement:
    """A row of `judged_agents`. The defaults are for an agent that the month knows nothing of."""

    status: str = Status.STOPPED.style
    severity: str | None = None
    probabilities_severity: str | None = None
    counts_as_broken: bool = False
    is_doubtful: bool = False
    is_lost_lead: bool = False
    lost_too_many: bool = False
    max_unscorable_pct: float | None = None
    last_bands: str | None = None
    last_probabilities: str | None = None

    @property
    def stops(self) -> dict[str, str]:
        """What the agent no longer gives, with the last month in which it did."""
        lasts = {BANDS: self.last_bands, PROBABILITIES: self.last_probabilities}
        return {kind: last for kind, last in lasts.items() if last}


@dataclass
class RowCount:
    agent: str
    source: str
    reason: str
    count: int
    note: str | None
    cause: str | None = None
    lost: int | None = None

    @property
    def loss(self) -> int:
        """The forecasts that it cost. A month that an earlier release stored counts every row of a fault."""
        return self.count * (self.reason in FAULTS) if self.lost is None else self.lost


@dataclass
class Metric:
    agent: str
    metric: str
    value: float | None
    acceptable: str
    status: str
    description: str


@dataclass
class ReliabilityBin:
    agent: str
    events: int
    mean_probability: float
    frequency: float


@dataclass
class Rank:
    agent: str
    rank: int | None
    relative_skill: float | None
    completeness_pct: float


# An agent's rows of `traces`, as an array per column, and the name of their `series`.
Trace = dict[str, Any]
