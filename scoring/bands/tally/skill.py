"""The weighted interval score, and the sums of it that a leaderboard is made from.

WIS is twice the mean quantile loss over a forecast's bounds and its point. For even bands that is
(½·abs(y − point) + Σ (α/2)·interval score) / (K + ½), as in Bracher et al. (2021).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    Coded,
    Flags,
    Floats,
    Ints,
    Key,
    code_values,
    compact,
    first_connected,
    group_by,
    one_row_of_each,
    sum_by,
    totals,
)
from scoring.arrays.segments import Segments
from scoring.bands.tally.forecasts import Forecasts
from scoring.bands.tally.rivals import Round, answer_rows, is_crowded, pairwise_sums
from scoring.formulas.proper_scores import pinball, tail_shares
from scoring.pairing.scored import ScoredBands


@dataclass(frozen=True)
class Losses:
    """Quantile losses: of the bounds per row, and of the point per forecast (NaN without one).

    `bounds` is how many each row has.
    """

    forecast: Coded
    of_bounds: Floats
    bounds: Ints
    of_point: Floats

    def wis(self, rows: Flags | None = None, with_point: bool = True) -> Floats:
        """Each forecast's score on the given rows. NaN if it has none of them."""
        forecast, chosen = (self.forecast, slice(None)) if rows is None else (self.forecast.take(rows), rows)
        loss, bounds = totals(forecast, self.of_bounds[chosen]), totals(forecast, self.bounds[chosen])
        has_point = ~np.isnan(self.of_point) & with_point & (bounds > 0)
        return 2 * (loss + np.where(has_point, self.of_point, 0)) / (bounds + has_point)


def quantile_losses(bands: ScoredBands, forecast: Coded) -> Losses:
    """The quantile loss of each row's two bounds, and of each `forecast`'s point, which is its median."""
    low, high, point = bands.low, bands.high, bands.point
    if bands.at_capacity.any():
        # Nothing is known of demand above a cap, so a forecast is not charged for lying above it.
        cap = np.where(bands.at_capacity, bands.actual, np.inf)
        low, high, point = (np.minimum(quantile, cap) for quantile in (low, high, point))
    of_bounds = np.empty(bands.sequences.rows)
    for rows, target_pct, below_pct in bands.levels:
        below, above = tail_shares(target_pct, below_pct)
        # An infinite bound at a quantile of 0 or 1 gives 0 × ∞, and costs nothing.
        of_bounds[rows] = np.fmax(pinball(low[rows], below, bands.actual[rows]), 0)
        of_bounds[rows] += np.fmax(pinball(high[rows], 1 - above, bands.actual[rows]), 0)
    has_point = np.isfinite(bands.point)
    of_point = np.full(len(forecast.values), np.nan)
    if has_point.any():
        error = np.abs(bands.actual - point, out=np.zeros(len(point)), where=has_point)
        of_point = totals(forecast, error) / totals(forecast, has_point) / 2
    return Losses(
        forecast, of_bounds, bands.sequences.repeat(2 - bands.is_upper_bound.view(np.int8)), of_point
    )


class SkillSums(NamedTuple):
    """What a leaderboard is made from.

    Attributes:
        own: Each agent's `forecasts` and their summed `wis`.
        pairwise: Each agent's summed WIS on the forecasts that it shares with each `rival`.
        answers: In place of that where there are too many pairs. See `scoring.bands.tally.rivals`.
        losses: The rows of the table of that name, by day.
        questions: How many `questions` of each `quantity` an agent could have answered: those that it or
            its rivals did, on its own series. `rival` is the first of those agents.
    """

    own: pd.DataFrame
    pairwise: pd.DataFrame
    answers: pd.DataFrame
    losses: pd.DataFrame
    questions: pd.DataFrame


def skill_sums(bands: ScoredBands, forecasts: Forecasts, boards: Ints | None = None) -> SkillSums:
    """Agents are given by their numbers. `boards` numbers the leaderboard of each, in rising order."""
    losses = quantile_losses(bands, forecasts.forecast)
    wis = losses.wis()
    agent, question = forecasts.agent_and_question
    agents = group_by(agent=Key(agent, len(bands.agent.values)))
    own = agents.values.assign(forecasts=totals(agents), wis=totals(agents, wis))
    each = Segments.of(np.zeros_like(agent) if boards is None else boards[agent])
    # Forecasts are in the order of their agents, so a leaderboard's are a slice of them.
    coded = [(span, compact(Key(question[span], len(forecasts.question.values)))) for span in each.slices()]
    weight = series_weights(bands, forecasts)
    rounds = _rounds(bands, losses, wis, agent, weight, coded)
    crowded = is_crowded(agent, each)
    return SkillSums(
        own,
        pairwise_sums(() if crowded else rounds),
        answer_rows(rounds if crowded else (), bands.series.values[bands.series.codes[:1]]),
        _daily_sums(bands, forecasts, wis, weight),
        _count_questions(bands, forecasts),
    )


