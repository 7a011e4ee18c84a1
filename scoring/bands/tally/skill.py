"""The weighted interval score, and the sums of it that a leaderboard is made from.

WIS is twice the mean quantile loss over a forecast's bounds and its point. For even bands that is
(½·abs(y − point) + Σ (α/2)·interval score) / (K + ½), as in Bracher et al. (2021).

With W the agents' scores by question and A who answered which, W·Aᵀ holds each agent's score summed over the
questions that it shares with each rival. A batch hands on that product, as `pairwise`. The pairs grow with
the square of the agents, so a crowded batch hands on W and A instead, as `answers`, and their product is
taken at the end, a few agents at a time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key, combine, compact, one_row_of_each, totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.tally import Tally
from scoring.bands.tally.forecasts import Forecasts
from scoring.formulas.proper_scores import pinball, tail_shares
from scoring.pairing.bands import ScoredBands
from scoring.schema.periods import DAY

# How many questions an agent and a rival share, and the agent's WIS on them: as it is, and without units.
PAIR_SUMS = ("shared", "unscaled", "scaled")
NO_ANSWERS = Columns.empty("agent", "question", "unscaled", "scaled", "is_rival")
_NO_PAIRS = Columns.empty("agent", "rival", *PAIR_SUMS)
# On one leaderboard.
_CROWD = 1500
_SMALL_MATRIX = 2**20


@dataclass(frozen=True)
class Losses:
    """Quantile losses: of each row's one or two `bounds`, and of each forecast's point (NaN without one)."""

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
    of_bounds, of_point = np.empty(bands.sequences.rows), np.full(len(forecast.values), np.nan)
    for rows, target_pct, below_pct in bands.levels:
        below, above = tail_shares(target_pct, below_pct)
        # An infinite bound at a quantile of 0 or 1 gives 0 × ∞, and costs nothing.
        of_bounds[rows] = np.fmax(pinball(low[rows], below, bands.actual[rows]), 0)
        of_bounds[rows] += np.fmax(pinball(high[rows], 1 - above, bands.actual[rows]), 0)
    if (has_point := np.isfinite(bands.point)).any():
        error = np.abs(bands.actual - point, out=np.zeros(len(point)), where=has_point)
        of_point = totals(forecast, error) / totals(forecast, has_point) / 2
    bounds = bands.sequences.repeat(2 - bands.is_upper_bound.view(np.int8))
    return Losses(forecast, of_bounds, bounds, of_point)


def series_weights(bands: ScoredBands, forecasts: Forecasts) -> Floats:
    """For each forecast, one over its subject's mean absolute demand, so that units do not matter, or 0."""
    pool, actual = bands.demand.pick("pool", "actual")
    sums = totals(bands.subject, np.bincount(pool, np.abs(actual))[bands.pool])
    counts = totals(bands.subject, np.bincount(pool)[bands.pool])
    subject = bands.subject.codes[bands.sequences.holding(forecasts.row_of_question)]
    return np.where(sums > 0, counts / sums, 0)[subject][forecasts.agent_and_question[1]]


def skill_sums(bands: ScoredBands, forecasts: Forecasts, boards: Ints) -> Tally:
    """`pairwise` or `answers`, `losses` and `questions`. `boards` numbers each agent's leaderboard."""
    tally = {"questions": _count_questions(bands, forecasts), "pairwise": _NO_PAIRS, "answers": NO_ANSWERS}
    losses, (agent, question) = quantile_losses(bands, forecasts.forecast), forecasts.agent_and_question
    wis, weight = losses.wis(), series_weights(bands, forecasts)
    # `field` is what the average agent scored on the same question.
    asked, scaled = Coded(question, forecasts.question.values), np.where(np.isfinite(wis), wis * weight, 0)
    day = bands.period.values[bands.period.codes[forecasts.row_of_question]] // DAY
    daily = Columns(agent=agent, day=day[question], wis=wis, scaled=scaled)
    daily["field"] = (totals(asked, scaled) / totals(asked))[question]
    tally["losses"] = daily.assign(forecasts=True).sum_by("agent", "day")
    del daily, scaled
    # Forecasts are in the order of their agents, so a leaderboard's are a slice of them.
    each, answers = Segments.of(boards[agent]), Columns(agent=agent, question=question)
    rounds = (
        answers.assign(unscaled=shared, scaled=shared * weight, is_rival=is_rival).take(board)
        for shared, is_rival in _scores_by_shape(bands, losses, wis)
        for board in each.slices()
    )
    if (each.max(agent) - each.min(agent) >= _CROWD).any():
        return tally | {"answers": stack_answers(map(_contested, rounds))}
    return tally | {"pairwise": _pairwise_sums(rounds)}


