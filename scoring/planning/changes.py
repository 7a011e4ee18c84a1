"""Which corrections are worth a person's attention, and whether those of the month before helped."""

import numpy as np
import pandas as pd

from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import PROMISE


def telling_corrections(corrections: pd.DataFrame, tolerance_pct: float) -> pd.DataFrame:
    """Those of the series that are off this month, furthest first. `too_wide` says which way they are off.

    Where some of a level's series are clearly off, those that may be so by chance are left out.
    """
    rows = corrections[corrections["evidence"].notna() & (corrections["periods"] > 0)]
    periods, covered, target = (rows[name].to_numpy(float) for name in ("periods", "covered", "target_pct"))
    verdict = verdicts(periods, covered, target, tolerance_pct)
    short = (verdict == "overconfident") | (100 * (periods - covered) >= 2 * periods * (100 - target))
    # A correction that is left over from earlier months may point the other way.
    mends = np.where(
        short,
        (rows["high_shift"] > 0) | (rows["low_shift"] < 0),
        (verdict == "underconfident") & ((rows["high_shift"] < 0) | (rows["low_shift"] > 0)),
    )
    gap = np.abs(periods * target / 100 - covered)
    rows = rows.assign(too_wide=~short, gap=gap, strong=rows["evidence"] == "strong")[mends]
    clearest = rows["strong"] == rows.groupby([*PROMISE, "too_wide"])["strong"].transform("any")
    return rows[clearest].sort_values("gap", ascending=False, kind="stable")


def correction_trials(corrections: pd.DataFrame, tolerance_pct: float) -> pd.DataFrame:
    """For each agent and level, its `series_count`, and how the earlier corrections did where there were any.

    They `helped` if they brought coverage nearer the promise, and `harmed` if they took it further away and
    past the tolerance.
    """
    scored = corrections[corrections["periods"] > 0]
    tried = scored.dropna(subset="corrected_covered")
    sums = tried.groupby(PROMISE)[["periods", "covered", "corrected_covered"]].sum()
    target, periods = sums.index.get_level_values("target_pct").to_numpy(), sums["periods"].to_numpy(int)
    before, after = (whole_coverage_pct(periods, sums[name]) for name in ("covered", "corrected_covered"))
    gain = np.abs(sums["covered"] / periods - target / 100) - np.abs(
        sums["corrected_covered"] / periods - target / 100
    )
    is_off = verdicts(periods, sums["corrected_covered"], target, tolerance_pct) != "calibrated"
    found = {
        "coverage_pct": before,
        "corrected_coverage_pct": after,
        "helped": gain > 0,
        "harmed": (gain < 0) & is_off,
    }
    counts = scored.groupby(PROMISE)["series"].nunique().rename("series_count").to_frame()
    return counts.join(pd.DataFrame(found, sums.index).convert_dtypes()).reset_index()
