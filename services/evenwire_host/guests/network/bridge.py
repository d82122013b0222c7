"""The guests' network: the operator's bridge, and the filter on each guest's port."""

import hashlib
import json
import logging
import socket
import threading
from collections.abc import Iterable

from evenwire_host.core import programs
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import Instance
from evenwire_host.guests.network import rules
from evenwire_host.guests.network.nftables import Table
from evenwire_host.guests.network.rules import MAC_PREFIX, PORT_PREFIX, Port

log = logging.getLogger(__name__)


class Network:
    """All the drivers share one. Making it probes the filter, and leaves the rules as they are."""

    capabilities = ("network", "filtered-network")

    def __init__(self, bridge: str, hypace_port: int) -> None:
        links = json.loads(programs.run(["ip", "-json", "link", "show", "type", "bridge"]))
        if bridge not in (link.get("ifname") for link in links):
            raise HostError(f"This host has no bridge named {bridge}. Make it first.")
        self.bridge = bridge
        self._hypace_port = hypace_port
        self._lock = threading.Lock()
        self._ports: dict[str, Port] = {}
        self._of_bridge, self._of_host = Table("bridge", "evenwire"), Table("inet", "evenwire")
        self._of_devices = Table("netdev", "evenwire")
        samples = [Port(name, mac_of(name), name) for name in (f"{PORT_PREFIX}probe", "probe")]
        try:
            self._of_bridge.check(rules.of_bridge(samples))
            self._of_host.check(rules.of_host(samples, bridge, hypace_port))
            self._of_devices.check(rules.of_devices([bridge]))
        except HostError as error:
            raise HostError(
                f"This host cannot filter the guests on {bridge}, which takes CAP_NET_ADMIN, and "
                "nftables with its bridge and netdev families. Provide those, or leave out "
                f"--guest-bridge. {error}"
            ) from None

    def adopt(self, survivors: Iterable[Port]) -> None:
        """Filter these ports, and forget those of an earlier agent's other guests."""
        with self._lock:
            self._load({port.name: port for port in survivors})

    def admit(self, port: Port) -> None:
        """Add a port's rules. Call it before the port exists, so that no frame goes unfiltered."""
        with self._lock:
            self._load(self._ports | {port.name: port})

    def seal(self, port: Port) -> None:
        """Add the rules that need the device.

        Call it once the port exists, before its guest runs.
        """
        with self._lock:
            if port.name not in self._load_devices():
                raise HostError(f"The guest's port is not named {port.name}, so it has no filter.")

    def dismiss(self, port: Port) -> None:
        """Remove a port's rules, once the port has gone."""
        with self._lock:
            if port.name in self._ports:
                self._load({name: each for name, each in self._ports.items() if name != port.name})

    def tend(self) -> None:
        with self._lock:
            if self._of_host.changed() or self._of_bridge.changed():
                log.warning("The guests' rules in nftables were changed; putting them back")
                self._load(self._ports)
            elif self._of_devices.changed():  # A port that goes takes its rules with it.
                self._load_devices()

    def _load(self, ports: dict[str, Port]) -> None:
        self._of_host.load(rules.of_host(ports.values(), self.bridge, self._hypace_port))
        self._of_bridge.load(rules.of_bridge(ports.values()))
        self._ports = ports
        self._load_devices()

    def _load_devices(self) -> set[str]:
        existing = self._ports.keys() & {name for _, name in socket.if_nameindex()}
        self._of_devices.load(rules.of_devices(existing))
        return existing


def network_of(options: Options) -> Network | None:
    if not options.guest_bridge:
        return None
    port = options.listen.rpartition(":")[2]
    return Network(options.guest_bridge, int(port) if port.isdecimal() else 0)


def port_of(instance: Instance, serial: int = 0) -> Port:
    """`serial` tells apart two sets of an instance's replicas, which may run side by side."""
    name = PORT_PREFIX + hashlib.sha256(f"{instance['id']}/{serial}".encode()).hexdigest()[:12]
    return Port(name, mac_of(instance["id"]), instance.get("tenant_id") or instance["id"])


def mac_of(instance_id: str) -> str:
    """Locally administered, and the same at each boot and on each host."""
    return (MAC_PREFIX + hashlib.sha256(instance_id.encode()).digest()[:4]).hex(":")
