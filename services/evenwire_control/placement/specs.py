"""What callers can ask about instances and their replicas."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenwire_control.core.fields import (
    Id,
    Name,
    Strict,
)
from evenwire_control.defences import kinds
from evenwire_control.defences.specs import RunTimePolicy
from evenwire_control.fleet.protocol import Power
from evenwire_control.fleet.specs import EMULATION, HYPERVISORS
from evenwire_control.images.specs import ImageName, is_own
from evenwire_control.services.specs import (
    Megabytes,
)

Cpus = Annotated[int, Field(ge=1, le=4096)]

SITE_IMAGE = "evenwire-site"
"""The built-in image, which serves a published site's release."""
SITE_MILLICPUS = 100
SITE_MEMORY_MB = 64


class Footprint(Strict):
    """What an instance takes of the fleet."""

    cpus: Cpus = 1
    """The guest's virtual CPUs."""
    memory_mb: Megabytes = 256
    """The memory of the guest itself."""
    replicas: Literal[1, 3, 5] = 1
    """How many hosts it holds, each with room for all of it. No other instance holds more than one
    of them. One of them serves, and under median timing all of them run."""
    spread: Literal["rack", "zone"] | None = None
    """Put each replica in a different rack or zone, as the hosts' agents name them."""
    require_masked: bool = False
    """Accept only a host whose grade is `masked`."""
    network: bool = False
    """Give the guest a network besides the tunnel, within the quota `networked_instances`. Nothing
    shapes what it sends there, so its `protection` is `unprotected`."""


class InstanceSpec(RunTimePolicy, Footprint):
    service_id: Id
    """The service that it runs."""
    image: ImageName
    """One of the images that the operator has granted to the tenant, or `own/NAME` for one that it
    has uploaded."""
    requires: list[Name] = Field(default=[], max_length=16)
    """Capabilities that its hosts must have probed, such as `kvm` or `xen`. `qemu` asks for
    software emulation."""
    mitigation_domain: Name | None = None
    """The mitigation domain to run in. It needs one CPU, and excludes the other defences."""
    median_timing: bool | None = None
    """Run every replica, on their median time, under emulation. It needs one CPU, and excludes the
    other defences."""
    time_blurring: bool = False
    """Let the guest ask its host to blur the clock, within the quota `blur_seconds_per_day`."""

    @model_validator(mode="after")
    def _defences_fit(self) -> Self:
        if self.cleansing and self.min_run_us is None:
            raise ValueError("cleansing needs min_run_us")
        if self.median_timing and self.replicas == 1:
            raise ValueError("median_timing needs 3 or 5 replicas")
        chosen = kinds.chosen(self)
        if chosen and chosen[0] in kinds.DETERMINISTIC:
            if len(chosen) > 1:
                raise ValueError(f"{chosen[0]} excludes other defences, so drop {chosen[1]}")
            if is_own(self.image):
                raise ValueError(f"{chosen[0]} gives a guest no disk, so it runs no uploaded image")
            if self.cpus != 1:
                raise ValueError(f"{chosen[0]} runs a guest on one virtual CPU, so cpus must be 1")
        emulated = [defence for defence in chosen if defence in kinds.EMULATED]
        if emulated and (clash := [name for name in HYPERVISORS if name in self.requires]):
            raise ValueError(f"{emulated[0]} runs a guest under emulation, not on {clash[0]}")
        return self

    def asks_for_emulation(self) -> bool:
        """An emulator is no security boundary, so no guest gets one by default."""
        return EMULATION in self.requires or not {*kinds.chosen(self)}.isdisjoint(kinds.EMULATED)


class DrainSpec(Strict):
    dry_run: bool = False
    """Only say what would move."""
    force: bool = False
    """Move a serving guest even if its clients cannot follow it."""
    discard_disks: bool = False
    """Delete each guest's disk instead of copying it. The guest starts again from its image."""


class InstanceUpdate(Strict):
    power: Power
    """Whether the guest should run."""
