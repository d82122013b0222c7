"""What operators see of the fleet."""

from datetime import datetime
from typing import Literal

from evenwire_api.schemas.common import Resource
from evenwire_control.fields import Open, Strict
from evenwire_control.protocol import HostFacts, LossCause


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
    """Its stream is open, and its agent has not missed three heartbeats."""
    seen_at: datetime
    """When it was last heard from."""
    generation: int
    generation_in_force: int
    generation_lag: int
    error: str | None
    strays: list[str]
    """Guests that the host runs and the database does not know, as after a restore."""
    usage_complete_before: datetime


class HostLoad(Open):
    """What a host's replicas take of the capacity in its `facts`."""

    host_id: str
    cpus: int
    memory_mb: int
    """Of the guests, and of HyPace's buffers for their services."""
    cells_per_second: int
    disk_mb: int


class Replica(Resource):
    """An instance's room on one host."""

    instance_id: str
    host_id: str
    number: int
    duty: Literal["serving", "next", "following", "standby", "leaving"]
    """`next` is about to serve, after a move. A `standby` only holds room."""
    server_id: str | None
    state: Literal["starting", "live", "lost", "stopped"] | None = None
    """With median timing: how it stands in the set that serves."""
    cause: LossCause | None = None
    """Why it is `lost`."""
    losses: int = 0
    """How often a set was rebuilt for having lost it."""
    error: str | None = None
    """What its own host says is wrong with the guest."""


class MitigationDomain(Resource):
    """Operators define these, and tenants choose among them."""

    name: str
    interval_us: int
    instructions_per_second: int
    enforced_instructions_per_second: int | None = None
    """What hosts round the speed down to: 10^9 / 2^k."""
    leak_bound_bits_per_second: float | None = None
    """One bit an interval."""
