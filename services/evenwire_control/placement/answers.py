"""What the API says about instances and their replicas."""

from typing import Literal

from pydantic import Field

from evenwire_control.core.answers import Owned, Resource
from evenwire_control.defences.specs import Cleansing
from evenwire_control.fleet.protocol import GuestState, LossCause, Power
from evenwire_control.placement.specs import Spread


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
