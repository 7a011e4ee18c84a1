"""One table per result, alerts that last and keep their history, the outlook, and notes on reading.

Times that are a `Double` are in seconds since 1970.
"""

import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
_TABLES = sa.table(
    "revision_tables", *map(sa.column, ["month", "revision", "name"]), sa.column("parquet", sa.LargeBinary)
)
# A login that could use an old table, such as that of the pages or a dashboard, can use these new ones.
_HEIRS = {
    "revision_tables": "month_reads, revised_months, source_reads, outlook, outlook_charts, outlook_months",
    "scorecards": "outlook",
    "trends": "widening_factors",
    "alert_mutes": "mutes",
}
_COPY_GRANTS = """
DO $$ DECLARE privilege text; login text; BEGIN
    FOR privilege, login IN
        SELECT privilege_type,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
        FROM pg_class, aclexplode(relacl) WHERE pg_class.oid = to_regclass('{old}')
    LOOP EXECUTE 'GRANT ' || privilege || ' ON {new} TO ' || login; END LOOP;
END $$
"""


def upgrade() -> None:
    connection = op.get_bind()
    _add_columns()
    _create_notes_on_months()
    _create_outlook()
    _keep_widening_factors(connection)
    _merge_scoped_tables(connection)
    _begin_histories(connection)
    _copy_mutes()
    if connection.dialect.name == "postgresql":
        for old, new in _HEIRS.items():
            op.execute(_COPY_GRANTS.format(old=old, new=new))
    op.drop_table("alert_mutes")


def _columns(kind: type[sa.types.TypeEngine], names: str, **options: bool) -> list[sa.Column]:
    return [sa.Column(name, kind, **options) for name in names.split()]


def _add_columns() -> None:
    op.add_column("leaderboard", sa.Column("peer_group", sa.Text))
    op.add_column("trends", sa.Column("shift_severity", sa.Text))
    op.add_column("trends", sa.Column("top_exceeded", sa.Boolean))
    op.add_column("probabilities", sa.Column("p_value", sa.Double))
    op.add_column("alerts", sa.Column("history", sa.JSON))
    op.add_column("alerts", sa.Column("first_month", sa.Text))
    op.add_column("alerts", sa.Column("first_figures", sa.JSON))
    op.execute("UPDATE alerts SET first_month = month, first_figures = figures")


def _create_notes_on_months() -> None:
    # When a month's rows were last read, and why a later read was not published.
    op.create_table(
        "month_reads",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("read_at", sa.Double),
        *_columns(sa.Text, "refused_fingerprint refused_because"),
    )
    # When an earlier month changed what a later one shows.
    op.create_table(
        "revised_months",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("revised_at", sa.Double, nullable=False),
    )
    # What each task has cost the warehouse for a month, and when `catch-up` last checked it.
    op.create_table(
        "source_reads",
        *_columns(sa.Text, "task month", primary_key=True),
        *_columns(sa.BigInteger, "queries rows_pulled", nullable=False),
        sa.Column("checked_at", sa.Double),
    )


def _create_outlook() -> None:
    """The latest outlook, its charts, and the months' days that it is made from."""
    op.create_table(
        "outlook",
        *_columns(sa.Text, "series agent status breach_date reason note as_of"),
        *_columns(sa.Double, "needed published_top recent_peak limit breach_pct to_add"),
        *_columns(sa.Integer, "windows exceeded days_covered horizon_days place"),
        *_columns(sa.Boolean, "recommended capped"),
        sa.Column("risk_pct", sa.Double),
    )
    op.create_index("outlook_series", "outlook", ["series"], postgresql_using="hash")
    op.create_table(
        "outlook_charts", sa.Column("series", sa.Text), *_columns(sa.LargeBinary, "peak low high")
    )
    op.create_table(
        "outlook_months",
        sa.Column("month", sa.Text, primary_key=True),
        *_columns(sa.Text, "settings checksum"),
        *_columns(sa.Integer, "revision actuals"),
        sa.Column("parquet", sa.LargeBinary),
    )


