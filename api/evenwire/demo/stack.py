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
from evenwire.demo.processes import Child, Processes
from evenwire_clustering.corpus import Corpus
from evenwire_host.core.programs import find_program

_TIMEOUT_S = 300.0
LOOPBACK = "127.0.0.1:0"

_IMAGE = "site"
# The demo's one tenant has the host to itself.
_REQUESTS_PER_MINUTE = 1_000_000


@dataclass(frozen=True)
class Stack:
    api_url: str
    operator_token: str
    tenant_token: str
    tenant: Client
    upstream: str
    endpoint: str
    client_config: Path
    clustering: Clustering
    service: Service


def build(
    processes: Processes,
    content: Content,
    min_size: int,
    listen: str = LOOPBACK,
    gateway: Gateway | None = None,
) -> Stack:
    """`listen` is HyPace's address. With a gateway, anyone may read at the service's `url`."""
    api_url, operator_token = _start_control_plane(processes, gateway)
    upstream = content.server or _start_web_server(processes, content)
    operator = processes.enter_context(Client(api_url, operator_token))
    agent = _start_agent(processes, api_url, operator.hosts.join_token().token, upstream, listen)
    tenant_id = operator.tenants.create("demo", requests_per_minute=_REQUESTS_PER_MINUTE).id
    operator.image_grants.create(_IMAGE, tenant_id=tenant_id)
    tenant_token = operator.tokens.create(tenant_id=tenant_id, name="demo").token
    tenant = processes.enter_context(Client(api_url, tenant_token))
    session = Session(tenant, timeout=_TIMEOUT_S)
    service = tenant.services.create("demo", public=gateway is not None)
    clustering = _deploy(session, service, content.corpus, min_size)
    endpoint = _await_agent(agent)
    client_config = processes.folder / "client.conf"
    _run_service(session, service, client_config)
    if gateway:
        gateway.start(processes, api_url, operator.tokens.create(role="gateway", name="demo").token)
        display.step(f"The gateway serves the site to browsers at {service.url}")
    return Stack(
        api_url,
        operator_token,
        tenant_token,
        tenant,
        upstream,
        endpoint,
        client_config,
        clustering,
        service,
    )


def connect(processes: Processes, client_config: Path, endpoint: str) -> str:
    """Start the client's end of a tunnel, and return the URL that it serves."""
    command = [find_program("gpace"), "connect", "--config", str(client_config)]
    command += ["--endpoint", endpoint, "--listen", "127.0.0.1:0"]
    line = processes.start("gpace connect", command).ready_line()
    return f"http://{line.removeprefix('listening on ')}"


def _start_control_plane(processes: Processes, gateway: Gateway | None) -> tuple[str, str]:
    command = [find_program("evenwire"), "serve", "--listen", "127.0.0.1:0", "--json"]
    command += ["--state", str(processes.folder / "control")]
    settings = {"EVENWIRE_GATEWAY_URL": gateway.url} if gateway else {}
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


def _start_agent(
    processes: Processes, api_url: str, join_token: str, upstream: str, listen: str
) -> Child:
    command = [find_program("evenwire"), "host", "run", "--url", api_url, "--name", "demo-host"]
    command += ["--state", str(processes.folder / "host"), "--listen", listen, "--json"]
    command += ["--advertise", listen.replace("0.0.0.0", "127.0.0.1")] if listen != LOOPBACK else []
    command += ["--image", f"{_IMAGE}={upstream}"]
    command += ["--probe-seconds", "0.5", "--report-seconds", "0.5"]
    return processes.start("The host agent", command, {"EVENWIRE_JOIN_TOKEN": join_token})


def _await_agent(agent: Child) -> str:
    with display.progress("Probing this host"):
        ready = json.loads(agent.ready_line())
    display.step(f"HyPace listens at {ready['endpoint']}; this host's grade is {ready['grade']}")
    return str(ready["endpoint"])


def _deploy(session: Session, service: Service, corpus: Corpus, min_size: int) -> Clustering:
    read = session.finish(Listing(corpus).upload(session.client, "demo"), "Reading the corpus")
    deploy = deploys.run(session, service.id, corpus_id=read.resource_id, min_size=min_size)
    display.step(f"The corpus is uploaded, clustered and scheduled as {deploy.schedule_set_id}")
    assert deploy.clustering_id is not None
    return session.client.clusterings.get(deploy.clustering_id)


def _run_service(session: Session, service: Service, client_config: Path) -> None:
    client = session.client
    client.instances.create(service.id, _IMAGE)
    with new_private_file(client_config) as file:
        file.write(client.keys.create(service.id, name="demo").config)
    session.roll_out(service.id)
    display.step("The host runs the guest, has timed it, and has the schedules and a client key")
