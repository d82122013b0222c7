"""One transaction, and the tenant that it is confined to."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, func, select

from evenwire_control.core.broker import Broker
from evenwire_control.core.config import Config
from evenwire_control.core.database import Transaction
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.models import Base, Resource, Retained
from evenwire_control.core.vault import Vault
from evenwire_control.tenants.models import Tenant

Row = TypeVar("Row", bound=Base)
Found = TypeVar("Found", bound=Resource)


@dataclass(frozen=True, slots=True)
class Scope:
    db: Transaction
    tenant_id: str | None
    """None sees every tenant: an operator, a host or the control plane itself."""
    vault: Vault
    broker: Broker
    config: Config

    def select(self, model: type[Row], **equal: object) -> Select[Row]:
        """Select what this scope may see. A filter whose value is None is left out."""
        query = select(model)
        if self.tenant_id is not None:
            query = query.where(model.visible_to(self.tenant_id))
        for column, value in equal.items():
            if value is not None:
                query = query.where(getattr(model, column) == value)
        return query.where(model.deleted_at.is_(None)) if issubclass(model, Retained) else query

    def get(self, model: type[Found], identifier: str, *, lock: bool = False) -> Found:
        """Fetch by ID. Another tenant's resource is as absent as one that never existed."""
        query = self.select(model, id=identifier)
        row = self.db.scalar(locked(query) if lock else query)
        if row is None:
            raise not_found(model.noun, identifier)
        return row

    def tenant(self, *, lock: bool = False) -> Tenant:
        """Return the tenant to create for. Lock it to check a quota."""
        if self.tenant_id is None:
            raise ControlError(
                Code.TENANT_REQUIRED, "Name the tenant to act for in the Evenwire-Tenant header."
            )
        return self.get(Tenant, self.tenant_id, lock=lock)

    def add(self, row: Row) -> Row:
        self.db.add(row)
        self.db.flush()
        return row

    def count(self, query: Select[Any]) -> int:
        return self.db.scalars(select(func.count()).select_from(query.subquery())).one()

    def total(self, column: Any, *conditions: ColumnElement[bool]) -> int:
        return int(self.db.scalar(select(func.sum(column)).where(*conditions)) or 0)

    def exists(self, query: Select[Any]) -> bool:
        return bool(self.db.scalar(select(query.exists())))


def locked(query: Select[Row]) -> Select[Row]:
    """Lock the rows and read them afresh, without holding up inserts that refer to them."""
    return query.with_for_update(key_share=True).execution_options(populate_existing=True)


def check_quota(tenant: Tenant, quota: str, wanted: int) -> None:
    limit = getattr(tenant.quotas, quota)
    if wanted > limit:
        raise ControlError(
            Code.QUOTA_EXCEEDED,
            f"This would bring {quota} to {wanted:,}, over the quota of {limit:,}. "
            "Free some, or ask the operator for more.",
        )
