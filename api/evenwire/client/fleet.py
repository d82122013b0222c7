"""What operators manage: hosts, the replicas on them, and mitigation domains."""

import time
from collections.abc import Iterator
from typing import Unpack

from evenwire.client.collection import Deadline, Named, Routes
from evenwire.client.models import (
    Drain,
    Host,
    HostLedger,
    HostLoad,
    Instance,
    JoinToken,
    MitigationDomain,
    Replica,
)
from evenwire.fields import JoinTokenFields, TimeRange

_POLL_S = 0.5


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

    def drain(self, host_id: str, *, dry_run: bool = False, force: bool = False) -> Drain:
        """Cordon a host, and start every move that is possible. Repeat it to retry the rest."""
        body = {"dry_run": dry_run, "force": force}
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
