"""Writes frames into the source tables, all or nothing. New rows replace stored rows of the same key."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pydantic import SecretStr

from pipelines.common.database import database_errors, describe_url, insert_rows, make_engine, parse_url
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.warehouse.dialects import database_file, dialect_of
from pipelines.inputs.warehouse.own_tables import add_capacity, check_own_tables, create_own_table
from pipelines.inputs.warehouse.queries import PAIRS
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from pipelines.settings.months import note_month
from scoring.schema.conversion import source_table
from scoring.schema.sources import LABELS, SOURCES, Source

Advance = Callable[[int], None]

LOADABLE = {**SOURCES, LABELS.name: LABELS}
_CHUNK_ROWS = 50_000
_WAIT_FOR_ANOTHER_LOAD_SECONDS = 600
# Stand-ins for NULL. Unlike IS NOT DISTINCT FROM, they let the database join by hash or index.
_EMPTY = {"text": "''", "time": "'-infinity'", "number": "'NaN'"}
# A level as scoring.schema.levels completes it.
_LEVEL = {
    "target_pct": "round(target_pct * 10000)",
    "below_pct": "round(coalesce(below_pct, (100 - target_pct) / 2) * 10000)",
}


def load_frames(
    settings: Settings, frames: Mapping[str, pd.DataFrame], advance: Advance | None = None
) -> None:
    """Store the frames, which are keyed by source name. `advance` is told each number of rows written."""
    rows = dict(frames)
    if LABELS.name in rows:
        # An empty cell is kept, so that loading it takes the label away.
        labels = gather_labels(settings, rows[LABELS.name]).listed.rename(columns=str.lower)
        rows[LABELS.name] = labels.rename_axis(columns="label").stack().reset_index(name="value")
    tables = {name: source_table(LOADABLE[name], frame, settings.timezone) for name, frame in rows.items()}
    with _exclusive_transaction(settings.warehouse.url) as connection:
        _prepare_tables(connection, settings, set(tables))
        for name, table in tables.items():
            # Only a load that brings a capacity changes the table, which takes its owner's rights.
            if "capacity" in table.column_names and table["capacity"].null_count < len(table):
                add_capacity(connection)
            elif "capacity" in table.column_names:
                table = table.drop_columns("capacity")
            _replace_rows(connection, LOADABLE[name], table, advance or (lambda _: None))
        # Before the commit: if the note cannot be written, nothing is loaded.
        if months := months_of(frames, settings.timezone):
            note_month(settings, months[0])


def check_loadable(url: SecretStr) -> None:
    if not dialect_of(url).is_loadable:
        raise UsageError(
            f"`load` writes only to SQLite and PostgreSQL, and the warehouse is {describe_url(url)}. "
            "Change warehouse.url, or score the files without a database: `bandwatch score FILE`."
        )
    if dialect_of(url).name == "sqlite" and parse_url(url).database in (None, "", ":memory:"):
        raise UsageError("warehouse.url names no file, so rows would be lost. Write sqlite:///warehouse.db.")


def months_of(frames: Mapping[str, pd.DataFrame], timezone: str) -> list[str]:
    """The months, in order, that hold a forecast. Demand often reaches years further back."""
    numbers: set[int] = set()
    for frame in frames.values():
        if "agent" in frame and len(frame):
            local = pd.DatetimeIndex(frame["period"].dropna().unique()).tz_convert(timezone)
            numbers.update((local.year * 100 + local.month).unique())
    return [f"{number // 100}-{number % 100:02d}" for number in sorted(numbers) if 190000 < number < 220000]


@contextmanager
def _exclusive_transaction(url: SecretStr) -> Iterator[sa.Connection]:
    """A transaction for which any other load waits."""
    check_loadable(url)
    if dialect_of(url).name == "sqlite":
        if file := database_file(url):
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                problem = f"Cannot create the folder {file.parent}: {error.strerror}. Change warehouse.url."
                raise BandwatchError(problem) from None
        # Left to itself, the driver would commit CREATE TABLE at once.
        arguments = {"timeout": _WAIT_FOR_ANOTHER_LOAD_SECONDS, "isolation_level": None}
        engine, lock = make_engine(url, connect_args=arguments), "BEGIN IMMEDIATE"
    else:
        with_copy = parse_url(url).set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
        engine = make_engine(SecretStr(with_copy), isolation_level="READ COMMITTED")
        lock = "SELECT pg_advisory_xact_lock(hashtext('bandwatch load'))"
    with database_errors("load into the warehouse", url), engine.begin() as connection:
        connection.exec_driver_sql(lock)
        yield connection


def _prepare_tables(connection: sa.Connection, settings: Settings, names: set[str]) -> None:
    """Create the tables, with their partners: forecasts can then be run before any actual is in."""
    own = check_own_tables(connection, LOADABLE, settings.timezone)
    pairs = [{source.name for source in pair} for pair in (*PAIRS, [LABELS])]
    for name in sorted(name for pair in pairs if pair & names for name in pair - own):
        if not sa.inspect(connection).has_table(name):
            create_own_table(connection, name, settings.timezone)
        elif name in names:
            raise BandwatchError(
                f"Bandwatch did not create the table {name} at {describe_url(settings.warehouse.url)}, so it "
                "will not write to it. Point warehouse.url at another database, or score the files without "
                "one: `bandwatch score FILE`."
            )


def _replace_rows(connection: sa.Connection, source: Source, table: pa.Table, advance: Advance) -> None:
    """Every name in these statements comes from `scoring.schema.sources`, none from the user."""
    name, columns, run = source.name, ", ".join(table.column_names), connection.exec_driver_sql
    if run(f"SELECT 1 FROM {name} LIMIT 1").first() is None:
        _write(connection, name, table, advance)
    else:
        run(f"CREATE TEMPORARY TABLE incoming AS SELECT {columns} FROM {name} LIMIT 0")
        _write(connection, "incoming", table, advance)
        run("ANALYZE incoming")
        key = ", ".join(
            f"coalesce({_LEVEL.get(column, column)}, {_EMPTY[source.columns[column]]})"
            for column in source.key
        )
        delete = f"DELETE FROM {name} WHERE ({key}) IN (SELECT {key} FROM incoming)"
        if "period" in source.key and not table["period"].null_count:
            # Spares a scan of the months that the load does not touch.
            delete += " AND period >= (SELECT min(period) FROM incoming)"
            delete += " AND period <= (SELECT max(period) FROM incoming)"
        run(delete)
        run(f"INSERT INTO {name} ({columns}) SELECT {columns} FROM incoming")
        run("DROP TABLE incoming")
    if connection.dialect.name == "postgresql":
        run(f"ANALYZE {name}")


def _write(connection: sa.Connection, name: str, table: pa.Table, advance: Advance) -> None:
    table = table.combine_chunks()
    # In order of time, the index on `period` only grows at its end, and a month's rows lie together.
    order = pc.sort_indices(table["period"]) if "period" in table.column_names else np.arange(len(table))
    for start in range(0, len(table), _CHUNK_ROWS):
        batch = table.take(order[start : start + _CHUNK_ROWS]).to_batches()[0]
        columns = [_as_text(column) if pa.types.is_timestamp(column.type) else column for column in batch]
        insert_rows(connection, name, pa.table(columns, names=table.column_names))
        advance(len(batch))


def _as_text(times: pa.Array) -> pa.Array:
    """Such as `2026-03-01 14:00:00.000000Z`: one spelling for one instant, and it sorts in time order."""
    coded = pc.dictionary_encode(times)
    return coded.dictionary.cast(pa.string()).take(coded.indices)
