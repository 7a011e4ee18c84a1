"""A forecast is one agent's bands, at all its levels, for one series and period."""

from typing import NamedTuple

import numpy as np

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Floats, Ints, code_values, combine, compact
from scoring.pairing.bands import ScoredBands
from scoring.pairing.reasons import lead_times
from scoring.schema.rules import Rules


class Forecasts(NamedTuple):
    """Which forecast each scored row is part of.

    Attributes:
        question: Per row, what was asked: a subject and period, and with `forecasts = "all"` a lead.
        forecast: Per row, an agent's answer to that.
        lead: Per row, the microseconds from issue to period.
        agent_and_question: The two codes of each forecast.
        row_of_question: A row for each question.
    """

    question: Coded
    forecast: Coded
    lead: Coded
    agent_and_question: tuple[Ints, Ints]
    row_of_question: Ints


def group_forecasts(bands: ScoredBands, rules: Rules) -> Forecasts:
    """Number the questions and forecasts. With `forecasts = "all"`, each issue is a forecast of its own."""
    lead, question = code_leads(bands), compact(combine(bands.per_row(bands.subject), bands.start))
    if rules.forecasts == "all":
        question = _split_by_lead(bands, question, lead)
    forecast = compact(combine(bands.per_row(bands.agent), question))
    agent, asked = np.array(np.divmod(forecast.values, max(len(question.values), 1)), np.int32)
    question, lead = (Coded(each.codes.astype(np.int32), each.values) for each in (question, lead))
    return Forecasts(question, forecast, lead, (agent, asked), codes.one_row_of_each(question))


def code_leads(bands: ScoredBands) -> Coded:
    """Each row's microseconds from issue to period, or `NO_TIME`."""
    if (bands.issue.values == codes.NO_TIME).all():
        return bands.issue
    return code_values(lead_times(bands.start, bands.issue))


def _split_by_lead(bands: ScoredBands, question: Coded, lead: Coded) -> Coded:
    """A question for each lead, so that forecasts meet though their jobs run at different times.

    Leads are rounded up to 1, 6 or 24 hours, and beyond that to whole days. Where an agent would then have
    two issues in one question, that question is split by the hour, and if need be by the exact lead.
    """
    hours = np.ceil(lead.values / codes.MICROSECONDS_PER_HOUR)
    coarse = np.select([hours == 1, (hours > 1) & (hours <= 6)], [1, 6], 24 * np.ceil(hours / 24))
    same_sequence = bands.sequences.positions()[1:] > 0
    for rounded in (coarse, hours, lead.values):
        # Rows are in the order of period and issue, so two issues in one question are neighbours.
        split = np.full(len(question.values), rounded is coarse)
        split[question.codes[1:][same_sequence & (question.codes[1:] == question.codes[:-1])]] = True
        if split.any():
            places, leads = code_values(rounded)
            question = compact(combine(question, Coded(places[lead.codes] * split[question.codes], leads)))
    return question


def crossing_bands(bands: ScoredBands, forecasts: Forecasts) -> Flags:
    """Rows that are not nested: another level of the forecast has a bound on the wrong side of theirs."""
    crossing, forecast = np.zeros(bands.sequences.rows, dtype=bool), forecasts.forecast
    if len(bands.levels) < 2:
        return crossing
    target, below = np.array([level[1:] for level in bands.levels]).T

    def under_a_lower_quantile(bound: Floats, quantiles: Floats) -> Flags:
        under, highest = np.zeros_like(crossing), np.full(len(forecast.values), -np.inf)
        for quantile in np.unique(quantiles):
            peers = [bands.levels[level][0] for level in np.flatnonzero(quantiles == quantile)]
            for rows in peers:
                under[rows] = bound[rows] < highest[forecast.codes[rows]]
            for rows in peers:
                np.maximum.at(highest, forecast.codes[rows], bound[rows])
        return under

    for bound, quantiles in ((bands.low, below), (bands.high, np.round(below + target, 9))):
        if (under := under_a_lower_quantile(bound, quantiles)).any():
            crossing |= under | under_a_lower_quantile(-bound, -quantiles)
    return crossing
