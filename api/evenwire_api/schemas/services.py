"""Services, their client keys and their instances."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from evenwire_api.schemas.common import Owned, Resource
from evenwire_control.fields import Label, Moment, Open, Strict
from evenwire_control.protocol import GuestState, Power
from evenwire_control.specs import (
    Cleansing,
    Mode,
    Overrun,
    Spread,
)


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


class Rollout(Open):
    state: Literal["unplaced", "rolling", "unscheduled", "complete", "failed"]
    """`complete` once the service's settings, schedules, keys and guest are all in force.
    `unscheduled` if all else is, but the service has no schedules and so answers nobody."""
    schedule_set_id: str | None
    error: str | None


class KeyCreate(Strict):
    name: Label = ""
    expires_at: Moment | None = None


class KeyBatchCreate(KeyCreate):
    count: int = Field(ge=1, le=10_000)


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


class InstanceUpdate(Strict):
    power: Power


class Instance(Owned):
    service_id: str
    image: str
    cpus: int
    memory_mb: int
    disk_mb: int | None = None
    """The size of its disk: 0 if it has none, and null if its host has not said."""
    emulated: bool = False
    """It runs under software emulation, which is no security boundary."""
    replicas: int
    spread: Spread | None
    requires: list[str]
    require_masked: bool
    network: bool
    protection: Literal["shaped", "best-effort", "partial", "inactive", "unprotected"]
    """`shaped` only while a masked host has the service in force, and nothing goes around it."""
    protection_limits: list[str] = Field(default=[])
    """Each reason why it is less than `shaped`, the gravest first."""
    timing_defences: list[str] = Field(default=[])
    """Those in force: the guest is running, on a host that enforces them."""
    mitigation_domain: str | None
    leak_bound_bits_per_second: float | None = None
    """In a mitigation domain: the most that the timing of the guest's output can carry."""
    median_timing: bool = False
    """Whether every replica runs. Otherwise one serves, and the others only hold room."""
    live_replicas: int | None = None
    """With median timing: how many are in the set that serves."""
    time_blurring: bool = False
    blur_ms_per_day: int | None = None
    """With time blurring: its share of the tenant's budget for today."""
    min_run_us: int | None = None
    cleansing: Cleansing | None = None
    managed_by: Literal["evenwire", "openstack"]
    power: Power
    state: GuestState | Literal["pending", "unreachable", "deleting"]
    error: str | None
    endpoint: str | None
    """Where clients reach the instance now. Null once it is deleted."""


class Image(Open):
    name: str


class ImageGrant(Resource):
    image: str
    tenant_id: str | None
    public: bool
