"""What the user asked to see: which table, of whom, in which scope and in which format."""

from dataclasses import dataclass

from pipelines.common.errors import UsageError

POOLED = ("scorecards", "leaderboard", "costs", "slices", "rows")
_WITHOUT_SCOPES = ("probabilities", "alerts", "revisions", "labels", "gaps")


@dataclass(frozen=True)
class View:
    """Without `what`, the verdicts: the scorecards and the probabilities. Refuses options that clash."""

    what: str | None = None
    agent: str | None = None
    revision: int | None = None
    lead: str | None = None
    by: str | None = None
    pooled: bool = False
    output_format: str = "table"

    @property
    def has_scope(self) -> bool:
        return bool(self.lead or self.by)

    def __post_init__(self) -> None:
        if self.agent and self.what == "revisions":
            raise UsageError("A revision is of a whole month, so --agent does not apply.")
        if self.agent and self.what == "labels":
            raise UsageError("Labels are of series, so --agent does not apply.")
        if self.revision and self.pooled:
            raise UsageError("A revision is of one month, so --pooled does not apply.")
        if self.revision and self.what == "watch":
            raise UsageError("The watch keeps only its latest look at each month, so it has no revisions.")
        if self.has_scope and self.what in _WITHOUT_SCOPES:
            raise UsageError(f"--lead and --by do not apply to {self.what}.")
        if self.pooled and self.what not in (None, *POOLED):
            raise UsageError(f"--pooled applies to {', '.join(POOLED)}; not to {self.what}.")
