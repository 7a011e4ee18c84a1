"""Reads a month of a source from the warehouse, in chunks. Nothing here writes."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.database import database_errors, describe_url, explain
from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.months import month_bounds
from pipelines.inputs.reader import Reader
from pipelines.inputs.snapshots.days import Checksum, DayFiles
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.warehouse.checksums import add_hashes, select_days, sum_days
from pipelines.inputs.warehouse.dialects import Dialect, dialect_of
from pipelines.inputs.warehouse.mariadb import check_fixed_offset, select_instants
from pipelines.inputs.warehouse.own_tables import check_own_tables
from pipelines.inputs.warehouse.queries import PAIRS, QUERY_SETTINGS, Query, find_query, query_file
from pipelines.inputs.warehouse.row_stream import stream_duckdb, stream_rows
from pipelines.inputs.warehouse.sessions import Item, read_in_session
from pipelines.settings.model import WarehouseSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import DEMAND, LABELS, OUTCOMES, PROBABILITIES, SOURCES, Source

MAX_CHUNK_ROWS = 300_000
# These have no read-only session. But inside a SELECT, a query cannot write.
_NEVER_READ_ONLY = ("bigquery", "clickhousedb", "databricks", "redshift", "snowflake", "trino")
_NOT_ALLOWED = re.compile(r"permission denied|command denied", re.IGNORECASE)
_log = logging.getLogger(__name__)


class _Days(NamedTuple):
    """Each day's checksum, and the query that gives its rows with their hashes."""

    hashed: Query
    checksums: dict[str, Checksum]


class _NoChecksumsError(Exception):
    """The database cannot work out checksums for a query. Its rows may still be readable."""


