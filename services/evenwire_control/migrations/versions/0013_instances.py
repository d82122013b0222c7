"""Several instances of a service, on distinct hosts, and what it takes to outlive a host."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_MOMENT = sa.DateTime(timezone=True)
_REPLICAS = sa.table(
    "replicas", *map(sa.column, ("instance_id", "service_id", "guest_state", "has_run"))
)
_INSTANCES = sa.table("instances", sa.column("id"), sa.column("service_id"))


def upgrade() -> None:
    long_ago = "1970-01-01 00:00:00.000000"
    for table, column in (
        ("api_processes", sa.Column("watching_since", _MOMENT)),
        ("hosts", sa.Column("lost_at", _MOMENT)),
        ("services", sa.Column("instances", sa.BigInteger(), nullable=False, server_default="2")),
        ("services", sa.Column("shortfall", sa.Text())),
        ("services", sa.Column("place_after", _MOMENT, nullable=False, server_default=long_ago)),
        ("client_keys", _flag("names_gateway")),
        ("replicas", sa.Column("service_id", sa.Text())),
        ("replicas", sa.Column("release_id", sa.Text())),
        ("replicas", _flag("has_run")),
        ("replicas", _flag("stale")),
        ("replicas", sa.Column("parting_since", _MOMENT)),
        ("replicas", sa.Column("busy", sa.Boolean())),
    ):
        op.add_column(table, column)
    its = sa.select(_INSTANCES.c.service_id).where(_INSTANCES.c.id == _REPLICAS.c.instance_id)
    running = _REPLICAS.c.guest_state == "running"
    op.execute(_REPLICAS.update().values(service_id=its.scalar_subquery(), has_run=running))
    with op.batch_alter_table("replicas") as replicas:
        replicas.alter_column("service_id", existing_type=sa.Text(), nullable=False)
    op.drop_index("uq_instances_service_id", "instances")
    op.create_index(op.f("ix_replicas_service_id"), "replicas", ["service_id"])
    not_leaving = sa.text("duty != 'leaving'")
    op.create_index(
        "uq_replicas_service_id",
        "replicas",
        ["service_id", "host_id"],
        unique=True,
        sqlite_where=not_leaving,
        postgresql_where=not_leaving,
    )


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
