"""Price lists, the charges that are booked under them, and the inward part of a visit."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_TIME = sa.DateTime(timezone=True)
_ITEMS = (
    "wire_gb_out",
    "wire_gb_in",
    "instance_hour",
    "cpu_hour",
    "memory_gb_hour",
    "disk_gb_month",
    "storage_gb_month",
    "gated_hour",
    "replica_hour",
    "blurred_hour",
    "min_run_hour",
)


def upgrade() -> None:
    op.add_column("schedule_sets", sa.Column("visit_bytes_in", sa.BigInteger(), nullable=True))
    _create_price_lists()
    _create_charges()


def _create_price_lists() -> None:
    op.create_table(
        "price_lists",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "currency", "issuer")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in _ITEMS),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("starts_at", _TIME, nullable=False),
        sa.Column("ends_at", _TIME, nullable=True),
        sa.Column("metered_until", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_price_lists")),
    )


def _create_charges() -> None:
    texts = ("tenant_id", "service_id", "price_list_id", "corrects")
    times = ("booked_hour", "hour", "booked_day", "booked_month")
    key = ("booked_hour", "tenant_id", "service_id", "hour", "price_list_id", "from_hosts")
    op.create_table(
        "charges",
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        *(sa.Column(name, _TIME, nullable=False) for name in times),
        sa.Column("from_hosts", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in _ITEMS),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f("fk_charges_tenant_id")),
        sa.ForeignKeyConstraint(
            ["price_list_id"], ["price_lists.id"], name=op.f("fk_charges_price_list_id")
        ),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_charges")),
    )
    op.create_index("ix_charges_tenant", "charges", ["tenant_id", "booked_hour"])
