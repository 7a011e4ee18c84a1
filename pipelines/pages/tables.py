"""Long tables, which the page's address sorts, filters, pages and downloads. They need no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import pandas as pd
import pyarrow as pa

from pipelines.review.figures.results import Coverage, Row, typed

PAGE_ROWS = 25
_STATE = ("table", "sort", "filter", "page", "format")


@dataclass
class CsvWanted(Exception):
    """Ends the rendering of a page, since the reader asked for one of its tables as a file."""

    name: str
    rows: pd.DataFrame


class LongTable:
    """The rows of a table that a page's `query` asks for. Without a query, as in a file: the `first` few.

    Attributes:
        page_query: What the query says of the page.
        state: What it says of this table. It speaks of one table at a time.
    """

    def __init__(
        self, name: str, rows: pd.DataFrame | pa.Table, query: Mapping[str, str] | None, first: int = 0
    ) -> None:
        asked = query or {}
        self.name, self.total = name, len(rows)
        self.page_query = {key: value for key, value in asked.items() if key not in _STATE}
        self.state = {key: asked[key] for key in _STATE if key in asked and asked.get("table") == name}
        # A column, after a minus sign if it is descending.
        self.sort = self.state.get("sort", "")
        if self.state:
            rows = rows.to_pandas() if isinstance(rows, pa.Table) else rows
            rows = filter_rows(rows, self.state.get("filter", ""))
            if (column := self.sort.removeprefix("-")) in rows:
                rows = rows.sort_values(column, ascending=column == self.sort, kind="stable")
            if self.state.get("format") == "csv":
                raise CsvWanted(name, rows)
        size = PAGE_ROWS if query is not None else first or len(rows) or 1
        self.matching, self.pages = len(rows), max(-(-len(rows) // size), 1)
        page = self.state.get("page", "")[:9]
        self.page = min(max(int(page), 1), self.pages) if page.isdecimal() else 1
        self.start = (self.page - 1) * size
        shown = rows[self.start : self.start + size]
        # A report has a table for each agent, and pandas is too slow at so many small ones.
        is_arrow = isinstance(shown, pa.Table)
        self.rows = [Coverage(**row) for row in shown.to_pylist()] if is_arrow else typed(Coverage, shown)

    def address(self, **changes: object) -> str:
        """This page with the table in another state, from its first page unless that is what changes."""
        query = self.page_query | self.state | {"table": self.name, "page": None} | changes
        return f"?{urlencode({key: value for key, value in query.items() if value})}#{self.name}-table"


def as_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """Typed rows as a table again, with their columns alone."""
    return pd.DataFrame(map(vars, rows)).drop(columns=["promise", "band"], errors="ignore")


def filter_rows(rows: pd.DataFrame, words: str) -> pd.DataFrame:
    """The rows that have each of the words in some column of text, in any letter case."""
    for word in words.split()[:10]:
        texts = rows.select_dtypes(["str", "category"]).drop(columns="month", errors="ignore")
        found = {name: texts[name].astype("str").str.contains(word, False, regex=False) for name in texts}
        rows = rows[pd.DataFrame(found, rows.index).any(axis=1)]
    return rows
