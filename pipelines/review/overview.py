"""The worst verdict in each scope of a month."""

from typing import NamedTuple

import pandas as pd

from pipelines.review.figures.results import Level, Status, typed
from pipelines.review.figures.tables import grouped
from scoring.schema.scope import SCOPE, Scope


class WorstVerdict(NamedTuple):
    """The worst verdict in a scope, how many agents have it, and the coverage furthest from its promise."""

    status: Status
    agents: int
    coverage_pct: int | None


def worst_verdicts(scorecards: pd.DataFrame) -> dict[Scope, WorstVerdict]:
    """From one month's `scorecards` in every scope, and in their order."""
    columns, verdicts = [*SCOPE, "agent", "verdict", "periods", "target_pct", "coverage_pct"], {}
    for scope, levels in grouped(typed(Level, scorecards, columns), lambda level: level.scope).items():
        # Agents need not forecast far ahead, so there one that does not must not hide the others' verdicts.
        judged = [level for level in levels if level.periods or not scope.lead] or levels
        status, worst = min(grouped(judged, lambda level: level.status).items())
        gaps = {abs(one.coverage_pct - one.target_pct): one.coverage_pct for one in worst if one.periods}
        agents = {level.agent for level in worst}
        verdicts[scope] = WorstVerdict(status, len(agents), gaps[max(gaps)] if gaps else None)
    return verdicts