def _keep_widening_factors(connection: sa.Connection) -> None:
    """Trends no longer have a widening factor, so the stored ones get a table of their own."""
    factors = op.create_table(
        "widening_factors",
        *_columns(sa.Text, "month lead label group agent"),
        *_columns(sa.Double, "target_pct below_pct widening_factor previous_factor advised_coverage_pct"),
        sa.Column("revision", sa.Integer),
    )
    stored = sa.select(_TABLES.c.revision, _TABLES.c.parquet)
    for number, content in connection.execute(
        stored.where(_TABLES.c.name.in_(["trends", "scoped_trends"]))
    ).all():
        if (trends := _decode(content)) is not None and len(trends):
            rows = trends.select([name for name in trends.column_names if name in factors.columns])
            connection.execute(sa.insert(factors).values(revision=number), rows.to_pylist())


def _merge_scoped_tables(connection: sa.Connection) -> None:
    """In each revision, the rows of `scoped_NAME` join those of `NAME`."""
    keys = connection.execute(sa.select(_TABLES.c.month, _TABLES.c.revision, _TABLES.c.name)).all()
    for month, number, name in keys:
        if name.startswith("scoped_"):
            _merge(connection, {"month": month, "revision": number}, name.removeprefix("scoped_"))


def _merge(connection: sa.Connection, key: dict[str, object], name: str) -> None:
    names = [name, f"scoped_{name}"]
    stored = sa.select(_TABLES.c.name, _TABLES.c.parquet).filter_by(**key).where(_TABLES.c.name.in_(names))
    contents = dict(connection.execute(stored).all())
    tables = {each: _decode(contents[each]) for each in names if each in contents}
    if any(rows is None for rows in tables.values()):
        # Both halves stay. The damaged one takes the name that is read, so that the month is repaired.
        halves = [contents[each] for each in sorted(tables, key=lambda each: tables[each] is not None)]
    else:
        halves = [_encode(list(tables.values()))]
    connection.execute(sa.delete(_TABLES).filter_by(**key).where(_TABLES.c.name.in_(names)))
    for each, content in zip(names, halves, strict=False):
        connection.execute(sa.insert(_TABLES), key | {"name": each, "parquet": content})


def _decode(content: bytes) -> pa.Table | None:
    try:
        return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
    except (OSError, TypeError, ValueError, NotImplementedError):
        return None


def _encode(parts: list[pa.Table]) -> bytes:
    """The parts one after the other, with the columns of the last. The main scope's are null."""
    rows = pa.concat_tables([parts[-1][:0], *parts], promote_options="permissive")
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(rows, content := io.BytesIO(), row_group_size=250_000, **options)
    return content.getvalue()


def _begin_histories(connection: sa.Connection) -> None:
    """Earlier releases kept when an alert was raised, and when and why it was closed."""
    alerts = sa.table(
        "alerts",
        *map(sa.column, ["key", "state", "summary", "closed_because"]),
        *(sa.column(name, sa.DateTime(timezone=True)) for name in ("raised_at", "closed_at")),
        sa.column("history", sa.JSON),
    )
    sent = set(connection.scalars(sa.text("SELECT key FROM alert_deliveries")))
    for row in connection.execute(sa.select(alerts)).all():
        closed_from = "open" if row.key in sent or row.state != "retracted" else "recorded"
        history = [_step(row.raised_at, closed_from if row.closed_at else row.state, row.summary)]
        if row.closed_at:
            history.append(_step(row.closed_at, row.state, row.closed_because or ""))
        connection.execute(sa.update(alerts).filter_by(key=row.key).values(history=history))


def _step(at: datetime, state: str, why: str) -> dict[str, str]:
    # SQLite gives UTC without saying so.
    return {"at": (at if at.tzinfo else at.replace(tzinfo=UTC)).isoformat(), "state": state, "why": why}


def _copy_mutes() -> None:
    """A mute can now be for a team or a series. An empty agent, team or series stands for any."""
    op.create_table(
        "mutes",
        *_columns(sa.Text, "agent team series", primary_key=True),
        sa.Column("until", sa.Date, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("author", sa.Text),
    )
    op.execute("INSERT INTO mutes SELECT agent, '', '', until, reason, NULL FROM alert_mutes")
