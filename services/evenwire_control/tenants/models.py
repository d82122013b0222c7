"""The tables of tenants and their quotas."""

from typing import Any

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import (
    Resource,
    Retained,
    unique_until_deleted,
)
from evenwire_control.tenants.specs import Quotas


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
