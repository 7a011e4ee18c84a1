"""Probability forecasts meet their outcomes by event, and every row is scored or counted."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, code_column, code_rows, code_text, combine, numbers
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows, rows_table
from scoring.pairing.exclusions import is_excluded
from scoring.pairing.reasons import ForecastRows
from scoring.pairing.timelines import newest_actuals
from scoring.probabilities.dependence import Dependence, series_of_events
from scoring.probabilities.scores import probability_scorecard, reliability_bins
from scoring.schema.columns import NO_AGENT
from scoring.schema.rules import Rules
from scoring.schema.sources import PROBABILITIES
from scoring.schema.tables import Tables, conform


def probability_tables(forecasts: pa.Table, outcomes: pa.Table, timezone: str, rules: Rules) -> Tables:
    """The `probabilities`, `reliability` and `rows` of one month."""
    if not len(forecasts):
        return {name: conform(name) for name in ("probabilities", "reliability", "rows")}
    agent, event = code_text(forecasts["agent"], NO_AGENT), code_text(forecasts["event"])
    period, probability = code_column(forecasts["period"]), numbers(forecasts["probability"])
    named, outcome = code_text(outcomes["event"]), numbers(outcomes["outcome"])
    event_of_outcome = event.values.get_indexer(named.values)[named.codes]
    current = newest_actuals(event_of_outcome, np.zeros(len(outcome), int), outcome).reindex(event.codes)
    impossible = event_of_outcome[np.isfinite(outcome) & (outcome != 0) & (outcome != 1)]
    faults = {
        Cause.UNNAMED: (agent.codes == 0) | (event.codes == 0),
        Cause.BAD_PROBABILITY: ~((probability >= 0) & (probability <= 1)),
        Cause.BAD_OUTCOME: np.isin(event.codes, impossible),
    }
    rows = ForecastRows(
        subject=combine(agent, event),
        issue=code_column(forecasts["issued_at"]),
        agent=agent,
        period=period,
        start=period,
        values=[probability, period.codes],
        excluded=is_excluded(event, period, timezone, rules),
        fault=np.select(list(faults.values()), list(faults)),
        disputed=current["disputed"].to_numpy(bool, na_value=False),
        actual=current["actual"].to_numpy(),
        why_no_actual=lambda _: (Cause.NO_OUTCOME, 0),
    )
    reasons, scored = rows.assign_reasons(rules)
    names = pd.DataFrame({"agent": agent.categorical(), "series": event.categorical()})
    owner = code_rows(names, list(names))
    counts = count_rows(Coded(owner.codes, owner.values.astype("str")), reasons, rows, rules)
    # The first name is the empty one, whose rows are all invalid.
    of_agents = np.split(scored, np.searchsorted(agent.codes[scored], np.arange(1, len(agent.values))))
    cards, bins = [], [conform("reliability")]
    day = pd.to_datetime(period.values, unit="us", utc=True).tz_convert(timezone).day.to_numpy()[period.codes]
    series = series_of_events(event.values)[event.codes]
    for name, own in zip(agent.values[1:], of_agents[1:], strict=True):
        card = probability_scorecard(probability[own], rows.actual[own], Dependence(day[own], series[own]))
        cards.append({"agent": name, **card})
        if len(own):
            bins.append(reliability_bins(probability[own], rows.actual[own]).assign(agent=name))
    return {
        "probabilities": conform("probabilities", pd.DataFrame(cards)),
        "reliability": conform("reliability", pd.concat(bins)),
        "rows": conform("rows", rows_table(PROBABILITIES.name, counts, timezone, rules)),
    }
