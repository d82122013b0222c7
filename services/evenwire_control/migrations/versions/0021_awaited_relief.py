"""A drain can wait for another instance of a service to start."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column(
        "departures",
        sa.Column("awaits_relief", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