def _scores_by_shape(bands: ScoredBands, losses: Losses, wis: Floats) -> Iterator[tuple[Floats, Flags]]:
    """Agents are compared on the levels that both gave, so there is a round for each shape of forecast.

    Forecasts of one *shape* have the same levels, and all a point or none. A round has every forecast's score
    on those levels, or NaN, and flags the forecasts of that shape: the rivals that all are compared with.
    """
    # A 100% band pays nothing for width, and an infinite one cannot be compared.
    comparable = bands.sequences.repeat(bands.target_pct < 100) & np.isfinite(losses.of_bounds)
    # Each level gets a random even number, so their sum is a hash of the set, with its last bit free for
    # the point. Two different sets share a sum about once in 2⁴⁰.
    marks = (np.random.default_rng(0).integers(1, 2**40, len(bands.level.values)) * 2.0)[bands.level.codes]
    has_point = ~np.isnan(losses.of_point)
    shape = codes.code_values(totals(losses.forecast, bands.sequences.repeat(marks) * comparable) + has_point)
    for code, example in enumerate(one_row_of_each(shape)):
        if len(shape.values) > 1 or not comparable.all():
            given = bands.level.codes[bands.sequences.max((losses.forecast.codes == example) & comparable)]
            rows = bands.sequences.repeat(np.isin(bands.level.codes, given)) & comparable
            wis = losses.wis(rows, has_point[example])
        yield wis, shape.codes == code


def _contested(answers: Columns) -> Columns:
    """Without those that add nothing to any pair: they have no score, or their question has no rival."""
    has_rival = np.bincount(answers["question"], answers["is_rival"]) > 0
    counts = has_rival[answers["question"]] & ~np.isnan(answers["unscaled"])
    return answers if counts.all() else answers.take(counts)


def stack_answers(parts: Iterable[Columns]) -> Columns:
    """Each part's questions get numbers of their own."""
    numbered, first = [NO_ANSWERS], 0
    for part in parts:
        numbered.append(part.assign(question=part["question"] + first))
        first += int(part["question"].max(initial=-1)) + 1
    return Columns.stack(numbered)


def score_matrices(answers: Columns, agent: Ints, agents: int) -> tuple[list[Any], Any]:
    """W for each of the `PAIR_SUMS`, and A. `agent` has each answer's row in them."""
    asked = compact(Key(answers["question"], int(answers["question"].max(initial=0)) + 1))
    shape, is_rival = (agents, len(asked.values)), answers["is_rival"]
    scores = [build_matrix(answers.get(name, 1.0), agent, asked.codes, shape) for name in PAIR_SUMS]
    if is_rival.all():
        return scores, scores[0]
    return scores, build_matrix(1.0, agent[is_rival], asked.codes[is_rival], shape)


def _pairwise_sums(rounds: Iterable[Columns]) -> Columns:
    by_first_agent: dict[int, Any] = {}
    for everyone in rounds:
        (first, last), answers = everyone["agent"][[0, -1]].tolist(), _contested(everyone)
        scores, answered = score_matrices(answers, answers["agent"] - first, last - first + 1)
        sums = by_first_agent.setdefault(first, np.zeros((len(scores), answered.shape[0], answered.shape[0])))
        for total, each in zip(sums, scores, strict=True):
            total += to_dense(each @ answered.T)
    parts = [_NO_PAIRS]
    for first, sums in by_first_agent.items():
        agent, rival = first + np.array(np.nonzero(sums[0]), np.int32)
        parts.append(Columns(zip(PAIR_SUMS, sums[:, sums[0] > 0], strict=True), agent=agent, rival=rival))
    return Columns.stack(parts)


def _count_questions(bands: ScoredBands, forecasts: Forecasts) -> Columns:
    """How many `questions` of each `quantity` an agent could have answered, on its own series.

    Agents contest a series if they share a question on it, or each share one with a third. The questions
    are those that any of them answered, and `rival` is the first of them.
    """
    agent, question = forecasts.agent_and_question
    subject = bands.subject.take(bands.sequences.holding(forecasts.row_of_question)).take(question)
    entry = compact(combine(Key(agent, len(bands.agent.values)), subject))
    example = entry.codes[one_row_of_each(Coded(question, forecasts.question.values))]
    contest = codes.first_connected(len(entry.values), entry.codes, example[question])
    agents, subjects = np.divmod(entry.values, max(len(subject.values), 1))
    quantities = np.asarray(bands.quantity.values, object)
    asked = Columns(agent=agents, rival=agents[contest], quantity=subject.values[subjects] % len(quantities))
    asked["questions"] = np.bincount(contest[example], minlength=len(agents))[contest]
    asked = asked.sum_by("agent", "rival", "quantity")
    return asked.assign(quantity=quantities[asked["quantity"]])


def build_matrix(values: Floats | float, rows: Ints, columns: Ints, size: tuple[int, int]) -> Any:
    """A matrix with these values in these places. It is dense, unless it is large and mostly empty."""
    if size[0] * size[1] > 8 * len(rows) + _SMALL_MATRIX:
        from scipy import sparse

        return sparse.csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=size)
    matrix = np.zeros(size)
    matrix[rows, columns] = values
    return matrix


def to_dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
