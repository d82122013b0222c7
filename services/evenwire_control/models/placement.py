"""Instances, and the hosts that they hold."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evenwire_control import clock
from evenwire_control.models.base import Base, Owned, Resource, unique_until_deleted
from evenwire_control.models.fleet import Host


class Duty(StrEnum):
    SERVING = "serving"
    NEXT = "next"
    """Runs the guest too, and is about to serve in place of the one that does."""
    STANDBY = "standby"
    """Only holds room."""
    LEAVING = "leaving"
    """No longer the instance's. The row stays until its host reports the guest gone."""


RUNNING = (Duty.SERVING, Duty.NEXT)


class Instance(Owned):
    """A guest. A deleted one keeps its row until its last replica has left."""

    __tablename__ = "instances"
    __table_args__ = (unique_until_deleted("uq_instances_service_id", "service_id"),)
    noun = "instance"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), index=True)
    image: Mapped[str]
    cpus: Mapped[int]
    memory_mb: Mapped[int]
    replicas: Mapped[int]
    spread: Mapped[str | None]
    requires: Mapped[list[str]]
    require_masked: Mapped[bool]
    network: Mapped[bool]
    mitigation_domain: Mapped[str | None] = mapped_column(ForeignKey("mitigation_domains.name"))
    managed_by: Mapped[str]
    power: Mapped[str] = mapped_column(default="running")
    reboots: Mapped[int] = mapped_column(default=0)
    deleted_at: Mapped[datetime | None]
    hook_after: Mapped[datetime] = mapped_column(default=clock.now)
    """Until then, the operator's hook is running for this instance, or has just failed."""
    hook_error: Mapped[str | None]
    placed: Mapped[list["Replica"]] = relationship(
        back_populates="instance", cascade="all, delete-orphan", order_by="Replica.id"
    )

    @property
    def held(self) -> list["Replica"]:
        return [replica for replica in self.placed if replica.duty != Duty.LEAVING]

    def on_duty(self, duty: Duty) -> "Replica | None":
        return next((replica for replica in self.placed if replica.duty == duty), None)

    @property
    def state(self) -> str:
        serving = self.on_duty(Duty.SERVING)
        return "deleting" if self.deleted_at or serving is None else serving.guest_state

    @property
    def error(self) -> str | None:
        serving = self.on_duty(Duty.SERVING)
        return serving.error if serving else None

    @property
    def endpoint(self) -> str | None:
        serving = self.on_duty(Duty.SERVING)
        return serving.host.endpoint if serving else None

    @property
    def protection(self) -> str:
        return "unprotected" if self.network else "shaped"


class Replica(Resource):
    """An instance's room on one host. While it moves, one `number` has a row on two hosts."""

    __tablename__ = "replicas"
    __table_args__ = (UniqueConstraint("instance_id", "host_id"),)
    noun = "replica"

    instance_id: Mapped[str] = mapped_column(ForeignKey("instances.id"))
    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), index=True)
    number: Mapped[int]
    duty: Mapped[str]
    cpus: Mapped[int]
    memory_mb: Mapped[int]
    server_id: Mapped[str | None] = mapped_column(index=True)
    """The OpenStack server that has taken this replica."""
    updated_at: Mapped[datetime] = mapped_column(default=clock.now)
    """When its server last reserved or settled."""
    awaits_name: Mapped[bool] = mapped_column(default=False, index=True)
    """The service's name has yet to be pointed at this host."""
    stuck: Mapped[str | None]
    """Why the last drain could not move it."""
    generation: Mapped[int] = mapped_column(default=0)
    """The host's generation at the last change to this guest or its service. 0 if it never ran."""
    guest_state: Mapped[str] = mapped_column(default="pending")
    error: Mapped[str | None]
    service_in_force: Mapped[bool] = mapped_column(default=False)
    service_error: Mapped[str | None]
    instance: Mapped[Instance] = relationship(back_populates="placed")
    host: Mapped[Host] = relationship()


class HostPair(Base):
    """Two hosts that one instance holds. The key lets no two instances share more than one host."""

    __tablename__ = "host_pairs"

    first_host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    """The lesser of the two IDs."""
    second_host_id: Mapped[str] = mapped_column(
        ForeignKey("hosts.id"), primary_key=True, index=True
    )
    instance_id: Mapped[str] = mapped_column(ForeignKey("instances.id"), index=True)


class PlannedSet(Base):
    """Hosts that a blueprint keeps together for a future instance. Only ever a hint."""

    __tablename__ = "planned_sets"
    __table_args__ = (Index("ix_planned_sets_blueprint", "blueprint", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    blueprint: Mapped[str]
    host_ids: Mapped[list[str]]
