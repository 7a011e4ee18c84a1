"""Each revision keeps one table per result: the rows of `scoped_NAME` join those of `NAME`.

Trends no longer have a widening factor, so the stored ones get a table of their own. And the store notes when
an earlier month changes what a later one shows.
"""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"
_TABLES = sa.table(
    "revision_tables", *map(sa.column, ["month", "revision", "name"]), sa.column("parquet", sa.LargeBinary)
)
_FACTOR_COLUMNS = {
    **dict.fromkeys(["month", "lead", "label", "group", "agent"], sa.Text),
    **dict.fromkeys(["target_pct", "below_pct"], sa.Double),
    **dict.fromkeys(["widening_factor", "previous_factor", "advised_coverage_pct"], sa.Double),
    "revision": sa.Integer,
}
# A login that could use the old tables, such as that of the pages or a dashboard, can use the new ones.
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
    keys = connection.execute(sa.select(_TABLES.c.month, _TABLES.c.revision, _TABLES.c.name)).all()
    factors = op.create_table("widening_factors", *(sa.Column(*each) for each in _FACTOR_COLUMNS.items()))
    for month, number, name in keys:
        if name in ("trends", "scoped_trends"):
            _keep_factors(connection, factors, {"month": month, "revision": number, "name": name})
    for month, number, name in keys:
        if name.startswith("scoped_"):
            _merge(connection, {"month": month, "revision": number}, name.removeprefix("scoped_"))
    op.create_table(
        "revised_months",
        sa.Column("month", sa.Text, primary_key=True),
        # In seconds since 1970.
        sa.Column("revised_at", sa.Double, nullable=False),
    )
    if connection.dialect.name == "postgresql":
        op.execute(_COPY_GRANTS.format(old="revision_tables", new="month_reads, revised_months"))
        op.execute(_COPY_GRANTS.format(old="trends", new="widening_factors"))


def _keep_factors(connection: sa.Connection, factors: sa.Table, key: dict[str, object]) -> None:
    trends = _decode(connection.execute(sa.select(_TABLES.c.parquet).filter_by(**key)).scalar_one())
    if trends is not None and len(trends):
        rows = trends.select([name for name in _FACTOR_COLUMNS if name in trends.column_names])
        connection.execute(sa.insert(factors).values(revision=key["revision"]), rows.to_pylist())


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
