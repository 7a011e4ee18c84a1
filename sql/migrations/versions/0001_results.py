"""Revisions of each month, and the tables that people query."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _columns(kind: type[sa.types.TypeEngine], names: str, nullable: bool = True) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _create_current(name: str, *groups: list[sa.Column]) -> None:
    op.create_table(
        name,
        *_columns(sa.Text, "month agent", nullable=False),
        *(column for group in groups for column in group),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_index(f"{name}_by_month", name, ["month", "agent"])


def upgrade() -> None:
    op.create_table(
        "revisions",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("scored_at", sa.DateTime(timezone=True), nullable=False),
        *_columns(sa.Text, "fingerprint settings timezone code_version", nullable=False),
    )
    op.create_table(
        "revision_tables",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("parquet", sa.LargeBinary, nullable=False),
    )
    _create_current(
        "scorecards",
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.BigInteger, "periods covered coverage_pct under_provisioned over_provisioned"),
        _columns(sa.Text, "verdict evidence"),
        _columns(sa.Double, "coverage_lower coverage_upper"),
        _columns(sa.Text, "findings"),
        _columns(sa.Double, "miss_ratio interval_score width_score below_score above_score"),
        _columns(sa.BigInteger, "not_nested"),
        _columns(sa.Text, "worst_series"),
    )
    _create_current(
        "metrics",
        _columns(sa.Text, "metric"),
        _columns(sa.Double, "value"),
        _columns(sa.Text, "acceptable status description"),
    )
    _create_current(
        "probabilities",
        _columns(sa.BigInteger, "events"),
        _columns(sa.Text, "verdict evidence"),
        _columns(sa.Double, "nll brier brier_skill ece mce accuracy precision recall f1"),
        _columns(sa.BigInteger, "tp fp tn fn"),
        _columns(sa.Double, "mean_probability base_rate calibration_slope"),
    )
    _create_current(
        "trends",
        _columns(sa.Double, "target_pct below_pct"),
        _columns(sa.Text, "verdict severity"),
        _columns(sa.BigInteger, "streak window_months window_periods window_coverage_pct"),
        _columns(sa.Double, "window_lower window_upper"),
        _columns(sa.Text, "window_evidence"),
        _columns(sa.Double, "widening_factor previous_factor advised_coverage_pct"),
    )
