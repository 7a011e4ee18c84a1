"""From the finest groups, by which a batch is tallied, to the scopes that results are given for.

A finest group is the series that agree on every label in `group_by`. Each scope is a sum of such groups.
"""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Ints, Key, code_rows, group_by
from scoring.bands.optional import Warn
from scoring.bands.tally import Tally
from scoring.bands.tally.merging import merge_tallies
from scoring.bands.tally.sums import SUMS
from scoring.bands.tally.traces import worst_traces
from scoring.pairing.timelines import BandPeriods
from scoring.schema.rules import Rules
from scoring.schema.scope import UNLABELLED

# What the scopes are sorted by. A lead or a label is its place in the settings, from 1, or 0 for none.
_ORDER = ["lead", "label", "is_unlabelled", "group"]


def agents_by_group(periods: BandPeriods, labelled: pd.DataFrame) -> tuple[Coded, Ints]:
    """Number each agent within each finest group. `labelled` has the series' labels that are grouped by.

    Returns:
        Each timeline's row in the tally's `agents`, at the main lead; and the number of each row's group.
    """
    groups = labelled.astype("str").fillna(UNLABELLED).add_prefix("group_")
    groups.insert(0, "lead", 0)
    group = code_rows(groups, list(groups))
    agent = group_by(group=Key(group.codes[periods.timeline_series], len(group.values)), name=periods.agent)
    of_group = agent.values["group"].to_numpy()
    agents = group.values.take(of_group).reset_index(drop=True).assign(name=agent.values["name"])
    return Coded(agent.codes, agents), of_group


@np.errstate(all="ignore")
def sum_by_scope(tally: Tally, rules: Rules, warn: Warn | None) -> Tally:
    """The sums of every scope, the main one first.

    Its `agents` has the columns `lead`, `label`, `group` and `name`, and the number of the `scope`.
    """
    finest, parts = tally["agents"], []
    for place, label in enumerate((None, *rules.group_by)):
        group = finest[f"group_{label}"] if label else ""
        agents = finest.assign(label=place, is_unlabelled=group == UNLABELLED, group=group)
        sums = {
            name: tally[name] if SUMS[name].by_group or not label else tally[name][:0]
            for name in tally.keys() & SUMS
        }
        if label and "traces" in sums:
            # A group's page charts only its worst series.
            sums["traces"] = worst_traces(sums["traces"], budget=0)
        keys = {"agents": agents[[*_ORDER, "name"]], "agent_levels": tally["agent_levels"]}
        parts.append(keys | sums)
    # Finest groups that are now the same agent are added up.
    summed = merge_tallies(parts, warn)
    agents = summed["agents"]
    summed["agents"] = pd.DataFrame(
        {
            "lead": pd.array([None, *rules.all_leads], "str")[agents["lead"].to_numpy()],
            "label": pd.array([None, *rules.group_by], "str")[agents["label"].to_numpy()],
            "group": agents["group"].astype("str").where(agents["label"] > 0),
            "name": agents["name"],
            "scope": code_rows(agents, _ORDER).codes,
        }
    )
    return summed
