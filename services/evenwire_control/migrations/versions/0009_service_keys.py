"""Services' own keys. A migration has no vault, so each is made with its first client config."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "service_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("public", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_with", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["services.id"], name=op.f("fk_service_keys_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_service_keys")),
    )
    op.create_index(op.f("ix_service_keys_sealed_with"), "service_keys", ["sealed_with"])
