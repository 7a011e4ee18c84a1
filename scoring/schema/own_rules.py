"""Each agent's own rules, for whole columns of names at once."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoring.schema.rules import Rules
from scoring.schema.series import matching


def resolve_rules(rules: Rules, agents: Any, series: Any = None) -> tuple[NDArray[np.intp], list[Rules]]:
    """`Rules.of` for each row of some columns: the distinct rules, and before them each row's place there."""
    codes = np.zeros(len(agents), np.intp)
    if not (rules.agents or rules.series) or not len(agents):
        return codes, [rules.of(None)]
    # Rows that match the same entries have the same rules, so one of them stands for all.
    columns = [pd.Index(column, dtype="str") for column in (agents, series) if column is not None]
    for entries, column in zip((rules.agents, rules.series), columns, strict=False):
        places, names = column.factorize()
        for entry in entries:
            codes, _ = pd.factorize(2 * codes + matching(entry.name, names)[places])
    examples = np.unique(codes, return_index=True)[1]
    return codes, [rules.of(*(column[row] for column in columns)) for row in examples]


def own_values(rules: Rules, agents: Any, read: Callable[[Rules], Any]) -> NDArray[Any]:
    """What `read` finds in the rules of each agent in a column."""
    codes, distinct = resolve_rules(rules, agents)
    return np.array([read(own) for own in distinct])[codes]


def tolerances(rules: Rules, agents: Any) -> NDArray[np.float64]:
    return own_values(rules, agents, lambda own: float(own.tolerance_pct))


def scored_alike(rows: pd.DataFrame, by_month: Mapping[str, Rules], rules: Rules) -> pd.DataFrame:
    """The rows whose agent was scored as far ahead in their month as `rules` would score it.

    Misses at another lead say nothing about this one.
    """
    for month, then in by_month.items():
        if then.leads_scored != rules.leads_scored:
            agents = rows["agent"][rows["month"] == month].unique()
            unlike = [name for name in agents if then.of(name).leads_scored != rules.of(name).leads_scored]
            rows = rows[(rows["month"] != month) | ~rows["agent"].isin(unlike)]
    return rows
