"""Releases, what was learnt of their files, and the lanes in which publishes queue."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("lane", sa.Text(), nullable=True))
    op.add_column("deploys", sa.Column("release_id", sa.Text(), nullable=True))
    op.create_table(
        "releases",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tenant_id", sa.Text(), sa.ForeignKey("tenants.id"), nullable=False, index=True),
        sa.Column(
            "service_id", sa.Text(), sa.ForeignKey("services.id"), nullable=False, index=True
        ),
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column(
            "schedule_set_id",
            sa.Text(),
            sa.ForeignKey("schedule_sets.id"),
            nullable=False,
            unique=True,
        ),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("files", sa.BigInteger(), nullable=False),
        sa.Column("total_bytes", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "file_facts",
        sa.Column("service_id", sa.Text(), sa.ForeignKey("services.id"), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
