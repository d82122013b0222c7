"""Who may do what, and what they did."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control import clock
from evenwire_control.models.base import Base, Resource, Retained, unique_until_deleted
from evenwire_control.specs import Quotas


class Tenant(Retained, Resource):
    __tablename__ = "tenants"
    __table_args__ = (
        unique_until_deleted("uq_tenants_name", "name"),
        unique_until_deleted("uq_tenants_keystone_project_id", "keystone_project_id"),
    )
    noun = "tenant"

    name: Mapped[str]
    keystone_project_id: Mapped[str | None]
    quota_overrides: Mapped[dict[str, Any]]
    domains: Mapped[list[str]] = mapped_column(default=list)

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        return cls.id == tenant_id

    @property
    def quotas(self) -> Quotas:
        return Quotas.model_validate(self.quota_overrides)


class ImageGrant(Resource):
    """Lets one tenant run an image or, with no tenant, lets all."""

    __tablename__ = "image_grants"
    __table_args__ = (
        UniqueConstraint("image", "tenant_id"),
        Index(
            "uq_image_grants_public",
            "image",
            unique=True,
            sqlite_where=text("tenant_id IS NULL"),
            postgresql_where=text("tenant_id IS NULL"),
        ),
    )
    noun = "image grant"

    image: Mapped[str]
    tenant_id: Mapped[str | None] = mapped_column(ForeignKey("tenants.id"), index=True)

    @property
    def public(self) -> bool:
        return self.tenant_id is None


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


class Sealed:
    """A secret, encrypted under one key of the keyring."""

    sealed: Mapped[bytes | None]
    sealed_with: Mapped[str | None] = mapped_column(index=True)


class RememberedAnswer(Sealed, Base):
    """The answer to a request that had an `Idempotency-Key`. It may hold a token or a key."""

    __tablename__ = "remembered_answers"

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now, index=True)
    fingerprint: Mapped[str]


class Setting(Base):
    """One value for the whole installation. Its row doubles as a lock."""

    __tablename__ = "settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
