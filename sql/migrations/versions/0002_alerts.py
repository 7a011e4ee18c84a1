"""The alerts' ledger: alerts, what each channel is owed, mutes, and the revisions that were reviewed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("month", sa.Text, nullable=False, index=True),
        sa.Column("agent", sa.Text),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "severity", "state", "summary")),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("figures", sa.JSON, nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True)),
        sa.Column("closed_because", sa.Text),
    )
    op.create_table(
        "alert_deliveries",
        sa.Column("key", sa.Text, sa.ForeignKey("alerts.key"), primary_key=True),
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("not_before", sa.DateTime(timezone=True)),
        sa.Column("address_checksum", sa.Text),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "alert_mutes",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("until", sa.Date, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "alert_reviews",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
    )
