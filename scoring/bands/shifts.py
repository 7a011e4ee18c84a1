"""The `shifts` table: shared misses that are demand's doing, since the agents are sound on the other days."""

import pandas as pd
from scipy.special import bdtr

from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.tables import conform

_KEY = [*SCOPE, *AGENT_LEVEL]
_RUN = ["lead", "series", "is_above", "first_day"]
_SIZE = ["beyond", "bound", "is_large"]
_COUNTS = ["periods", "covered"]
# What is left of an agent fails by itself if it is this many points short, and that is this unlikely.
_POINTS_SHORT, _BY_CHANCE = 5, 0.05
# To show that an agent is sound, this share of its periods must be left.
_LEAST_LEFT = 0.25


def shifts_table(shared_misses: pd.DataFrame, scorecards: pd.DataFrame) -> pd.DataFrame:
    """One month's runs of shared misses in which at least two agents are otherwise sound, in some scope."""
    if shared_misses.empty:
        return shared_misses
    rows = shared_misses.drop(columns="is_sound")
    left = _without_shifts(scorecards, rows).query("is_sound and share_left >= @_LEAST_LEFT")
    # An agent that covered most of a run's days shows that it could be foreseen, so it is no witness.
    # A run's size is the median over the witnesses' surest bands.
    sound = (
        rows[rows["missed_most"]]
        .merge(left[_KEY])
        .sort_values(_KEY)
        .drop_duplicates([*_RUN, "agent"], keep="last")
    )
    runs = sound.groupby(_RUN, dropna=False).agg(
        agents=("agent", "size"), **{name: (name, "median") for name in _SIZE}
    )
    runs = runs[runs.pop("agents") >= 2].assign(is_large=lambda runs: runs["is_large"] > 0).reset_index()
    rows = rows.drop(columns=_SIZE).merge(runs).query("is_long or is_large")
    rows = rows.merge(_without_shifts(scorecards, rows))
    return conform("shifts", rows.sort_values([*_RUN, *_KEY[1:]]))


def is_due_to_shifts(cards: pd.DataFrame, window: pd.DataFrame, shifts: pd.DataFrame) -> pd.Series:
    """Which of a month's scorecards missed in a shift, and are sound without the shifts.

    Args:
        window: The scorecards of the months that are judged together with it. They must be sound too.
        shifts: Of those months.
    """
    alone = _without_shifts(cards, shifts[shifts["month"].isin(cards["month"])])
    together = cards[_KEY].merge(_without_shifts(window, shifts), "left")
    is_due = (
        cards[_KEY].merge(alone, "left")["is_sound"] & together["is_sound"] & (together["share_left"] < 1)
    )
    return is_due.fillna(False).astype(bool).set_axis(cards.index)


def _without_shifts(scorecards: pd.DataFrame, shifts: pd.DataFrame) -> pd.DataFrame:
    """For each promise in each scope, the share of its periods that is left, and whether they are sound."""
    whole, taken = (
        rows.groupby(_KEY, dropna=False, as_index=False)[_COUNTS].sum() for rows in (scorecards, shifts)
    )
    left = whole[_COUNTS] - whole[_KEY].merge(taken, "left")[_COUNTS].fillna(0)
    (periods, covered), target = left.to_numpy(int).T, whole["target_pct"].to_numpy()
    is_short = 100 * covered < (target - _POINTS_SHORT) * periods
    fails = is_short & (bdtr(covered, periods, target / 100) < _BY_CHANCE)
    return whole[_KEY].assign(is_sound=~fails, share_left=periods / whole["periods"].to_numpy(float).clip(1))
