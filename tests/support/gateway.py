"""A real gateway on loopback, with the control plane or from saved routes."""

import json
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from evenwire_host.core import programs
from tests.support.ports import free_port
from tests.support.servers import PATIENCE_S, _Process, environment, wait_until

_HTTP = httpx.Client(trust_env=False, timeout=PATIENCE_S, verify=False)


def program() -> str:
    return programs.find_program("evenwire-gateway")


def free_ports(*kinds: str) -> dict[str, int]:
    """Choose a gateway's ports beforehand, for a control plane or a CA that must know them."""
    return {kind: free_port() for kind in kinds or ("http", "udp")}


def control_settings(ports: Mapping[str, int]) -> dict[str, str]:
    """The environment of a control plane whose gateway will have these ports."""
    scheme = "https" if "https" in ports else "http"
    settings = {"EVENWIRE_GATEWAY_URL": f"{scheme}://localhost:{ports[scheme]}"}
    if "udp" in ports:
        settings["EVENWIRE_GATEWAY_ENDPOINT"] = f"127.0.0.1:{ports['udp']}"
    return settings


class Gateway(_Process):
    """It starts again with the same state folder and ports. `wrapper` comes before its command."""

    def __init__(
        self,
        state: Path,
        control_url: str,
        token: str,
        *options: object,
        ports: Mapping[str, int] | None = None,
        wrapper: Sequence[object] = (),
    ) -> None:
        self.state, self.token, self.log = state, token, state.with_suffix(".log")
        self.ports = {"admin": free_port(), **(ports or free_ports())}
        self.http, self.https, self.udp, self.admin = (
            f"127.0.0.1:{self.ports[kind]}" if kind in self.ports else None
            for kind in ("http", "https", "udp", "admin")
        )
        listeners = [f"--{kind}=:{port}" for kind, port in self.ports.items()]
        command = [*wrapper, program(), "--url", control_url, "--state", state, *listeners]
        self._command = [*map(str, command), "--sync-interval=100ms", *map(str, options)]

    def start(self) -> None:
        settings = environment({"EVENWIRE_GATEWAY_TOKEN": self.token})
        with self.log.open("ab") as log:
            self.process = programs.spawn(
                self._command, stdout=subprocess.PIPE, stderr=log, env=settings
            )
        line = programs.first_line(self.process, PATIENCE_S)
        assert line, self.log.read_text()
        self.ready = json.loads(line)

    def __exit__(self, *error: object) -> None:
        """A test fails if its gateway met a bug, even one that the test's readers did not see."""
        super().__exit__(*error)
        log = self.log.read_text()
        assert not re.search(r"^panic: |^fatal error: |met a bug", log, re.MULTILINE), log

    def url(self, name: str = "127.0.0.1") -> str:
        scheme = "https" if self.https else "http"
        return f"{scheme}://{name}:{self.ports[scheme]}"

    def probe(self, path: str) -> httpx.Response:
        return _HTTP.get(f"http://{self.admin}{path}")

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples of `evenwire_gateway_NAME` that have these labels."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.probe("/metrics").text)
            for sample in family.samples
            if sample.name == f"evenwire_gateway_{name}" and labels.items() <= sample.labels.items()
        ]
        assert values, f"There is no metric {name} with {labels}."
        return sum(values)

    def await_sync(self) -> None:
        """Return once all that the control plane knew before this call is in force."""
        enough = self.metric("syncs_total") + 2
        wait_until(lambda: self.metric("syncs_total") >= enough, "the gateway to sync")


def route(
    service_key: bytes,
    hosts: Sequence[str],
    public: tuple[bytes, bytes, bytes] | None = None,
    names: Sequence[str] = ("127.0.0.1", "localhost"),
    daily_bytes: int = 1 << 50,
    cell_size: int = 1232,
) -> dict[str, Any]:
    """A service as the control plane describes it. `public` is a key's ID, itself and its stamp."""
    access = public and dict(
        zip(("key_id", "key", "stamp_key"), map(bytes.hex, public), strict=True)
    )
    return {
        "id": f"svc_{service_key[:8].hex()}",
        "names": list(names),
        "cell_size": cell_size,
        "service_key": service_key.hex(),
        "hosts": list(hosts),
        "public": access and access | {"daily_bytes": daily_bytes},
    }


def lone_gateway(
    state: Path, routes: Sequence[Mapping[str, Any]], *options: object, **more: Any
) -> Gateway:
    """A gateway that starts from saved routes, while nothing listens at its control plane's URL."""
    resolved = {host: [host] for each in routes for host in each["hosts"]}
    state.mkdir()
    (state / "routes.json").write_text(json.dumps({"services": routes, "resolved": resolved}))
    return Gateway(state, f"http://127.0.0.1:{free_port()}", "unused", *options, **more)
