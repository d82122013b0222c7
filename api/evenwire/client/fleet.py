"""What operators manage: hosts and mitigation domains."""

from collections.abc import Iterator
from typing import Unpack

from evenwire.client.collection import Named
from evenwire.client.models import Host, HostLedger, Instance, JoinToken, MitigationDomain
from evenwire.fields import JoinTokenFields, TimeRange


class Hosts(Named[Host]):
    _path = "hosts"
    _model = Host

    def join_token(self, **fields: Unpack[JoinTokenFields]) -> JoinToken:
        """Issue a short-lived token with which a host agent enrols."""
        return self._api.post(JoinToken, "join-tokens", fields)

    def list(self, *, lagging: bool = False) -> Iterator[Host]:
        return self._list(lagging=lagging or None)

    def set_cordoned(self, host_id: str, cordoned: bool) -> Host:
        return self._api.patch(Host, self._at(host_id), {"cordoned": cordoned})

    def instances(self, host_id: str) -> Iterator[Instance]:
        return self._api.pages(Instance, self._at(host_id, "instances"))

    def ledger(self, host_id: str, **hours: Unpack[TimeRange]) -> HostLedger:
        return self._api.get(HostLedger, self._at(host_id, "ledger"), **hours)

    def remove_stray(self, host_id: str, instance_id: str) -> None:
        """Destroy a guest that the host runs and the database does not know."""
        self._api.delete(self._at(host_id, "strays", instance_id))

    def _named(self, name: str) -> Iterator[Host]:
        return self._list()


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
