"""What the API says about hosts."""

from datetime import datetime

from evenwire_control.core.answers import Resource
from evenwire_control.core.fields import Open, Secret
from evenwire_control.fleet.protocol import HostFacts


class JoinToken(Open):
    id: str
    token: Secret
    """The secret with which an agent enrols. It is shown only here."""
    expires_at: datetime
    """When it stops working."""


class Host(Resource):
    name: str
    """The name that it enrolled with."""
    facts: HostFacts
    """What its agent last reported."""
    cordoned: bool
    """Whether it is closed to new instances."""
    online: bool
    """Its stream is open, and its agent has not missed three heartbeats."""
    seen_at: datetime
    """When it was last heard from."""
    lost_at: datetime | None = None
    """When it was counted as lost: it left the gateways' routes, and its guests with no disk were
    replaced where there was room. Null again once it is back and has caught up."""
    generation: int
    """The number of its newest desired state."""
    generation_in_force: int
    """The newest generation that its agent has worked through."""
    generation_lag: int
    """How many changes it has yet to put in force."""
    error: str | None
    """What its agent reports to be wrong."""
    strays: list[str]
    """Guests that the host runs and the database does not know, as after a restore."""
    usage_complete_before: datetime
    """It has reported every hour before this one in full."""


class HostLoad(Open):
    """What a host's replicas take of the capacity in its `facts`."""

    host_id: str
    cpus: int
    """Rounded up."""
    millicpus: int = 0
    """The same, in thousandths of a CPU."""
    memory_mb: int
    """Of the guests, and of HyPace's buffers for their services."""
    cells_per_second: int
    disk_mb: int
