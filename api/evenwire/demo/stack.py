"""Builds the whole way through, as an operator and a tenant would: through the API."""

import json
from dataclasses import dataclass
from pathlib import Path

from evenwire import display
from evenwire.client import Client
from evenwire.client.models import Clustering, Service
from evenwire.commands import deploys
from evenwire.commands.keys import new_private_file
from evenwire.commands.listing import Listing
from evenwire.commands.session import Session
from evenwire.demo import site as sites
from evenwire.demo.content import Content
from evenwire.demo.gateway import Gateway
from evenwire.demo.hosts import IMAGE, Fleet, Host
from evenwire.demo.processes import Processes
from evenwire_host.core.programs import find_program

_TIMEOUT_S = 300.0
LOOPBACK = "127.0.0.1:0"

# The demo's one tenant has the cloud to itself.
_REQUESTS_PER_MINUTE = 1_000_000


@dataclass(frozen=True)
class Stack:
    api_url: str
    operator_token: str
    tenant_token: str
    tenant: Client
    upstream: str
    hosts: list[Host]
    client_config: Path
    clustering: Clustering
    service: Service

    @property
    def endpoint(self) -> str:
        """Where the first host's HyPace listens."""
        return self.hosts[0].endpoint


def build(
    processes: Processes,
    content: Content,
    min_size: int,
    listen: str = LOOPBACK,
    gateway: Gateway | None = None,
    *,
    second_host: bool = False,
) -> Stack:
    """`listen` is the first host's address. With a gateway, anyone may read the service."""
    api_url, operator_token = _start_control_plane(processes, gateway)
    upstream = content.server or _start_web_server(processes, content)
    operator = processes.enter_context(Client(api_url, operator_token))
    fleet = Fleet(processes, api_url, operator, upstream)
    first = fleet.start("host-1", listen)
    tenant_id = operator.tenants.create("demo", requests_per_minute=_REQUESTS_PER_MINUTE).id
    operator.image_grants.create(IMAGE, tenant_id=tenant_id)
    tenant_token = operator.tokens.create(tenant_id=tenant_id, name="demo").token
    tenant = processes.enter_context(Client(api_url, tenant_token))
    session = Session(tenant, timeout=_TIMEOUT_S)
    service = tenant.services.create("demo", public=gateway is not None)
    read = session.finish(Listing(content.corpus).upload(tenant, "demo"), "Reading the corpus")
    hosts = [first.ready()]
    # The hosts share this machine, so one's probe would disturb the other's.
    second = fleet.start_beside("host-2", hosts[0]) if second_host else None
    clustering = _deploy(session, service, read.resource_id, min_size)
    hosts += [second.ready()] if second else []
    client_config = processes.folder / "client.conf"
    _run_service(session, service, len(hosts), client_config)
    if gateway:
        gateway.start(processes, api_url, operator.tokens.create(role="gateway", name="demo").token)
        display.step(f"The gateway serves the site to browsers at {service.url}")
    return Stack(
        api_url,
        operator_token,
        tenant_token,
        tenant,
        upstream,
        hosts,
        client_config,
        clustering,
        service,
    )


def connect(processes: Processes, client_config: Path, endpoint: str | None = None) -> str:
    """Start the client's end of a tunnel, and return the URL that it serves.

    With an `endpoint` it uses that alone. Otherwise it follows the service, as its config directs.
    """
    command = [find_program("gpace"), "connect", "--config", str(client_config)]
    command += ["--listen", "127.0.0.1:0", *(["--endpoint", endpoint] if endpoint else [])]
    line = processes.start("gpace connect", command).ready_line()
    return f"http://{line.removeprefix('listening on ')}"


def _start_control_plane(processes: Processes, gateway: Gateway | None) -> tuple[str, str]:
    command = [find_program("evenwire"), "serve", "--listen", "127.0.0.1:0", "--json"]
    command += ["--state", str(processes.folder / "control")]
    settings = gateway.settings if gateway else {}
    with display.progress("Starting the control plane"):
        ready = json.loads(processes.start("The control plane", command, settings).ready_line())
    display.step(f"The control plane is up at {ready['url']}")
    return ready["url"], Path(ready["operator_token_file"]).read_text().strip()


def _start_web_server(processes: Processes, content: Content) -> str:
    """Pages are compressed, as a real site's are, so that the direct figures are fair."""
    nginx = sites.find_nginx()
    address = sites.serve(processes, content.folder, nginx, gzip=content.corpus.site is not None)
    display.step(f"{'nginx' if nginx else 'Python'} serves the site, unmodified, at {address}")
    return address


def _deploy(session: Session, service: Service, corpus_id: str | None, min_size: int) -> Clustering:
    deploy = deploys.run(session, service.id, corpus_id=corpus_id, min_size=min_size)
    display.step(f"The corpus is uploaded, clustered and scheduled as {deploy.schedule_set_id}")
    assert deploy.clustering_id is not None
    return session.client.clusterings.get(deploy.clustering_id)


def _run_service(session: Session, service: Service, instances: int, client_config: Path) -> None:
    client = session.client
    for _ in range(instances):
        client.instances.create(service.id, IMAGE)
    with new_private_file(client_config) as file:
        file.write(client.keys.create(service.id, name="demo").config)
    session.roll_out(service.id)
    display.step("The guest runs and is timed, and the schedules and a client key are in force")
