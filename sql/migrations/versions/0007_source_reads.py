"""How many queries and rows each task has cost for each month, and when `catch-up` last checked it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "source_reads",
        sa.Column("task", sa.Text, primary_key=True),
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("queries", sa.BigInteger, nullable=False),
        sa.Column("rows_pulled", sa.BigInteger, nullable=False),
        # In seconds since 1970.
        sa.Column("checked_at", sa.Double),
    )
    if op.get_bind().dialect.name == "postgresql":
        copy_grants = op.get_context().script.get_revision("0005").module._COPY_GRANTS
        op.execute(copy_grants.format(old="revision_tables", new="source_reads"))
