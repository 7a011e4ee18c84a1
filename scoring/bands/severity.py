"""The one rule for whether a broken promise is critical or a warning."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from scoring.arrays.codes import Floats, group_totals
from scoring.arrays.frames import Columns
from scoring.bands.scorecards import has_finding
from scoring.schema.columns import AGENT_LEVEL, SCOPE

# Some series explain a scorecard's verdict when they have this share of its excess misses.
EXPLAINED_SHARE = 2 / 3
# Two tests look for overconfident probabilities, in the month and in three months together.
_PROBABILITY_TESTS = 4
# The default of the setting `false_pages_per_year`.
FALSE_PAGES_PER_YEAR = 1.0
_GAP_KEY = ["month", "agent", "series"]

Read = Callable[[str], pd.DataFrame]


def monthly_share(
    false_pages_per_year: float, scorecards: pd.DataFrame, probabilities: pd.DataFrame
) -> float:
    """Each agent's share of one month's false pages. One that gives bands and probabilities has two."""
    counted = (scorecards, "periods"), (probabilities, "events")
    agents = sum(rows["agent"][rows[count] > 0].nunique() for rows, count in counted if len(rows))
    return false_pages_per_year / 12 / max(agents, 1)


def coverage_alpha(share: float) -> float:
    """The level at which the tests of an honest agent's coverage make that share of its months critical.

    The tests are cautious, the more so the smaller the level. The formula is fitted to simulations.
    """
    return float(min(3 * share, share**0.75 / 2))


def probabilities_severity(recent: pd.DataFrame, month: str, share: float) -> pd.Series:
    """Grade a month's probabilities. `recent` has those of the months before it too."""
    last_three = recent["month"] > str(np.datetime64(month) - 3)
    scores = ndtri(recent["p_value"].clip(upper=0.99)).where(last_three).groupby(recent["agent"])
    # Stouffer's rule. A month stored by release 1.1.0 or earlier has no p-value, and keeps its severity.
    together = ndtr(scores.transform("sum") / np.sqrt(scores.transform("count")))
    may_be_chance = np.minimum(recent["p_value"], together) > share / _PROBABILITY_TESTS
    return severity(recent.assign(beyond_chance=(recent["evidence"] == "strong") & ~may_be_chance))


def severity(results: pd.DataFrame, read: Read | None = None) -> pd.Series:
    """Grade each overconfident result: critical if neither chance nor a fault in the data explains it.

    Args:
        results: Scorecards or probabilities. `beyond_chance` says what a trend has shown. Without that
            column, as for pooled months, strong evidence rules chance out.
        read: For scorecards, gives the `gaps` and `slices` of the same months.
    """
    is_broken = np.asarray(results["verdict"]) == "overconfident"
    is_critical = is_broken & np.asarray(results.get("beyond_chance", results["evidence"] == "strong"))
    if read and is_critical.any():
        is_critical &= ~has_finding(results, "period_length")
        dead = dead_meters(results, read)
        is_critical[dead["scorecard"][dead["explains_verdict"]]] = False
    grades = np.array([None, "warning", "critical"])[is_broken.astype(int) + is_critical]
    return pd.Series(grades, results.index, "str")


def dead_meters(scorecards: pd.DataFrame, read: Read) -> Columns:
    """Find the rows of `slices` whose demand is frozen below its bands. Above them, a system may be full.

    `scorecard` is the position of each one's scorecard, and `explains_verdict` says that the dead meters
    have most of its excess misses. Scorecards without a `month` are of several months.
    """
    gaps = Columns.of(read("gaps"), ["kind", *_GAP_KEY])
    if not (frozen := gaps.take(gaps["kind"] == "frozen")).size:
        return Columns.empty("scorecard", "explains_verdict")
    keys, slices = [name for name in ("month", *SCOPE, *AGENT_LEVEL) if name in scorecards], read("slices")
    series = slices[slices["dimension"] == "series"]
    dead = Columns.of(series, {*keys, "month", "slice", "periods", "covered", "under_provisioned"})
    cards = Columns.of(scorecards, [*keys, "periods", "covered"])
    dead = dead.assign(series=dead["slice"], scorecard=cards.find(dead, keys))
    # What is not found gets a place past the last row.
    is_frozen = (frozen.find(dead, _GAP_KEY) < frozen.size) & (dead["scorecard"] < cards.size)
    dead = dead.take(is_frozen & (2 * dead["under_provisioned"] < dead["periods"] - dead["covered"]))
    theirs = group_totals(dead.group("scorecard"), _excess_misses(dead))
    return dead.assign(explains_verdict=theirs >= EXPLAINED_SHARE * _excess_misses(cards)[dead["scorecard"]])


def _excess_misses(rows: Columns) -> Floats:
    return rows["periods"] * rows["target_pct"] / 100 - rows["covered"]
