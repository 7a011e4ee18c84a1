"""Whether bands that were issued further ahead than the scored ones are in the data, and do worse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows, sum_by
from scoring.arrays.segments import Segments
from scoring.bands.scorecards import evidence
from scoring.bands.tally.hits import HIT_KEYS
from scoring.bands.tally.leads import LEAD_HOURS, LEAD_TIMES
from scoring.formulas.coverage_bounds import measure_sample
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.rules import Rules

_ALPHA = 0.05


def longer_leads_table(
    agent_levels: pd.DataFrame, hits: Sequence[pd.DataFrame], scorecards: pd.DataFrame, rules: Rules
) -> pd.DataFrame:
    """The lead times beyond the typical one that are overconfident, and cover less than the scorecard does
    by more than the tolerance. For the `evidence`, an agent's longer leads and levels share the error rate.

    Args:
        hits: The counts of the scored bands and of the superseded ones, by `HIT_KEYS`.
    """
    # With this setting, or with an agent's `leads`, the longer leads are scored.
    if rules.forecasts == "all":
        return agent_levels[:0]
    cards = agent_levels[AGENT_LEVEL].merge(scorecards, how="left", on=AGENT_LEVEL)
    starts = pd.Series(LEAD_HOURS).reindex(LEAD_TIMES).to_numpy()
    typical = cards["typical_lead_hours"].where(cards["lead_count"] == 0).to_numpy()
    longer = [part[starts[part["lead_time"]] > typical[part["agent_level"]]] for part in hits]
    if not any(map(len, longer)):
        return agent_levels[:0]
    parts = [part[[*HIT_KEYS, "periods", "covered"]].astype({"period": np.int64}) for part in longer]
    issues = sum_by(pd.concat(parts), HIT_KEYS)
    each = Segments.of(code_rows(issues, ["agent_level", "lead_time"]).codes)
    sample = measure_sample(each, issues["periods"].to_numpy(), issues["covered"].to_numpy())
    agent_level, lead_time = (issues[name].to_numpy()[each.starts] for name in ("agent_level", "lead_time"))
    scored = cards.take(agent_level)
    target, coverage = scored["target_pct"].to_numpy(), whole_coverage_pct(sample.periods, sample.covered)
    tolerance_pct = scored["tolerance_pct"].to_numpy()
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
    return found[(verdict == "overconfident") & worse]
