"""Simulated hosts. Like a real agent, each holds a stream, and sends its status and heartbeats."""

import asyncio
import json
import ssl
import time
from typing import Self

import httpx

from evenwire_host.control_link.reporter import HEARTBEAT_S
from tests.support.control import Json, Tenant, facts, ok
from tests.support.servers import ControlServer

JOINING_AT_ONCE = 4

_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def client(server: ControlServer, token: str) -> httpx.AsyncClient:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.AsyncClient(
        base_url=server.url, headers=headers, timeout=120, verify=_NO_TLS, trust_env=False
    )


class SimulatedHost:
    service: Json

    def __init__(self, http: httpx.AsyncClient) -> None:
        self.states_received = 0
        self.applied: asyncio.Queue[tuple[float, Json]] = asyncio.Queue()
        """Each state, with the time at which it arrived."""
        self._http = http

    async def run(self) -> None:
        async with self._http, asyncio.TaskGroup() as group:
            group.create_task(self._watch())
            group.create_task(self._beat())

    async def _beat(self) -> None:
        while True:
            _, answer = await asyncio.gather(
                asyncio.sleep(HEARTBEAT_S), self._http.post("/v1/agent/heartbeat")
            )
            ok(answer)

    async def _watch(self) -> None:
        async with self._http.stream("GET", "/v1/agent/watch") as stream:
            async for line in stream.aiter_lines():
                arrived = time.perf_counter()
                if state := json.loads(line).get("state"):
                    self.states_received += 1
                    guests = [{"id": one["id"], "state": "running"} for one in state["instances"]]
                    ok(await self._http.put("/v1/agent/status", json=state | {"instances": guests}))
                    self.applied.put_nowait((arrived, state))


class Fleet:
    """Hosts spread over the API processes, each running one service of one tenant."""

    def __init__(self, servers: list[ControlServer], tenant: Tenant) -> None:
        self.hosts: list[SimulatedHost] = []
        self._servers = servers
        self._tenant = client(servers[0], tenant.token)
        self._operator = client(servers[0], servers[0].operator_token)
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._tenant.aclose()
        await self._operator.aclose()

    @property
    def states_received(self) -> int:
        return sum(host.states_received for host in self.hosts)

    async def grow(self, size: int) -> None:
        numbers = iter(range(len(self.hosts), size))

        async def join_some() -> None:
            for number in numbers:
                self.hosts.append(await self._join(number))

        await asyncio.gather(*(join_some() for _ in range(JOINING_AT_ONCE)))

    async def push(self, host: SimulatedHost) -> float:
        """Change a host's service, and return the seconds until the host had the change."""
        path, share = f"/v1/services/{host.service['id']}", host.service["share"] - 1
        began = time.perf_counter()
        host.service = ok(await self._tenant.patch(path, json={"share": share}))
        arrived, state = await host.applied.get()
        assert state["services"][0]["settings"]["share"] == share
        return arrived - began

    async def _join(self, number: int) -> SimulatedHost:
        name, server = f"host-{number}", self._servers[number % len(self._servers)]
        async with client(
            server, ok(await self._operator.post("/v1/join-tokens"))["token"]
        ) as join:
            stated = facts(name, heartbeat_s=HEARTBEAT_S)
            answer = await join.post("/v1/agent/enrol", json={"name": name, "facts": stated})
        host = SimulatedHost(client(server, ok(answer)["token"]))
        self._tasks.append(asyncio.create_task(host.run()))
        await host.applied.get()
        host.service = ok(await self._tenant.post("/v1/services", json={"name": name}))
        ok(await self._operator.post("/v1/image-grants", json={"image": name, "public": True}))
        instance = {"service_id": host.service["id"], "image": name}
        ok(await self._tenant.post("/v1/instances", json=instance))
        await host.applied.get()
        return host
