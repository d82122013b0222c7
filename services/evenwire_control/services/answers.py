"""What the API says about services and their client keys."""

from datetime import datetime
from typing import Literal

from evenwire_control.core.answers import Owned
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open, Secret
from evenwire_control.gateways.answers import ReadersState
from evenwire_control.services.specs import ServiceSpec


@repeats(ServiceSpec)
class Service(Owned):
    version: int
    """It rises with each change, but not when the guest is timed again."""
    previous_schedule_set_id: str | None
    """The set that a rollback would put in force."""
    url: str | None = None
    """Its address at the gateways, which never changes. Null if the cloud has no gateway."""
    readers: ReadersState = "closed"
    """Whether public readers are admitted just now. It is `near_budget` from 80% of the day's
    budget."""


RolloutState = Literal["unplaced", "rolling", "unscheduled", "complete", "failed"]


class Rollout(Open):
    state: RolloutState
    """`complete` once the service's settings, schedules, keys and guest are in force on every host
    that is not lost, and a deployed guest has had its first timing.
    `unscheduled` if all else is, but the service has no schedules and so answers nobody."""
    schedule_set_id: str | None
    error: str | None
    ready: int = 0
    """How many of its instances can answer readers now."""
    wanted: int = 0
    """How many instances it should have."""
    note: str | None = None
    """Why it runs fewer than that, although the rollout need not wait for them."""


class Key(Open):
    id: str
    """The key ID of the client config: 32 hex digits."""
    name: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    held: bool = False
    """A restore could not show that it was never revoked, so it does not work."""


class IssuedKey(Key):
    config: Secret
    """The client config, which holds the key. Shown only here."""


class IssuedKeys(Open):
    items: list[IssuedKey]
