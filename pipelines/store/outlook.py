"""The latest outlook, and the months' days that it is made from. Neither is part of a revision."""

import io
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from pipelines.common.database import insert_rows
from pipelines.store.parquet import as_arrow
from pipelines.store.store import ResultsStore
from scoring.schema.columns import columns_of
from scoring.schema.tables import Tables, conform


class MonthDays(NamedTuple):
    """A month's `summarise_days`, with what shows whether it still holds.

    Attributes:
        settings: Those that it was made by, with the as-of day if the month had not ended by then.
        revision: The month's at the time, or 0.
        checksum: Of its source rows, if the sources have one.
        actuals: How many of its days have a peak.
    """

    month: str
    settings: str
    revision: int
    checksum: str | None
    actuals: int
    parquet: bytes

    @property
    def days(self) -> pa.Table:
        file = pq.ParquetFile(io.BytesIO(self.parquet), read_dictionary=["series", "agent"], pre_buffer=False)
        return file.read(use_threads=False)


def encode_days(days: pa.Table) -> bytes:
    pq.write_table(days, content := io.BytesIO(), compression="zstd", write_statistics=False)
    return content.getvalue()


ByMonth = dict[str, MonthDays]
_MONTHS = sa.table("outlook_months", *map(sa.column, MonthDays._fields))
_OUTLOOK = sa.table("outlook", *map(sa.column, [*columns_of("outlook"), "place"]))
_IS_FIRST = _OUTLOOK.c.place.in_(sa.select(sa.func.min(_OUTLOOK.c.place)).group_by(_OUTLOOK.c.series))
_CHARTS = sa.table("outlook_charts", *map(sa.column, ["series", "peak", "low", "high"]))


def read_month_days(store: ResultsStore) -> ByMonth:
    return {row.month: MonthDays(*row) for row in store.fetch(sa.select(_MONTHS))}


def save_outlook(store: ResultsStore, tables: Tables, months: list[MonthDays], before: ByMonth) -> None:
    """Replace the outlook, all or nothing. The months that were stored `before` are not written again."""
    rows, unchanged = tables["outlook"], [one.month for one in months if one == before.get(one.month)]
    changed = [one._asdict() for one in months if one.month not in unchanged]
    store.migrate()
    with store.database.transaction(lock="outlook") as connection:
        connection.execute(sa.delete(_MONTHS).where(_MONTHS.c.month.not_in(unchanged)))
        for table in (_OUTLOOK, _CHARTS):
            connection.execute(sa.delete(table))
        insert_rows(connection, _OUTLOOK.name, as_arrow(rows.assign(place=range(1, len(rows) + 1))))
        store.database.write(sa.insert(_MONTHS), changed)
        store.database.write(sa.insert(_CHARTS), tables["outlook_charts"].to_dict("records"))


def read_outlook(
    store: ResultsStore, series: str | None = None, first_agent: bool = False, most: int | None = None
) -> pd.DataFrame:
    """The most urgent series first. With `first_agent`, one row each: that to go by, if there is one."""
    query = sa.select(_OUTLOOK).where(_IS_FIRST if first_agent else sa.true()).order_by(_OUTLOOK.c.place)
    rows = store.fetch((query if series is None else query.filter_by(series=series)).limit(most))
    columns = dict(zip(columns_of("outlook"), zip(*rows, strict=True), strict=False))
    return conform("outlook", pa.table(columns).to_pandas())


def count_limits(store: ResultsStore) -> dict[str, int]:
    """How many series with a limit have each status."""
    query = sa.select(_OUTLOOK.c.status, sa.func.count()).where(_IS_FIRST, _OUTLOOK.c.limit.is_not(None))
    return dict(map(tuple, store.fetch(query.group_by(_OUTLOOK.c.status))))


def read_charts(store: ResultsStore, series: list[str]) -> dict[str, sa.Row]:
    return {row.series: row for row in store.fetch(sa.select(_CHARTS).where(_CHARTS.c.series.in_(series)))}
