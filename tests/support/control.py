"""The parties of a control-plane test, each speaking plain HTTP."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import httpx

from tests.support.servers import ControlServer, wait_until

Json = Any

PROBE = {
    "grade": "best-effort",
    "epoch_us": 250,
    "batch": 128,
    "lead_us": 300,
    "input_delay_us": 500,
    "cells_per_second": 100_000,
}
SITE = {f"page-{n:02}.html": 1000 + 700 * n for n in range(40)}
FILES = {f"file-{n}.txt": b"%d" % n * 100 * (n + 1) for n in range(8)}
RAW_DISK = bytes(510) + b"\x55\xaa"


def unique(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(4)}"


def listing(sizes: Mapping[str, int]) -> bytes:
    return "".join(["name,size\n", *(f"{name},{size}\n" for name, size in sizes.items())]).encode()


def facts(image: str, **changes: object) -> Json:
    capacity = {"cpus": 16, "memory_mb": 65_536, "cells_per_second": 100_000}
    return {"endpoint": "127.0.0.1:4790", "probe": PROBE, "images": [image], **capacity} | changes


def ok(response: httpx.Response) -> Json:
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def refusal(response: httpx.Response) -> tuple[int, str]:
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["code"]


class Party:
    def __init__(self, server: ControlServer, token: str | None = None) -> None:
        self.server, self.token = server, token
        self.http = server.client(token)

    def get(self, path: str, **params: Any) -> Json:
        return ok(self.http.get(path, params=params))

    def post(self, path: str, **body: object) -> Json:
        return ok(self.http.post(path, json=body))

    def patch(self, path: str, **body: object) -> Json:
        return ok(self.http.patch(path, json=body))

    def delete(self, path: str) -> None:
        ok(self.http.delete(path))

    def all(self, path: str, **params: Any) -> list[Json]:
        page = self.get(path, **params)
        items = page["items"]
        while page["next_cursor"]:
            page = self.get(path, **params, cursor=page["next_cursor"])
            items += page["items"]
        return items


class Operator(Party):
    def tenant(self, **quotas: int) -> "Tenant":
        tenant = self.post("/v1/tenants", name=unique("tenant"), quotas=quotas)
        token = self.post("/v1/tokens", tenant_id=tenant["id"])["token"]
        return Tenant(self.server, token, tenant["id"])

    def publish(self, image: str) -> None:
        self.post("/v1/image-grants", image=image, public=True)

    def host(self, image: str | None = None, **changes: object) -> "Host":
        """Enrol a host. By default it alone offers its public image, so guests go there."""
        name, image = unique("host"), image or unique("image")
        self.publish(image)
        join = Party(self.server, self.post("/v1/join-tokens")["token"])
        credential = join.post("/v1/agent/enrol", name=name, facts=facts(image, **changes))
        return Host(self, credential["token"], credential["host_id"], name, image)


class Tenant(Party):
    def __init__(self, server: ControlServer, token: str, tenant_id: str) -> None:
        super().__init__(server, token)
        self.id = tenant_id

    def finished(self, job: Json) -> Json:
        return self.get(f"/v1/jobs/{job['id']}", wait=60)

    def result(self, job: Json) -> Json:
        job = self.finished(job)
        assert job["state"] == "succeeded", job
        return self.get(job["resource_url"])

    def upload(self, content: bytes | Iterable[bytes]) -> Json:
        return ok(self.http.post("/v1/corpora", content=content))

    def make(self, collection: str, **spec: object) -> Json:
        return self.result(self.post(f"/v1/{collection}", **spec))

    def clustering(self, sizes: Mapping[str, int] = SITE, **spec: object) -> Json:
        corpus = self.result(self.upload(listing(sizes)))
        return self.make("clusterings", corpus_id=corpus["id"], **({"min_size": 8} | spec))

    def schedule_set(self, sizes: Mapping[str, int] = SITE, **spec: object) -> Json:
        return self.make("schedule-sets", clustering_id=self.clustering(sizes)["id"], **spec)

    def blob(self, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        assert ok(self.http.put(f"/v1/blobs/{sha256}", content=content))["complete"]
        return sha256

    def manifest(self, files: Mapping[str, bytes]) -> str:
        """Upload the files, and then their manifest."""
        hashes = {path: hashlib.sha256(files[path]).hexdigest() for path in sorted(files)}
        frames = (f"{hashes[path]} {len(data)}\n".encode() + data for path, data in files.items())
        ok(self.http.post("/v1/blobs", content=b"".join(frames)))
        lines = (
            {"path": p, "sha256": sha256, "size": len(files[p])} for p, sha256 in hashes.items()
        )
        return self.blob("".join(f"{json.dumps(line)}\n" for line in lines).encode())

    def publish(self, service: Json, files: Mapping[str, bytes], **spec: object) -> Json:
        """Return the record of the deploy, which has the `release_id`."""
        return self.make(
            "releases", service_id=service["id"], manifest=self.manifest(files), **spec
        )

    def service(self, **spec: object) -> Json:
        return self.post("/v1/services", name=unique("service"), **spec)

    def run(self, host: "Host", **spec: object) -> tuple[Json, Json]:
        """Create a service, and its instance on `host`."""
        service = self.service(**spec)
        return service, self.post("/v1/instances", service_id=service["id"], image=host.image)


class Host(Party):
    def __init__(self, operator: Operator, token: str, host_id: str, name: str, image: str) -> None:
        super().__init__(operator.server, token)
        self.id, self.name, self.image, self._operator = host_id, name, image, operator

    @contextmanager
    def watch(self, generation: int = 0) -> Iterator[Iterator[Json]]:
        """Yield the states that are pushed."""
        with self.http.stream(
            "GET", "/v1/agent/watch", params={"generation": generation}
        ) as stream:
            assert stream.status_code == 200
            events = map(json.loads, stream.iter_lines())
            yield (event["state"] for event in events if event["type"] == "state")

    def state(self, generation: int = 0) -> Json:
        """Connect for one state. The host is offline on return, since placement heeds that."""
        with self.watch(generation) as states:
            state = next(states)
        self.await_hang_up()
        return state

    def await_hang_up(self) -> None:
        path = f"/v1/hosts/{self.id}"
        wait_until(lambda: not self._operator.get(path)["online"], "the host to hang up")

    def report(self, **status: object) -> None:
        ok(self.http.put("/v1/agent/status", json=status))

    def obey(self, state: Json) -> None:
        """Report that all of `state` is in force."""
        guests = [{"id": one["id"], "state": one["power"]} for one in state["instances"]]
        self.report(generation=state["generation"], services=state["services"], instances=guests)

    def meter(
        self, service: Json, hours: Mapping[str, Json], complete_before: str | None = None
    ) -> Json:
        records = [
            {"service_id": service["id"], "meter": "m1", "hour": hour, "counters": counters}
            for hour, counters in hours.items()
        ]
        return self.post("/v1/agent/usage", records=records, complete_before=complete_before)


class Gateway(Party):
    """It keeps the routes that it was last sent, as a real one does."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator.server, operator.post("/v1/tokens", role="gateway")["token"])
        self.id, self.version = unique("gateway"), ""
        self.routes: list[Json] = []

    def sync(self, spent: Mapping[str, int] = {}, day: date | None = None) -> Json:
        own = {"gateway": self.id, "version": self.version, "spent": spent}
        answer = self.post("/v1/gateway/sync", **own, day=str(day or datetime.now(UTC).date()))
        if answer["services"] is not None:
            self.version, self.routes = answer["version"], answer["services"]
        return answer

    def route(self, service: Json) -> Json:
        self.sync()
        return next((each for each in self.routes if each["id"] == service["id"]), None)


def traffic(exchanges: int, payload: int, **more: int) -> Json:
    """Return consistent counters for exchanges of 10 cells out and 1 in."""
    return {
        "exchanges": exchanges,
        "wire_bytes_out": exchanges * 12_320,
        "payload_bytes_out": payload,
        "padding_bytes_out": exchanges * 11_840 - payload,
        "protocol_bytes_out": exchanges * 480,
        "wire_bytes_in": exchanges * 1232,
        "payload_bytes_in": exchanges * 100,
        "padding_bytes_in": exchanges * 1084,
        "protocol_bytes_in": exchanges * 48,
    } | more
