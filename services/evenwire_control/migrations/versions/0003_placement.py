"""Instances, and the hosts that they hold."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "planned_sets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("blueprint", sa.Text(), nullable=False),
        sa.Column("host_ids", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_planned_sets")),
    )
    op.create_index("ix_planned_sets_blueprint", "planned_sets", ["blueprint", "id"], unique=False)
    op.create_table(
        "instances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("image", sa.Text(), nullable=False),
        sa.Column("cpus", sa.BigInteger(), nullable=False),
        sa.Column("memory_mb", sa.BigInteger(), nullable=False),
        sa.Column("replicas", sa.BigInteger(), nullable=False),
        sa.Column("spread", sa.Text(), nullable=True),
        sa.Column("requires", sa.JSON(), nullable=False),
        sa.Column("require_masked", sa.Boolean(), nullable=False),
        sa.Column("network", sa.Boolean(), nullable=False),
        sa.Column("mitigation_domain", sa.Text(), nullable=True),
        sa.Column("managed_by", sa.Text(), nullable=False),
        sa.Column("power", sa.Text(), nullable=False),
        sa.Column("reboots", sa.BigInteger(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("hook_after", sa.DateTime(timezone=True), nullable=False),
        sa.Column("hook_error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["mitigation_domain"],
            ["mitigation_domains.name"],
            name=op.f("fk_instances_mitigation_domain"),
        ),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_instances_service_id")
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f("fk_instances_tenant_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_instances")),
    )
    op.create_index(op.f("ix_instances_service_id"), "instances", ["service_id"], unique=False)
    op.create_index(op.f("ix_instances_tenant_id"), "instances", ["tenant_id"], unique=False)
    op.create_index(
        "uq_instances_service_id",
        "instances",
        ["service_id"],
        unique=True,
        sqlite_where=sa.text("deleted_at IS NULL"),
        postgresql_where=sa.text("deleted_at IS NULL"),
    )
    op.create_table(
        "host_pairs",
        sa.Column("first_host_id", sa.Text(), nullable=False),
        sa.Column("second_host_id", sa.Text(), nullable=False),
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["first_host_id"], ["hosts.id"], name=op.f("fk_host_pairs_first_host_id")
        ),
        sa.ForeignKeyConstraint(
            ["instance_id"], ["instances.id"], name=op.f("fk_host_pairs_instance_id")
        ),
        sa.ForeignKeyConstraint(
            ["second_host_id"], ["hosts.id"], name=op.f("fk_host_pairs_second_host_id")
        ),
        sa.PrimaryKeyConstraint("first_host_id", "second_host_id", name=op.f("pk_host_pairs")),
    )
    op.create_index(op.f("ix_host_pairs_instance_id"), "host_pairs", ["instance_id"], unique=False)
    op.create_index(
        op.f("ix_host_pairs_second_host_id"), "host_pairs", ["second_host_id"], unique=False
    )
    op.create_table(
        "replicas",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.Column("host_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("duty", sa.Text(), nullable=False),
        sa.Column("cpus", sa.BigInteger(), nullable=False),
        sa.Column("memory_mb", sa.BigInteger(), nullable=False),
        sa.Column("server_id", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("awaits_name", sa.Boolean(), nullable=False),
        sa.Column("stuck", sa.Text(), nullable=True),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("guest_state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("service_in_force", sa.Boolean(), nullable=False),
        sa.Column("service_error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name=op.f("fk_replicas_host_id")),
        sa.ForeignKeyConstraint(
            ["instance_id"], ["instances.id"], name=op.f("fk_replicas_instance_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_replicas")),
        sa.UniqueConstraint("instance_id", "host_id", name=op.f("uq_replicas_instance_id")),
    )
    op.create_index(op.f("ix_replicas_awaits_name"), "replicas", ["awaits_name"], unique=False)
    op.create_index(op.f("ix_replicas_host_id"), "replicas", ["host_id"], unique=False)
    op.create_index(op.f("ix_replicas_server_id"), "replicas", ["server_id"], unique=False)
    op.bulk_insert(
        sa.table("settings", sa.column("name"), sa.column("value")),
        [{"name": "placement", "value": ""}],
    )
