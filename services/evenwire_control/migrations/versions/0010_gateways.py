"""Public services, their own names, and what gateways report and share."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add_columns()
    _create_domain_claims()
    _create_spending()
    _create_store()
    first_version = sa.text("INSERT INTO settings (name, value) VALUES ('routes', :stamp)")
    op.execute(first_version.bindparams(stamp=secrets.token_hex(8)))


def _add_columns() -> None:
    op.add_column("services", sa.Column("public_key_id", sa.Text(), nullable=True))
    for table, name, kind, default in (
        ("services", "daily_budget_mb", sa.BigInteger(), sa.text("10240")),
        ("services", "domains", sa.JSON(), sa.text("'[]'")),
        ("client_keys", "public", sa.Boolean(), sa.false()),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def _create_domain_claims() -> None:
    op.create_table(
        "domain_claims",
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("proof", sa.Text(), nullable=True),
        sa.Column("unproved_since", _TIME, nullable=False),
        sa.Column("check_after", _TIME, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_domain_claims_service_id")
        ),
        sa.PrimaryKeyConstraint("service_id", "name", name=op.f("pk_domain_claims")),
    )
    op.create_index(op.f("ix_domain_claims_check_after"), "domain_claims", ["check_after"])
    proved = sa.text("proof IS NOT NULL")
    op.create_index(
        "uq_domain_claims_name",
        "domain_claims",
        ["name"],
        unique=True,
        sqlite_where=proved,
        postgresql_where=proved,
    )


def _create_spending() -> None:
    op.create_table(
        "gateway_spending",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("gateway_id", sa.Text(), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("wire_bytes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_gateway_spending_service_id")
        ),
        sa.PrimaryKeyConstraint(
            "day", "gateway_id", "service_id", name=op.f("pk_gateway_spending")
        ),
    )
    op.create_index("ix_gateway_spending_service_id", "gateway_spending", ["service_id", "day"])


def _create_store() -> None:
    op.create_table(
        "gateway_files",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("modified_at", _TIME, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_with", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_gateway_files")),
    )
    op.create_index(op.f("ix_gateway_files_sealed_with"), "gateway_files", ["sealed_with"])
    op.create_table(
        "gateway_locks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_gateway_locks")),
    )
