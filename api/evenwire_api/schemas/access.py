"""Tenants, tokens and the audit log."""

from datetime import datetime
from typing import Literal

from evenwire_api.schemas.common import Resource
from evenwire_control.fields import Id, Label, Moment, Open, Strict
from evenwire_control.specs import Quotas


class Tenant(Resource):
    name: str
    keystone_project_id: str | None
    domains: list[str]
    quotas: Quotas


class Project(Open):
    project_id: str
    tenant_id: str


class TokenCreate(Strict):
    role: Literal["operator", "tenant", "deploy", "billing", "scheduler"] = "tenant"
    tenant_id: Id | None = None
    """Defaults to the caller's tenant. A `billing` token with none reads all tenants' usage."""
    name: Label = ""
    expires_at: Moment | None = None


class Token(Resource):
    role: str
    tenant_id: str | None
    name: str
    expires_at: datetime | None
    held: bool = False
    """A restore could not show that it was never revoked, so it does not work."""


class IssuedToken(Token):
    token: str
    """Shown only here."""


class Identity(Open):
    role: str
    tenant_id: str | None


class AuditEntry(Resource):
    actor: str
    """The ID of the token, or `keystone:` and a user's ID."""
    role: str
    tenant_id: str | None
    action: str
    target: str
