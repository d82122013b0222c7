"""Starts, stops and restarts guests, through whichever driver offers each one's image."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evenwire_host.drivers import Driver, Guest
from evenwire_host.errors import HostError
from evenwire_host.plan import Plan
from evenwire_host.protocol import GuestState, Instance, InstanceStatus
from evenwire_host.waiting import Backoff

log = logging.getLogger(__name__)

_STEADY_S = 10.0
_TRIES_BEFORE_FAILED = 3


@dataclass
class _Slot:
    instance: Instance
    guest: Guest | None = None
    started_at: float = 0.0
    start_at: float = 0.0
    backoff: Backoff = field(default_factory=lambda: Backoff(longest=30.0))

    def stop(self) -> None:
        if self.guest is not None:
            self.guest.stop()
            self.guest = None

    def failed(self, cause: object) -> None:
        log.warning("Guest %s: %s", self.instance["id"], cause)
        self.stop()
        self.start_at = time.monotonic() + self.backoff.failed()


class Guests:
    def __init__(self, drivers: Sequence[Driver]) -> None:
        self._drivers = {image: driver for driver in drivers for image in driver.images}
        self._slots: dict[str, _Slot] = {}

    @property
    def images(self) -> list[str]:
        return sorted(self._drivers)

    def converge(self, plan: Plan) -> dict[str, Guest]:
        """Bring guests into line with the plan, and return the one that serves each service."""
        for instance_id in self._slots.keys() - plan.instances.keys():
            self._slots.pop(instance_id).stop()
        for instance in plan.instances.values():
            self._tend(self._slot_for(instance))
        return {
            service_id: guest
            for service_id, instance_id in plan.serving().items()
            if (guest := self._slots[instance_id].guest)
        }

    def statuses(self, has_seen: Callable[[str, Guest], bool]) -> list[InstanceStatus]:
        """`has_seen` tells whether a guest has opened the ring of a service."""
        statuses = []
        for instance_id, slot in self._slots.items():
            seen = slot.guest is not None and has_seen(slot.instance["service_id"], slot.guest)
            state, error = self._state(slot, seen)
            statuses.append(InstanceStatus(id=instance_id, state=state, error=error))
        return statuses

    def stop(self) -> None:
        for slot in self._slots.values():
            slot.stop()

    def _slot_for(self, instance: Instance) -> _Slot:
        slot = self._slots.get(instance["id"])
        if slot and (
            instance["power"] == "stopped" or instance["reboots"] > slot.instance["reboots"]
        ):
            slot.stop()
            slot = None
        slot = self._slots[instance["id"]] = slot or _Slot(instance)
        slot.instance = instance
        return slot

    def _tend(self, slot: _Slot) -> None:
        now = time.monotonic()
        if slot.guest is None:
            if slot.instance["power"] == "running" and now >= slot.start_at:
                self._start(slot)
        elif not slot.guest.running():
            slot.failed("it ended by itself; starting it again")
        elif now - slot.started_at > _STEADY_S:
            slot.backoff.succeeded()

    def _start(self, slot: _Slot) -> None:
        if driver := self._drivers.get(slot.instance["image"]):
            try:
                slot.guest, slot.started_at = driver.start(slot.instance), time.monotonic()
            except (HostError, OSError) as error:
                slot.failed(error)

    def _state(self, slot: _Slot, seen: bool) -> tuple[GuestState, str | None]:
        if slot.instance["power"] == "stopped":
            return "stopped", None
        if slot.instance["image"] not in self._drivers:
            return "failed", f"The host no longer offers the image {slot.instance['image']}."
        if seen:
            return "running", None
        if slot.backoff.failures >= _TRIES_BEFORE_FAILED:
            return "failed", "The guest ends soon after each start. The host keeps trying."
        return "starting", None
