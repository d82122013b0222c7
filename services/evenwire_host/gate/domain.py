"""A guest in a mitigation domain."""

from evenwire_host.gate.hygate import Hygate, Machine
from evenwire_host.gate.tap import tap_on
from evenwire_host.protocol import Instance, MitigationDomain
from evenwire_host.rings import MemoryRing
from evenwire_host.usage import Count


class DomainGuest:
    def __init__(
        self,
        instance: Instance,
        domain: MitigationDomain,
        machine: Machine,
        bridge: str | None,
        count: Count,
    ) -> None:
        self.instance = instance
        self._count = count
        self._ring = MemoryRing()
        interval_us, speed = domain["interval_us"], domain["instructions_per_second"]
        with tap_on(bridge) as tap:
            self._gate = Hygate.domain(self._ring.fd, tap, interval_us, speed, machine.words())

    def running(self) -> bool:
        self._meter()
        return self._gate.running()

    def ring(self) -> MemoryRing | None:
        return self._ring if self._gate.status()["serving"] else None

    def stop(self) -> None:
        self._gate.stop()
        self._meter()

    def leave(self) -> None:
        self.stop()

    def _meter(self) -> None:
        self._count(self.instance["service_id"], self._gate.newly_counted())
