"""The messages between a gateway and the control plane; see docs/reference/host-protocol.md."""

from datetime import date, datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from evenwire_control.core.fields import Count, Id, Open, Secret
from evenwire_control.fleet.protocol import PublicKey

_VALUE_BYTES = 65_536
_KEY_CHARACTER = "[A-Za-z0-9._@+/-]"
_BASE64 = r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"

StoreKey = Annotated[str, StringConstraints(max_length=512, pattern=f"^{_KEY_CHARACTER}+$")]
StorePrefix = Annotated[str, StringConstraints(max_length=512, pattern=f"^{_KEY_CHARACTER}*$")]


class SyncRequest(Open):
    gateway: Id
    """A random ID that the gateway keeps in its state."""
    version: str = Field(default="", max_length=300)
    """That of the services that it has, or empty."""
    day: date
    """The gateway's date, in UTC."""
    spent: dict[Id, Count] = Field(default={}, max_length=100_000)
    """For each service's ID, the wire bytes that this gateway has relayed for public readers on
    that day. The highest count stands, so one that has not changed may be left out."""


class PublicAccess(PublicKey):
    daily_bytes: int
    """What public readers may spend in a UTC day, through all gateways together."""


class Route(Open):
    id: str
    """The service's ID."""
    names: list[str]
    """The host names at which it is served."""
    cell_size: int
    service_key: str
    """64 hex digits."""
    hosts: list[str]
    """Where the HyPace of each instance that is ready listens, as `HOST:PORT`. If none is ready, it
    has those that are nearest to it, so it is empty only if the service has no instance."""
    stateless: bool = False
    """Any instance gives a reader the same answers, as those of a published site do."""
    public: PublicAccess | None


class SyncAnswer(Open):
    version: str
    services: list[Route] | None
    """Every service that has a service key, or null if the gateway has this version."""
    day: date
    """The gateway's, unless that is more than a day from the control plane's. Then it is the
    control plane's, and `spent` was ignored."""
    spent_elsewhere: dict[str, int]
    """For each service's ID, what other gateways have reported for that day."""


class StoredValue(Open):
    value: Secret = Field(max_length=(_VALUE_BYTES + 2) // 3 * 4, pattern=_BASE64)
    """Up to 64 KiB, in base64."""


class StoredFile(Open):
    key: str
    value: Secret
    """In base64."""
    modified: datetime


class StoredKeys(Open):
    keys: list[str]


class LockRequest(Open):
    name: str = Field(max_length=512, pattern=r"^[!-~]+$")
    holder: Id
    """A random ID. Asking again with the same one renews the lock."""
    seconds: int = Field(ge=0, le=3600)
    """For how long to hold it. 0 releases it."""


class LockAnswer(Open):
    held: bool
