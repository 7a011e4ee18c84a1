"""What scoring takes for a fault, going by one month's rows, and a gap shows to be something else."""

from pipelines.review.agent import AgentReview
from scoring.bands.dead_meters import misses_mostly_below


def excuse_dead_meters(agent: AgentReview) -> None:
    """Demand stuck below its bands is a dead meter. Stuck above them, it may be a full system."""
    if not (frozen := {gap.series for gap in agent.gaps if gap.kind == "frozen"}):
        return
    for there in agent.scopes:
        for level in there.levels:
            dead = [one for one in there.series_at(level) if one.slice in frozen and misses_mostly_below(one)]
            for one in dead:
                one.clear_failure = False
            if level.severity and level.is_explained_by(dead):
                level.severity, level.is_due_to_frozen_demand = "warning", True
