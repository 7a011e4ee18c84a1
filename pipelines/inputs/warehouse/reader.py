"""Reads a month of a source from the warehouse, in chunks. Nothing here writes."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common.bundled import RELEASE
from pipelines.common.database import database_errors, describe_url, explain
from pipelines.common.errors import BandwatchError, TransientError
from pipelines.common.months import last_complete_month, month_bounds
from pipelines.inputs.reader import Reader
from pipelines.inputs.snapshots.days import DayFiles
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.warehouse.checksums import Days, NoChecksumsError, select_days, sum_days
from pipelines.inputs.warehouse.mariadb import check_fixed_offset, select_instants
from pipelines.inputs.warehouse.own_tables import check_own_tables
from pipelines.inputs.warehouse.queries import PAIRS, QUERY_SETTINGS, Query, find_query, query_file
from pipelines.inputs.warehouse.row_stream import stream_duckdb, stream_rows
from pipelines.inputs.warehouse.sessions import Item, read_in_session
from pipelines.settings.model import WarehouseSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, LABELS, OUTCOMES, PROBABILITIES, SOURCES, Source

MAX_CHUNK_ROWS = 300_000
# These have no read-only session. But inside a SELECT, a query cannot write.
_NEVER_READ_ONLY = ("bigquery", "clickhousedb", "databricks", "redshift", "snowflake", "trino")
_NOT_ALLOWED = re.compile(r"permission denied|command denied", re.IGNORECASE)
_log = logging.getLogger(__name__)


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
        self.settings, self.timezone, self.rules = settings, timezone, rules or Rules()
        self.reads = Counter() if reads is None else reads

    def query(self, source: Source, month: str | None = None) -> Query:
        """The source's query for a month. Demand reaches as far past the month's edges as its periods do."""
        edges = month_bounds(month or last_complete_month(self.timezone), self.timezone)
        reach = self.rules.demand_bounds(*edges) if source == DEMAND else edges
        return find_query(self.settings, source, *(edge.astimezone(edges[0].tzinfo) for edge in reach))

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        return self._trimmed(source, month, self._pull_whole)

    def reread_month(
        self, source: Source, month: str, folder: SnapshotFolder, until: datetime | None = None
    ) -> Iterator[pa.Table]:
        return self._trimmed(source, month, partial(self._pull_changed_days, folder, month, until))

    def read_unconverted(self, query: Query) -> Iterator[pa.RecordBatch]:
        """What the query returns: untrimmed, and in the database's own types."""
        return self._ask(query, self._stream)

    def read_labels(self, month: str) -> pd.DataFrame:
        """Read `labels_query`, which may use :start and :end, or else the table that `load` fills."""
        query = self.query(LABELS, month)

        def read(connection: sa.Connection) -> Iterator[pd.DataFrame]:
            # A table of that name that is the user's own may have any columns.
            if query.file or check_own_tables(connection, [LABELS.name], self.timezone):
                with database_errors(f"read {query.origin}", self.settings.url):
                    result = connection.execute(query.statement)
                    rows = result.all()
                self.reads.update(queries=1, rows=len(rows))
                # Some databases put names in capitals.
                yield pd.DataFrame(rows, columns=list(map(str.lower, result.keys())), dtype=object)

        may_exist = query.file or query.dialect.is_loadable
        found = list(read_in_session(self.settings, query, read)) if may_exist else []
        if found and not query.file:
            return found[0].pivot(index="series", columns="label", values="value").reset_index()
        return found[0] if found else pd.DataFrame({"series": []})

    def checksum(self, source: Source, month: str) -> str | None:
        try:
            found = list(self._ask(self.query(source, month), self._sum_days))
        except NoChecksumsError:
            return None
        return self._hash([(days.hashed.pieces, days.checksums) for days in found])

    def sources_in_use(self) -> list[Source]:
        """Bands with demand, probabilities with outcomes, or all four."""
        return list(read_in_session(self.settings, self.query(BANDS), self._in_use))

    def period_range(self, source: Source) -> list[datetime]:
        """The first and last period in a source table. Empty if it has none, or a query stands in for it."""
        if "period" not in source.columns or (query := self.query(source)).file:
            return []

        def read(connection: sa.Connection) -> Iterator[str]:
            if self._exists(connection, source):
                ends = connection.exec_driver_sql(f"SELECT min(period), max(period) FROM {source.name}").one()
                yield from (str(end) for end in ends if end is not None)

        batch = pa.record_batch({"period": list(read_in_session(self.settings, query, read))})
        return query.convert(batch)["period"].drop_null().to_pylist()

    def _trimmed(
        self, source: Source, month: str, pull: Callable[[Query], Iterator[pa.Table]]
    ) -> Iterator[pa.Table]:
        """Those of the pulled rows that are the month's. Outcomes are those of the events forecast for it."""
        query = self.query(source, month)
        chunks: Iterable[pa.Table] = map(query.trim, pull(query))
        if source == OUTCOMES:
            if not (seen := [pc.unique(one["event"]) for one in self._trimmed(PROBABILITIES, month, pull)]):
                return
            events = pc.unique(pa.chunked_array(seen))
            chunks = (one.filter(pc.is_in(one["event"], events, skip_nulls=True)) for one in pull(query))
        for chunk in chunks:
            for offset in range(0, len(chunk), MAX_CHUNK_ROWS):
                yield chunk.slice(offset, MAX_CHUNK_ROWS)

    def _pull_whole(self, query: Query) -> Iterator[pa.Table]:
        batch = None
        for batch in self.read_unconverted(query):
            yield query.convert(batch)
        if batch is None:
            self._check_periods(query)

    def _pull_changed_days(
        self, folder: SnapshotFolder, month: str, until: datetime | None, query: Query
    ) -> Iterator[pa.Table]:
        try:
            found = list(self._ask(query, self._sum_days))
        except NoChecksumsError as problem:
            yield from self._pull_whole(query)
            _log.warning("Pulled all of %s, and not only its changed days. %s", month, problem)
            return
        for hashed, checksums in found:
            if not checksums:
                self._check_periods(query)
            files, changed = DayFiles(folder, query.source, month, self._hash(hashed.pieces)), []
            for day, checksum in checksums.items():
                if until and day > query.dialect.last_day_before(until):
                    break
                if (rows := files.read(day, checksum)) is None:
                    changed.append(day)
                else:
                    yield rows
            if changed:
                batches = self._ask(select_days(hashed, changed), self._stream, is_prepared=True)
                yield from files.keep(map(hashed.convert, batches))

    def _check_periods(self, query: Query) -> None:
        """SQLite compares any value with a date. Periods such as 03/01/2026 fail here, not as "no rows"."""
        if query.dialect.name == "sqlite":
            self.period_range(query.source)

    def _ask(
        self, query: Query, read: Callable[[sa.Connection, Query], Iterable[Item]], is_prepared: bool = False
    ) -> Iterator[Item]:
        """What `read` finds with the query, if its source is in use. An error names the query, and a fix."""

        def explained(connection: sa.Connection) -> Iterator[Item]:
            try:
                if query.file and query.dialect.name == "duckdb":
                    # So that read_parquet('bands/*.parquet') finds its files wherever Bandwatch is started.
                    connection.execute(sa.text("SET file_search_path = :at"), {"at": str(query.file.parent)})
                if prepared := query if is_prepared else self._prepare(connection, query):
                    yield from read(connection, prepared)
            except sa.exc.SQLAlchemyError as error:
                problem = explain(f"read {query.origin}", self.settings.url, error)
                if isinstance(problem, TransientError):
                    raise problem from None
                fix = "Correct the query." if query.file else query.advice
                if _NOT_ALLOWED.search(str(problem)):
                    fix = "Grant SELECT on it to this login."
                raise BandwatchError(f"{problem} {fix}") from None

        return read_in_session(self.settings, query, explained)

    def _prepare(self, connection: sa.Connection, query: Query) -> Query | None:
        """Check that the query can be read right, and return it ready. None if its source is not in use."""
        if not self._exists(connection, source := query.source):
            if source not in self._in_use(connection):
                return None
            raise BandwatchError(
                f"The warehouse at {describe_url(self.settings.url)} has no table {source.name}. Fill it "
                f"with `bandwatch load FILE`, or set warehouse.{QUERY_SETTINGS[source.name]} to your SELECT."
            )
        if query.dialect.is_loadable:
            check_own_tables(connection, filter(query.mentions, SOURCES), self.timezone)
        if query.dialect.name == "mysql":
            check_fixed_offset(connection, query := select_instants(connection, query))
        return query.wrapped("*") if query.dialect.name in _NEVER_READ_ONLY else query

    def _stream(self, connection: sa.Connection, query: Query) -> Iterator[pa.RecordBatch]:
        if query.dialect.name == "postgresql":
            # Only PostgreSQL's users wait for its drivers to be imported.
            from pipelines.inputs.warehouse.postgres_stream import stream_postgres

            batches = stream_postgres(connection, query, self.settings.url)
        else:
            batches = (stream_duckdb if query.dialect.name == "duckdb" else stream_rows)(connection, query)
        self.reads["queries"] += 1
        with closing(batches):
            for batch in batches:
                self.reads["rows"] += len(batch)
                yield batch

    def _sum_days(self, connection: sa.Connection, query: Query) -> Iterator[Days]:
        try:
            yield sum_days(connection, query)
            self.reads["queries"] += 1
        except (sa.exc.DBAPIError, ValueError) as error:
            problem = explain(f"sum up the days of {query.origin}", self.settings.url, error)
            raise (problem if isinstance(problem, TransientError) else NoChecksumsError(problem)) from None

    def _hash(self, parts: object) -> str:
        """Of the parts, and of what else decides how rows are converted."""
        return hashlib.sha256(repr((parts, self.timezone, RELEASE)).encode()).hexdigest()

    def _in_use(self, connection: sa.Connection) -> list[Source]:
        pairs = [pair for pair in PAIRS if any(self._exists(connection, source) for source in pair)]
        return [source for pair in pairs or PAIRS[:1] for source in pair]

    def _exists(self, connection: sa.Connection, source: Source) -> bool:
        return bool(query_file(self.settings, source)) or sa.inspect(connection).has_table(source.name)
