"""The history of deploys, and their drafts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_REQUIRED = (
    (sa.Text, "corpus_id corpus_digest objective"),
    (sa.Boolean, "finish rollback force dry_run changed fits_old_sizes"),
    (sa.BigInteger, "version min_size objects clusters added removed"),
    (sa.Double, "mean_overhead predicted_wire_overhead"),
    (sa.JSON, "added_names removed_names most_exposed notes"),
)
_OPTIONAL = (
    (sa.Text, "clustering_id schedule_set_id previous_schedule_set_id"),
    (sa.BigInteger, "moved smallest_intersection exposed"),
)


def upgrade() -> None:
    op.create_table(
        "deploys",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tenant_id", sa.Text(), sa.ForeignKey("tenants.id"), nullable=False, index=True),
        sa.Column(
            "service_id", sa.Text(), sa.ForeignKey("services.id"), nullable=False, index=True
        ),
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), nullable=False),
        *(
            sa.Column(name, kind(), nullable=nullable)
            for nullable, columns in ((False, _REQUIRED), (True, _OPTIONAL))
            for kind, names in columns
            for name in names.split()
        ),
    )
    op.create_table(
        "drafts",
        sa.Column("resource_id", sa.Text(), primary_key=True),
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), nullable=False),
    )
