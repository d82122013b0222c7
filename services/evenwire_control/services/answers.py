"""What the API says about services and their client keys."""

from datetime import datetime
from typing import Literal

from evenwire_control.core.answers import Owned
from evenwire_control.core.fields import Open
from evenwire_control.services.specs import Mode, Overrun


class Service(Owned):
    name: str
    version: int
    schedule_set_id: str | None
    previous_schedule_set_id: str | None
    endpoint: str | None
    origins: list[str]
    mode: Mode
    cell_size: int
    request_bytes: int
    share: int
    memory_mb: int
    overrun: Overrun
    sid_deadline_us: int
    rate: int
    duration_s: int


RolloutState = Literal["unplaced", "rolling", "unscheduled", "complete", "failed"]


class Rollout(Open):
    state: RolloutState
    """`complete` once the service's settings, schedules, keys and guest are all in force.
    `unscheduled` if all else is, but the service has no schedules and so answers nobody."""
    schedule_set_id: str | None
    error: str | None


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
    config: str
    """The client config, which holds the key. Shown only here."""


class IssuedKeys(Open):
    items: list[IssuedKey]
