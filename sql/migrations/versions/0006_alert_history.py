"""Each alert keeps its history, and a mute can be for a team or a series."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
_COPY_GRANTS = """
DO $$ DECLARE privilege text; login text; BEGIN
    FOR privilege, login IN
        SELECT privilege_type,
               CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
        FROM pg_class, aclexplode(relacl) WHERE pg_class.oid = to_regclass('alert_mutes')
    LOOP EXECUTE 'GRANT ' || privilege || ' ON mutes TO ' || login; END LOOP;
END $$
"""


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("alerts", sa.Column("history", sa.JSON))
    _begin_histories(connection)
    op.create_table(
        "mutes",
        # An empty one of these stands for any.
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("agent", "team", "series")),
        sa.Column("until", sa.Date, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("author", sa.Text),
    )
    op.execute("INSERT INTO mutes SELECT agent, '', '', until, reason, NULL FROM alert_mutes")
    if connection.dialect.name == "postgresql":
        op.execute(_COPY_GRANTS)
    op.drop_table("alert_mutes")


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
