"""What callers can ask about tokens and the audit log."""

from typing import Literal

from evenwire_control.core.fields import Id, Label, Moment, Strict


class TokenCreate(Strict):
    role: Literal["operator", "tenant", "deploy", "billing", "scheduler", "gateway"] = "tenant"
    """What the token may do."""
    tenant_id: Id | None = None
    """The tenant that it acts for, which is the caller's unless given. An operator must give it for
    the roles `tenant` and `deploy`. A `billing` token with none reads all tenants' usage."""
    name: Label = ""
    """A label, such as what the token is for."""
    expires_at: Moment | None = None
    """When it stops working. Without it, it lasts as long as the caller's own token."""
