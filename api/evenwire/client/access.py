"""Tenants and tokens."""

from collections.abc import Iterator
from typing import Unpack

from evenwire.client.collection import Named, Routes
from evenwire.client.models import IssuedToken, Tenant, Token
from evenwire.client.transport import Fields, path_of
from evenwire.fields import QuotaFields, TokenFields


class Tenants(Named[Tenant]):
    _path = "tenants"
    _model = Tenant

    def create(
        self, name: str, *, keystone_project_id: str | None = None, **quotas: Unpack[QuotaFields]
    ) -> Tenant:
        body = {"name": name, **_tenant_fields(keystone_project_id, quotas)}
        return self._api.post(Tenant, self._path, body)

    def update(
        self,
        tenant_id: str,
        *,
        keystone_project_id: str | None = None,
        **quotas: Unpack[QuotaFields],
    ) -> Tenant:
        body = _tenant_fields(keystone_project_id, quotas)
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


def _tenant_fields(keystone_project_id: str | None, quotas: QuotaFields) -> Fields:
    project = {"keystone_project_id": keystone_project_id} if keystone_project_id else {}
    return {"quotas": quotas, **project}
