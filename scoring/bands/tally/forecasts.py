"""A forecast is one agent's bands, at all its levels, for one series and period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    Coded,
    Flags,
    Floats,
    Ints,
    code_values,
    combine,
    compact,
    one_row_of_each,
)
from scoring.bands.tally.leads import code_leads
from scoring.pairing.scored import ScoredBands
from scoring.schema.rules import Rules


@dataclass(frozen=True)
class Forecasts:
    """Which forecast each scored row is part of.

    Attributes:
        question: Per row, what was asked: a subject and period, and with `forecasts = "all"` a lead.
        forecast: Per row, an agent's answer to that. Its values are agent × number of questions + question.
        lead: Per row, the microseconds from issue to period.
    """

    question: Coded
    forecast: Coded
    lead: Coded

    @cached_property
    def row_of_question(self) -> Ints:
        return one_row_of_each(self.question)

    @cached_property
    def agent_and_question(self) -> tuple[Ints, Ints]:
        """The two codes of each forecast."""
        return np.divmod(self.forecast.values, max(len(self.question.values), 1))


def group_forecasts(bands: ScoredBands, rules: Rules) -> Forecasts:
    """Number the questions and forecasts. With `forecasts = "all"`, each issue is a forecast of its own."""
    lead = code_leads(bands.start, bands.issue)
    question = compact(combine(bands.per_row(bands.subject), bands.start))
    if rules.forecasts == "all":
        question = _split_by_lead(bands, question, lead)
    return Forecasts(question, compact(combine(bands.per_row(bands.agent), question)), lead)


def _split_by_lead(bands: ScoredBands, question: Coded, lead: Coded) -> Coded:
    """A question for each lead, so that forecasts meet though their jobs run at different times.

    Leads are rounded up to 1, 6 or 24 hours, and beyond that to whole days. Where an agent would then have
    two issues in one question, that question is split by the hour, and if need be by the exact lead.
    """
    hours = np.ceil(lead.values / MICROSECONDS_PER_HOUR)
    coarse = np.select([hours == 1, (hours > 1) & (hours <= 6)], [1, 6], 24 * np.ceil(hours / 24))
    same_sequence = bands.sequences.positions()[1:] > 0
    for rounded in (coarse, hours, lead.values):
        # Rows are in the order of period and issue, so two issues in one question are neighbours.
        split = np.full(len(question.values), rounded is coarse)
        split[question.codes[1:][same_sequence & (question.codes[1:] == question.codes[:-1])]] = True
        if split.any():
            codes, leads = code_values(rounded)
            question = compact(combine(question, Coded(codes[lead.codes] * split[question.codes], leads)))
    return question


def crossing_bands(bands: ScoredBands, forecasts: Forecasts) -> Flags:
    """Rows that are not nested: another level of the forecast has a bound on the wrong side of theirs."""
    crossing = np.zeros(bands.sequences.rows, dtype=bool)
    if len(bands.levels) < 2:
        return crossing
    rows = [level[0] for level in bands.levels]
    target, below = np.array([level[1:] for level in bands.levels]).T
    for bound, quantiles in ((bands.low, below), (bands.high, np.round(below + target, 9))):
        under = _under_a_lower_quantile(bound, quantiles, rows, forecasts.forecast)
        if under.any():
            crossing |= under | _under_a_lower_quantile(-bound, -quantiles, rows, forecasts.forecast)
    return crossing


def _under_a_lower_quantile(bound: Floats, quantiles: Floats, rows: list[slice], forecast: Coded) -> Flags:
    """`rows` and `quantiles` have an entry per level."""
    under = np.zeros(len(bound), dtype=bool)
    highest = np.full(len(forecast.values), -np.inf)
    for quantile in np.unique(quantiles):
        peers = [rows[level] for level in np.flatnonzero(quantiles == quantile)]
        for level in peers:
            under[level] = bound[level] < highest[forecast.codes[level]]
        for level in peers:
            np.maximum.at(highest, forecast.codes[level], bound[level])
    return under
