"""Nova's REST API, as far as the listener uses it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from keystoneauth1.adapter import Adapter
from keystoneauth1.exceptions import NotFound

from evenwire_openstack.control import Json

MICROVERSION = "2.100"
"""The first that shows a server's scheduler hints."""

_RUNNING = 1
_MOVE_ENDED = {"cancelled", "completed", "confirmed", "done", "error", "failed", "reverted"}


@dataclass(frozen=True)
class Server:
    id: str
    project_id: str
    status: str
    busy: bool
    running: bool
    host: str | None
    cpus: int
    memory_mb: int
    extra_specs: dict[str, str]
    hints: dict[str, list[str]]
    locked_reason: str

    @classmethod
    def of(cls, shown: Json) -> Self:
        """A server of a cell that is down has the status UNKNOWN, and few other fields."""
        flavor = shown.get("flavor", {})
        return cls(
            id=shown["id"],
            project_id=shown["tenant_id"],
            status=shown["status"],
            busy=shown["status"] in ("BUILD", "UNKNOWN") or bool(shown["OS-EXT-STS:task_state"]),
            running=shown.get("OS-EXT-STS:power_state") == _RUNNING,
            host=shown.get("OS-EXT-SRV-ATTR:host"),
            cpus=flavor.get("vcpus", 0),
            memory_mb=flavor.get("ram", 0),
            extra_specs=flavor.get("extra_specs", {}),
            hints=shown.get("scheduler_hints") or {},
            locked_reason=shown.get("locked_reason") or "",
        )


class ComputeApi:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def server(self, server_id: str) -> Server | None:
        try:
            return Server.of(self._get(f"/servers/{server_id}")["server"])
        except NotFound:
            # A user who may not see every project gets a 404 too. That user fails here.
            self._get("/servers", all_tenants="1", limit="1")
            return None

    def servers(self) -> Iterator[Server]:
        query = {"all_tenants": "1"}
        while page := self._get("/servers/detail", **query)["servers"]:
            yield from map(Server.of, page)
            query["marker"] = page[-1]["id"]

    def is_moving(self, server_id: str) -> bool:
        newest = self._get("/os-migrations", instance_uuid=server_id, limit="1")["migrations"]
        return any(migration["status"] not in _MOVE_ENDED for migration in newest)

    def act(self, server_id: str, action: str, arguments: Json | None = None) -> None:
        path = f"/servers/{server_id}/action"
        self._adapter.post(path, json={action: arguments}, microversion=MICROVERSION)

    def _get(self, path: str, **query: str) -> Json:
        return dict(self._adapter.get(path, params=query, microversion=MICROVERSION).json())
