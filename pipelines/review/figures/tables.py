"""How the review is given its tables, and finds each agent's rows in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.memory import release_memory
from pipelines.common.months import add_months, month_range
from pipelines.review.figures.results import AnyRow, Coverage
from scoring.schema.columns import SCOPE
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables, conform

# An agent in a scope.
Key = tuple[Scope, str]
# Takes a table's name, and gives its rows for the month under review, or for so many months up to it.
Read = Callable[..., pd.DataFrame]
_Item = TypeVar("_Item")


def history_months(month: str, count: int) -> list[str]:
    return month_range(add_months(month, 1 - count), month)


def reader(tables: Tables, month: str) -> Read:
    """Read from tables that may hold other months too. One that is absent is empty.

    A table may be a function, which is called on demand. It may be told `only` some `agent` or `scope`.
    """

    @cache
    def read(name: str, months: int = 1, **only: object) -> pd.DataFrame:
        table, wanted = tables[name] if name in tables else conform(name), history_months(month, months)
        frame = table(**only) if callable(table) else table
        release_memory()
        # Mostly a table has no other months, and looking is quicker than filtering.
        is_whole = frame.empty or set(frame["month"].unique().tolist()) <= set(wanted)
        return frame if is_whole else frame[frame["month"].isin(wanted)]

    return read


def grouped(items: Iterable[_Item], key: Callable[[_Item], object]) -> dict[Any, list[_Item]]:
    """The items for each key, in their order. Any other key gives none."""
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return found


def by_key(rows: Iterable[AnyRow]) -> dict[Key, list[AnyRow]]:
    return grouped(rows, lambda row: (row.scope, row.agent))


def row_numbers(rows: pd.DataFrame, *more: str) -> dict[tuple[Any, ...], np.ndarray]:
    """Where the rows stand for each scope, agent and value of `more` columns."""
    names = [*(name for name in SCOPE if name in rows), "agent", *more]
    table = pa.table({name: rows[name].array for name in names} | {"row": np.arange(len(rows))})
    groups = table.group_by(names, use_threads=False).aggregate([("row", "list")])
    scopes = [Scope(**scope) for scope in groups.select(names[: -1 - len(more)]).to_pylist()]
    keys = zip(scopes, *(groups[name].to_pylist() for name in ("agent", *more)), strict=True)
    return dict(zip(keys, groups["row_list"].to_numpy(), strict=True))


def pick(rows: pd.DataFrame, keys: Iterable[Key]) -> pd.DataFrame:
    """The rows of those agents, in the table's order."""
    numbers, is_wanted = row_numbers(rows), np.zeros(len(rows), bool)
    for key in numbers.keys() & keys:
        is_wanted[numbers[key]] = True
    return rows if is_wanted.all() else rows[is_wanted]


def lookup(rows: pd.DataFrame, *more: str) -> Callable[..., list[Coverage]]:
    """Gives the rows for a scope, an agent and `more` values. Only those asked for become objects."""
    numbers, table = row_numbers(rows, *more), pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)

    # An agent's rows are asked for again and again until it is done with. All agents' would fill the memory.
    @lru_cache(maxsize=256)
    def find(*key: object) -> list[Coverage]:
        if (own := numbers.get(key)) is None:
            return []
        # Arrow joins all of a column's chunks to take from it, so it is cut to their span first.
        return [Coverage(**row) for row in table[own[0] : own[-1] + 1].take(own - own[0]).to_pylist()]

    return find
