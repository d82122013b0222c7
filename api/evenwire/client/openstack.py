"""Hosts reserved for OpenStack's servers, and the Keystone projects that own them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Unpack

from evenwire.client.base import Model
from evenwire.client.collection import Collection, Routes
from evenwire.client.transport import path_of
from evenwire.fields import ReservationFields, SizeFields


class Reservation(Model):
    server_id: str
    project_id: str | None
    service_id: str
    instance_id: str
    replica: int
    serves: bool
    host: str
    moving_to: str | None
    updated_at: datetime


class Project(Model):
    project_id: str
    tenant_id: str


class Readiness(Model):
    service_id: str
    ready_hosts: list[str]


class Reservations(Collection[Reservation]):
    """A reservation's ID is that of its Nova server."""

    _path = "reservations"
    _model = Reservation

    def reserve(
        self,
        server_id: str,
        project_id: str,
        service_id: str,
        hosts: Sequence[str],
        **fields: Unpack[ReservationFields],
    ) -> Reservation:
        body = {"project_id": project_id, "service_id": service_id, "hosts": hosts, **fields}
        return Reservation.model_validate(self._api.json("PUT", self._at(server_id), body=body))

    def settle(self, server_id: str, host: str, **size: Unpack[SizeFields]) -> Reservation:
        return self._api.post(Reservation, self._at(server_id, "settle"), {"host": host, **size})

    def list(self) -> Iterator[Reservation]:
        return self._list()


class Projects(Routes):
    def list(self) -> Iterator[Project]:
        return self._api.pages(Project, "projects")

    def readiness(self, project_id: str, service_id: str) -> Readiness:
        return self._api.get(Readiness, path_of("projects", project_id, "services", service_id))
