"""Services, and the hosts that run them.

Transactions lock rows in this order, so that none waits on another in a circle: tenant, service,
job, placement, host, instance. Only the holder of the placement lock may lock a second host.
"""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, case, select, true
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evenwire_control import clock, defences
from evenwire_control.models.access import Sealed
from evenwire_control.models.base import Base, Owned, Resource, Retained, unique_until_deleted

PROCESS_SILENCE = timedelta(seconds=45)
# A host that is only reconnecting should not fail a request.
OFFLINE_GRACE = timedelta(minutes=2)


class Service(Retained, Owned):
    __tablename__ = "services"
    __table_args__ = (unique_until_deleted("uq_services_name", "tenant_id", "name"),)
    noun = "service"

    name: Mapped[str]
    version: Mapped[int] = mapped_column(default=1)
    schedule_set_id: Mapped[str | None] = mapped_column(ForeignKey("schedule_sets.id"), index=True)
    previous_schedule_set_id: Mapped[str | None] = mapped_column(
        ForeignKey("schedule_sets.id", ondelete="SET NULL"), index=True
    )
    endpoint: Mapped[str | None]
    origins: Mapped[list[str]] = mapped_column(default=list)
    mode: Mapped[str]
    cell_size: Mapped[int]
    request_bytes: Mapped[int]
    share: Mapped[int]
    memory_mb: Mapped[int]
    overrun: Mapped[str]
    sid_deadline_us: Mapped[int]
    rate: Mapped[int]
    duration_s: Mapped[int]
    keys_revision: Mapped[int] = mapped_column(default=0)
    keys_floor: Mapped[int] = mapped_column(default=0)
    """Revisions up to this one belong to the history that a restore discarded."""
    blur_unreviewed: Mapped[bool] = mapped_column(default=False, index=True)
    """It has spent blurred time, or given up its share, since the tenant's were last checked."""

    @property
    def unscheduled(self) -> bool:
        return self.mode == "exchange" and self.schedule_set_id is None


class ClientKey(Sealed, Resource):
    __tablename__ = "client_keys"
    __table_args__ = (
        UniqueConstraint("service_id", "revision"),
        Index("ix_client_keys_expiring", "revoked_at", "expires_at"),
    )
    noun = "key"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"))
    revision: Mapped[int]
    name: Mapped[str]
    endpoint: Mapped[str]
    """What its client config names."""
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    held: Mapped[bool] = mapped_column(default=False)
    """A restore could not show that it was never revoked, so no host gets it."""
    restored_revision: Mapped[int | None]
    """Its revision in the backup, for as long as a host's word may decide whether it is held."""
    vouched_at: Mapped[datetime | None]
    """When the host that still had it last heard from the control plane that was lost."""

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        return cls.service_id.in_(select(Service.id).where(Service.visible_to(tenant_id)))


class ApiProcess(Base):
    """When an API process last ran. The streams of one that has vanished count as closed."""

    __tablename__ = "api_processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]


class Host(Retained, Resource):
    __tablename__ = "hosts"
    __table_args__ = (unique_until_deleted("uq_hosts_name", "name"),)
    noun = "host"

    name: Mapped[str]
    facts: Mapped[dict[str, Any]]
    """As reported. Placement reads the copies below, and the host's offers."""
    grade: Mapped[str]
    cpus: Mapped[int]
    memory_mb: Mapped[int]
    cells_per_second: Mapped[int]
    disk_mb: Mapped[int] = mapped_column(default=0)
    zone: Mapped[str]
    rack: Mapped[str]
    replica_endpoint: Mapped[str | None]
    min_run_us: Mapped[int]
    join_token_id: Mapped[str]
    cordoned: Mapped[bool] = mapped_column(default=False)
    generation: Mapped[int] = mapped_column(default=1)
    generation_in_force: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    strays: Mapped[list[str]] = mapped_column(default=list)
    strays_to_remove: Mapped[list[str]] = mapped_column(default=list)
    usage_complete_before: Mapped[datetime]
    seen_at: Mapped[datetime] = mapped_column(default=clock.now)
    silent_after: Mapped[datetime | None]
    """When its agent will have missed three heartbeats. Null if the agent sends none."""
    stream_id: Mapped[str | None]
    process_id: Mapped[str | None] = mapped_column(
        ForeignKey("api_processes.id", ondelete="SET NULL")
    )
    process: Mapped[ApiProcess | None] = relationship()

    @property
    def endpoint(self) -> str:
        return str(self.facts["endpoint"])

    @property
    def online(self) -> bool:
        now = clock.now()
        streaming = self.process is not None and self.process.seen_at > now - PROCESS_SILENCE
        return streaming and (self.silent_after is None or self.silent_after > now)

    @property
    def unreachable(self) -> bool:
        """Whether what it last reported is too old to be believed."""
        if self.silent_after is not None:
            return self.silent_after <= clock.now()
        return not self.online and self.seen_at <= clock.now() - OFFLINE_GRACE

    @property
    def generation_lag(self) -> int:
        return self.generation - self.generation_in_force


def is_online() -> ColumnElement[bool]:
    """`Host.online`, as a condition."""
    now = clock.now()
    beating = Host.silent_after.is_(None) | (Host.silent_after > now)
    return Host.process.has(ApiProcess.seen_at > now - PROCESS_SILENCE) & beating


def is_unreachable() -> ColumnElement[bool]:
    """`Host.unreachable`, as a condition."""
    now = clock.now()
    absent = ~is_online() & (Host.seen_at <= now - OFFLINE_GRACE)
    return case((Host.silent_after.is_(None), absent), else_=Host.silent_after <= now)


class Offer(Base):
    """An image or a capability that a host advertises.

    Each defence is a kind too, as is `emulated`. Their rows name the images that they cover.
    """

    __tablename__ = "offers"

    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True, index=True)
    disk_mb: Mapped[int | None]
    """For an image: the size of its disk, 0 if it has none, or null if that is not known."""


class MitigationDomain(Resource):
    __tablename__ = "mitigation_domains"
    noun = "mitigation domain"

    name: Mapped[str] = mapped_column(unique=True)
    interval_us: Mapped[int]
    instructions_per_second: Mapped[int]

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        """Every tenant chooses among the same domains."""
        return true()

    @property
    def enforced_instructions_per_second(self) -> int:
        return defences.enforced_speed(self.instructions_per_second)

    @property
    def leak_bound_bits_per_second(self) -> float:
        return defences.leak_bound(self.interval_us)


class Residence(Base):
    """A host that has ever run a service, and so may report its usage."""

    __tablename__ = "residences"

    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
