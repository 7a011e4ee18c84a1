"""Whether bands that were issued further ahead than the scored ones are in the data, and do worse."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows
from scoring.arrays.segments import Segments
from scoring.bands.leads import LEAD_HOURS, LEAD_TIMES
from scoring.bands.scorecards import evidence
from scoring.formulas.coverage_bounds import measure_sample
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.tables import PROMISE, conform

_ALPHA = 0.05


def longer_leads_table(
    promises: pd.DataFrame, issues: pd.DataFrame, scorecards: pd.DataFrame, tolerance_pct: float
) -> pd.DataFrame:
    """The lead times beyond the typical one that are overconfident, and cover less than the scorecard does
    by more than the tolerance. For the `evidence`, an agent's longer leads and levels share the error rate.

    Args:
        issues: The `periods` and `covered` of all timely bands, sorted by promise, lead time and period.
    """
    cards = promises[PROMISE].merge(scorecards, how="left", on=PROMISE)
    starts = pd.Series(LEAD_HOURS).reindex(LEAD_TIMES).to_numpy()
    issues = issues[starts[issues["lead_time"]] > cards["typical_lead_hours"].to_numpy()[issues["promise"]]]
    if issues.empty:
        return conform("longer_leads")
    each = Segments.of(code_rows(issues, ["promise", "lead_time"]).codes)
    sample = measure_sample(each, issues["periods"].to_numpy(), issues["covered"].to_numpy())
    promise, lead_time = (issues[name].to_numpy()[each.starts] for name in ("promise", "lead_time"))
    scored = cards.take(promise)
    target, coverage = scored["target_pct"].to_numpy(), whole_coverage_pct(sample.periods, sample.covered)
    verdict = verdicts(sample.periods, sample.covered, target, tolerance_pct)
    tests = scored.groupby("agent")["agent"].transform("size").to_numpy()
    found = scored.assign(
        lead_time=np.array(LEAD_TIMES)[lead_time],
        suggested_lead=[f"{hours / 24:g}d" if hours >= 24 else f"{hours:g}h" for hours in starts[lead_time]],
        periods=sample.periods,
        covered=sample.covered,
        coverage_pct=coverage,
        evidence=evidence(verdict, *sample.bounds(_ALPHA / tests), target),
    )
    worse = coverage < scored["coverage_pct"].to_numpy(float) - tolerance_pct
    return conform("longer_leads", found[(verdict == "overconfident") & worse])
