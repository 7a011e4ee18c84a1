"""Tallies a batch of whole series at every lead, in one pass over its rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Ints, code_text
from scoring.arrays.frames import Columns
from scoring.bands.tally import Tally, Warn, hits, leave_out_on_error
from scoring.bands.tally.errors import error_sketches
from scoring.bands.tally.forecasts import crossing_bands, group_forecasts
from scoring.bands.tally.merging import merge_tallies
from scoring.bands.tally.presence import presence_rows
from scoring.bands.tally.series import series_sums
from scoring.bands.tally.shared_misses import shared_misses
from scoring.bands.tally.skill import skill_sums
from scoring.bands.tally.traces import trace_rows
from scoring.pairing.actuals import demand_for
from scoring.pairing.bands import BandsWithActuals, ScoredBands
from scoring.pairing.reasons import SUPERSEDED
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.labels import NO_LABELS, Labels, label_rows
from scoring.schema.rules import Rules
from scoring.schema.scope import UNLABELLED


def tally_batch(
    bands: pa.Table,
    demand: pa.Table,
    timezone: str,
    rules: Rules,
    labels: Labels = NO_LABELS,
    warn: Warn | None = None,
    month: str | None = None,
) -> Tally:
    """Tally one month's rows for some series. No other batch may hold rows of these series.

    With `warn`, a sum that no verdict needs is left out if it fails.
    """
    # Infinite bounds and empty groups are expected. What they make undefined ends up null.
    with np.errstate(all="ignore"):
        # Each stage's rows go as soon as they can. Pairing takes the columns out of the dict, one by one.
        columns = {name: bands[name] for name in bands.column_names}
        del bands
        paired = BandsWithActuals(columns, demand, timezone, rules)
        labelled = labels.of(paired.periods.series.values)
        unforecast = code_text(demand["series"]).values.difference(paired.periods.series.values)
        if month and (rules.agents or rules.series):
            # A series' gaps must not depend on how far past the month one of its agents reads.
            demand = demand_for(demand, np.array([month], "M8[M]"), timezone, rules.of(None))
        unscoped = {
            "presence": presence_rows(paired, demand),
            "labels": Columns.of(label_rows(labelled.drop(""))),
            "unforecast": Columns(series=unforecast.to_numpy(object)),
        }
        agent, agents, boards = _agents_by_group(paired, labelled, rules)
        tallies = []
        for place, lead in enumerate((None, *rules.all_leads)):
            scored, counts = paired.at(lead)
            counts["agent"] = agent.codes[counts.pop("timeline")].astype(np.int32)
            scored = every_issue = replace(scored, agent=agent.take(scored.timeline))
            if not lead and SUPERSEDED in counts["reason"]:
                every_issue = paired.every_issue()
                every_issue = replace(every_issue, agent=agent.take(every_issue.timeline))
            # An agent that does not have the lead has no name there, and so no results.
            names = np.where(paired.have_lead(lead)[agent.values], agents["name"], "")
            levels = paired.promised_levels(agent, lead)
            if place == len(rules.all_leads):
                del paired
            sums = _take_sums(scored, every_issue, levels, boards, timezone, rules, warn)
            tallies.append(sums | {"agents": agents.assign(lead=place, name=names), "counts": counts})
            del scored, every_issue
    return merge_tallies(tallies, warn) | unscoped


def _agents_by_group(
    paired: BandsWithActuals, labelled: pd.DataFrame, rules: Rules
) -> tuple[Coded, Columns, Ints]:
    """Number each agent within each finest group: the series that agree on every label in `group_by`.

    Returns:
        Each timeline's agent; the tally's `agents` at the main lead; and the number of each one's group.
    """
    periods, groups = paired.periods, Columns(lead=np.zeros(len(labelled), int))
    for label, values in labelled.reindex(columns=rules.group_by).items():
        groups[f"group_{label}"] = values.to_numpy(object, na_value=UNLABELLED)
    boards = groups.group(*groups).codes[periods.timeline_series]
    agent = Columns(board=boards, name=periods.agent.codes).group("board", "name")
    names = periods.agent.values.to_numpy(object)[periods.agent.codes[agent.values]]
    return agent, groups.take(periods.timeline_series[agent.values]).assign(name=names), boards[agent.values]


def _take_sums(
    bands: ScoredBands,
    every_issue: ScoredBands,
    agent_levels: Columns,
    boards: Ints,
    timezone: str,
    rules: Rules,
    warn: Warn | None,
) -> Tally:
    """The sums at one lead. The largest come last, so that they are not held while others are worked out."""
    tally = {"agent_levels": agent_levels, "times": Columns(microseconds=bands.period.values)}
    forecasts = group_forecasts(bands, rules)
    with leave_out_on_error("skill", warn):
        tally |= skill_sums(bands, forecasts, boards)
    lead, not_nested = forecasts.lead, crossing_bands(bands, forecasts)
    del forecasts
    with leave_out_on_error("errors", warn):
        tally["errors"] = error_sketches(every_issue)
    tally["series"] = series = series_sums(bands, not_nested)
    series["agent_level"] = agent_level = agent_levels.find(series, AGENT_LEVEL)
    days, daily = hits.count_days(bands, agent_level, timezone)
    tally["days"] = daily.sum_by("agent_level", "day")
    with leave_out_on_error("shared_misses", warn):
        tally["shared_misses"] = shared_misses(bands, days, daily)
    del days, daily
    with leave_out_on_error("superseded", warn):
        tally["superseded"] = hits.NO_HITS
        if every_issue is not bands:
            numbers = agent_levels.find(every_issue.sequence_keys, AGENT_LEVEL)
            tally["superseded"] = hits.count_superseded(every_issue, numbers)
    tally["leads"] = hits.count_leads(bands, agent_level, lead)
    with leave_out_on_error("traces", warn):
        tally["traces"] = trace_rows(bands, series)
    tally["hits"] = hits.count_hits(bands, agent_level, lead)
    return tally
