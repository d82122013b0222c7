"""Timing defences: what instances choose, what hosts enforce, and what they count."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# Median timing is left out: it also needs a `replica_endpoint`, which no host has reported yet.
_DEFENCES = ("mitigation-domain", "time-blurring", "minimum-run-time", "cleansing")
_COUNTERS = (
    "gate_intervals",
    "missed_deadlines",
    "diverged_replicas",
    "lost_replicas",
    "short_runs",
    "gated_ms",
    "replica_ms",
    "blurred_ms",
    "min_run_ms",
)


def upgrade() -> None:
    _add("hosts", sa.Column("replica_endpoint", sa.Text()), _number("min_run_us"))
    _add("services", _flag("blur_unreviewed", sa.false()))
    op.create_index(op.f("ix_services_blur_unreviewed"), "services", ["blur_unreviewed"])
    _add(
        "instances",
        _flag("median_timing", sa.false()),
        _flag("time_blurring", sa.false()),
        sa.Column("min_run_us", sa.BigInteger()),
        sa.Column("cleansing", sa.Text()),
        sa.Column("blur_ms_per_day", sa.BigInteger()),
        sa.Column("blur_day", sa.DateTime(timezone=True)),
        _number("blurred_before_ms"),
    )
    op.create_index(op.f("ix_instances_blur_day"), "instances", ["blur_day"])
    _add(
        "replicas",
        _number("first_serial"),
        _number("losses"),
        sa.Column("serving_serial", sa.BigInteger()),
        sa.Column("lost_members", sa.JSON()),
    )
    _add("usage_entries", _flag("of_traffic", sa.true()), *map(_number, _COUNTERS))
    op.create_table(
        "replica_sets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("serial", sa.BigInteger(), nullable=False),
        sa.Column("members", sa.JSON(), nullable=False),
        sa.Column("ingress_host_id", sa.Text(), nullable=False),
        sa.Column("endpoint", sa.Text(), nullable=False),
        sa.Column("rebuilds", sa.BigInteger(), nullable=False),
        sa.Column("rebuild_after", sa.DateTime(timezone=True), nullable=False),
        sa.Column("move_after", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.Column("sealed_with", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["instances.id"], name=op.f("fk_replica_sets_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_replica_sets")),
    )
    op.create_index(op.f("ix_replica_sets_sealed_with"), "replica_sets", ["sealed_with"])
    _offer_capabilities_on_every_image()


def _offer_capabilities_on_every_image() -> None:
    """A host that names no images for a defence enforces it on all that it has."""
    offers = sa.table("offers", sa.column("kind"), sa.column("name"), sa.column("host_id"))
    able, image = offers.alias(), offers.alias()
    covered = sa.select(able.c.name, image.c.name, image.c.host_id).where(
        able.c.kind == "capability",
        able.c.name.in_(_DEFENCES),
        image.c.kind == "image",
        image.c.host_id == able.c.host_id,
    )
    op.execute(offers.insert().from_select(["kind", "name", "host_id"], covered))


def _add(table: str, *columns: sa.Column[Any]) -> None:
    for column in columns:
        op.add_column(table, column)


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")


def _flag(name: str, default: sa.ColumnElement[bool]) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=default)
