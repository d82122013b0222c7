"""The tables of tokens and the audit log."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core import clock
from evenwire_control.core.models import (
    Base,
    Resource,
    Sealed,
)


class Token(Resource):
    __tablename__ = "tokens"
    noun = "token"

    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    name: Mapped[str] = mapped_column(default="")
    expires_at: Mapped[datetime | None]
    tenant_id: Mapped[str | None] = mapped_column(ForeignKey("tenants.id"), index=True)
    host_id: Mapped[str | None] = mapped_column(ForeignKey("hosts.id"), index=True)
    awaits_first_use: Mapped[bool] = mapped_column(default=False)
    """A host's next credential, whose first use ends the others."""
    joins_left: Mapped[int] = mapped_column(default=0)
    joins_as: Mapped[str | None]
    held: Mapped[bool] = mapped_column(default=False)
    """A restore could not show that it was never revoked, so it does not work."""


class AuditEntry(Resource):
    __tablename__ = "audit_log"
    noun = "audit entry"

    actor: Mapped[str]
    role: Mapped[str]
    tenant_id: Mapped[str | None] = mapped_column(index=True)
    action: Mapped[str]
    target: Mapped[str]


class RememberedAnswer(Sealed, Base):
    """The answer to a request that had an `Idempotency-Key`. It may hold a token or a key."""

    __tablename__ = "remembered_answers"

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now, index=True)
    fingerprint: Mapped[str]
