"""Is agent B better than agent A? They meet only where both forecast the same thing at the same lead."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoring.arrays.codes import Coded, combine, compact, extremes, group_by, one_row_of_each, totals
from scoring.bands.tally.forecasts import group_forecasts
from scoring.bands.tally.skill import quantile_losses, series_weights
from scoring.formulas.loss_ratio import ratio_margins
from scoring.pairing.bands import BandsWithActuals, ScoredBands
from scoring.pairing.reasons import SCORED
from scoring.schema.labels import NO_LABELS, Labels
from scoring.schema.rules import Rules
from scoring.schema.scope import UNLABELLED
from scoring.schema.sources import BANDS, DEMAND

# Matrix products may differ in their last digits from one machine to the next.
_DECIMALS = 10


@dataclass
class Comparison:
    """Takes the rows a month at a time, and keeps only each period's sums.

    `lead` takes the place of each side's `min_lead`. With the label `by`, each group has a result.
    """

    agents: tuple[str, str]
    timezone: str
    rules: Rules
    lead: str | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        self.agents_seen: set[str] = set()
        # What each side forecasts, such as "daily peak".
        self.quantities: dict[str, set[str]] = {name: set() for name in self.agents}
        self._months: list[pd.DataFrame] = []

    @np.errstate(all="ignore")
    def add_month(
        self, bands: Iterable[pa.Table], demand: Iterable[pa.Table], labels: Labels = NO_LABELS
    ) -> None:
        """Both come in chunks. Other agents' bands are let go at once."""
        theirs = []
        for chunk in bands:
            self.agents_seen.update(pc.unique(chunk["agent"]).drop_null().to_pylist())
            theirs.append(chunk.filter(pc.field("agent").isin(self.agents)))
        paired = BandsWithActuals(BANDS.stack(theirs), DEMAND.stack(demand), self.timezone, self.rules)
        every_issue = self.rules.model_copy(update={"forecasts": "all"})
        scored = paired.scored(np.flatnonzero(paired.rows.assign_reasons(every_issue, self.lead) == SCORED))
        for name, quantity in set(zip(scored.agent.codes, scored.quantity.codes, strict=True)):
            self.quantities[scored.agent.values[name]].add(scored.quantity.values[quantity])
        groups = labels.of(scored.series.values).reindex(columns=[self.by])[self.by].astype("str")
        group = Coded(*pd.factorize(groups.fillna(UNLABELLED), sort=True)).take(scored.series.codes)
        self._months.append(_paired_losses(scored, group, self.agents[1], self.rules))

    def skipped_by_b(self) -> int:
        """How many of A's forecasts B did not meet, from the first period in which they met."""
        periods = pd.concat(self._months).groupby("period")[["forecasts", "only_a"]].sum()
        return int(periods["only_a"][periods["forecasts"].cumsum() > 0].sum())

    def result(self) -> pd.DataFrame:
        """One row, or one for each group. `ratio` is B's mean scaled WIS over A's, so under 1 favours B."""
        sums = pd.concat(self._months).groupby(["group", "period"]).sum()
        if not self.by or sums.empty:
            return pd.DataFrame([self._test(sums)])
        groups = sorted(sums.groupby("group"), key=lambda pair: pair[0] == UNLABELLED)
        return pd.DataFrame({"label": self.by, "group": name, **self._test(own)} for name, own in groups)

    @np.errstate(all="ignore")
    def _test(self, periods: pd.DataFrame) -> dict[str, object]:
        counts, periods = periods.sum(), periods[periods["forecasts"] > 0]
        losses = periods[["wis_a", "wis_b"]].to_numpy().T
        of_a, of_b = sums = losses.sum(axis=1)
        ratio = 1.0 if of_a == of_b == 0 and len(periods) else of_b / of_a
        # Against a side that is flawless, or has an infinite band, there is no ratio to be unsure of.
        margin = 1.0 if ratio in (0, np.inf) else ratio_margins(losses, sums)[0, 1]
        ratio, lower, upper = np.round([ratio, ratio / margin, ratio * margin], _DECIMALS)
        figures = {"ratio": ratio, "ratio_lower": lower, "ratio_upper": upper}
        figures |= {"wis_a": of_a / counts["forecasts"], "wis_b": of_b / counts["forecasts"]}
        return {
            "agent_a": self.agents[0],
            "agent_b": self.agents[1],
            "outcome": "better" if upper < 1 else "worse" if lower > 1 else "undecided",
            **{name: value if np.isfinite(value) else np.nan for name, value in figures.items()},
            "periods": len(periods),
            **{name: int(counts[name]) for name in ("forecasts", "only_a", "only_b")},
        }


def _paired_losses(scored: ScoredBands, group: Coded, b: str, rules: Rules) -> pd.DataFrame:
    """For each `group` and `period`, the shared `forecasts` and each side's summed scaled WIS on them.

    With `forecasts = "latest"`, a series and period count once, at the shortest lead that both sides have.
    `only_a` and `only_b` count the series that a side forecast without meeting the other.
    """
    forecasts = group_forecasts(scored, rules.model_copy(update={"forecasts": "all"}))
    is_b = scored.sequences.repeat(scored.agent.values[scored.agent.codes] == b)
    subject = compact(combine(scored.per_row(scored.subject), scored.start))
    # Rows are shared if the other side has their question and level. A 100% band pays nothing for its width.
    meeting = compact(combine(forecasts.question, scored.per_row(scored.level)))
    shared = (totals(meeting, is_b) * totals(meeting, ~is_b) > 0)[meeting.codes]
    shared &= scored.sequences.repeat(scored.target_pct < 100)
    if rules.forecasts == "latest":
        issue = extremes(np.fmax, forecasts.question, scored.issue.codes)[forecasts.question.codes]
        shared &= issue == extremes(np.fmax, subject.take(shared), issue[shared])[subject.codes]
    periods = group_by(group=scored.per_row(group), period=scored.start)

    losses, question = quantile_losses(scored, forecasts.forecast), forecasts.agent_and_question[1]
    both_have_points = np.bincount(question, ~np.isnan(losses.of_point))[question] == 2
    wis = replace(losses, of_point=np.where(both_have_points, losses.of_point, np.nan)).wis(shared)
    met, row = ~np.isnan(wis), one_row_of_each(forecasts.forecast)
    # An infinite band costs all there is, even on a series whose weight is 0.
    scaled = np.where(np.isinf(wis), np.inf, wis * series_weights(scored, forecasts))
    of_a, of_b, period = met & ~is_b[row], met & is_b[row], periods.take(row)
    unmet, subject_period = totals(subject, shared) == 0, periods.take(one_row_of_each(subject))
    sums = {
        "forecasts": totals(period, of_a),
        "wis_a": totals(period, np.where(of_a, scaled, 0)),
        "wis_b": totals(period, np.where(of_b, scaled, 0)),
        "only_a": totals(subject_period, unmet & (totals(subject, ~is_b) > 0)),
        "only_b": totals(subject_period, unmet & (totals(subject, is_b) > 0)),
    }
    return periods.values.join(pd.DataFrame(sums, dtype=float))
