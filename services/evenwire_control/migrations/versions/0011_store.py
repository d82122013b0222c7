"""Published files, stored by hash."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create(
        "store_accounts",
        ["tenant_id"],
        sa.Column("files", sa.BigInteger(), nullable=False),
        sa.Column("charged_bytes", sa.BigInteger(), nullable=False),
        sa.Column("prune_after", _TIME, nullable=False),
        sa.Column("purge_asked_at", _TIME, nullable=True),
    )
    _create(
        "blobs",
        ["tenant_id", "sha256"],
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("wanted_at", _TIME, nullable=False),
        sa.Column("pack_id", sa.Text(), nullable=True),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("upload_id", sa.Text(), nullable=True),
        sa.Column("parts", sa.BigInteger(), nullable=False),
    )
    _create(
        "packs",
        ["id"],
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("erase_after", _TIME, nullable=True),
        sa.Column("upload_id", sa.Text(), nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
    )
    _create(
        "blob_holds",
        ["owner_id", "sha256", "manifest"],
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("manifest", sa.Boolean(), nullable=False),
    )
    for table, *columns in (
        ("store_accounts", "prune_after"),
        ("blobs", "pack_id"),
        ("packs", "tenant_id"),
        ("packs", "erase_after"),
        ("packs", "upload_id", "position"),
        ("blob_holds", "tenant_id"),
    ):
        op.create_index(op.f(f"ix_{table}_{columns[0]}"), table, columns)


def _create(table: str, key: list[str], *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("tenant_id", sa.Text(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f(f"fk_{table}_tenant_id")),
        sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{table}")),
    )
