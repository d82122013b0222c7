"""What the API says about hosts."""

from datetime import datetime

from evenwire_control.core.answers import Resource
from evenwire_control.core.fields import Open
from evenwire_control.fleet.protocol import HostFacts


class JoinToken(Open):
    id: str
    token: str
    expires_at: datetime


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
