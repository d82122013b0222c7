"""Tenants and tokens."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Unpack

from pydantic import Field

from evenwire.client.base import Model, Resource
from evenwire.client.collection import Named, Routes
from evenwire.client.transport import Fields, path_of
from evenwire.fields import QuotaFields, TokenFields


class Identity(Model):
    role: str
    tenant_id: str | None


class Quotas(Model):
    requests_per_minute: int
    storage_mb: int
    unfinished_jobs: int
    running_jobs: int
    services: int
    instances: int
    cpus: int
    memory_mb: int
    disk_mb: int
    networked_instances: int
    reserved_cells_per_second: int
    keys_per_service: int
    blur_seconds_per_day: int = 0


class Tenant(Resource):
    name: str
    keystone_project_id: str | None
    domains: list[str]
    quotas: Quotas


class Token(Resource):
    role: str
    tenant_id: str | None
    name: str
    expires_at: datetime | None
    held: bool = False


class IssuedToken(Token):
    token: str = Field(repr=False)


class AuditEntry(Resource):
    actor: str
    role: str
    tenant_id: str | None
    action: str
    target: str


class Tenants(Named[Tenant]):
    _path = "tenants"
    _model = Tenant

    def create(
        self,
        name: str,
        *,
        keystone_project_id: str | None = None,
        domains: Sequence[str] | None = None,
        **quotas: Unpack[QuotaFields],
    ) -> Tenant:
        body = {"name": name, **_tenant_fields(keystone_project_id, domains, quotas)}
        return self._api.post(Tenant, self._path, body)

    def update(
        self,
        tenant_id: str,
        *,
        keystone_project_id: str | None = None,
        domains: Sequence[str] | None = None,
        **quotas: Unpack[QuotaFields],
    ) -> Tenant:
        body = _tenant_fields(keystone_project_id, domains, quotas)
        return self._api.patch(Tenant, self._at(tenant_id), body)

    def list(self) -> Iterator[Tenant]:
        return self._list()


class Tokens(Routes):
    def create(self, *, tenant_id: str | None = None, **fields: Unpack[TokenFields]) -> IssuedToken:
        """Issue a token. Its secret is in this answer and nowhere else."""
        return self._api.post(IssuedToken, "tokens", {"tenant_id": tenant_id, **fields})

    def list(self) -> Iterator[Token]:
        return self._api.pages(Token, "tokens")

    def revoke(self, token_id: str) -> None:
        self._api.delete(path_of("tokens", token_id))


def _tenant_fields(
    keystone_project_id: str | None, domains: Sequence[str] | None, quotas: QuotaFields
) -> Fields:
    project = {"keystone_project_id": keystone_project_id} if keystone_project_id else {}
    named = {} if domains is None else {"domains": [*domains]}
    return {"quotas": quotas, **project, **named}
