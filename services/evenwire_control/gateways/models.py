"""The tables of tenants' own names, the day's spending, and what gateways share."""

from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core import clock
from evenwire_control.core.models import Base, Sealed

_PROVED = text("proof IS NOT NULL")


class Proof(StrEnum):
    GRANT = "grant"
    DNS = "dns"


class DomainClaim(Base):
    """One of a service's `domains`. Many services may ask for a name, but only one can prove it."""

    __tablename__ = "domain_claims"
    __table_args__ = (
        Index(
            "uq_domain_claims_name",
            "name",
            unique=True,
            sqlite_where=_PROVED,
            postgresql_where=_PROVED,
        ),
    )

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    proof: Mapped[str | None]
    unproved_since: Mapped[datetime] = mapped_column(default=clock.now)
    check_after: Mapped[datetime | None] = mapped_column(index=True)
    """When to look for its DNS record next. Null once it is proved."""
    error: Mapped[str | None]


class Spending(Base):
    """The wire bytes that one gateway has relayed for a service's public readers on one day."""

    __tablename__ = "gateway_spending"
    __table_args__ = (Index("ix_gateway_spending_service_id", "service_id", "day"),)

    day: Mapped[date] = mapped_column(primary_key=True)
    gateway_id: Mapped[str] = mapped_column(primary_key=True)
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
    wire_bytes: Mapped[int]


class GatewayFile(Sealed, Base):
    """A certificate, a private key or a challenge, which any gateway may need."""

    __tablename__ = "gateway_files"

    id: Mapped[str] = mapped_column(primary_key=True)
    modified_at: Mapped[datetime]


class GatewayLock(Base):
    __tablename__ = "gateway_locks"

    name: Mapped[str] = mapped_column(primary_key=True)
    holder: Mapped[str]
    expires_at: Mapped[datetime]
