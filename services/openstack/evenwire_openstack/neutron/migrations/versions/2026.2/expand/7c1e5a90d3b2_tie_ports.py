"""Add the table of tied ports."""

import sqlalchemy as sa
from alembic import op

revision = "7c1e5a90d3b2"
down_revision = "b93a07c41e58"
branch_labels = ("expand",)


def upgrade() -> None:
    op.create_table(
        "evenwire_ports",
        sa.Column(
            "port_id",
            sa.String(36),
            sa.ForeignKey("ports.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("service_id", sa.String(64), nullable=False),
    )
