"""Rows of the result tables as objects. Their columns are declared in `scoring.schema.columns`."""

from collections.abc import Iterable
from enum import Enum
from types import SimpleNamespace
from typing import TypeVar

import pandas as pd

from pipelines.common.records import records
from scoring.bands.stakes import TOO_MANY_MISSES
from scoring.schema.columns import FAULTS
from scoring.schema.levels import band_name, level_name
from scoring.schema.scope import Scope

_LASTING_MONTHS = 3


class Status(Enum):
    """How a month stands, worst first. Each has a mark, so that nothing depends on telling colours apart."""

    OVERCONFIDENT = ("overconfident", "▼")
    STOPPED = ("stopped", "✕")
    INSUFFICIENT_DATA = ("insufficient data", "?")
    BIASED = ("biased", "■")
    LOOK = ("needs a look", "◆")
    UNDERCONFIDENT = ("underconfident", "▲")
    CALIBRATED = ("calibrated", "●")

    def __init__(self, label: str, mark: str) -> None:
        self.label = label
        self.mark = mark
        self.style = self.name.lower()
        self.order = len(type(self).__members__)

    def __lt__(self, other: "Status") -> bool:
        return self.order < other.order


VERDICTS = {status.style: status for status in Status}


class Row(SimpleNamespace):
    """A table's row, with an attribute for each column. A missing value is None."""

    # A table without these is of the main scope.
    lead: str | None = None
    label: str | None = None
    group: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.lead, self.label, self.group)


AnyRow = TypeVar("AnyRow", bound=Row)


def typed(kind: type[AnyRow], frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[AnyRow]:
    return [kind(**row) for row in records(frame, only)]


class Coverage(Row):
    """A row about one level of an agent's bands. Without a valid level, nothing was scored."""

    @property
    def level(self) -> tuple[float, float]:
        return self.target_pct, self.below_pct

    @property
    def level_key(self) -> tuple[Scope, str, float, float]:
        return self.scope, self.agent, *self.level

    @property
    def promise(self) -> str:
        """Such as `90%`."""
        return "no valid level" if self.target_pct is None else level_name(*self.level)

    @property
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
    def is_often_above(self) -> bool:
        return 100 * self.under_provisioned > TOO_MANY_MISSES * self.above_pct * self.periods


class Result(Row):
    """A verdict. In the month under review it has its severity, and a level also has its row of `trends`."""

    severity: str | None = None
    shift_severity: str | None = None
    window_evidence: str | None = None
    findings: str | None = None
    streak: int | None = None
    is_due_to_frozen_demand = top_exceeded = False

    @property
    def status(self) -> Status:
        return VERDICTS[self.verdict]

    @property
    def is_broken(self) -> bool:
        return self.verdict == "overconfident"

    @property
    def is_clear(self) -> bool:
        """Whether chance is an unlikely cause of its verdict. An alert needs more to be critical."""
        is_lasting = self.is_broken and (self.streak or 0) >= _LASTING_MONTHS
        return is_lasting or "strong" in (self.evidence, self.window_evidence)

    @property
    def is_only_too_low(self) -> bool:
        """Demand passed its top too often, and its verdict does not say so."""
        return self.top_exceeded and not self.is_broken

    def has(self, finding: str) -> bool:
        """`top_exceeded` may also rest on the months before."""
        is_lasting = finding == "top_exceeded" and self.top_exceeded
        return is_lasting or finding in (self.findings or "").split(",")


class Level(Coverage, Result):
    """A scorecard."""

    kind = "bands"

    @property
    def badness(self) -> tuple[int, bool, float]:
        """Sorts results, worst first."""
        gap = -self.excess_misses / self.periods if self.periods else 0
        status = min(self.status, Status.LOOK) if self.findings or self.top_exceeded else self.status
        return status.order, self.severity != "critical", -gap if self.verdict == "underconfident" else gap


class Probabilities(Result):
    kind = promise = band = "probabilities"

    @property
    def badness(self) -> tuple[int, bool, float]:
        return self.status.order, self.severity != "critical", -(self.ece or 0)


class Judgement(Row):
    """A row of `judged_agents`. The defaults are for an agent that the month knows nothing of."""

    status = Status.STOPPED.style
    counts_as_broken = is_doubtful = is_lost_lead = lost_too_many = False
    severity: str | None = None
    last_bands: str | None = None
    last_probabilities: str | None = None


class RowCount(Row):
    """A row of `rows`."""

    @property
    def loss(self) -> int:
        """The forecasts that it cost. A month that an earlier release stored counts every row of a fault."""
        return self.count * (self.reason in FAULTS) if self.lost is None else self.lost
