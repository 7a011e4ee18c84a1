"""How the review is given its tables, and finds each agent's rows in them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from pipelines.common.months import add_months, month_range
from pipelines.review.figures.results import AnyRow, Coverage, typed
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import without_scope
from scoring.schema.tables import Tables, conform


class Key(NamedTuple):
    """An agent in a scope."""

    scope: Scope
    agent: str


class Read(Protocol):
    def __call__(self, name: str, months: int = 1) -> pd.DataFrame:
        """A table's rows for the month under review, or for so many months up to it."""


def history_months(month: str, count: int) -> list[str]:
    return month_range(add_months(month, 1 - count), month)


def reader(tables: Tables, month: str) -> Read:
    """Read from tables that may hold other months too. One that is absent is empty."""

    @cache
    def read(name: str, months: int = 1) -> pd.DataFrame:
        frame, wanted = tables[name] if name in tables else conform(name), history_months(month, months)
        # Mostly a table has no other months, and looking is quicker than filtering.
        is_whole = frame.empty or set(frame["month"].unique().tolist()) <= set(wanted)
        return frame if is_whole else frame[frame["month"].isin(wanted)]

    return read


def keys_of(rows: pd.DataFrame) -> list[Key]:
    """The key of each row. A table without scopes is of the main one."""
    agents = rows["agent"].tolist()
    if "lead" not in rows:
        return [Key(MAIN, agent) for agent in agents]
    scopes = map(cache(Scope), *(rows[name].to_numpy(object, na_value=None) for name in SCOPE))
    return list(map(Key, scopes, agents))


def keyed(kind: type[AnyRow], rows: pd.DataFrame) -> Iterator[tuple[Key, AnyRow]]:
    """A `kind` for each row, with its key."""
    return zip(keys_of(rows), typed(kind, without_scope(rows)), strict=True)


def by_key(kind: type[AnyRow], rows: pd.DataFrame) -> dict[Key, list[AnyRow]]:
    """Each agent's rows in each scope, in their order. Any other key gives none."""
    found = defaultdict(list)
    for key, row in keyed(kind, rows):
        found[key].append(row)
    return found


def level_key(scope: Scope, level: Coverage) -> tuple[object, ...]:
    return *(part or "" for part in scope), level.agent, *level.level


def rows_by_level(frame: pd.DataFrame) -> dict[tuple[object, ...], pd.Index]:
    """The row numbers for each `level_key`."""
    keys = [*SCOPE, *AGENT_LEVEL]
    return frame[keys].fillna(dict.fromkeys(SCOPE, "")).groupby(keys).indices


def rows_by_agent(frame: pd.DataFrame) -> Callable[[str], pd.DataFrame]:
    """Gives any agent's rows, in their order, without searching the table for each."""
    codes, names = pd.factorize(frame["agent"])
    if (codes[1:] < codes[:-1]).any():
        frame = frame.take(codes.argsort(kind="stable"))
    edges = np.append(0, np.bincount(codes).cumsum())
    spans = dict(zip(names, map(slice, edges, edges[1:]), strict=True))
    return lambda agent: frame[spans.get(agent, slice(0))]
