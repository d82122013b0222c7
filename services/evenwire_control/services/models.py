"""The tables of services, their own keys and their client keys."""

from datetime import datetime

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, select
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core import clock
from evenwire_control.core.columns import ServiceSettingsColumns
from evenwire_control.core.models import (
    Base,
    Owned,
    Resource,
    Retained,
    Sealed,
    unique_until_deleted,
)

KEY_ID_BYTES = 16
KEY_BYTES = 32


class Service(ServiceSettingsColumns, Retained, Owned):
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
    public_key_id: Mapped[str | None]
    """The client key that gateways give to every reader, while the service is public."""
    daily_budget_mb: Mapped[int]
    domains: Mapped[list[str]] = mapped_column(default=list)
    instances: Mapped[int]
    shortfall: Mapped[str | None]
    """Why its published site has fewer instances than it asks for."""
    place_after: Mapped[datetime] = mapped_column(default=clock.now)
    """When the sweep may next look for hosts for it."""
    keys_revision: Mapped[int] = mapped_column(default=0)
    keys_floor: Mapped[int] = mapped_column(default=0)
    """Revisions up to this one belong to the history that a restore discarded."""
    blur_unreviewed: Mapped[bool] = mapped_column(default=False, index=True)
    """It has spent blurred time, or given up its share, since the tenant's were last checked."""
    retime_at: Mapped[datetime | None] = mapped_column(index=True)
    """When to time its guest next. Null if its schedule set was put in force by hand."""
    timing_job_id: Mapped[str | None]
    """The latest job that timed its guest, since the last deploy or boot."""

    def retime_soon(self) -> None:
        if self.retime_at is not None:
            self.retime_at, self.timing_job_id = clock.now(), None

    @property
    def public(self) -> bool:
        return self.public_key_id is not None

    @property
    def unscheduled(self) -> bool:
        return self.mode == "exchange" and self.schedule_set_id is None


class ServiceKey(Sealed, Base):
    """A service's X25519 key pair, whose private half is sealed."""

    __tablename__ = "service_keys"

    id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
    public: Mapped[str]
    """In hex, as client configs state it."""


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
    names_gateway: Mapped[bool] = mapped_column(default=False)
    """Its config also has the line `gateway`, by which it finds the service after any move."""
    public: Mapped[bool] = mapped_column(default=False)
    """It is, or was, the key of public readers. It has no config, and is not listed."""
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    held: Mapped[bool] = mapped_column(default=False)
    """A restore could not show that it was never revoked, so no host gets it."""
    restored_revision: Mapped[int | None]
    """Its revision in the backup, for as long as a host's word may decide whether it is held."""
    vouched_at: Mapped[datetime | None]
    """When the host that still had it last heard from the control plane that was lost."""

    @classmethod
    def in_configs_of(cls, service_id: str) -> ColumnElement[bool]:
        """Pick a service's keys that were issued as client configs, and are not revoked."""
        return (cls.service_id == service_id) & cls.revoked_at.is_(None) & ~cls.public

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        return cls.service_id.in_(select(Service.id).where(Service.visible_to(tenant_id)))
