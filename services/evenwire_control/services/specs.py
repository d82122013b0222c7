"""What callers can ask about services and their client keys."""

from typing import Annotated, Literal

from pydantic import Field

from evenwire_control.core.derived import changes
from evenwire_control.core.fields import (
    CellSize,
    Count,
    Domain,
    Endpoint,
    Id,
    Label,
    Moment,
    Name,
    Origin,
    Strict,
)

MOST_ORIGINS = 16
USUAL_INSTANCES = 2
MOST_INSTANCES = 16

Mode = Literal["exchange", "constant"]
Overrun = Literal["fail", "extend"]
CellRate = Annotated[int, Field(ge=1, le=10_000_000)]
Megabytes = Annotated[int, Field(ge=1, le=16_777_216)]


class ServiceSettings(Strict):
    """HyPace's settings for one service."""

    mode: Mode = "exchange"
    """`exchange` starts a schedule for each HTTP request. `constant` sends at a fixed rate, whether
    or not there is anything to carry, and carries any TCP protocol. Changing it ends the service's
    tunnels."""
    cell_size: CellSize = 1232
    """The bytes of each datagram, which must be the same in the schedule set. Client configs state
    it, so it cannot change while the service has a key that is not revoked."""
    request_bytes: int = Field(default=8192, ge=256, le=1_048_576)
    """The room in each request. Changing it ends the service's tunnels."""
    share: CellRate = 1000
    """The cells a second that are reserved for it. Spare room in a batch is shared out too."""
    memory_mb: Megabytes = 512
    """The capacity that running schedules may reserve. Further exchanges wait."""
    overrun: Overrun = "fail"
    """What happens to a response that does not fit its schedule. `fail` gives the client a 502.
    `extend` repeats the schedule up to 64 times, and is outside the guarantee."""
    sid_deadline_us: int = Field(default=0, ge=0, le=10_000_000)
    """If it is not 0, the guest names the `sid`, within this time of the anchor."""
    rate: CellRate = 1000
    """In `constant` mode, the cells a second each way. Changing it ends the service's tunnels."""
    duration_s: int = Field(default=3600, ge=1, le=604_800)
    """In `constant` mode, the length of a session, unless the client asks for less. Changing it
    ends the service's tunnels."""


class ServiceOptions(ServiceSettings):
    """All that can change after a service is made."""

    schedule_set_id: Id | None = None
    """The schedule set in force."""
    endpoint: Endpoint | None = None
    """What client configs name: a DNS name or address that follows the service. Without it, they
    name the gateways, or the service in the operator's domain, or else its hosts' addresses."""
    origins: list[Origin] = Field(default=[], max_length=MOST_ORIGINS)
    """Where the site believes that it lives, such as `https://example.org`. Redirects to these stay
    in the tunnel, and the server sees the first as its `Host`."""
    public: bool = False
    """Let anyone read it in a browser, at its `url`, with no key. It needs `exchange` mode."""
    daily_budget_mb: int = Field(default=10_240, ge=1, le=2**30)
    """The wire bytes that public readers may spend in a UTC day, both ways. Past it, they are
    turned away until the next day. Readers with keys do not count."""
    domains: list[Domain] = Field(default=[], max_length=16)
    """The tenant's own names for it, such as `www.example.org`. Gateways serve each once it is
    proved."""
    instances: int = Field(default=USUAL_INSTANCES, ge=1, le=MOST_INSTANCES)
    """How many instances serve its published site, each on a host of its own. It runs fewer while
    the fleet has no room. A service that is not published has those that the tenant creates."""


class ServiceSpec(ServiceOptions):
    name: Name
    """Its name, which is unique among the tenant's services."""


@changes(ServiceOptions)
class ServiceUpdate(Strict):
    """Only the fields that are given change."""

    version: Count | None = None
    """Refuse, with `stale_version`, if the service has changed since this version."""


class KeyCreate(Strict):
    name: Label = ""
    """A label, such as who holds the key."""
    expires_at: Moment | None = None
    """When it stops working. Without it, it never does."""


class KeyBatchCreate(KeyCreate):
    count: int = Field(ge=1, le=10_000)
