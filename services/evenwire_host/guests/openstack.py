"""Guests that Nova runs. Its driver makes and removes their rings; the agent only finds them."""

from dataclasses import dataclass

from evenwire_host.core import storage
from evenwire_host.core.protocol import Instance
from evenwire_host.guests.driver import Guest, Offer
from evenwire_host.shaping.rings import FileRing


@dataclass(frozen=True)
class NovaGuest:
    instance: Instance
    ring_name: str

    def running(self) -> bool:
        """There is nothing to start again. A server that is down has no ring."""
        return True

    def ring(self) -> FileRing | None:
        return FileRing.find(self.ring_name)

    def stop(self) -> None:
        """Only Nova stops its servers."""

    def leave(self) -> None:
        """The next agent finds the same ring."""


class OpenStackDriver:
    offer = Offer(capabilities=("openstack",))

    def runs(self, instance: Instance) -> bool:
        return bool(instance.get("server_id"))

    def survivors(self) -> dict[str, Guest | None]:
        return {}

    def start(self, instance: Instance) -> NovaGuest:
        return NovaGuest(instance, f"evenwire-{storage.safe_name(str(instance['server_id']))}")

    def remove(self, instance_id: str) -> None:
        """Nova's driver removes the ring."""
