"""When each month's rows were last read, and why a later read was not published."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "month_reads",
        sa.Column("month", sa.Text, primary_key=True),
        # In seconds since 1970.
        sa.Column("read_at", sa.Double),
        sa.Column("refused_fingerprint", sa.Text),
        sa.Column("refused_because", sa.Text),
    )
