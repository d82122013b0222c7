"""Tenants, tokens and the audit log."""

from fastapi import APIRouter

from evenwire_api.call import AnyCall, CloudCall, OperatorCall, TenantCall
from evenwire_api.paging import Paging, list_all, list_rows
from evenwire_api.schemas.access import (
    AuditEntry,
    Identity,
    IssuedToken,
    Tenant,
    Token,
    TokenCreate,
)
from evenwire_api.schemas.common import Page
from evenwire_control import models, tenants, tokens
from evenwire_control.fields import Id, Name
from evenwire_control.scope import Scope
from evenwire_control.specs import Quotas, TenantSpec, TenantUpdate

router = APIRouter(tags=["access"])


@router.get("/identity")
async def get_identity(call: AnyCall) -> Identity:
    return Identity(role=call.caller.role, tenant_id=call.tenant_id)


@router.get("/quotas")
def get_quotas(call: TenantCall) -> Quotas:
    return call.read(Quotas, lambda scope: scope.tenant().quotas)


@router.post("/tenants", status_code=201)
def create_tenant(call: CloudCall, spec: TenantSpec) -> Tenant:
    return call.change(Tenant, tenants.create, spec)


@router.get("/tenants")
def list_tenants(call: CloudCall, window: Paging, name: Name | None = None) -> Page[Tenant]:
    return list_all(call, window, Tenant, models.Tenant, name=name)


@router.get("/tenants/{tenant_id}")
def get_tenant(call: CloudCall, tenant_id: Id) -> Tenant:
    return call.get(Tenant, models.Tenant, tenant_id)


@router.patch("/tenants/{tenant_id}")
def update_tenant(call: CloudCall, tenant_id: Id, change: TenantUpdate) -> Tenant:
    return call.change(Tenant, tenants.update, tenant_id, change)


@router.delete("/tenants/{tenant_id}", status_code=204)
def delete_tenant(call: CloudCall, tenant_id: Id) -> None:
    call.remove(tenants.delete, tenant_id)


@router.post("/tokens", status_code=201)
def create_token(call: TenantCall, body: TokenCreate) -> IssuedToken:
    def issue(scope: Scope) -> IssuedToken:
        role = tokens.Role(body.role)
        token, secret = tokens.issue(
            scope, call.caller, role, body.tenant_id, body.name, body.expires_at
        )
        return IssuedToken(**dict(Token.model_validate(token)), token=secret)

    return call.change(IssuedToken, issue)


@router.get("/tokens")
def list_tokens(call: TenantCall, window: Paging) -> Page[Token]:
    return list_rows(call, window, Token, tokens.listed)


@router.delete("/tokens/{token_id}", status_code=204)
def delete_token(call: TenantCall, token_id: Id) -> None:
    call.remove(tokens.revoke, token_id)


@router.get("/audit-log")
def list_audit_log(call: OperatorCall, window: Paging) -> Page[AuditEntry]:
    return list_all(call, window, AuditEntry, models.AuditEntry)
