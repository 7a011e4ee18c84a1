"""The worst verdict in each scope of a month."""

from typing import NamedTuple

import pandas as pd

from pipelines.review.figures.status import VERDICTS, Status
from scoring.schema.columns import SCOPE
from scoring.schema.scope import Scope


class WorstVerdict(NamedTuple):
    """The worst verdict in a scope, how many agents have it, and the coverage furthest from its promise."""

    status: Status
    agents: int
    coverage_pct: int | None


def worst_verdicts(scorecards: pd.DataFrame) -> dict[Scope, WorstVerdict]:
    """From one month's `scorecards` in every scope, and in their order."""
    cards = scorecards.reset_index(drop=True)
    cards["order"] = cards["verdict"].map({verdict: status.order for verdict, status in VERDICTS.items()})
    # Agents need not forecast far ahead, so there one that does not must not hide the others' verdicts.
    cards["order"] = cards["order"].mask(cards["lead"].notna() & (cards["periods"] == 0), len(Status))
    cards["gap"] = (cards["coverage_pct"] - cards["target_pct"]).abs()
    cards["scope"] = cards.groupby(SCOPE, dropna=False, sort=False).ngroup()
    worst = cards[cards["order"] == cards.groupby("scope")["order"].transform("min")]
    worst = worst.assign(agents=worst.groupby("scope")["agent"].transform("nunique"))
    worst = worst.sort_values(["scope", "gap"], ascending=[True, False]).drop_duplicates("scope")
    rows = worst[[*SCOPE, "verdict", "agents", "periods", "coverage_pct"]].to_numpy(object, na_value=None)
    return {
        Scope(*scope): WorstVerdict(VERDICTS[verdict], agents, coverage_pct if periods else None)
        for *scope, verdict, agents, periods, coverage_pct in rows
    }
