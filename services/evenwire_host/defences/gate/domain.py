"""A guest in a mitigation domain."""

from contextlib import suppress

from evenwire_host.core.errors import HostError
from evenwire_host.core.protocol import Instance, MitigationDomain
from evenwire_host.defences.gate.hygate import Hygate, Machine
from evenwire_host.defences.gate.tap import Wire
from evenwire_host.shaping.rings import MemoryRing
from evenwire_host.shaping.usage import Count


class DomainGuest:
    def __init__(
        self,
        instance: Instance,
        domain: MitigationDomain,
        machine: Machine,
        wire: Wire,
        count: Count,
    ) -> None:
        self.instance = instance
        self._count = count
        self._wire = wire
        self._ring = MemoryRing()
        interval_us, speed = domain["interval_us"], domain["instructions_per_second"]
        with wire.plugged() as tap:
            self._gate = Hygate.domain(self._ring.fd, tap, interval_us, speed, machine.words())

    def running(self) -> bool:
        self._meter()
        return self._gate.running()

    def ring(self) -> MemoryRing | None:
        return self._ring if self._gate.status()["serving"] else None

    def follow(self, instance: Instance) -> None:
        self._wire.tend()

    def stop(self) -> None:
        self._gate.stop()
        self._meter()
        self._wire.unplug()

    def leave(self) -> None:
        with suppress(HostError):  # The guest has ended, and the next agent clears its rules.
            self.stop()

    def _meter(self) -> None:
        self._count(self.instance["service_id"], self._gate.newly_counted())
