"""Process guests: `gpace serve` on a memfd ring, before a server that the operator runs."""

import os
from collections.abc import Collection, Mapping

from evenwire_host import hypace, programs
from evenwire_host.protocol import Instance


class ProcessGuest:
    def __init__(self, gpace: str, upstream: str) -> None:
        self.ring_fd = hypace.new_ring()
        command = [gpace, "serve", "--ring", f"/proc/self/fd/{self.ring_fd}"]
        try:
            # The agent's environment may hold a join token, which a guest must not see.
            self.process = programs.spawn(
                [*command, "--upstream", upstream], pass_fds=[self.ring_fd], env={}
            )
        except OSError:
            os.close(self.ring_fd)
            raise

    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        programs.stop(self.process)
        os.close(self.ring_fd)


class ProcessDriver:
    """An image is the operator's name for an upstream, so no tenant's text becomes an address."""

    def __init__(self, upstreams: Mapping[str, str]) -> None:
        self._gpace = programs.find_program("gpace")
        self._upstreams = upstreams

    @property
    def images(self) -> Collection[str]:
        return self._upstreams.keys()

    def start(self, instance: Instance) -> ProcessGuest:
        return ProcessGuest(self._gpace, self._upstreams[instance["image"]])
