"""The tables of usage and closed months."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.columns import CountersColumns
from evenwire_control.core.models import Base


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
