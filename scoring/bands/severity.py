"""The one rule for whether a broken promise is critical or a warning."""

from collections.abc import Callable

import pandas as pd

from scoring.bands.scorecards import has_finding
from scoring.schema.columns import AGENT_LEVEL, SCOPE

# Some series explain a scorecard's verdict when they have this share of its excess misses.
EXPLAINED_SHARE = 2 / 3

Read = Callable[[str], pd.DataFrame]


def severity(results: pd.DataFrame, read: Read | None = None) -> pd.Series:
    """Grade each overconfident result: critical if neither chance nor a fault in the data explains it.

    Args:
        results: Scorecards or probabilities. `beyond_chance` says what a trend has shown. Without that
            column, as for probabilities and pooled months, strong evidence rules chance out.
        read: For scorecards, gives the `gaps` and `slices` of the same months.
    """
    is_broken = results["verdict"] == "overconfident"
    is_critical = is_broken & results.get("beyond_chance", results["evidence"] == "strong")
    if read and is_critical.any():
        is_critical &= ~has_finding(results, "period_length")
        if len(dead := dead_meters(results, read)):
            explained = dead.loc[dead["explains_verdict"], "scorecard"]
            is_critical &= ~pd.RangeIndex(len(results)).isin(explained)
    return is_critical.map({True: "critical", False: "warning"}).astype("str").where(is_broken)


def dead_meters(scorecards: pd.DataFrame, read: Read) -> pd.DataFrame:
    """Find the rows of `slices` whose demand is frozen below its bands. Above them, a system may be full.

    `scorecard` is the position of each one's scorecard, and `explains_verdict` says that the dead meters
    have most of its excess misses. Scorecards without a `month` are of several months.
    """
    frozen = (gaps := read("gaps"))[gaps["kind"] == "frozen"]
    if frozen.empty:
        return pd.DataFrame()
    frozen = frozen[["month", "agent", "series"]].drop_duplicates()
    series = (slices := read("slices"))[slices["dimension"] == "series"]
    dead = series.merge(frozen.assign(slice=frozen["series"]))
    dead = dead[2 * dead["under_provisioned"] < dead["periods"] - dead["covered"]]
    keys = [name for name in ("month", *SCOPE, *AGENT_LEVEL) if name in scorecards]
    cards = scorecards[keys].astype(dead.dtypes[keys])
    dead = dead.merge(cards.assign(scorecard=range(len(cards)), in_all=_excess_misses(scorecards)))
    theirs = _excess_misses(dead).groupby(dead["scorecard"]).transform("sum")
    return dead.assign(explains_verdict=theirs >= EXPLAINED_SHARE * dead["in_all"])


def _excess_misses(rows: pd.DataFrame) -> pd.Series:
    return (rows["periods"] * rows["target_pct"] / 100 - rows["covered"]).astype(float)
