"""Is agent B better than agent A? They meet only where both forecast one series, period, level and lead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Flags, combine, compact, one_row_of_each, totals
from scoring.bands.forecasts import Forecasts, group_forecasts
from scoring.bands.leaderboard import quantile_losses, task_weights
from scoring.bands.pairing import Pairs, pair_bands
from scoring.formulas.loss_ratio import ratio_margins
from scoring.schema.rules import Rules

# Matrix products may differ in their last digits from one machine to the next.
_DECIMALS = 10
_SUMS = ["forecasts", "wis_a", "wis_b", "only_a", "only_b"]


@np.errstate(all="ignore")
def paired_losses(
    bands: pa.Table, demand: pa.Table, agents: tuple[str, str], timezone: str, rules: Rules
) -> pd.DataFrame:
    """For each period of one month, the shared `forecasts` and each side's summed scaled WIS on them.

    `only_a` and `only_b` count the series that one side forecast and the other did not meet.

    Args:
        bands: Of the two `agents` only.
        rules: With `forecasts = "latest"`, a series and period count once, at the shortest shared lead.
    """
    every_issue = rules.model_copy(update={"forecasts": "all"})
    pairs = pair_bands(bands, demand, timezone, every_issue)[0]
    forecasts = group_forecasts(pairs, every_issue)
    is_b = pairs.cells.repeat(pairs.agent.values[pairs.agent.codes] == agents[1])
    subject = compact(combine(pairs.per_row(pairs.series), pairs.period))
    shared = _shared_rows(pairs, forecasts, is_b, subject if rules.forecasts == "latest" else None)

    losses, task = quantile_losses(pairs, forecasts.forecast), forecasts.agent_and_task[1]
    both_have_points = np.bincount(task, ~np.isnan(losses.of_point))[task] == 2
    wis = replace(losses, of_point=np.where(both_have_points, losses.of_point, np.nan)).wis(shared)
    met, row = ~np.isnan(wis), one_row_of_each(forecasts.forecast)
    # An infinite band costs all there is, even on a series whose weight is 0.
    scaled = np.where(np.isinf(wis), np.inf, wis * task_weights(pairs, forecasts.task)[task])
    of_a, of_b, period = met & ~is_b[row], met & is_b[row], pairs.period.take(row)
    unmet, subject_period = totals(subject, shared) == 0, pairs.period.take(one_row_of_each(subject))
    sums = {
        "forecasts": totals(period, of_a),
        "wis_a": totals(period, np.where(of_a, scaled, 0)),
        "wis_b": totals(period, np.where(of_b, scaled, 0)),
        "only_a": totals(subject_period, unmet & (totals(subject, ~is_b) > 0)),
        "only_b": totals(subject_period, unmet & (totals(subject, is_b) > 0)),
    }
    return pd.DataFrame(sums, pairs.period.values, dtype=float)


def _shared_rows(pairs: Pairs, forecasts: Forecasts, is_b: Flags, once_per: Coded | None) -> Flags:
    """The rows whose task and level the other side has too. A 100% band pays nothing for its width."""
    meeting = compact(combine(forecasts.task, pairs.per_row(pairs.level)))
    shared = ((totals(meeting, is_b) > 0) & (totals(meeting, ~is_b) > 0))[meeting.codes]
    shared &= pairs.cells.repeat(pairs.target_pct < 100)
    if once_per is None:
        return shared
    issue = np.zeros(len(forecasts.task.values), dtype=np.int64)
    np.maximum.at(issue, forecasts.task.codes, pairs.issue.codes)
    issue = np.where(shared, issue[forecasts.task.codes], -1)
    latest = np.full(len(once_per.values), -1)
    np.maximum.at(latest, once_per.codes, issue)
    return shared & (issue == latest[once_per.codes])


@np.errstate(all="ignore")
def comparison(agents: tuple[str, str], months: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One row, from the `paired_losses` of some months. `ratio` is B's WIS over A's, so under 1 favours B."""
    periods = pd.concat(months).sort_index() if months else pd.DataFrame(columns=_SUMS, dtype=float)
    sums, periods = periods.sum(), periods[periods["forecasts"] > 0]
    losses = periods[["wis_a", "wis_b"]].to_numpy().T
    of_a, of_b = totals_of_each = losses.sum(axis=1)
    ratio = 1.0 if of_a == of_b == 0 and len(periods) else of_b / of_a
    # A side that is flawless, or has an infinite band, leaves no ratio to be unsure of.
    margin = 1.0 if ratio in (0, np.inf) else ratio_margins(losses, totals_of_each)[0, 1]
    bounds = np.round([ratio, ratio / margin, ratio * margin], _DECIMALS)
    figures = {
        **dict(zip(["ratio", "ratio_lower", "ratio_upper"], bounds, strict=True)),
        "wis_a": of_a / sums["forecasts"],
        "wis_b": of_b / sums["forecasts"],
    }
    row = {
        "agent_a": agents[0],
        "agent_b": agents[1],
        "outcome": "better" if bounds[2] < 1 else "worse" if bounds[1] > 1 else "undecided",
        **{name: value if np.isfinite(value) else np.nan for name, value in figures.items()},
        "periods": len(periods),
        **{name: int(sums[name]) for name in ("forecasts", "only_a", "only_b")},
    }
    return pd.DataFrame([row])
