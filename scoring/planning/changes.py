"""Which corrections are worth a person's attention."""

import numpy as np
import pandas as pd

from scoring.formulas.verdict import verdicts
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules


def telling_corrections(corrections: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Those of the series that are off this month, furthest first. `too_wide` says which way they are off.

    Where some of a level's series are clearly off, those that may be so by chance are left out.
    """
    rows = corrections[corrections["evidence"].notna() & (corrections["periods"] > 0)]
    if rows.empty:
        return rows.assign(too_wide=False)
    periods, covered, target = (rows[name].to_numpy(float) for name in ("periods", "covered", "target_pct"))
    verdict = verdicts(periods, covered, target, tolerances(rules, rows["agent"]))
    short = (verdict == "overconfident") | (100 * (periods - covered) >= 2 * periods * (100 - target))
    # A correction that is left over from earlier months may point the other way.
    mends = np.where(
        short,
        (rows["high_shift"] > 0) | (rows["low_shift"] < 0),
        (verdict == "underconfident") & ((rows["high_shift"] < 0) | (rows["low_shift"] > 0)),
    )
    gap = np.abs(periods * target / 100 - covered)
    rows = rows.assign(too_wide=~short, gap=gap, strong=rows["evidence"] == "strong")[mends]
    keys = [name for name in (*SCOPE, *AGENT_LEVEL, "too_wide") if name in rows]
    any_strong = rows.groupby(keys, dropna=False)["strong"].transform("any")
    return rows[rows["strong"] == any_strong].sort_values("gap", ascending=False, kind="stable")
