"""What the `[[agents]]` and `[[series]]` settings say of each name, for whole columns of names at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from scoring.schema.names import glob_regex
from scoring.schema.rules import Rules, SeriesRules

_Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class SeriesSettings(SeriesRules):
    """About the series that match `name`. For each key and label, the first match that sets it counts."""

    labels: dict[_Text, _Text] = Field(default_factory=dict)
    owner: str | None = Field(default=None, max_length=200)
    runbook: str | None = Field(default=None, pattern=r"^https?://\S+$", max_length=500)
    shortfall_cost: float | None = Field(default=None, ge=0)  # of a unit above the band, for one period
    idle_cost: float | None = Field(default=None, ge=0)  # of a unit held and not used, for one period
    limit: float | None = None  # what the outlook holds demand against


def series_setting(entries: Sequence[SeriesSettings], key: str, series: Iterable[str]) -> pd.Series:
    """One key of the settings, such as `owner`, for each of some series. Indexed by series; None if unset."""
    return first_matches([(entry.name, getattr(entry, key)) for entry in entries], series)


def first_matches(values: Iterable[tuple[str, Any]], series: Iterable[str]) -> pd.Series:
    """Each series' value from the first (pattern, value) that matches it and whose value is not None."""
    index = pd.Index(series, dtype="str")
    codes, names = index.factorize()
    found = np.full(len(names), None)
    for pattern, value in reversed([pair for pair in values if pair[1] is not None]):
        found[matching(pattern, names)] = value
    return pd.Series(found[codes], index, dtype=object)


def matching(pattern: str, names: pd.Index) -> Any:
    """A flag for each of the names."""
    return names.str.fullmatch(glob_regex(pattern)) if "*" in pattern else names == pattern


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
