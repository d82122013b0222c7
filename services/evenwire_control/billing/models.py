"""The tables of usage, prices, charges and closed months."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.columns import CountersColumns
from evenwire_control.core.models import Base, Resource


class Residence(Base):
    """A host that has ever run a service, and so may report its usage."""

    __tablename__ = "residences"

    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)


class Reading(Base):
    """The most that a meter has reported for an hour. Only a rise is booked."""

    __tablename__ = "readings"

    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
    meter: Mapped[str] = mapped_column(primary_key=True)
    counters: Mapped[dict[str, Any]]


class UsageEntry(CountersColumns, Base):
    """A service's booked usage for an hour. Traffic never changes once it is shown."""

    __tablename__ = "usage_entries"
    __table_args__ = (
        Index("ix_usage_entries_held", "service_id", "shown", "hour"),
        Index("ix_usage_entries_tenant", "tenant_id", "booked_hour"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"))
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"))
    hour: Mapped[datetime]
    booked_hour: Mapped[datetime] = mapped_column(index=True)
    """The same as `hour`, unless that month had closed."""
    booked_day: Mapped[datetime]
    booked_month: Mapped[datetime]
    corrects: Mapped[str]
    of_traffic: Mapped[bool]
    """Otherwise it has only the defences' counters, and no payload to hold back."""
    shown: Mapped[bool]
    predicted_exchanges: Mapped[int]
    predicted_overhead_sum: Mapped[float]


class PriceList(Resource):
    __tablename__ = "price_lists"
    noun = "price list"

    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime | None]
    metered_until: Mapped[datetime]
    """Instances and storage have been charged under it up to here."""
    currency: Mapped[str]
    issuer: Mapped[str]
    wire_gb_out: Mapped[str]
    wire_gb_in: Mapped[str]
    instance_hour: Mapped[str]
    cpu_hour: Mapped[str]
    memory_gb_hour: Mapped[str]
    disk_gb_month: Mapped[str]
    storage_gb_month: Mapped[str]
    gated_hour: Mapped[str]
    replica_hour: Mapped[str]
    blurred_hour: Mapped[str]
    min_run_hour: Mapped[str]


class Charge(Base):
    """An hour's quantities under one price list, in billionths of each item's unit.

    It holds no payload, so money never tells more than the wire does.
    """

    __tablename__ = "charges"
    __table_args__ = (Index("ix_charges_tenant", "tenant_id", "booked_hour"),)

    booked_hour: Mapped[datetime] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), primary_key=True)
    service_id: Mapped[str] = mapped_column(primary_key=True)
    """Empty for the tenant's storage."""
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    price_list_id: Mapped[str] = mapped_column(ForeignKey("price_lists.id"), primary_key=True)
    from_hosts: Mapped[bool] = mapped_column(primary_key=True)
    """Hosts' reports and the control plane's own meter have separate rows, so they cannot
    deadlock."""
    booked_day: Mapped[datetime]
    booked_month: Mapped[datetime]
    corrects: Mapped[str]
    wire_gb_out: Mapped[int]
    wire_gb_in: Mapped[int]
    instance_hour: Mapped[int]
    cpu_hour: Mapped[int]
    memory_gb_hour: Mapped[int]
    disk_gb_month: Mapped[int]
    storage_gb_month: Mapped[int]
    gated_hour: Mapped[int]
    replica_hour: Mapped[int]
    blurred_hour: Mapped[int]
    min_run_hour: Mapped[int]


class ClosedMonth(Base):
    __tablename__ = "closed_months"

    month: Mapped[str] = mapped_column(primary_key=True)
    closed_at: Mapped[datetime]
    missing: Mapped[list[dict[str, Any]]]


class ClosedRow(Base):
    """A row of a closed month's report, exactly as it stood."""

    __tablename__ = "closed_rows"

    month: Mapped[str] = mapped_column(ForeignKey("closed_months.month"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(index=True)
    row: Mapped[dict[str, Any]]
