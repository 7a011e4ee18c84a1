"""One answer for a range of months, from the sums that each month keeps. Nothing is an average of months."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows, row_numbers
from scoring.bands.leaderboard import leaderboard_table
from scoring.bands.scorecards import COUNTS, SCORES, has_finding, scorecards_table
from scoring.bands.stakes import STAKES, add_stakes
from scoring.formulas.loss_ratio import ratio_margins
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

_SLICE = [*AGENT_LEVEL, "dimension", "slice"]
_SLICE_COUNTS = ["periods", "covered", "under_provisioned", "periods_at_capacity", "ceiling_periods"]
_WORST_FIRST = ["overconfident", "underconfident", "calibrated", "insufficient_data"]


def range_name(months: Sequence[str]) -> str:
    """What stands in the `month` column, such as `2026-01/2026-03`."""
    return months[0] if len(months) == 1 else f"{months[0]}/{months[-1]}"


def pooled_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The counts of `rows` added up. A note is about one month, so it is left out."""
    sums = rows.groupby(["agent", "source", "reason"], sort=False)[["count", "lost"]].sum(skipna=False)
    return conform("rows", sums.reset_index().sort_values(["source", "agent"], kind="stable"))


def pooled_slices(slices: pd.DataFrame) -> pd.DataFrame:
    """Counts and sums. Bounds, hot spots and runs need the order of the periods, and are left out."""
    each = slices.groupby(_SLICE, sort=False)
    sums = each[[*_SLICE_COUNTS, "shortfall_sum", "idle_sum"]].sum(skipna=False)
    sums = sums.assign(shortfall_max=each["shortfall_max"].max()).reset_index()
    sums["coverage_pct"] = whole_coverage_pct(sums["periods"], sums["covered"])
    return conform("slices", sums.sort_values(AGENT_LEVEL, kind="stable"))


