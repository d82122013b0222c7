"""Image grants, domains, origins, guests' disks, heartbeats, and what a restore holds back.

Whatever runs already keeps the right to run: its image, its size, its network and its emulator.
"""

import hashlib
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_DEFAULT_QUOTAS = {"cpus": 32, "memory_mb": 65_536, "networked_instances": 0}


def _table(name: str, *columns: str, **typed: Any) -> sa.TableClause:
    every = [*map(sa.column, columns), *(sa.column(*each) for each in typed.items())]
    return sa.table(name, *every)


_TENANTS = _table("tenants", "id", quota_overrides=sa.JSON)
_SERVICES = _table("services", "id", "memory_mb")
_OFFERS = _table("offers", "kind", "name", "host_id", "disk_mb")
_REPLICAS = _table("replicas", "instance_id", "host_id", "cpus", "memory_mb", "duty")
_INSTANCES = _table(
    "instances",
    *("id", "tenant_id", "service_id", "image", "managed_by", "deleted_at"),
    *("mitigation_domain", "disk_mb"),
    **dict.fromkeys(("network", "median_timing", "time_blurring", "allow_emulation"), sa.Boolean),
)
_OURS = _INSTANCES.c.managed_by == "evenwire"
_LIVE = _INSTANCES.c.deleted_at.is_(None)


def upgrade() -> None:
    for table, column in (
        ("tenants", sa.Column("domains", sa.JSON(), nullable=False, server_default="[]")),
        ("services", sa.Column("origins", sa.JSON(), nullable=False, server_default="[]")),
        ("hosts", sa.Column("disk_mb", sa.BigInteger(), nullable=False, server_default="0")),
        ("hosts", sa.Column("silent_after", sa.DateTime(timezone=True))),
        ("offers", sa.Column("disk_mb", sa.BigInteger())),
        ("instances", sa.Column("disk_mb", sa.BigInteger())),
        ("instances", _flag("allow_emulation")),
        ("tokens", _flag("held")),
        ("client_keys", _flag("held")),
        ("client_keys", sa.Column("restored_revision", sa.BigInteger())),
        ("client_keys", sa.Column("vouched_at", sa.DateTime(timezone=True))),
    ):
        op.add_column(table, column)
    _grant_running_images(_create_grants())
    _raise_quotas_to_use()
    _note_emulation_and_disks()


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _create_grants() -> sa.Table:
    grants = op.create_table(
        "image_grants",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("image", sa.Text(), nullable=False),
        sa.Column("tenant_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_image_grants_tenant_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_image_grants")),
        sa.UniqueConstraint("image", "tenant_id", name=op.f("uq_image_grants_image")),
    )
    op.create_index(op.f("ix_image_grants_tenant_id"), "image_grants", ["tenant_id"])
    public = sa.text("tenant_id IS NULL")
    op.create_index(
        "uq_image_grants_public",
        "image_grants",
        ["image"],
        unique=True,
        sqlite_where=public,
        postgresql_where=public,
    )
    return grants


def _grant_running_images(grants: sa.Table) -> None:
    running = sa.select(_INSTANCES.c.image, _INSTANCES.c.tenant_id).where(_OURS, _LIVE).distinct()
    rows = [
        {"id": _grant_id(each["image"], each["tenant_id"]), "created_at": datetime.now(UTC), **each}
        for each in op.get_bind().execute(running).mappings()
    ]
    op.bulk_insert(grants, rows)


def _grant_id(image: str, tenant_id: str) -> str:
    """A backup and its live database are migrated apart, and a restore matches grants by ID."""
    return "grn_" + hashlib.sha256(f"{image} {tenant_id}".encode()).hexdigest()[:12].zfill(25)


def _raise_quotas_to_use() -> None:
    db, use = op.get_bind(), defaultdict[str, Counter[str]](Counter)
    memory_mb = _REPLICAS.c.memory_mb + _SERVICES.c.memory_mb
    held = sa.select(_INSTANCES.c.tenant_id, _REPLICAS.c.cpus, memory_mb).where(
        _REPLICAS.c.instance_id == _INSTANCES.c.id,
        _SERVICES.c.id == _INSTANCES.c.service_id,
        _REPLICAS.c.duty != "leaving",
    )
    for tenant_id, cpus, memory in db.execute(held):
        use[tenant_id].update(cpus=cpus, memory_mb=memory)
    networked = sa.select(_INSTANCES.c.tenant_id).where(_OURS, _LIVE, _INSTANCES.c.network)
    for tenant_id in db.scalars(networked):
        use[tenant_id].update(networked_instances=1)
    for tenant_id, overrides in db.execute(sa.select(_TENANTS)).all():
        if over := {name: n for name, n in use[tenant_id].items() if n > _DEFAULT_QUOTAS[name]}:
            db.execute(
                _TENANTS.update().filter_by(id=tenant_id).values(quota_overrides=overrides | over)
            )


def _note_emulation_and_disks() -> None:
    """No host has named its disks or its emulated images, so go by the hosts' hypervisors."""
    emulating, with_machines = _hosts_with("qemu"), _hosts_with("qemu", "kvm", "xen")
    images = _OFFERS.c.kind == "image"
    emulated = sa.select(sa.literal("emulated"), _OFFERS.c.name, _OFFERS.c.host_id)
    emulated = emulated.where(images, _OFFERS.c.host_id.in_(emulating))
    op.execute(_OFFERS.insert().from_select(["kind", "name", "host_id"], emulated))
    diskless = images & _OFFERS.c.host_id.not_in(with_machines)
    op.execute(_OFFERS.update().where(diskless).values(disk_mb=0))

    gated = _INSTANCES.c.mitigation_domain.is_not(None) | _INSTANCES.c.median_timing
    on_emulator = gated | _INSTANCES.c.time_blurring | (_OURS & _placed_on(emulating))
    op.execute(_INSTANCES.update().where(on_emulator).values(allow_emulation=True))
    diskless = gated | ~_OURS | ~_placed_on(with_machines)
    op.execute(_INSTANCES.update().where(diskless).values(disk_mb=0))


def _hosts_with(*capabilities: str) -> sa.Select[Any]:
    able = _OFFERS.alias()
    return sa.select(able.c.host_id).where(
        able.c.kind == "capability", able.c.name.in_(capabilities)
    )


def _placed_on(hosts: sa.Select[Any]) -> sa.ColumnElement[bool]:
    placed = sa.select(_REPLICAS.c.instance_id).where(_REPLICAS.c.host_id.in_(hosts))
    return _INSTANCES.c.id.in_(placed)
