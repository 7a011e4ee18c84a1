"""Rows of the result tables as objects. Their columns are declared in `scoring.schema.columns`."""

from functools import cached_property
from types import SimpleNamespace
from typing import TypeVar

import pandas as pd

from pipelines.common.records import records
from pipelines.review.figures.status import VERDICTS, Status
from scoring.bands.stakes import TOO_MANY_MISSES
from scoring.schema.columns import FAULTS
from scoring.schema.levels import band_name, level_name

BANDS, PROBABILITIES = "bands", "probabilities"
_LASTING_MONTHS = 3


class Row(SimpleNamespace):
    """A table's row, with an attribute for each column. A missing value is None."""


AnyRow = TypeVar("AnyRow", bound=Row)


def typed(kind: type[AnyRow], frame: pd.DataFrame) -> list[AnyRow]:
    return [kind(**row) for row in records(frame)]


class Coverage(Row):
    """A row about one level of an agent's bands. Without a valid level, nothing was scored."""

    @property
    def level(self) -> tuple[float, float]:
        return self.target_pct, self.below_pct

    @cached_property
    def promise(self) -> str:
        """Such as `90%`."""
        return "no valid level" if self.target_pct is None else level_name(*self.level)

    @cached_property
    def band(self) -> str:
        """Such as `90% band`."""
        return "band" if self.target_pct is None else band_name(*self.level)

    @property
    def excess_misses(self) -> float:
        return self.periods * self.target_pct / 100 - self.covered

    @property
    def above_pct(self) -> float:
        """The share that is promised above the band."""
        return round(100 - self.target_pct - self.below_pct, 9)

    @property
    def is_often_missed(self) -> bool:
        return 100 * (self.periods - self.covered) > TOO_MANY_MISSES * (100 - self.target_pct) * self.periods

    @property
    def is_often_above(self) -> bool:
        return 100 * self.under_provisioned > TOO_MANY_MISSES * self.above_pct * self.periods


class Slice(Coverage):
    """A row of `slices`. `worse` and `local` are set for hot spots: see `scoring.bands.hot_spots`."""

    worse = local = False
    # For a series: the periods that it has, with a band or with demand.
    due_periods: int | None = None


class Level(Coverage):
    """A scorecard. In the month under review it also has its row of `trends`, and the attributes below."""

    kind = BANDS
    severity: str | None = None
    shift_severity: str | None = None
    streak: int | None = None
    window_evidence: str | None = None
    is_due_to_frozen_demand = top_exceeded = False

    @property
    def status(self) -> Status:
        return VERDICTS[self.verdict]

    @property
    def is_clear(self) -> bool:
        """Whether chance is an unlikely cause of its verdict. An alert needs more to be critical."""
        is_lasting = self.status is Status.OVERCONFIDENT and (self.streak or 0) >= _LASTING_MONTHS
        return is_lasting or "strong" in (self.evidence, self.window_evidence)

    @property
    def is_only_too_low(self) -> bool:
        """Demand passed its top too often, and its verdict does not say so."""
        return self.top_exceeded and self.status is not Status.OVERCONFIDENT

    @property
    def is_due_to_ties(self) -> bool:
        """It covers more than promised, and would not without the actuals on its bounds."""
        untied_misses = self.excess_misses + (self.tied_periods or 0)
        return self.status is Status.UNDERCONFIDENT and not self.is_clear and untied_misses >= 0

    def has(self, finding: str) -> bool:
        """`top_exceeded` may also rest on the months before."""
        return finding in (self.findings or "").split(",") or (
            finding == "top_exceeded" and bool(self.top_exceeded)
        )

    @property
    def badness(self) -> tuple[int, bool, float]:
        """Sorts results, worst first."""
        gap = -self.excess_misses / self.periods if self.periods else 0
        order = (
            min(self.status.order, Status.LOOK.order)
            if self.findings or self.top_exceeded
            else self.status.order
        )
        return order, self.severity != "critical", -gap if self.status is Status.UNDERCONFIDENT else gap


class Probabilities(Row):
    """A row of `probabilities`. In the month under review it also has the severity that it was judged to."""

    kind = promise = band = PROBABILITIES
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


class RowCount(Row):
    """A row of `rows`."""

    @property
    def loss(self) -> int:
        """The forecasts that it cost. A month that an earlier release stored counts every row of a fault."""
        return self.count * (self.reason in FAULTS) if self.lost is None else self.lost