@np.errstate(all="ignore")
def pooled_scorecards(
    cards: pd.DataFrame, hits: pd.DataFrame, slices: pd.DataFrame, rules: Rules
) -> pd.DataFrame:
    """The scorecards of the range as if it were one month, with the number of `months` that each has.

    Args:
        cards: The months' `scorecards`.
        hits: Their `hits`.
        slices: From `pooled_slices`.
    """
    agents = pd.Index(cards["agent"], name="agent").unique().sort_values()
    cards = cards.dropna(subset="target_pct")
    promises = code_rows(cards, AGENT_LEVEL).values

    def numbered(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(agent_level=row_numbers(promises, frame[AGENT_LEVEL]))

    scored = cards[cards["periods"] > 0]
    months = scored.reindex(columns=COUNTS).fillna(0).astype(int).join(scored[AGENT_LEVEL])
    months = months.join(scored[SCORES].mul(months["periods"], axis=0))
    series = slices[slices["dimension"] == "series"]
    # A series adds no count of its own here. It only stands for the choice of the worst one.
    no_sums = dict.fromkeys(COUNTS + SCORES, 0)
    series = add_stakes(series)[[*AGENT_LEVEL, *STAKES]].assign(series=series["slice"], **no_sums)
    by_series = numbered(pd.concat([months, series], ignore_index=True))
    hits = numbered(hits).sort_values(["agent_level", "period"])
    leads = promises.assign(
        typical_lead_hours=numbered(cards).groupby("agent_level")["typical_lead_hours"].median()
    )
    leads["tolerance_pct"] = tolerances(rules, leads["agent"])
    pooled = conform("scorecards", scorecards_table(agents, leads, by_series, hits))
    # Release 1.1.0 scored bands against actuals of another length. Such a stored month must still say so.
    doubted = numbered(scored[has_finding(scored, "period_length")])["agent_level"]
    is_doubted = pooled.merge(promises.take(doubted.unique()), "left", indicator=True)["_merge"] == "both"
    found = ("period_length," + pooled["findings"].fillna("")).str.rstrip(",")
    pooled["findings"] = pooled["findings"].mask(is_doubted.to_numpy(), found)
    pooled = pooled.merge(scored.groupby(AGENT_LEVEL).size().rename("months").reset_index(), "left")
    return pooled.assign(months=pooled["months"].fillna(0).astype("Int64"))


@np.errstate(all="ignore")
def pooled_leaderboard(
    boards: pd.DataFrame,
    rivals: pd.DataFrame,
    losses: pd.DataFrame,
    cards: pd.DataFrame,
    baseline: str | None,
) -> pd.DataFrame:
    """The range's leaderboard, with the places that each agent may hold, and the worst of its verdicts.

    Args:
        boards: The months' `leaderboard`. `rivals` and `losses` are their tables of those names.
        cards: From `pooled_scorecards`.
    """
    # An infinite sum is stored as missing.
    losses = losses.assign(wis=losses["wis"].fillna(np.inf), forecasts=losses["forecasts"].astype(int))
    own = losses.groupby("agent", as_index=False)[["forecasts", "wis"]].sum()
    pairwise = rivals.groupby(["agent", "rival"], as_index=False)[["shared", "unscaled", "scaled"]].sum()
    answered = losses.groupby(["month", "agent"])["forecasts"].sum()
    asked = 100 * answered / boards.set_index(["month", "agent"])["completeness_pct"]
    # In a month that an agent missed, it was asked as much as the least asked of its rivals.
    of_rivals = pairwise[["agent", "rival"]].merge(
        asked.rename_axis(["month", "rival"]).rename("asked").reset_index()
    )
    asked = asked.combine_first(of_rivals.groupby(["month", "agent"])["asked"].min()).round()
    quantity = boards.groupby("agent")["peer_group"].last().str.replace(r" \(\d+\)$", "", regex=True)
    questions = asked.groupby("agent").sum().reset_index(name="questions")
    questions = questions.assign(
        rival=questions["agent"], quantity=quantity.reindex(questions["agent"]).array
    )
    questions = pd.concat([questions, pairwise[["agent", "rival"]]], ignore_index=True)
    agents = pd.DataFrame({"name": own["agent"].array, "scope": 0}, own["agent"])
    board = conform("leaderboard", leaderboard_table(agents, own, pairwise, questions, baseline))
    verdicts = cards["verdict"].astype(pd.CategoricalDtype(_WORST_FIRST, ordered=True))
    worst = verdicts.groupby(cards["agent"]).min().astype("str").reindex(board["agent"])
    return board.assign(**_places(board, pairwise, losses), verdict=worst.array)


def _places(board: pd.DataFrame, pairwise: pd.DataFrame, losses: pd.DataFrame) -> dict[str, pd.Series]:
    """An agent is behind only those that clearly beat it, and ahead only of those that it clearly beats."""
    agents, ranks = board["agent"], board["rank"].to_numpy(float, na_value=np.nan)

    def matrix(frame: pd.DataFrame, columns: str, values: str) -> pd.DataFrame:
        sums = frame.groupby(["agent", columns])[values].sum()
        return sums.unstack(fill_value=0).reindex(agents, fill_value=0)

    # Measured against the average agent on the same forecasts, agents that skip some can still be compared.
    own, field = (matrix(losses, "day", name).to_numpy(float) for name in ("scaled", "field"))
    size = field.sum(axis=1)
    margins = ratio_margins((own - field) / size[:, None], own.sum(axis=1) / size)
    head_to_head = matrix(pairwise, "rival", "scaled").reindex(columns=agents, fill_value=0).to_numpy(float)
    clearly_less = (head_to_head * margins < head_to_head.T) | ((head_to_head == 0) & (head_to_head.T > 0))
    beats = (ranks[:, None] < ranks) & clearly_less
    peers = board["rank"].groupby(board["peer_group"].fillna("")).transform("count").to_numpy()
    places = {"best_rank": 1 + beats.sum(axis=0), "worst_rank": peers - beats.sum(axis=1)}
    return {
        name: pd.Series(found, dtype="Int64").where(board["rank"].notna()) for name, found in places.items()
    }
