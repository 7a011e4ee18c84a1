"""An alert can span months, trends know of shifts and exceeded tops, and probabilities have a p-value."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("first_month", sa.Text))
    op.add_column("alerts", sa.Column("first_figures", sa.JSON))
    op.execute("UPDATE alerts SET first_month = month, first_figures = figures")
    op.add_column("trends", sa.Column("shift_severity", sa.Text))
    op.add_column("trends", sa.Column("top_exceeded", sa.Boolean))
    op.add_column("probabilities", sa.Column("p_value", sa.Double))