class Warehouse(Reader):
    """The source tables, or the user's queries. Each read opens its own connection."""

    supplies = SOURCES.values()

    def __init__(
        self,
        settings: WarehouseSettings,
        timezone: str,
        rules: Rules | None = None,
        reads: Counter[str] | None = None,
    ) -> None:
        self.settings = settings
        self.timezone = timezone
        self.rules = rules or Rules()
        self.reads = Counter() if reads is None else reads

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        """The rows whose period is in the month, with `source.schema`, in no order and no empty chunk.

        Demand reaches as far past the month's edges as its periods do. Outcomes are those of the events
        forecast for the month. A source that is not in use yields nothing.
        """
        return self._trimmed(source, month, self._pull_whole)

    def reread_month(
        self, source: Source, month: str, folder: SnapshotFolder, until: datetime | None = None
    ) -> Iterator[pa.Table]:
        return self._trimmed(source, month, partial(self._pull_changed_days, folder, until))

    def read_labels(self, month: str) -> pd.DataFrame:
        """Read `labels_query`, which may use :start and :end, or else the table that `load` fills."""
        query, (start, end) = self.query(LABELS), self._edges(LABELS, month)
        bounds = self._dialect.bounds(start, end, exact=True)

        def read(connection: sa.Connection) -> Iterator[pd.DataFrame]:
            # A table of that name that is the user's own may have any columns.
            if query.file or check_own_tables(connection, [LABELS.name], self.timezone):
                with database_errors(f"read {query.origin}", self.settings.url):
                    result = connection.execute(query.bound_to(bounds))
                    rows = result.all()
                    self.reads.update(queries=1, rows=len(rows))
                    # Some databases put names in capitals.
                    yield pd.DataFrame(rows, columns=list(map(str.lower, result.keys())), dtype=object)

        found = list(self._read(read, start)) if query.file or self._dialect.is_loadable else []
        if found and not query.file:
            return found[0].pivot(index="series", columns="label", values="value").reset_index()
        return found[0] if found else pd.DataFrame({"series": []})

    def checksum(self, source: Source, month: str) -> str | None:
        try:
            days = self._sum_days(source, month)
        except _NoChecksumsError:
            return None
        return self._hash(days and (days.hashed.pieces, days.checksums))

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
        query = self.query(source)

        def read(connection: sa.Connection) -> Iterator[pa.RecordBatch]:
            if prepared := self._prepare(query, month, connection):
                yield from self._stream(prepared, month, connection)

        return self._ask(query, month, read)

    @property
    def _dialect(self) -> Dialect:
        return dialect_of(self.settings.url)

    def _read(
        self, read: Callable[[sa.Connection], Iterable[Item]], start: datetime | None = None
    ) -> Iterator[Item]:
        return read_in_session(self.settings, start or clock.now().astimezone(ZoneInfo(self.timezone)), read)

    def _ask(
        self, query: Query, month: str, read: Callable[[sa.Connection], Iterable[Item]]
    ) -> Iterator[Item]:
        """What `read` finds in a session for this query and month. An error names the query, and a fix."""

        def explained(connection: sa.Connection) -> Iterator[Item]:
            try:
                if query.file and self._dialect.name == "duckdb":
                    # So that read_parquet('bands/*.parquet') finds its files wherever Bandwatch is started.
                    connection.execute(sa.text("SET file_search_path = :at"), {"at": str(query.file.parent)})
                yield from read(connection)
            except sa.exc.SQLAlchemyError as error:
                problem = explain(f"read {query.origin}", self.settings.url, error)
                if isinstance(problem, TransientError):
                    raise problem from None
                fix = "Correct the query." if query.file else query.advice
                if _NOT_ALLOWED.search(str(problem)):
                    fix = "Grant SELECT on it to this login."
                raise BandwatchError(f"{problem} {fix}") from None

        return self._read(explained, self._edges(query.source, month)[0])

    def _edges(self, source: Source, month: str) -> tuple[datetime, datetime]:
        """The time, half-open and in the zone, whose rows a month is scored from."""
        edges = month_bounds(month, self.timezone)
        start, end = self.rules.demand_bounds(*edges) if source.name == DEMAND.name else edges
        return start.astimezone(edges[0].tzinfo), end.astimezone(edges[0].tzinfo)

    def _bounds(self, query: Query, month: str) -> dict[str, datetime | str]:
        return self._dialect.bounds(*self._edges(query.source, month))

    def _prepare(self, query: Query, month: str, connection: sa.Connection) -> Query | None:
        """Check that the query can be read right, and return it ready. None if its source is not in use."""
        url, source = self.settings.url, query.source
        if source not in self._in_use(connection):
            return None
        if not self._exists(connection, source):
            raise BandwatchError(
                f"The warehouse at {describe_url(url)} has no table {source.name}. Fill it with "
                f"`bandwatch load FILE`, or set warehouse.{QUERY_SETTINGS[source.name]} to your SELECT."
            )
        if self._dialect.is_loadable:
            check_own_tables(connection, filter(query.mentions, SOURCES), self.timezone)
        if self._dialect.name == "mysql":
            query = select_instants(connection, query, self._bounds(query, month))
            check_fixed_offset(connection, self._dialect, query, *self._edges(source, month))
        return query.wrapped("*") if self._dialect.name in _NEVER_READ_ONLY else query

    def _stream(self, query: Query, month: str, connection: sa.Connection) -> Iterator[pa.RecordBatch]:
        bounds = self._bounds(query, month)
        if self._dialect.name == "postgresql":
            # Only PostgreSQL's users wait for its drivers to be imported.
            from pipelines.inputs.warehouse.postgres_stream import stream_postgres

            set_up = self._dialect.set_up_at(self._edges(query.source, month)[0])
            batches = stream_postgres(connection, self.settings.url, set_up, query, bounds)
        else:
            batches = (stream_duckdb if self._dialect.name == "duckdb" else stream_rows)(
                connection, query, bounds
            )
        self.reads["queries"] += 1
        with closing(batches):
            for batch in batches:
                self.reads["rows"] += len(batch)
                yield batch

    def _sum_days(self, source: Source, month: str) -> _Days | None:
        """Ask for each day's checksum. None if the source is not in use."""
        query = self.query(source)

        def read(connection: sa.Connection) -> Iterator[_Days]:
            if prepared := self._prepare(query, month, connection):
                bounds = self._bounds(query, month)
                try:
                    hashed = add_hashes(connection, self._dialect, prepared, bounds)
                    self.reads["queries"] += 1
                    yield _Days(hashed, sum_days(connection, hashed, bounds))
                except (sa.exc.DBAPIError, ValueError) as error:
                    problem = explain(f"sum up the days of {query.origin}", self.settings.url, error)
                    raise (
                        problem if isinstance(problem, TransientError) else _NoChecksumsError(problem)
                    ) from None

        return next(iter(list(self._ask(query, month, read))), None)

    def _hash(self, parts: object) -> str:
        """Of the parts, and of what else decides how rows are converted."""
        return hashlib.sha256(repr((parts, self.timezone, version("bandwatch"))).encode()).hexdigest()

    def _in_use(self, connection: sa.Connection) -> list[Source]:
        pairs = [pair for pair in PAIRS if any(self._exists(connection, source) for source in pair)]
        return [source for pair in pairs or PAIRS[:1] for source in pair]

    def _exists(self, connection: sa.Connection, source: Source) -> bool:
        return bool(query_file(self.settings, source)) or sa.inspect(connection).has_table(source.name)

    def _pull_whole(self, source: Source, month: str) -> Iterator[pa.Table]:
        query, empty = self.query(source), True
        for batch in self.read_unconverted(source, month):
            empty = False
            yield query.convert(batch, self.timezone)
        if empty:
            self._check_periods(source)

    def _pull_changed_days(
        self, folder: SnapshotFolder, until: datetime | None, source: Source, month: str
    ) -> Iterator[pa.Table]:
        try:
            days = self._sum_days(source, month)
        except _NoChecksumsError as problem:
            yield from self._pull_whole(source, month)
            _log.warning("Pulled all of %s, and not only its changed days. %s", month, problem)
            return
        if days is None:
            return
        if not days.checksums:
            self._check_periods(source)
        files, changed = DayFiles(folder, source, month, self._hash(days.hashed.pieces)), []
        for day, checksum in days.checksums.items():
            if until and day > self._dialect.last_day_before(until):
                break
            if (rows := files.read(day, checksum)) is None:
                changed.append(day)
            else:
                yield rows
        if changed:
            query = select_days(self._dialect, days.hashed, changed)
            batches = self._ask(query, month, partial(self._stream, query, month))
            yield from files.keep(query.convert(batch, self.timezone) for batch in batches)

    def _check_periods(self, source: Source) -> None:
        """SQLite compares any value with a date. Periods such as 03/01/2026 fail here, not as "no rows"."""
        if self._dialect.name == "sqlite":
            self.period_range(source)

    def _trimmed(
        self, source: Source, month: str, pull: Callable[[Source, str], Iterator[pa.Table]]
    ) -> Iterator[pa.Table]:
        """Those of the pulled rows that are the month's."""
        if source != OUTCOMES:
            chunks = (self._within(source, month, chunk) for chunk in pull(source, month))
        elif seen := [pc.unique(chunk["event"]) for chunk in self._trimmed(PROBABILITIES, month, pull)]:
            events = pc.unique(pa.chunked_array(seen))
            chunks = (
                one.filter(pc.is_in(one["event"], events, skip_nulls=True)) for one in pull(source, month)
            )
        else:
            return
        for chunk in chunks:
            for offset in range(0, len(chunk), MAX_CHUNK_ROWS):
                yield chunk.slice(offset, MAX_CHUNK_ROWS)

    def _within(self, source: Source, month: str, chunk: pa.Table) -> pa.Table:
        periods = chunk["period"]
        start, end = (pa.scalar(edge, periods.type) for edge in self._edges(source, month))
        inside = pc.and_(pc.greater_equal(periods, start), pc.less(periods, end))
        return chunk if pc.all(inside, skip_nulls=False).as_py() else chunk.filter(inside)
