"""The leaderboard says which agents were ranked together."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("leaderboard", sa.Column("peer_group", sa.Text))
