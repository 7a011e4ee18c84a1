"""The one measure of rows that could not be scored, and the one rule for when they are too many."""

from collections import Counter
from collections.abc import Sequence

from pipelines.common.wording import listed, share, short_names
from pipelines.review.figures.results import RowCount
from pipelines.review.figures.tables import grouped
from scoring.schema.columns import NO_AGENT


class Rows:
    """The row counts of a month or of an agent. Rows set aside on purpose count neither way."""

    def __init__(self, counts: Sequence[RowCount] = ()) -> None:
        self.counts = sorted(counts, key=lambda row: -row.count)
        self.faults = sorted((row for row in self.counts if row.loss), key=lambda row: -row.loss)
        # Of bands whose actuals are for periods of another length.
        self.mismatched = [row for row in self.counts if row.cause == "period_length"]
        # Of scored bands that are many times above or below all their demand.
        self.off_scale = [row for row in self.counts if row.cause == "wrong_scale"]
        self.by_reason, self.lost_by_reason = Counter[str](), Counter[str]()
        for row in self.counts:
            self.by_reason[row.reason] += row.count
        for row in self.faults:
            self.lost_by_reason[row.reason] += row.loss
        self.read, self.scored = self.by_reason.total(), self.by_reason["scored"]
        self.lost = self.lost_by_reason.total()
        # Those that should have been scored.
        self.due = self.scored + self.lost

    @property
    def set_aside_by_reason(self) -> Counter[str]:
        return self.by_reason - self.lost_by_reason - Counter(scored=self.scored)

    def lost_over(self, limit_pct: float) -> bool:
        return 100 * self.lost > limit_pct * self.due

    def problem(self, limit_pct: float) -> str | None:
        """What is wrong with a month's rows, in words, or None if nothing is."""
        if not self.read:
            return "No forecasts were found, so nothing was scored. Check the warehouse and what feeds it."
        if not self.scored:
            return f"None of the {self.read:,} rows could be scored: {_reasons(self.counts)}"
        if self.lost_over(limit_pct):
            lost = f"{self.lost:,} of {self.due:,} rows ({share(self.lost, self.due)})"
            return f"{lost} could not be scored, over the limit of {limit_pct:g}%: {_reasons(self.faults)}"
        # In a large fleet one agent's rows stay under any limit, and it would go unwatched in silence.
        named = (row for row in self.counts if row.agent != NO_AGENT)
        feeds = map(Rows, grouped(named, lambda row: (row.agent, row.source)).values())
        faults = [row for feed in feeds if feed.lost_over(max(limit_pct, 50)) for row in feed.faults]
        agents = listed(sorted({row.agent for row in faults}))
        return f"Most rows of {agents} could not be scored: {_reasons(faults)}" if faults else None

    def periods_problem(self) -> str | None:
        """That some bands and actuals are for periods of different lengths, in words, or None."""
        if agents := short_names(sorted({row.agent for row in self.mismatched})):
            return f"Bands of {agents} have actuals for periods of another length. {self.mismatched[0].note}"
        return None


def _reasons(counts: Sequence[RowCount]) -> str:
    """The counts by reason, largest first, and the advice that concerns most rows."""
    rows = Rows(counts)
    by_reason = rows.lost_by_reason if len(rows.faults) == len(counts) else rows.by_reason
    notes = [row.note for row in rows.counts if row.note and row.reason != "scored"]
    return " ".join([f"{tallied(by_reason)}.", *notes[:1]])


def tallied(reasons: Counter[str]) -> str:
    """Such as `15 late, 6 invalid`."""
    return ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
