"""What the user asked to see: which table, of whom, in which scope and in which format."""

from dataclasses import dataclass

from pipelines.common.errors import UsageError

# The tables that can be asked for. A terminal shows these columns; JSON and CSV have them all.
MAIN_COLUMNS = {
    "scorecards": "month agent level periods coverage_pct bounds under_provisioned verdict evidence"
    " typical_lead shortfall_sum idle_sum cost findings",
    "rows": "month agent source reason count note",
    "gaps": "month agent series kind since until",
    "metrics": "month agent metric value acceptable status",
    "slices": "month agent level dimension slice periods coverage_pct bounds hot_spot shortfall_sum",
    "leaderboard": "month peer_group rank places agent verdict relative_skill relative_skill_unscaled"
    " completeness_pct rivals",
    "trends": "month agent level verdict severity streak window_coverage_pct window_evidence",
    "corrections": "month agent level series zero_width headroom low_change evidence coverage_pct"
    " corrected_coverage_pct",
    "costs": "month agent level series shortfall_sum idle_sum cost cheapest_quantile_pct",
    "probabilities": "month agent events verdict evidence nll brier brier_skill ece accuracy",
    "watch": "as_of agent level periods coverage_pct status evidence_pct warned_on projected_pct",
    "labels": "month series label value",
    "alerts": "month agent lead part kind severity state delivery",
    "revisions": "month revision current scored_at fingerprint code_version",
}
POOLED = ("scorecards", "leaderboard", "costs", "slices", "rows")
STORED_ONLY = ("watch", "alerts", "revisions")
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
        if self.agent and self.what in ("revisions", "labels"):
            raise UsageError(f"--agent does not apply to {self.what}.")
        if self.revision and (self.pooled or self.what in STORED_ONLY):
            raise UsageError(f"--revision does not apply to {'pooled months' if self.pooled else self.what}.")
        if self.has_scope and self.what in _WITHOUT_SCOPES:
            raise UsageError(f"--lead and --by do not apply to {self.what}.")
        if self.pooled and self.what not in (None, *POOLED):
            raise UsageError(f"--pooled applies to {', '.join(POOLED)}; not to {self.what}.")
