"""The leaderboard says which agents were ranked together."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("leaderboard", sa.Column("peer_group", sa.Text))
