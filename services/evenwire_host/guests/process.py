"""Process guests: `gpace serve` on a memfd ring, before a server that the operator runs."""

import os
from collections.abc import Collection, Mapping

from evenwire_host.core import programs
from evenwire_host.core.protocol import Instance
from evenwire_host.guests.driver import Guest, Offer
from evenwire_host.shaping.rings import MemoryRing


class ProcessGuest:
    def __init__(self, instance: Instance, ring: MemoryRing, process: programs.Process) -> None:
        self.instance = instance
        self._ring = ring
        self._process = process

    def running(self) -> bool:
        return self._process.poll() is None

    def ring(self) -> MemoryRing:
        return self._ring

    def stop(self) -> None:
        programs.stop(self._process)

    def leave(self) -> None:
        self.stop()


class ProcessDriver:
    """An image is the operator's name for an upstream, so no tenant's text becomes an address."""

    def __init__(self, upstreams: Mapping[str, str], barred_cpus: Collection[int] = ()) -> None:
        self.offer = Offer(images=tuple(upstreams))
        self._gpace = programs.find_program("gpace")
        self._upstreams = upstreams
        self._cpus = os.sched_getaffinity(0).difference(barred_cpus)

    def runs(self, instance: Instance) -> bool:
        return instance["image"] in self._upstreams

    def survivors(self) -> dict[str, Guest | None]:
        return {}

    def start(self, instance: Instance) -> ProcessGuest:
        # This pins only the instance's own thread, whose child inherits the cores.
        os.sched_setaffinity(0, self._cpus)
        ring, upstream = MemoryRing(), self._upstreams[instance["image"]]
        command = [self._gpace, "serve", "--ring", f"/proc/self/fd/{ring.fd}"]
        # The agent's environment may hold a join token, which a guest must not see.
        process = programs.spawn([*command, "--upstream", upstream], pass_fds=[ring.fd], env={})
        return ProcessGuest(instance, ring, process)

    def remove(self, instance_id: str) -> None:
        """A process leaves nothing behind."""
