"""Results by lead and group, the daily watch, and more tables that people query."""

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
_TIES_AND_CAPS = (
    "tied_periods zero_width_periods periods_at_capacity capped_periods worst_case_coverage_pct "
    "ceiling_periods"
)


def _columns(kind: type[sa.types.TypeEngine], names: str) -> list[sa.Column]:
    return [sa.Column(name, kind) for name in names.split()]


def _create_current(name: str, *groups: list[sa.Column]) -> None:
    op.create_table(
        name,
        sa.Column("month", sa.Text, nullable=False),
        *(column for group in groups for column in group),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_index(f"{name}_by_month", name, ["month", "agent"])


def upgrade() -> None:
    op.add_column("alert_reviews", sa.Column("at", sa.DateTime(timezone=True)))
    _create_current(
        "scoped_scorecards",
        _columns(sa.Text, "lead label group agent"),
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.BigInteger, "periods covered coverage_pct under_provisioned over_provisioned"),
        _columns(sa.Text, "verdict evidence"),
        _columns(sa.Double, "coverage_lower coverage_upper"),
        _columns(sa.Text, "findings"),
        _columns(sa.Double, "miss_ratio interval_score width_score below_score above_score"),
        _columns(sa.BigInteger, "not_nested"),
        _columns(sa.Text, "worst_series"),
    )
    for table in ("scorecards", "scoped_scorecards"):
        for column in _columns(sa.BigInteger, _TIES_AND_CAPS):
            op.add_column(table, column)
        op.add_column(table, sa.Column("typical_lead_hours", sa.Double))
    for column in (
        *_columns(sa.Text, "part lead group owner runbook still_open_because"),
        *_columns(sa.JSON, "labels series"),
        *_columns(sa.BigInteger, "checksum"),
    ):
        op.add_column("alerts", column)
    op.create_table(
        "watch_tables",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("as_of", sa.Date, nullable=False),
        sa.Column("parquet", sa.LargeBinary, nullable=False),
    )
    for name, scope in (("corrections", ""), ("scoped_corrections", "lead label group")):
        _create_current(
            name,
            _columns(sa.Text, f"{scope} agent series"),
            _columns(sa.Double, "target_pct below_pct headroom low_change high_shift low_shift"),
            _columns(sa.Boolean, "zero_width never_negative"),
            _columns(sa.Text, "evidence"),
            _columns(sa.BigInteger, "history_periods periods covered coverage_pct"),
            _columns(sa.BigInteger, "corrected_covered corrected_coverage_pct"),
        )
    _create_current(
        "costs",
        _columns(sa.Text, "agent series"),
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.BigInteger, "periods under_provisioned periods_at_capacity"),
        _columns(sa.Double, "shortfall_sum idle_sum shortfall_cost idle_cost cost cheapest_quantile_pct"),
    )
    _create_current(
        "scoped_cost_totals",
        _columns(sa.Text, "lead label group agent"),
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.BigInteger, "series_count priced_series"),
        _columns(sa.Double, "cost shortfall_sum idle_sum"),
    )
    _create_current(
        "slices",
        _columns(sa.Text, "agent"),
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.Text, "dimension slice"),
        _columns(sa.BigInteger, "periods covered coverage_pct"),
        _columns(sa.Double, "coverage_lower coverage_upper"),
        _columns(sa.Boolean, "hot_spot"),
        _columns(sa.BigInteger, "under_provisioned"),
        _columns(sa.Double, "shortfall_sum shortfall_max idle_sum"),
        _columns(sa.BigInteger, "longest_shortfall_run periods_at_capacity ceiling_periods"),
        _columns(sa.Boolean, "clear_failure"),
    )
    _create_current(
        "leaderboard",
        _columns(sa.Text, "agent"),
        _columns(sa.BigInteger, "rank"),
        _columns(sa.Double, "relative_skill relative_skill_unscaled completeness_pct"),
        _columns(sa.BigInteger, "rivals"),
    )
    for name in ("slices", "leaderboard"):
        _fill_from_revisions(name)


def _fill_from_revisions(name: str) -> None:
    """So that a dashboard has the months that were scored before the table existed."""
    connection = op.get_bind()
    newest = "SELECT month, max(revision) AS revision FROM revisions GROUP BY month"
    stored = sa.text(
        "SELECT parquet FROM revision_tables WHERE name = :name AND month = :month AND revision = :revision"
    )
    for month, number in connection.execute(sa.text(newest)).all():
        content = connection.scalar(stored, {"name": name, "month": month, "revision": number})
        try:
            rows = pq.ParquetFile(pa.BufferReader(content)).read()
        except (OSError, TypeError, ValueError):
            # A damaged month is filled when it is repaired.
            continue
        table = sa.table(name, *map(sa.column, [*rows.column_names, "revision"]))
        for batch in filter(len, rows.to_batches(10_000)):
            connection.execute(sa.insert(table).values(revision=number), batch.to_pylist())
