"""What depends on other months is kept apart from the revisions, which then never change."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
_DERIVED = "name IN ('trends', 'gaps', 'corrections')"
# A login that could read the revisions, such as that of the pages, must still read all of them.
_COPY_GRANTS = """
DO $$ DECLARE reader text; BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
        FROM pg_class, aclexplode(relacl)
        WHERE pg_class.oid = to_regclass('revision_tables') AND privilege_type = 'SELECT'
    LOOP EXECUTE 'GRANT SELECT ON derived_tables, revised_months TO ' || reader; END LOOP;
END $$
"""


def upgrade() -> None:
    op.create_table(
        "derived_tables",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("parquet", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "revised_months",
        sa.Column("month", sa.Text, primary_key=True),
        # When an earlier month last changed, in seconds since 1970.
        sa.Column("revised_at", sa.Double, nullable=False),
    )
    columns = "month, revision, name, parquet"
    op.execute(
        f"INSERT INTO derived_tables ({columns}) SELECT {columns} FROM revision_tables WHERE {_DERIVED}"
    )
    op.execute(f"DELETE FROM revision_tables WHERE {_DERIVED}")
    if op.get_bind().dialect.name == "postgresql":
        op.execute(_COPY_GRANTS)
