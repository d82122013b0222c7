"""A deploy says which part of a visit goes towards the host, so that a dry run can be priced."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("deploys", sa.Column("visit_bytes_in", sa.BigInteger(), nullable=True))
