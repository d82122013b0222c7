"""A check's notes, and the set whose content a schedule set still fits."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("notes", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("schedule_sets", sa.Column("also_fits_schedule_set_id", sa.Text()))
