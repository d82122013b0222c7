"""Something for the console to show: named hosts that are only their reports, and past usage."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet.models import Host as HostRow
from tests.support.control import Host, Json, Operator, Party, Tenant, facts, traffic
from tests.support.servers import ControlServer

IMAGE = "nginx"


def named_tenant(operator: Operator, name: str, **quotas: int) -> Tenant:
    tenant_id = operator.post("/v1/tenants", name=name, quotas=quotas)["id"]
    token = operator.post("/v1/tokens", tenant_id=tenant_id)["token"]
    return Tenant(operator.server, token, tenant_id)


def named_host(operator: Operator, name: str, **changes: object) -> Host:
    operator.publish(IMAGE)
    join = Party(operator.server, operator.post("/v1/join-tokens")["token"])
    credential = join.post("/v1/agent/enrol", name=name, facts=facts(IMAGE, **changes))
    return Host(operator, credential["token"], credential["host_id"], name, IMAGE)


def backdate(server: ControlServer, host: Host, **columns: object) -> None:
    """Set what the control plane remembers of a host, such as when it was last heard from."""
    with ControlPlane(Config(state=server.state)).write() as scope:
        scope.db.execute(update(HostRow).filter_by(id=host.id).values(columns))


def run(tenant: Tenant, name: str, **instance: object) -> tuple[Json, Json]:
    service = tenant.post("/v1/services", name=name, share=8000)
    return service, tenant.post("/v1/instances", service_id=service["id"], image=IMAGE, **instance)


def serving(operator: Operator, hosts: list[Host], instance: Json) -> Host:
    replicas = operator.all("/v1/replicas", instance_id=instance["id"])
    [host_id] = [replica["host_id"] for replica in replicas if replica["duty"] == "serving"]
    return next(host for host in hosts if host.id == host_id)


def hours_ago(hours: int) -> str:
    this_hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    return (this_hour - timedelta(hours=hours)).isoformat()


def busy_weeks(host: Host, service: Json, exchanges: int, **each_hour: int) -> None:
    """Report an hour of each day of four weeks. The running hour's payload stays held back."""
    jitter, hours = random.Random(service["name"]), {}
    for ago in range(0, 28 * 24, 24):
        count = round(exchanges * jitter.uniform(0.6, 1.4) * (1.5 - ago / 1000))
        hours[hours_ago(ago)] = traffic(count, count * jitter.randrange(7000, 9500), **each_hour)
    host.meter(service, hours, complete_before=hours_ago(0))


def size_list(objects: int) -> Iterator[str]:
    """Sizes spread as a web site's are: log-normally, around 20 kB."""
    jitter = random.Random(0)
    yield "name,size\n"
    for number in range(objects):
        yield f"page-{number}.html,{1 + int(jitter.lognormvariate(9.9, 1.3))}\n"
