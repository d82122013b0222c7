"""A small cloud on loopback, from the real programs: control plane, hosts, nginx and clients."""

import random
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from evenwire.client import Client
from evenwire.client.models import Instance, ScheduleSet, Service
from evenwire.commands.listing import Listing
from evenwire.commands.session import Session
from evenwire.demo import site as sites
from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from evenwire_clustering.corpus import read_corpus
from tests.support.agents import Agent
from tests.support.control import unique
from tests.support.servers import PATIENCE_S, ControlServer, wait_until

_DOCS = Path("/usr/share/doc")
MANUAL = max(_DOCS.glob("postgresql-doc-*/html"), default=_DOCS / "postgresql-doc-15" / "html")


def make_site(folder: Path, pages: int = 24) -> Path:
    """Pages of random bytes, from 1 KB up, no two of one size."""
    folder.mkdir(parents=True)
    for number in range(pages):
        content = random.Random(number).randbytes(1000 + 1500 * number)
        (folder / f"page-{number:02}.html").write_bytes(content)
    return folder


@dataclass
class Shop:
    """A site that is served through the tunnel."""

    site: Path
    agent: Agent
    service: Service
    instance: Instance
    schedule_set: ScheduleSet
    config: Path
    key_id: str


class Cloud(ExitStack):
    """One tenant of `server`, and whatever a test starts for it."""

    def __init__(self, server: ControlServer, folder: Path) -> None:
        super().__init__()
        self.server, self.folder = server, folder
        self.ca_file = Path(server.ready["ca_file"]) if "ca_file" in server.ready else None
        self.operator = self.client(server.operator_token)
        self.tenant_id = self.operator.tenants.create(
            unique("tenant"), requests_per_minute=1_000_000
        ).id
        self.token = self.operator.tokens.create(tenant_id=self.tenant_id).token
        self.tenant = self.client(self.token)

    def client(self, token: str) -> Client:
        return self.enter_context(Client(self.server.url, token, ca_file=self.ca_file))

    def grant(self, image: str) -> None:
        self.operator.image_grants.create(image, tenant_id=self.tenant_id)

    def web_server(self, site: Path) -> str:
        nginx = sites.find_nginx()
        assert nginx, "nginx is not installed. Run `make setup`."
        return sites.serve(self._processes(), site, nginx)

    def host(
        self, images: dict[str, str], url: str | None = None, wrapper: Sequence[object] = ()
    ) -> Agent:
        state = self.folder / unique("host")
        state.mkdir()
        for image in images:
            self.grant(image)
        options = ["--ca-file", self.ca_file] if self.ca_file else []
        token = self.operator.hosts.join_token().token
        wrapper = [*wrapper, state] if wrapper else []
        agent = Agent(state, url or self.server.url, token, images, options, wrapper)
        self.callback(agent.stop)
        agent.start()
        wait_until(lambda: self.operator.hosts.get(agent.host_id).online, "the host to connect")
        return agent

    def schedule_set(
        self, site: Path, min_size: int = 8, pages: bool = False, **fields: int
    ) -> ScheduleSet:
        client, session = self.tenant, Session(self.tenant, timeout=PATIENCE_S)
        job = session.finish(Listing(read_corpus(site, pages=pages)).upload(client))
        job = session.finish(client.clusterings.create(job.resource_id, min_size=min_size))
        job = session.finish(client.schedule_sets.create(job.resource_id, **fields))
        return client.schedule_sets.get(job.resource_id)

    def shop(self, site: Path | None = None, min_size: int = 8, **host: object) -> Shop:
        """Serve a site from a host of its own."""
        site, image = site or make_site(self.folder / unique("site")), unique("image")
        agent = self.host({image: self.web_server(site)}, **host)
        return self.shop_on(agent, image, site, min_size)

    def shop_on(
        self, agent: Agent, image: str, site: Path, min_size: int = 8, pages: bool = False
    ) -> Shop:
        schedule_set = self.schedule_set(site, min_size, pages)
        service = self.tenant.services.create(unique("shop"), schedule_set_id=schedule_set.id)
        instance = self.tenant.instances.create(service.id, image)
        key_id, config = self.key(service)
        return Shop(site, agent, service, instance, schedule_set, config, key_id)

    def key(self, service: Service, **fields: object) -> tuple[str, Path]:
        """Issue a key, and return its ID and config once it is in force."""
        key = self.tenant.keys.create(service.id, **fields)
        config = self.folder / f"{key.id}.conf"
        config.touch(0o600)
        config.write_text(key.config)
        self.settle(service)
        return key.id, config

    def settle(self, service: Service) -> None:
        def complete() -> bool:
            return self.tenant.services.rollout(service.id).state == "complete"

        wait_until(complete, "the rollout")

    def connect(self, shop: Shop, endpoint: str | None = None, config: Path | None = None) -> str:
        """Start a `gpace connect`, and return its URL."""
        return connect(self._processes(), config or shop.config, endpoint or shop.agent.endpoint)

    def billed(self, service: Service, counter: str) -> int:
        rows = self.tenant.usage.list(period="hour", service_id=service.id)
        return sum(getattr(row, counter) for row in rows)

    def _processes(self) -> Processes:
        folder = self.folder / unique("processes")
        folder.mkdir()
        return self.enter_context(Processes(folder))