def _count_questions(bands: ScoredBands, forecasts: Forecasts) -> pd.DataFrame:
    """Agents contest a series if they share a question on it, or each share one with a third."""
    (agent, question), sequence = forecasts.agent_and_question, _sequence_of_question(bands, forecasts)
    entry = group_by(
        agent=Key(agent, len(bands.agent.values)), subject=bands.subject.take(sequence[question])
    )
    example = entry.codes[one_row_of_each(Coded(question, forecasts.question.values))]
    contest, agents = (
        first_connected(len(entry.values), entry.codes, example[question]),
        entry.values["agent"],
    )
    columns = {
        "agent": agents,
        "rival": agents.to_numpy()[contest],
        "quantity": bands.quantity.values[entry.values["subject"] % max(len(bands.quantity.values), 1)],
        "questions": np.bincount(contest[example], minlength=len(agents))[contest],
    }
    return sum_by(pd.DataFrame(columns), ["agent", "rival", "quantity"])


def _sequence_of_question(bands: ScoredBands, forecasts: Forecasts) -> Ints:
    return np.searchsorted(bands.sequences.starts, forecasts.row_of_question, side="right") - 1


def _daily_sums(bands: ScoredBands, forecasts: Forecasts, wis: Floats, weight: Floats) -> pd.DataFrame:
    """The rows of the `losses` table."""
    agent, question = forecasts.agent_and_question
    answers = Coded(question, forecasts.question.values)
    scaled = np.where(np.isfinite(wis), wis * weight, 0)
    days = code_values(bands.period.values // (24 * MICROSECONDS_PER_HOUR))
    day = days.take(bands.period.codes[forecasts.row_of_question]).take(question)
    groups = group_by(agent=Key(agent, len(bands.agent.values)), day=day)
    return groups.values.assign(
        forecasts=totals(groups),
        wis=totals(groups, wis),
        scaled=totals(groups, scaled),
        field=totals(groups, (totals(answers, scaled) / totals(answers))[question]),
    )


def _rounds(
    bands: ScoredBands,
    losses: Losses,
    wis: Floats,
    agent: Ints,
    weight: Floats,
    boards: list[tuple[slice, Coded]],
) -> Iterator[Round]:
    """Agents are compared on the levels that both gave, so there is a round for each leaderboard and shape.

    Forecasts of one *shape* have the same levels, and all a point or none.
    """
    # A 100% band pays nothing for width, and an infinite one cannot be compared.
    comparable = bands.sequences.repeat(bands.target_pct < 100) & np.isfinite(losses.of_bounds)
    # Each level gets a random even number, so their sum is a hash of the set, with its last bit free for
    # the point. Two different sets share a sum about once in 2⁴⁰.
    marks = np.random.default_rng(0).integers(1, 2**40, len(bands.level.values)) * 2.0
    has_point = ~np.isnan(losses.of_point)
    shape = code_values(
        totals(losses.forecast, bands.sequences.repeat(marks[bands.level.codes]) * comparable) + has_point
    )
    for code, example in enumerate(one_row_of_each(shape)):
        shared_wis = wis
        if len(shape.values) > 1 or not comparable.all():
            given = bands.level.codes[bands.sequences.max((losses.forecast.codes == example) & comparable)]
            rows = bands.sequences.repeat(np.isin(bands.level.codes, given)) & comparable
            shared_wis = losses.wis(rows, has_point[example])
        for span, questions in boards:
            yield Round(agent[span], questions, shared_wis[span], weight[span], shape.codes[span] == code)


def series_weights(bands: ScoredBands, forecasts: Forecasts) -> Floats:
    """For each forecast, one over its subject's mean absolute demand, so that units do not matter, or 0."""
    pools = (
        bands.demand["actual"].abs().groupby(bands.demand["pool"]).agg(["sum", "size"]).reindex(bands.pool)
    )
    size = np.divide(*(totals(bands.subject, pools[name].to_numpy(float)) for name in pools))
    subject = bands.subject.codes[_sequence_of_question(bands, forecasts)]
    return np.where(size > 0, 1 / size, 0)[subject][forecasts.agent_and_question[1]]
