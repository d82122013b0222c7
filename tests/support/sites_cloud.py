"""A cloud in which a tenant can publish: a control plane, a gateway and some hosts."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenwire.client.models import Service
from evenwire.demo.stack import connect
from tests.support.agents import Agent
from tests.support.cloud import Cloud
from tests.support.gateway import Gateway, control_settings, free_ports
from tests.support.servers import EVENWIRE, PATIENCE_S, ControlServer, environment, wait_until


class SitesCloud(Cloud):
    def __init__(self, server: ControlServer, folder: Path) -> None:
        super().__init__(server, folder)
        self.agents: list[Agent] = []

    def add_gateway(self, ports: Mapping[str, int], *options: object) -> None:
        token = self.operator.tokens.create(role="gateway").token
        # Every reader of a test has the same address.
        shared = ("--address-share-percent", 100, *options)
        gateway = Gateway(self.folder / "gateway", self.server.url, token, *shared, ports=ports)
        self.gateway = self.enter_context(gateway)

    def add_host(self, images: dict[str, str] | None = None) -> Agent:
        self.agents.append(self.host(images or {}))
        return self.agents[-1]

    def environment(self, token: str | None = None) -> dict[str, str]:
        """All that a new tenant has: a URL and a token."""
        return environment({"EVENWIRE_URL": self.server.url, "EVENWIRE_TOKEN": token or self.token})

    def command(self, *words: object, token: str | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [EVENWIRE, *map(str, words)],
            env=self.environment(token),
            capture_output=True,
            text=True,
            timeout=5 * PATIENCE_S,
        )

    def publish(self, folder: Path, name: str, *options: object) -> dict[str, Any]:
        result = self.command("publish", folder, "--service", name, "--json", *options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def reader(self, service: Service) -> str:
        """Start a `gpace connect` with a new key, as its config directs, and return its URL."""
        _, config = self.key(service)
        self.gateway.await_sync()
        return connect(self._processes(), config)

    def hosts_of(self, service: Service) -> list[Agent]:
        """The hosts on which the service's instances serve and are running."""
        instances = self.tenant.instances.list(service_id=service.id)
        endpoints = {each.endpoint for each in instances if each.state == "running"}
        return [agent for agent in self.agents if agent.endpoint in endpoints]

    def await_instances(self, service: Service, count: int) -> list[Agent]:
        wait_until(lambda: len(self.hosts_of(service)) == count, f"{count} running instances")
        return self.hosts_of(service)


@contextmanager
def sites_cloud(
    folder: Path,
    hosts: int = 2,
    settings: Mapping[str, str] = {},
    gateway_options: Sequence[object] = (),
) -> Iterator[SitesCloud]:
    """`settings` are the control plane's. It has the defaults otherwise, so its timing is real."""
    ports = free_ports()
    with (
        ControlServer(folder / "state", control_settings(ports) | dict(settings)) as server,
        SitesCloud(server, folder) as cloud,
    ):
        cloud.add_gateway(ports, *gateway_options)
        for _ in range(hosts):
            cloud.add_host()
        yield cloud
