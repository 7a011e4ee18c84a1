"""What the `[[series]]` settings say about series: their labels, who looks after them, and their prices."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from scoring.schema.names import glob_regex
from scoring.schema.rules import SeriesRules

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
