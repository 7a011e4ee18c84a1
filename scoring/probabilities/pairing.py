"""Probability forecasts meet their outcomes by event, and every row is scored or counted."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import code_column, code_text, combine, group_by, in_key_order, numbers
from scoring.arrays.frames import Columns
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows, rows_table
from scoring.pairing.reasons import SCORED, ForecastRows, is_excluded
from scoring.pairing.timelines import newest_actuals
from scoring.probabilities.scores import probability_scorecard, reliability_bins
from scoring.probabilities.verdict import Dependence
from scoring.schema.columns import NO_AGENT
from scoring.schema.rules import Rules
from scoring.schema.sources import PROBABILITIES
from scoring.schema.tables import Tables, conform

# An event's series is its name without a date, or else without a closing number.
_WHEN = r"\d{4}[-/]\d\d(?:[-/]\d\d)?(?:[T ][\d:]+Z?)?|\d+$"


def probability_tables(forecasts: pa.Table, outcomes: pa.Table, timezone: str, rules: Rules) -> Tables:
    """The `probabilities`, `reliability` and `rows` of one month."""
    if not len(forecasts):
        return {name: conform(name) for name in ("probabilities", "reliability", "rows")}
    agent, event = code_text(forecasts["agent"], NO_AGENT), code_text(forecasts["event"])
    issue = code_column(forecasts["issued_at"])
    order = in_key_order(combine(agent, event, issue), np.arange(len(forecasts)))
    agent, event, period = agent.take(order), event.take(order), code_column(forecasts["period"]).take(order)
    probability, times = numbers(forecasts["probability"])[order], period.values[period.codes]
    named, outcome = code_text(outcomes["event"]), numbers(outcomes["outcome"])
    event_of_outcome = event.values.get_indexer(named.values)[named.codes]
    current = newest_actuals(event_of_outcome, np.zeros(len(outcome), int), outcome)
    impossible = event_of_outcome[np.isfinite(outcome) & (outcome != 0) & (outcome != 1)]
    faults = {
        Cause.UNNAMED: (agent.codes == 0) | (event.codes == 0),
        Cause.BAD_PROBABILITY: ~((probability >= 0) & (probability <= 1)),
        Cause.BAD_OUTCOME: np.isin(event.codes, impossible),
    }
    rows = ForecastRows(
        subject=combine(agent, event),
        owner=group_by(agent=agent, series=event),
        issue=issue.take(order),
        period=period,
        start=period,
        values=[probability, period.codes],
        excluded=is_excluded(event, times, times, timezone, rules),
        fault=np.select(list(faults.values()), list(faults)),
        disputed=np.isin(event.codes, current["key"][current["disputed"]]),
        actual=pd.Series(current["actual"], current["key"]).reindex(event.codes).to_numpy(),
        why_no_actual=lambda _: (Cause.NO_OUTCOME, 0),
    )
    reasons = rows.assign_reasons(rules)
    scored, counts = np.flatnonzero(reasons == SCORED), count_rows(rows, reasons, rules)
    # The first name is the empty one, whose rows are all invalid.
    of_agents = np.split(scored, np.searchsorted(agent.codes[scored], np.arange(1, len(agent.values))))
    cards, bins = [], [Columns.empty("bin")]
    day = pd.to_datetime(period.values, unit="us", utc=True).tz_convert(timezone).day.to_numpy()[period.codes]
    series = pd.factorize(event.values.str.replace(_WHEN, "", regex=True))[0][event.codes]
    for name, own in zip(agent.values[1:], of_agents[1:], strict=True):
        card = probability_scorecard(probability[own], rows.actual[own], Dependence(day[own], series[own]))
        cards.append({"agent": name, **card})
        bins.append(reliability_bins(probability[own], rows.actual[own]).assign(agent=name))
    return {
        "probabilities": conform("probabilities", pd.DataFrame(cards)),
        "reliability": conform("reliability", Columns.stack(bins)),
        "rows": conform("rows", rows_table(PROBABILITIES.name, counts, timezone, rules)),
    }
