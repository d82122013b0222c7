"""A published site with readers of every kind, for tests and benchmarks that break its hosts."""

import signal
from contextlib import ExitStack
from pathlib import Path

from evenwire.commands.session import Session
from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from tests.support.agents import Agent
from tests.support.control import unique
from tests.support.loaders import View, browser_view, connect_view, http_client, write_release
from tests.support.ports import free_port
from tests.support.servers import PATIENCE_S
from tests.support.sites_cloud import SitesCloud
from tests.support.stock_browsers import BROWSERS

# A reader gets each of two hosts by chance, so this many all miss one once in a billion times.
_DRAWS = 30


class ReadSite(ExitStack):
    """It starts at release 1, on two instances."""

    def __init__(self, cloud: SitesCloud, first_cell_us: int | None = None) -> None:
        super().__init__()
        self.cloud, self.name = cloud, unique("site")
        self.url = self.publish(1)
        (self.service,) = (each for each in cloud.tenant.services.list() if each.name == self.name)
        if first_cell_us:
            job = cloud.tenant.releases.create(self.service.id, first_cell_us=first_cell_us)
            Session(cloud.tenant, timeout=PATIENCE_S).finish(job)
        cloud.await_instances(self.service, 2)
        _, self._config = cloud.key(self.service)
        cloud.gateway.await_sync()
        self.http = self.enter_context(http_client())

    def publish(self, release: int) -> str:
        folder = write_release(self.cloud.folder / self.name, release)
        return self.cloud.publish(folder, self.name, "--public")["url"]

    def connect(self, way: str = "udp") -> str:
        """Start a `gpace connect`, which for "websocket" finds its UDP refused. All share a key."""
        folder = self._folder()
        config, text = folder / "config", self._config.read_text()
        config.touch(0o600)
        refused = text.replace(self.cloud.gateway.udp, f"127.0.0.1:{free_port()}")
        config.write_text(text if way == "udp" else refused)
        return connect(self.enter_context(Processes(folder)), config)

    def view(self, kind: str) -> View:
        """A new reader: a stock browser by its name, or a `gpace connect` by its way."""
        if kind not in BROWSERS:
            return connect_view(self.http, self.connect(kind))
        return browser_view(self.enter_context(BROWSERS[kind](self._folder())).tab(), self.url)

    def host_of(self, view: View) -> Agent:
        """No other reader may be loading."""
        view(0)
        before = self._exchanges()
        view(1)
        (host,) = (host for host, count in self._exchanges().items() if count > before[host])
        return host

    def view_on(self, host: Agent, way: str) -> View:
        views = (self.view(way) for _ in range(_DRAWS))
        return next(view for view in views if self.host_of(view) is host)

    def strike(self, host: Agent, death: signal.Signals) -> None:
        """A host that was only stopped is killed when the site is left."""
        host.signal(death)
        if death == signal.SIGSTOP:
            self.callback(host.signal, signal.SIGKILL)

    def _exchanges(self) -> dict[Agent, int]:
        hosts = self.cloud.hosts_of(self.service)
        return {host: host.usage(self.service.id)["counters"]["exchanges"] for host in hosts}

    def _folder(self) -> Path:
        folder = self.cloud.folder / unique("reader")
        folder.mkdir()
        return folder
