"""Simulated hosts that offer timing defences, and a median-timed instance on some of them."""

from datetime import timedelta
from time import sleep

from sqlalchemy import update

from evenwire_control.core import clock
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import models
from tests.support.control import Host, Json, Operator, unique
from tests.support.servers import wait_until

PACE = {"cores": 8, "instructions_per_second": 10**10, "overhead_us": 10}
"""What a host measures that can keep up any mitigation domain."""


def defended(image: str, *defences: str, **changes: object) -> Json:
    """Return the facts of a host that enforces these defences on an image."""
    offered = {"capabilities": [*defences], "defences": {name: [image] for name in defences}}
    return offered | ({"domain_pace": PACE} if "mitigation-domain" in defences else {}) | changes


def replica_host(operator: Operator, image: str, number: int) -> Host:
    endpoints = {"endpoint": f"192.0.2.{number}:4790", "replica_endpoint": f"192.0.2.{number}:4791"}
    return operator.host(image, **defended(image, "median-timing", **endpoints))


def await_sweeps(plane: ControlPlane, count: int) -> None:
    """Wait for this many whole turns of the server's upkeep, counted by its heartbeats."""
    beats = set()
    while len(beats) < count + 2:
        with plane.read() as scope:
            processes = scope.db.scalars(scope.select(models.ApiProcess))
            beats.add(max(process.seen_at for process in processes))
        sleep(0.05)


class Replicated:
    """Its `hosts` are in the order of the replicas' numbers, and then come the spares."""

    def __init__(self, operator: Operator, plane: ControlPlane, size=3, spares=0, **service):
        self.operator, self.plane, self.image = operator, plane, unique("image")
        self.tenant = operator.tenant()
        self.hosts = [replica_host(operator, self.image, number) for number in range(size)]
        self.service = self.tenant.service(**service)
        wish = {"service_id": self.service["id"], "image": self.image, "replicas": size}
        wish["median_timing"] = True
        self.id = self.tenant.post("/v1/instances", **wish)["id"]
        self.path = f"/v1/instances/{self.id}"
        numbers = dict(zip(self.hosts, self.column("number"), strict=True))
        self.hosts.sort(key=numbers.get)
        for _ in range(spares):
            self.add_host()
        self.obey()

    def add_host(self) -> Host:
        self.hosts.append(replica_host(self.operator, self.image, len(self.hosts)))
        return self.hosts[-1]

    def obey(self, *hosts: Host) -> None:
        """Have these hosts, or all, report that the newest set runs whole."""
        for host in hosts or self.hosts:
            told = self.set_of(host)
            self.report(host, told["serial"] if told and told["ingress"] else None)

    def report(self, host: Host, serial: int | None, lost: dict[int, str] | None = None) -> None:
        state = host.state()
        members = [{"member": member, "cause": cause} for member, cause in (lost or {}).items()]
        serving = serial and {"serial": serial, "lost": members}
        guests = [
            {"id": each["id"], "state": each["power"], "replica_set": serving}
            for each in state["instances"]
        ]
        host.report(generation=state["generation"], services=state["services"], instances=guests)

    def set_of(self, host: Host) -> Json:
        return next((each["replica_set"] for each in host.state()["instances"]), None)

    def told(self, *hosts: Host) -> list[tuple[int, int | None, bool] | None]:
        """Return each host's serial, member and ingress."""
        sets = map(self.set_of, hosts or self.hosts)
        return [each and (each["serial"], each["member"], each["ingress"]) for each in sets]

    def await_serial(self, host: Host, serial: int) -> None:
        wait_until(lambda: (self.set_of(host) or {}).get("serial") == serial, f"set {serial}")

    def column(self, name: str) -> list[Json]:
        """Return what operators see of each host's replica."""
        held = self.operator.all("/v1/replicas", instance_id=self.id)
        by_host = {each["host_id"]: each[name] for each in held}
        return [by_host.get(host.id) for host in self.hosts]

    def await_duties(self, *duties: str | None) -> None:
        wait_until(lambda: self.column("duty") == [*duties], f"the duties {duties}")

    def shown(self) -> tuple[list[str], int]:
        instance = self.tenant.get(self.path)
        return instance["timing_defences"], instance["live_replicas"]

    def drain(self, host: Host, **spec: object) -> Json:
        return self.operator.post(f"/v1/hosts/{host.id}/drain", **spec)

    def lose(self, host: Host) -> None:
        """Make a host long absent, until it next asks for its state."""
        host.await_hang_up()
        with self.plane.write() as scope:
            long_ago = clock.now() - timedelta(hours=1)
            scope.db.execute(update(models.Host).filter_by(id=host.id).values(seen_at=long_ago))
