"""One answer for a range of months, from the sums that each month keeps. Nothing is an average of months."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas import DataFrame

from scoring.arrays.frames import Columns
from scoring.bands.leaderboard import leaderboard_table
from scoring.bands.scorecards import COUNTS, SCORES, has_finding, scorecards_table
from scoring.bands.stakes import add_stakes
from scoring.formulas.loss_ratio import ratio_margins
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

_SLICE = [*AGENT_LEVEL, "dimension", "slice"]
_SLICE_SUMS = ["periods", "covered", "under_provisioned", "periods_at_capacity", "ceiling_periods"]
_SLICE_SUMS += ["shortfall_sum", "idle_sum"]
SLICE_COLUMNS = [*SCOPE, *_SLICE, *_SLICE_SUMS, "shortfall_max"]
_WORST_FIRST = ["overconfident", "underconfident", "calibrated", "insufficient_data"]


def range_name(months: Sequence[str]) -> str:
    """What stands in the `month` column, such as `2026-01/2026-03`."""
    return months[0] if len(months) == 1 else f"{months[0]}/{months[-1]}"


def pooled_rows(rows: DataFrame) -> DataFrame:
    """The counts of `rows` added up. A note is about one month, so it is left out."""
    sums = rows.groupby(["agent", "source", "reason"], sort=False)[["count", "lost"]].sum(skipna=False)
    return conform("rows", sums.reset_index().sort_values(["source", "agent"], kind="stable"))


def pooled_slices(slices: DataFrame) -> DataFrame:
    """Counts and sums. Bounds, hot spots and runs need the order of the periods, and are left out."""
    each = slices.groupby(_SLICE, sort=False)
    sums = each[_SLICE_SUMS].sum(skipna=False)
    sums = sums.assign(shortfall_max=each["shortfall_max"].max()).reset_index()
    sums["coverage_pct"] = whole_coverage_pct(sums["periods"], sums["covered"])
    return conform("slices", sums.sort_values(AGENT_LEVEL, kind="stable"))


@np.errstate(all="ignore")
def pooled_scorecards(cards: DataFrame, hits: DataFrame, slices: DataFrame, rules: Rules) -> DataFrame:
    """The scorecards of the range as if it were one month, with the number of `months` that each has.

    `cards` and `hits` are the months' tables, and `slices` is from `pooled_slices`.
    """
    agents, is_scored = pd.Index(cards["agent"]).unique().sort_values(), cards["periods"].to_numpy(int) > 0
    # Release 1.1.0 scored bands against actuals of another length. Such a stored month must still say so.
    cards = cards.assign(months=is_scored, doubted=is_scored & has_finding(cards, "period_length"))
    ways = {"typical_lead_hours": "median", "months": "sum", "doubted": "any"}
    levels = cards.groupby(AGENT_LEVEL, as_index=False).agg(ways)
    numbers = levels[AGENT_LEVEL].reset_index(names="agent_level")
    months = cards[is_scored].merge(numbers).fillna(dict.fromkeys(COUNTS, 0))
    months[SCORES] = months[SCORES].mul(months["periods"].astype(int), axis=0)
    # A series adds no count of its own here. It only stands for the choice of the worst one.
    series = add_stakes(slices[slices["dimension"] == "series"].merge(numbers))
    series = series.assign(series=series["slice"], **dict.fromkeys(COUNTS + SCORES, 0))
    by_series = Columns.stack([Columns.of(months), Columns.of(series)])
    hits = hits.merge(numbers).sort_values(["agent_level", "period"])
    levels["tolerance_pct"] = tolerances(rules, levels["agent"])
    pooled = scorecards_table(agents, levels, by_series, hits)
    for place in np.flatnonzero(pooled["doubted"] == 1):
        pooled["findings"][place] = f"period_length,{pooled['findings'][place] or ''}".rstrip(",")
    return conform("scorecards", pooled).assign(months=pd.array(np.nan_to_num(pooled["months"]), "Int64"))


@np.errstate(all="ignore")
def pooled_leaderboard(
    boards: DataFrame, rivals: DataFrame, losses: DataFrame, cards: DataFrame, baseline: str | None
) -> DataFrame:
    """The range's leaderboard, with the places that each agent may hold, and the worst of its verdicts.

    `boards`, `rivals` and `losses` are the months' tables, and `cards` is from `pooled_scorecards`.
    """
    # An infinite sum is stored as missing.
    losses = losses.assign(wis=losses["wis"].fillna(np.inf), forecasts=losses["forecasts"].astype(int))
    own = losses.groupby("agent", as_index=False)[["forecasts", "wis"]].sum()
    pairwise = rivals.groupby(["agent", "rival"], as_index=False)[["shared", "unscaled", "scaled"]].sum()
    answered = losses.groupby(["month", "agent"])["forecasts"].sum()
    asked = 100 * answered / boards.set_index(["month", "agent"])["completeness_pct"]
    # In a month that an agent missed, it was asked as much as the least asked of its rivals.
    of_rivals = asked.rename_axis(["month", "rival"]).reset_index(name="asked").merge(pairwise)
    asked = asked.combine_first(of_rivals.groupby(["month", "agent"])["asked"].min()).round()
    quantity = boards.groupby("agent")["peer_group"].last().str.replace(r" \(\d+\)$", "", regex=True)
    questions = asked.groupby("agent").sum().to_frame("questions").assign(quantity=quantity).reset_index()
    questions = pd.concat([questions.assign(rival=questions["agent"]), pairwise[["agent", "rival"]]])
    agents = DataFrame({"name": own["agent"], "scope": 0})
    board = conform("leaderboard", leaderboard_table(agents, own, pairwise, questions, baseline))
    worst = cards.sort_values("verdict", key=lambda verdicts: verdicts.map(_WORST_FIRST.index))
    verdict = worst.groupby("agent")["verdict"].first().reindex(board["agent"]).array
    return board.assign(**_places(board.dropna(subset="rank"), pairwise, losses), verdict=verdict)


def _places(board: DataFrame, pairwise: DataFrame, losses: DataFrame) -> DataFrame:
    """An agent is behind only those that clearly beat it, and ahead only of those that it clearly beats."""
    agents, ranks = board["agent"], board["rank"].to_numpy(float)

    def matrix(frame: DataFrame, columns: str, values: str) -> DataFrame:
        sums = frame.groupby(["agent", columns])[values].sum()
        return sums.unstack(fill_value=0).reindex(agents, fill_value=0)

    # Measured against the average agent on the same forecasts, agents that skip some can still be compared.
    own, field = (matrix(losses, "day", name).to_numpy(float) for name in ("scaled", "field"))
    size = field.sum(axis=1)
    margins = ratio_margins((own - field) / size[:, None], own.sum(axis=1) / size)
    head_to_head = matrix(pairwise, "rival", "scaled").reindex(columns=agents, fill_value=0).to_numpy(float)
    clearly_less = (head_to_head * margins < head_to_head.T) | ((head_to_head == 0) & (head_to_head.T > 0))
    beats = (ranks[:, None] < ranks) & clearly_less
    peers = board["rank"].groupby(board["peer_group"].fillna("")).transform("count").to_numpy(int)
    places = {"best_rank": 1 + beats.sum(axis=0), "worst_rank": peers - beats.sum(axis=1)}
    return DataFrame(places, board.index, dtype="Int64")
