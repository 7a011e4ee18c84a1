"""Reads a month of a source from the warehouse, in chunks. Nothing here writes."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from importlib.metadata import version

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common.database import database_errors, describe_url, explain
from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.months import month_bounds
from pipelines.inputs.reader import Reader
from pipelines.inputs.warehouse.dialects import Dialect, dialect_of
from pipelines.inputs.warehouse.own_tables import check_own_tables
from pipelines.inputs.warehouse.queries import PAIRS, QUERY_SETTINGS, Query, find_query, query_file
from pipelines.inputs.warehouse.row_stream import stream_duckdb, stream_rows
from pipelines.inputs.warehouse.sessions import Item, read_in_session
from pipelines.settings.model import WarehouseSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import DEMAND, LABELS, OUTCOMES, PROBABILITIES, SOURCES, Source

MAX_CHUNK_ROWS = 300_000
_ROW_SUMS = "count(*), sum(hashtextextended(CAST(ROW(source.*) AS text), 0))"
_NOT_ALLOWED = re.compile(r"permission denied|command denied", re.IGNORECASE)


class Warehouse(Reader):
    """The source tables, or the user's queries. Each read opens its own connection."""

    supplies = SOURCES.values()

    def __init__(self, settings: WarehouseSettings, timezone: str, rules: Rules | None = None) -> None:
        self.settings = settings
        self.timezone = timezone
        self.rules = rules or Rules()

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """The rows whose period is in the month, with `source.schema`, in no order and no empty chunk.

        Demand reaches as far past the month's edges as its periods do. Outcomes are those of the events
        forecast for the month. A source that is not in use yields nothing.
        """
        if source == OUTCOMES:
            chunks = self._outcomes(month)
        else:
            chunks = (self._within(source, month, chunk) for chunk in self._converted(source, month))
        for chunk in chunks:
            for offset in range(0, len(chunk), MAX_CHUNK_ROWS):
                yield chunk.slice(offset, MAX_CHUNK_ROWS)

    def read_labels(self, month: str) -> pd.DataFrame:
        """Read `labels_query`, which may use :start and :end, or else the table that `load` fills."""
        query = self.query(LABELS)
        bounds = self._dialect.bounds(*self._edges(LABELS, month), exact=True)

        def read(connection: sa.Connection) -> Iterator[pd.DataFrame]:
            # A table of that name that is the user's own may have any columns.
            if query.file or check_own_tables(connection, [LABELS.name], self.timezone):
                with database_errors(f"read {query.origin}", self.settings.url):
                    result = connection.execute(query.bound_to(bounds))
                    # Some databases put names in capitals.
                    yield pd.DataFrame(
                        result.all(), columns=list(map(str.lower, result.keys())), dtype=object
                    )

        found = list(self._read(read)) if query.file or self._dialect.is_loadable else []
        if found and not query.file:
            return found[0].pivot(index="series", columns="label", values="value").reset_index()
        return found[0] if found else pd.DataFrame({"series": []})

    def checksum(self, source: Source, month: str) -> str | None:
        """Of the month's rows and of how they are read, worked out by PostgreSQL. None on other databases."""
        if self._dialect.name != "postgresql":
            return None
        queries = [self.query(each) for each in ([PROBABILITIES, source] if source == OUTCOMES else [source])]
        bounds = self._dialect.bounds(*self._edges(source, month))

        def sums(connection: sa.Connection) -> Iterator[object]:
            # With fewer digits, a small correction would be written as the same text.
            connection.exec_driver_sql("SET LOCAL extra_float_digits = 3")
            for query in queries:
                if self._exists(connection, query.source):
                    yield connection.execute(query.wrapped(_ROW_SUMS).bound_to(bounds)).one()

        try:
            found = list(self._read(sums))
        except BandwatchError:
            # Reading the rows will explain a fault, and needs no function that the server may lack.
            return None
        how = (queries, bounds, self.timezone, version("bandwatch"))
        return hashlib.sha256(repr((found, how)).encode()).hexdigest()

    def sources_in_use(self) -> list[Source]:
        """Bands with demand, probabilities with outcomes, or all four."""
        return list(self._read(self._in_use))

    def period_range(self, source: Source) -> list[datetime]:
        """The first and last period in a source table. Empty if it has none, or a query stands in for it."""
        if "period" not in source.columns or query_file(self.settings, source):
            return []
        table = sa.table(source.name, sa.column("period"))
        select = sa.select(sa.func.min(table.c.period), sa.func.max(table.c.period))
        ends = self._read(
            lambda session: session.execute(select).one() if self._exists(session, source) else ()
        )
        batch = pa.record_batch({"period": [str(end) for end in ends if end is not None]})
        return self.query(source).convert(batch, self.timezone)["period"].drop_null().to_pylist()

    def query(self, source: Source) -> Query:
        return find_query(self.settings, source)

    def read_unconverted(self, source: Source, month: str) -> Iterator[pa.RecordBatch]:
        """What the source's query returns for the month: untrimmed, and in the database's own types."""
        return self._read(partial(self._stream, self.query(source), month))

    @property
    def _dialect(self) -> Dialect:
        return dialect_of(self.settings.url)

    def _read(self, read: Callable[[sa.Connection], Iterable[Item]]) -> Iterator[Item]:
        return read_in_session(self.settings, self.timezone, read)

    def _edges(self, source: Source, month: str) -> tuple[datetime, datetime]:
        """The time, half-open and in the zone, whose rows a month is scored from."""
        edges = month_bounds(month, self.timezone)
        start, end = self.rules.demand_bounds(*edges) if source == DEMAND else edges
        return start.astimezone(edges[0].tzinfo), end.astimezone(edges[0].tzinfo)

    def _stream(self, query: Query, month: str, connection: sa.Connection) -> Iterator[pa.RecordBatch]:
        url, source = self.settings.url, query.source
        bounds = self._dialect.bounds(*self._edges(source, month))
        if source not in self._in_use(connection):
            return
        if not self._exists(connection, source):
            raise BandwatchError(
                f"The warehouse at {describe_url(url)} has no table {source.name}. Fill it with "
                f"`bandwatch load FILE`, or set warehouse.{QUERY_SETTINGS[source.name]} to your SELECT."
            )
        if self._dialect.is_loadable:
            check_own_tables(connection, filter(query.mentions, SOURCES), self.timezone)
        try:
            if self._dialect.name == "postgresql":
                # Only PostgreSQL's users wait for its drivers to be imported.
                from pipelines.inputs.warehouse.postgres_stream import stream_postgres

                yield from stream_postgres(connection, url, self.timezone, query, bounds)
            elif self._dialect.name == "duckdb":
                yield from stream_duckdb(connection, query, bounds)
            else:
                yield from stream_rows(connection, query, bounds)
        except sa.exc.SQLAlchemyError as error:
            problem = explain(f"read {query.origin}", url, error)
            if isinstance(problem, TransientError):
                raise problem from None
            fix = "Correct the query." if query.file else query.advice
            if _NOT_ALLOWED.search(str(problem)):
                fix = "Grant SELECT on it to this login."
            raise BandwatchError(f"{problem} {fix}") from None

    def _in_use(self, connection: sa.Connection) -> list[Source]:
        pairs = [pair for pair in PAIRS if any(self._exists(connection, source) for source in pair)]
        return [source for pair in pairs or PAIRS[:1] for source in pair]

    def _exists(self, connection: sa.Connection, source: Source) -> bool:
        return bool(query_file(self.settings, source)) or sa.inspect(connection).has_table(source.name)

    def _converted(self, source: Source, month: str) -> Iterator[pa.Table]:
        query, empty = self.query(source), True
        for batch in self.read_unconverted(source, month):
            empty = False
            yield query.convert(batch, self.timezone)
        if empty and self._dialect.name == "sqlite":
            # SQLite compares any value with a date. Periods such as 03/01/2026 fail here, not as "no rows".
            self.period_range(source)

    def _within(self, source: Source, month: str, chunk: pa.Table) -> pa.Table:
        periods = chunk["period"]
        start, end = (pa.scalar(edge, periods.type) for edge in self._edges(source, month))
        inside = pc.and_(pc.greater_equal(periods, start), pc.less(periods, end))
        return chunk if pc.all(inside, skip_nulls=False).as_py() else chunk.filter(inside)

    def _outcomes(self, month: str) -> Iterator[pa.Table]:
        seen = [pc.unique(chunk["event"]) for chunk in self.read_month(PROBABILITIES, month)]
        if seen:
            events = pc.unique(pa.chunked_array(seen))
            for chunk in self._converted(OUTCOMES, month):
                yield chunk.filter(pc.is_in(chunk["event"], events, skip_nulls=True))
