"""The latest outlook, its charts, and the months' days that it is made from."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"
_COLUMNS = {
    **dict.fromkeys(["series", "agent", "status", "breach_date", "reason", "note", "as_of"], sa.Text),
    **dict.fromkeys(["needed", "published_top", "recent_peak", "limit", "breach_pct", "to_add"], sa.Double),
    **dict.fromkeys(["windows", "exceeded", "days_covered", "horizon_days", "place"], sa.Integer),
    **dict.fromkeys(["recommended", "capped"], sa.Boolean),
    "risk_pct": sa.Double,
}


def upgrade() -> None:
    op.create_table("outlook", *(sa.Column(*each) for each in _COLUMNS.items()))
    op.create_index("outlook_series", "outlook", ["series"], postgresql_using="hash")
    op.create_table(
        "outlook_charts",
        sa.Column("series", sa.Text),
        *(sa.Column(name, sa.LargeBinary) for name in ("peak", "low", "high")),
    )
    op.create_table(
        "outlook_months",
        sa.Column("month", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text) for name in ("settings", "checksum")),
        *(sa.Column(name, sa.Integer) for name in ("revision", "actuals")),
        sa.Column("parquet", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        copy_grants = op.get_context().script.get_revision("0005").module._COPY_GRANTS
        op.execute(copy_grants.format(old="scorecards", new="outlook"))
        op.execute(copy_grants.format(old="revision_tables", new="outlook, outlook_charts, outlook_months"))
