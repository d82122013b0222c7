"""What callers can ask about tokens and the audit log."""

from typing import Literal

from evenwire_control.core.fields import Id, Label, Moment, Strict


class TokenCreate(Strict):
    role: Literal["operator", "tenant", "deploy", "billing", "scheduler"] = "tenant"
    tenant_id: Id | None = None
    """Defaults to the caller's tenant. A `billing` token with none reads all tenants' usage."""
    name: Label = ""
    expires_at: Moment | None = None
