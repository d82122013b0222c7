"""What operators see of the fleet."""

from datetime import datetime

from pydantic import Field

from evenwire_api.schemas.common import Resource
from evenwire_control.fields import Name, Open, Strict
from evenwire_control.protocol import HostFacts


class JoinTokenCreate(Strict):
    expires_in_s: int = Field(default=900, ge=1, le=86_400)
    uses: int = Field(default=1, ge=1, le=10_000)
    host_name: Name | None = None
    """Admits only this name, and lets a host that lost its credential take a new one."""


class JoinToken(Open):
    id: str
    token: str
    expires_at: datetime


class HostUpdate(Strict):
    cordoned: bool


class Host(Resource):
    name: str
    facts: HostFacts
    cordoned: bool
    online: bool
    generation: int
    generation_in_force: int
    generation_lag: int
    error: str | None
    strays: list[str]
    """Guests that the host runs and the database does not know, as after a restore."""
    usage_complete_before: datetime


class MitigationDomainCreate(Strict):
    name: Name
    interval_us: int = Field(ge=1, le=60_000_000)
    instructions_per_second: int = Field(ge=1, le=10**12)


class MitigationDomain(Resource):
    name: str
    interval_us: int
    instructions_per_second: int
