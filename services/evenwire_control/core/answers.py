"""What the API says about every resource."""

from datetime import datetime

from evenwire_control.core.fields import Open


class Resource(Open):
    id: str
    """Its ID."""
    created_at: datetime


class Owned(Resource):
    tenant_id: str
    """The tenant that owns it."""
