"""Hosts through real OpenTofu and real agents: enrolment, waiting, import, drift and the drain."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.deploy.test_provider_publishing import BOOT_SECTOR
from tests.support import traffic
from tests.support.agents import Agent
from tests.support.cloud import Shop, make_site
from tests.support.control import unique
from tests.support.servers import wait_until
from tests.support.tofu import Tofu

EXAMPLES = Path(__file__).parents[2] / "terraform/provider/examples"

HOST = """
variable "name" {}
variable "ready" { default = true }
variable "capabilities" { default = [] }
variable "force" { default = false }
variable "patience" { default = "2m" }

resource "evenwire_host" "it" { name = var.name }
resource "evenwire_host_ready" "it" {
  count                = var.ready ? 1 : 0
  name                 = evenwire_host.it.id
  require_capabilities = var.capabilities
  force_drain          = var.force
  timeouts {
    create = var.patience
    delete = var.patience
  }
}
"""
JOIN, READY = "evenwire_host.it", "evenwire_host_ready.it[0]"


def boot(cloud, name, join_token, images):
    """Do what the machine would, with the token that Terraform gave it."""
    agent = Agent(cloud.folder / name, cloud.server.url, join_token, images)
    agent.state.mkdir()
    cloud.callback(agent.stop)
    agent.start()
    return agent


def test_a_host_is_awaited_imported_and_found_deleted(cloud, tofu, tmp_path):
    name = unique("host")
    tofu.write(HOST)
    assert f"host {name} had not enrolled" in tofu.refused("apply", name=name, patience="3s")
    join_token = tofu.state()[JOIN]["join_token"]
    assert tofu.plan(patience="2m") == {READY: "create"}

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tofu.run, "apply", "saved")
        agent = boot(cloud, name, join_token, {})
        waiting.result()
    state = tofu.state()
    assert (state[READY]["host_id"], state[READY]["endpoint"]) == (agent.host_id, agent.endpoint)
    assert state[READY]["grade"] == cloud.operator.hosts.get(agent.host_id).facts.probe.grade
    assert state[JOIN]["join_token"] == join_token
    assert agent.token() not in (tofu.folder / "terraform.tfstate").read_text()
    assert join_token not in tofu.run("show", "-no-color")

    # The token that the state keeps is spent: it cannot take the host over.
    facts = cloud.operator.hosts.get(agent.host_id).facts.model_dump()
    with cloud.server.client(join_token) as machine:
        again = machine.post("/v1/agent/enrol", json={"name": name, "facts": facts})
    assert again.status_code in (401, 403)

    other = Tofu(tmp_path / "other", tofu.env)
    other.write(HOST.partition("  timeouts")[0] + "}")
    assert f"already a host named {name}: import it" in other.refused("apply", name=name)
    other.run("import", JOIN, name)
    other.run("import", READY, name)
    assert other.plan() == {}

    # Being down is no drift, but being cordoned is.
    agent.stop()
    wait_until(lambda: not cloud.operator.hosts.get(agent.host_id).online, "the host to go down")
    assert tofu.plan() == {}
    cloud.operator.hosts.set_cordoned(agent.host_id, True)
    assert "0 added, 1 changed" in other.apply()
    assert not cloud.operator.hosts.get(agent.host_id).cordoned

    cloud.operator.hosts.delete(agent.host_id)
    assert tofu.plan() == other.plan() == {JOIN: "create", READY: "create"}


def test_a_token_that_no_machine_can_use_is_issued_again(cloud, tofu):
    tofu.write(f"""
        resource "evenwire_host" "expired" {{
          name                    = "{unique("host")}"
          join_token_expires_in_s = 1
        }}
        resource "evenwire_host" "revoked" {{ name = "{unique("host")}" }}
        resource "evenwire_host" "awaited" {{ name = "{unique("host")}" }}
    """)
    tofu.apply()
    state = tofu.state()
    cloud.operator.tokens.revoke(state["evenwire_host.revoked"]["join_token_id"])

    def admits(address):
        with cloud.server.client(state[address]["join_token"]) as machine:
            return machine.get("/v1/identity").is_success

    wait_until(lambda: not admits("evenwire_host.expired"), "the token to expire")
    assert tofu.plan() == {"evenwire_host.expired": "create", "evenwire_host.revoked": "create"}
    assert admits("evenwire_host.awaited")
    tofu.destroy()
    assert not admits("evenwire_host.awaited")


def test_destroying_a_host_drains_it_and_names_what_is_stuck(cloud, tofu, tmp_path):
    site, name, image = make_site(tmp_path / "site"), unique("host"), unique("image")
    images = {image: cloud.web_server(site)}
    tofu.write(HOST)
    tofu.apply(name=name, ready=False)
    leaving = boot(cloud, name, tofu.state()[JOIN]["join_token"], images)

    assert "lacks xen" in tofu.refused("apply", ready=True, capabilities=["xen"])
    assert cloud.operator.hosts.get(leaving.host_id).cordoned
    tofu.apply(capabilities=[])
    cloud.grant(image)
    shop = cloud.shop_on(leaving, image, site)
    staying = cloud.host(images)

    # The service has a client, who could not follow it.
    tofu.apply(patience="5s")
    assert f"instance {shop.instance.id} is stuck: " in tofu.refused("destroy")
    assert {*tofu.state()} == {JOIN, READY}
    assert traffic.arrives(cloud.connect(shop), site)

    tofu.apply(force=True, patience="2m")
    tofu.destroy()
    assert name not in [host.name for host in cloud.operator.hosts.list()]
    assert cloud.tenant.instances.get(shop.instance.id).endpoint == staying.endpoint
    traffic.await_service(cloud.connect(shop, staying.endpoint), site)


def test_the_examples_serve_a_shaped_fetch_and_report_it(cloud, tofu, tmp_path):
    site = make_site(tmp_path / "site")
    shutil.copytree(EXAMPLES, tofu.folder, dirs_exist_ok=True)
    sizes = (f"{page.name},{page.stat().st_size}\n" for page in site.iterdir())
    (tofu.folder / "site.csv").write_text("name,size\n" + "".join(sizes))
    shutil.copytree(site, tofu.folder / "public")
    # This control plane has no gateway.
    (tofu.folder / "override.tf").write_text(
        'resource "evenwire_service" "docs" { public = false }'
    )
    (tofu.folder / "debian.raw").write_bytes(BOOT_SECTOR.ljust(1 << 20, b"\0"))
    (tofu.folder / "wiki.yaml").write_text("#cloud-config")
    tofu.init()
    tofu.run("apply", "-auto-approve", "-target=evenwire_host.one")
    join_token = tofu.state()["evenwire_host.one"]["join_token"]
    agent = boot(cloud, "host-1", join_token, {"shop": cloud.web_server(site)})
    tofu.apply()

    service = cloud.operator.services.get(tofu.state()["evenwire_service.shop"]["id"])
    cloud.tenant = cloud.client(cloud.operator.tokens.create(tenant_id=service.tenant_id).token)
    key_id, config = cloud.key(service)
    traffic.await_service(
        cloud.connect(Shop(site, agent, service, None, None, config, key_id)), site
    )
    least = wait_until(lambda: cloud.billed(service, "wire_bytes_out"), "the usage")

    assert "0 added, 0 changed, 0 destroyed" in tofu.apply()
    outputs = tofu.outputs()
    billed = sum(sum(rows) for rows in outputs["wire_bytes_out"].values())
    assert least <= billed <= cloud.billed(service, "wire_bytes_out")
    assert outputs["grades"] == {
        host.name: host.facts.probe.grade for host in cloud.operator.hosts.list()
    }
    tofu.destroy()
    assert "host-1" not in [host.name for host in cloud.operator.hosts.list()]
