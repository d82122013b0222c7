"""What operators manage: hosts, the replicas on them, and mitigation domains."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Unpack

from pydantic import Field

from evenwire.client.base import Model, Resource
from evenwire.client.collection import Deadline, Named, Routes
from evenwire.client.services import Instance, LedgerHour
from evenwire.fields import JoinTokenFields, TimeRange

_POLL_S = 0.5


class JoinToken(Model):
    id: str
    token: str = Field(repr=False)
    expires_at: datetime


class Probe(Model):
    grade: str
    reasons: list[str]
    epoch_us: int
    batch: int
    lead_us: int
    input_delay_us: int
    cells_per_second: int


class HostFacts(Model):
    endpoint: str
    probe: Probe
    cpus: int
    memory_mb: int
    cells_per_second: int
    images: list[str]
    capabilities: list[str]
    emulated_images: list[str] | None = None
    image_disk_mb: dict[str, int] | None = None
    disk_mb: int = 0
    heartbeat_s: float | None = None
    defences: dict[str, list[str]] | None = None
    replica_endpoint: str | None = None
    min_run_us: int = 0
    blur_bits: int = 0
    zone: str
    rack: str
    agent_version: str


class Host(Resource):
    name: str
    facts: HostFacts
    cordoned: bool
    online: bool
    seen_at: datetime
    generation: int
    generation_in_force: int
    generation_lag: int
    error: str | None
    strays: list[str]
    usage_complete_before: datetime


class HostLoad(Model):
    host_id: str
    cpus: int
    memory_mb: int
    cells_per_second: int
    disk_mb: int


class HostLedgerHour(LedgerHour):
    late_batches: int


class HostLedger(Model):
    hours: list[HostLedgerHour]


class Replica(Resource):
    instance_id: str
    host_id: str
    number: int
    duty: str
    server_id: str | None
    state: str | None = None
    cause: str | None = None
    losses: int = 0
    error: str | None = None


class Move(Model):
    instance_id: str
    to_host: str | None
    state: str
    error: str | None


class Stuck(Model):
    instance_id: str
    reason: str


class Disk(Model):
    instance_id: str
    tenant_id: str
    disk_mb: int | None
    discarded: bool


class Drain(Model):
    done: bool
    moves: list[Move]
    stuck: list[Stuck]
    disks: list[Disk]


class MitigationDomain(Resource):
    name: str
    interval_us: int
    instructions_per_second: int
    enforced_instructions_per_second: int | None = None
    leak_bound_bits_per_second: float | None = None


class Hosts(Named[Host]):
    _path = "hosts"
    _model = Host

    def join_token(self, **fields: Unpack[JoinTokenFields]) -> JoinToken:
        """Issue a short-lived token with which a host agent enrols."""
        return self._api.post(JoinToken, "join-tokens", fields)

    def list(self, *, lagging: bool = False) -> Iterator[Host]:
        return self._list(lagging=lagging or None)

    def loads(self, *, host_id: str | None = None) -> Iterator[HostLoad]:
        """What is taken of each host's capacity."""
        return self._api.pages(HostLoad, "loads", host_id=host_id)

    def set_cordoned(self, host_id: str, cordoned: bool) -> Host:
        return self._api.patch(Host, self._at(host_id), {"cordoned": cordoned})

    def drain(
        self,
        host_id: str,
        *,
        dry_run: bool = False,
        force: bool = False,
        discard_disks: bool = False,
    ) -> Drain:
        """Cordon a host, and start every move that is possible. Repeat it to retry the rest."""
        body = {"dry_run": dry_run, "force": force, "discard_disks": discard_disks}
        return self._api.post(Drain, self._at(host_id, "drain"), body)

    def drain_status(self, host_id: str) -> Drain:
        return self._api.get(Drain, self._at(host_id, "drain"))

    def wait_for_drain(self, host_id: str, *, timeout: float | None = None) -> Drain:
        """Return once every move has ended or failed."""
        deadline = Deadline(timeout, f"the drain of {host_id}")
        while True:
            drain = self.drain_status(host_id)
            moving = [each for each in drain.moves if each.state != "failed"]
            if not moving:
                return drain
            deadline.check(f"{moving[0].state}. {moving[0].error or ''}".rstrip(" ."))
            time.sleep(_POLL_S)

    def instances(self, host_id: str) -> Iterator[Instance]:
        return self._api.pages(Instance, self._at(host_id, "instances"))

    def ledger(self, host_id: str, **hours: Unpack[TimeRange]) -> HostLedger:
        return self._api.get(HostLedger, self._at(host_id, "ledger"), **hours)

    def remove_stray(self, host_id: str, instance_id: str) -> None:
        """Destroy a guest that the host runs and the database does not know."""
        self._api.delete(self._at(host_id, "strays", instance_id))

    def _named(self, name: str) -> Iterator[Host]:
        return self._list()


class Replicas(Routes):
    def list(
        self, *, instance_id: str | None = None, host_id: str | None = None
    ) -> Iterator[Replica]:
        return self._api.pages(Replica, "replicas", instance_id=instance_id, host_id=host_id)


class MitigationDomains(Named[MitigationDomain]):
    _path = "mitigation-domains"
    _model = MitigationDomain

    def create(
        self, name: str, *, interval_us: int, instructions_per_second: int
    ) -> MitigationDomain:
        body = {
            "name": name,
            "interval_us": interval_us,
            "instructions_per_second": instructions_per_second,
        }
        return self._api.post(MitigationDomain, self._path, body)

    def list(self) -> Iterator[MitigationDomain]:
        return self._list()

    def _named(self, name: str) -> Iterator[MitigationDomain]:
        return self._list()
