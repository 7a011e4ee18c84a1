"""Tallies a batch of whole series at every lead, in one pass over its rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, code_text
from scoring.bands.optional import Warn
from scoring.bands.tally import Tally
from scoring.bands.tally.merging import merge_tallies
from scoring.bands.tally.presence import presence_rows
from scoring.bands.tally.scopes import agents_by_group
from scoring.bands.tally.sums import ScoredBatch, take_sums
from scoring.pairing.actuals import demand_for
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.reasons import SUPERSEDED
from scoring.pairing.scored import ScoredBands
from scoring.schema.labels import NO_LABELS, Labels, label_rows
from scoring.schema.rules import Rules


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
        paired = BandsWithActuals(bands, demand, timezone, rules)
        # Each stage's rows go as soon as they can. Holding `bands` alone adds a tenth to a run's memory.
        del bands
        labelled = labels.of(paired.periods.series.values)
        unforecast = code_text(demand["series"]).values.difference(paired.periods.series.values)
        if month and (rules.agents or rules.series):
            # A series' gaps must not depend on how far past the month one of its agents reads.
            demand = demand_for(demand, np.array([month], "M8[M]"), timezone, rules.of(None))
        of_all_scopes = {
            "presence": presence_rows(paired, demand),
            "labels": label_rows(labelled.drop("")),
            "unforecast": pd.DataFrame({"series": unforecast}, dtype="str"),
        }
        agent, boards = agents_by_group(paired.periods, labelled.reindex(columns=rules.group_by))
        tallies = []
        for place, lead in enumerate((None, *rules.all_leads)):
            agent_levels = paired.promised_levels(agent, lead)
            # An agent that does not have the lead has no name there, and so no results.
            names = agent.values["name"].where(
                agent.values.index.isin(agent.codes[paired.have_lead(lead)]), ""
            )
            batch = ScoredBatch(*_score_at(lead, paired, agent), agent_levels, boards, timezone, rules)
            if place == len(rules.all_leads):
                del paired
            keys = {"agents": agent.values.assign(lead=place, name=names), "agent_levels": agent_levels}
            tallies.append(keys | take_sums(batch, warn))
            del batch
    return merge_tallies(tallies, warn) | of_all_scopes


def _score_at(
    lead: str | None, paired: BandsWithActuals, agent: Coded
) -> tuple[ScoredBands, pd.DataFrame, ScoredBands]:
    """The scored bands, the counts of rows and every issue. `agent` numbers the agent of each timeline."""

    def numbered(bands: ScoredBands) -> ScoredBands:
        return replace(bands, agent=agent.take(bands.timeline))

    bands, counts = paired.at(lead)
    counts["agent"] = agent.codes[counts.pop("timeline")].astype(np.int32)
    bands = numbered(bands)
    has_others = not lead and (counts["reason"] == SUPERSEDED).any()
    return bands, counts, numbered(paired.every_issue(lead)) if has_others else bands
