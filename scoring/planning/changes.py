"""Which corrections are worth a person's attention, and whether those of the month before helped."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows, totals
from scoring.formulas.verdict import verdicts, whole_coverage_pct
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
    any_strong = rows.groupby([*_promise(rows), "too_wide"], dropna=False)["strong"].transform("any")
    return rows[rows["strong"] == any_strong].sort_values("gap", ascending=False, kind="stable")


def correction_trials(corrections: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """For each agent and level, how the earlier corrections did where there were any.

    They `helped` if they brought coverage nearer the promise, and `harmed` if they took it further away and
    past the tolerance.
    """
    scored = corrections[corrections["periods"] > 0]
    promise = code_rows(scored, _promise(scored))
    tried = scored["corrected_covered"].notna().to_numpy()
    periods, covered, corrected = (
        totals(promise, scored[name].to_numpy(float, na_value=0) * tried)
        for name in ("periods", "covered", "corrected_covered")
    )
    target = promise.values["target_pct"].to_numpy()
    with np.errstate(invalid="ignore"):
        gain = np.abs(covered / periods - target / 100) - np.abs(corrected / periods - target / 100)
    is_off = verdicts(periods, corrected, target, tolerances(rules, promise.values["agent"])) != "calibrated"
    untried = periods == 0
    before, after = (whole_coverage_pct(periods, hits).astype(int) for hits in (covered, corrected))
    return promise.values.assign(
        coverage_pct=pd.arrays.IntegerArray(before, untried),
        corrected_coverage_pct=pd.arrays.IntegerArray(after, untried),
        helped=pd.arrays.BooleanArray(gain > 0, untried),
        harmed=pd.arrays.BooleanArray((gain < 0) & is_off, untried),
    )


def _promise(rows: pd.DataFrame) -> list[str]:
    """The columns that tell one agent's level from another's, in one scope or in several."""
    return [name for name in (*SCOPE, *AGENT_LEVEL) if name in rows]
