"""Services, their keys, and usage."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "services",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("schedule_set_id", sa.Text(), nullable=True),
        sa.Column("previous_schedule_set_id", sa.Text(), nullable=True),
        sa.Column("endpoint", sa.Text(), nullable=True),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("cell_size", sa.BigInteger(), nullable=False),
        sa.Column("request_bytes", sa.BigInteger(), nullable=False),
        sa.Column("share", sa.BigInteger(), nullable=False),
        sa.Column("memory_mb", sa.BigInteger(), nullable=False),
        sa.Column("overrun", sa.Text(), nullable=False),
        sa.Column("sid_deadline_us", sa.BigInteger(), nullable=False),
        sa.Column("rate", sa.BigInteger(), nullable=False),
        sa.Column("duration_s", sa.BigInteger(), nullable=False),
        sa.Column("keys_revision", sa.BigInteger(), nullable=False),
        sa.Column("keys_floor", sa.BigInteger(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["previous_schedule_set_id"],
            ["schedule_sets.id"],
            name=op.f("fk_services_previous_schedule_set_id"),
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["schedule_set_id"], ["schedule_sets.id"], name=op.f("fk_services_schedule_set_id")
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name=op.f("fk_services_tenant_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_services")),
    )
    op.create_index(
        op.f("ix_services_previous_schedule_set_id"),
        "services",
        ["previous_schedule_set_id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_services_schedule_set_id"), "services", ["schedule_set_id"], unique=False
    )
    op.create_index(op.f("ix_services_tenant_id"), "services", ["tenant_id"], unique=False)
    op.create_index(
        "uq_services_name",
        "services",
        ["tenant_id", "name"],
        unique=True,
        sqlite_where=sa.text("deleted_at IS NULL"),
        postgresql_where=sa.text("deleted_at IS NULL"),
    )
    op.create_table(
        "client_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("endpoint", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_with", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_client_keys_service_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_client_keys")),
        sa.UniqueConstraint("service_id", "revision", name=op.f("uq_client_keys_service_id")),
    )
    op.create_index(
        "ix_client_keys_expiring", "client_keys", ["revoked_at", "expires_at"], unique=False
    )
    op.create_index(
        op.f("ix_client_keys_sealed_with"), "client_keys", ["sealed_with"], unique=False
    )
    op.create_table(
        "readings",
        sa.Column("host_id", sa.Text(), nullable=False),
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("meter", sa.Text(), nullable=False),
        sa.Column("counters", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name=op.f("fk_readings_host_id")),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_readings_service_id")
        ),
        sa.PrimaryKeyConstraint("host_id", "hour", "service_id", "meter", name=op.f("pk_readings")),
    )
    op.create_table(
        "residences",
        sa.Column("host_id", sa.Text(), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name=op.f("fk_residences_host_id")),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_residences_service_id")
        ),
        sa.PrimaryKeyConstraint("host_id", "service_id", name=op.f("pk_residences")),
    )
    op.create_table(
        "usage_entries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("booked_hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("booked_day", sa.DateTime(timezone=True), nullable=False),
        sa.Column("booked_month", sa.DateTime(timezone=True), nullable=False),
        sa.Column("corrects", sa.Text(), nullable=False),
        sa.Column("shown", sa.Boolean(), nullable=False),
        sa.Column("predicted_exchanges", sa.BigInteger(), nullable=False),
        sa.Column("predicted_overhead_sum", sa.Double(), nullable=False),
        sa.Column("exchanges", sa.BigInteger(), nullable=False),
        sa.Column("wire_bytes_out", sa.BigInteger(), nullable=False),
        sa.Column("payload_bytes_out", sa.BigInteger(), nullable=False),
        sa.Column("padding_bytes_out", sa.BigInteger(), nullable=False),
        sa.Column("resent_bytes_out", sa.BigInteger(), nullable=False),
        sa.Column("protocol_bytes_out", sa.BigInteger(), nullable=False),
        sa.Column("wire_bytes_in", sa.BigInteger(), nullable=False),
        sa.Column("payload_bytes_in", sa.BigInteger(), nullable=False),
        sa.Column("padding_bytes_in", sa.BigInteger(), nullable=False),
        sa.Column("resent_bytes_in", sa.BigInteger(), nullable=False),
        sa.Column("protocol_bytes_in", sa.BigInteger(), nullable=False),
        sa.Column("default_schedules", sa.BigInteger(), nullable=False),
        sa.Column("overruns_too_large", sa.BigInteger(), nullable=False),
        sa.Column("overruns_too_slow", sa.BigInteger(), nullable=False),
        sa.Column("guest_failures", sa.BigInteger(), nullable=False),
        sa.Column("extensions", sa.BigInteger(), nullable=False),
        sa.Column("late_sids", sa.BigInteger(), nullable=False),
        sa.Column("foreign_sids", sa.BigInteger(), nullable=False),
        sa.Column("admission_waits", sa.BigInteger(), nullable=False),
        sa.Column("ring_faults", sa.BigInteger(), nullable=False),
        sa.Column("late_batches", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["service_id"], ["services.id"], name=op.f("fk_usage_entries_service_id")
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_usage_entries_tenant_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_usage_entries")),
    )
    op.create_index(
        op.f("ix_usage_entries_booked_hour"), "usage_entries", ["booked_hour"], unique=False
    )
    op.create_index(
        "ix_usage_entries_held", "usage_entries", ["service_id", "shown", "hour"], unique=False
    )
    op.create_index(
        "ix_usage_entries_tenant", "usage_entries", ["tenant_id", "booked_hour"], unique=False
    )
    op.bulk_insert(
        sa.table("settings", sa.column("name"), sa.column("value")),
        [
            {"name": "next_sid", "value": "1"},
            {"name": "encryption_key", "value": ""},
            {"name": "closed_before", "value": "2000-01-01T00:00:00+00:00"},
        ],
    )
