"""What operators see of the fleet."""

from datetime import datetime
from typing import Literal

from evenwire_api.schemas.common import Resource
from evenwire_control.fields import Open, Strict
from evenwire_control.protocol import HostFacts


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


class Replica(Resource):
    """An instance's room on one host."""

    instance_id: str
    host_id: str
    number: int
    duty: Literal["serving", "next", "standby", "leaving"]
    """`next` is about to serve, after a move. A `standby` only holds room."""
    server_id: str | None


class MitigationDomain(Resource):
    name: str
    interval_us: int
    instructions_per_second: int
