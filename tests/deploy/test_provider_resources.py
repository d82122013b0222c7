"""Each resource through real OpenTofu: apply, an empty plan, import, drift and destroy."""

import shutil
import tarfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from tests.support.cloud import make_site
from tests.support.control import Gateway, Operator, unique
from tests.support.servers import ControlServer, Postgres, Redis, production_settings
from tests.support.tofu import Tofu

# No value is a default, so one that is not sent, or not read back, shows.
EVERYTHING = """
variable "name" {}
variable "image" {}
variable "power" { default = "running" }

resource "evenwire_mitigation_domain" "it" {
  name                    = var.name
  interval_us             = 500
  instructions_per_second = 1000000000000
}
resource "evenwire_tenant" "it" {
  name                = var.name
  keystone_project_id = var.name
  domains             = ["${var.name}.example.com"]
  quotas              = { services = 3, running_jobs = 2, cpus = 5, networked_instances = 1 }
}
resource "evenwire_image_grant" "it" {
  tenant_id = evenwire_tenant.it.id
  image     = var.image
}
resource "evenwire_token" "it" {
  tenant_id  = evenwire_tenant.it.id
  name       = "für \\"CI\\""
  role       = "deploy"
  expires_at = "2999-01-01T02:00:00+02:00"
}
resource "evenwire_corpus" "it" {
  tenant_id = evenwire_tenant.it.id
  source    = "site.tgz"
  name      = "a&b=c d"
  root      = "www"
  manifests = false
}
resource "evenwire_clustering" "it" {
  tenant_id       = evenwire_tenant.it.id
  corpus_id       = evenwire_corpus.it.id
  overhead_budget = 0.7
  objective       = "bytes"
  slack           = 0.1
  seed            = 4294967295
  effort          = 0.3
}
resource "evenwire_schedule_set" "it" {
  tenant_id     = evenwire_tenant.it.id
  clustering_id = evenwire_clustering.it.id
  cell_size     = 1400
  first_cell_us = 200000
  default_bytes = 100000
  header_bytes  = 1024
  growth        = 0.07
  guest_rate    = 12345678.9
}
resource "evenwire_service" "it" {
  tenant_id       = evenwire_tenant.it.id
  name            = "shop"
  schedule_set_id = evenwire_schedule_set.it.id
  endpoint        = "shop.example.com:4790"
  origins         = ["https://shop.example.com", "http://a.example.com:8080"]
  daily_budget_mb = 77
  cell_size       = 1400
  request_bytes   = 4096
  share           = 700
  memory_mb       = 64
  overrun         = "extend"
  sid_deadline_us = 1000
  rate            = 10
  duration_s      = 60
}
resource "evenwire_instance" "it" {
  tenant_id  = evenwire_tenant.it.id
  service_id = evenwire_service.it.id
  image      = evenwire_image_grant.it.image
  memory_mb  = 32
  power      = var.power
}
"""

MINIMAL = """
variable "name" {}

resource "evenwire_tenant" "it" { name = var.name }
resource "evenwire_token" "it" { tenant_id = evenwire_tenant.it.id }

# The token is not known at the first plan.
provider "evenwire" {
  alias = "tenant"
  token = evenwire_token.it.token
}
resource "evenwire_service" "it" {
  provider = evenwire.tenant
  name     = "shop"
}
"""


def address(kind):
    return f"evenwire_{kind}.it"


def test_every_resource_applies_imports_drifts_and_is_destroyed(cloud, tofu, tmp_path):
    site, name, image = make_site(tmp_path / "site"), unique("acme"), unique("image")
    cloud.host({image: cloud.web_server(site)})
    with tarfile.open(tofu.folder / "site.tgz", "w:gz") as archive:
        archive.add(site, "www")
        archive.add(site / "page-00.html", "other/left-out.html")
    tofu.write(EVERYTHING)

    printed = tofu.apply(name=name, image=image)
    made = tofu.state()
    ids = {key: values["id"] for key, values in made.items()}
    secret = made[address("token")]["token"]
    assert len(made) == 9
    assert made[address("corpus")]["objects"] == 24
    assert made[address("instance")]["state"] == "running"
    assert cloud.client(secret).identity().role == "deploy"
    assert secret not in printed + tofu.run("show", "-no-color")
    assert tofu.plan() == {}

    # A second state, from imports alone, says the same and has nothing to change.
    other = Tofu(tmp_path / "other", tofu.env)
    shutil.copy(tofu.folder / "site.tgz", other.folder)
    imports = (f'import {{\n to = {key}\n id = "{id_}"\n}}\n' for key, id_ in ids.items())
    other.write(EVERYTHING + "".join(imports))
    assert "9 imported, 0 added, 0 changed, 0 destroyed" in other.apply(name=name, image=image)
    made[address("token")] |= {"token": None, "expires_at": "2999-01-01T00:00:00Z"}
    made[address("corpus")]["source"] = ""
    assert other.state() == made
    assert other.plan() == {}

    # What is changed elsewhere is changed back, and what is deleted elsewhere is made again.
    operator = cloud.operator
    operator.tenants.update(ids[address("tenant")], services=9)
    operator.services.update(ids[address("service")], share=701)
    operator.tokens.revoke(ids[address("token")])
    operator.mitigation_domains.delete(ids[address("mitigation_domain")])
    assert tofu.plan(power="stopped") == {
        address("tenant"): "update",
        address("service"): "update",
        address("instance"): "update",
        address("token"): "create",
        address("mitigation_domain"): "create",
    }
    tofu.run("apply", "saved")
    assert operator.tenants.get(ids[address("tenant")]).quotas.services == 3
    assert operator.services.get(ids[address("service")]).share == 700
    assert operator.instances.get(ids[address("instance")]).state == "stopped"
    assert tofu.plan() == {}

    tofu.destroy()
    assert tofu.state() == {}
    assert name not in [tenant.name for tenant in operator.tenants.list()]
    assert name not in [domain.name for domain in operator.mitigation_domains.list()]
    assert other.plan() == dict.fromkeys(ids, "create")


def test_a_tenants_own_token_from_the_same_run(cloud, tofu, server):
    tofu.write(MINIMAL)
    tofu.apply(name=unique("acme"))
    made = tofu.state()
    service = made[address("service")]
    assert service["tenant_id"] == made[address("tenant")]["id"]

    # `evenwire deploy` may manage what the configuration leaves out.
    cloud.operator.services.update(service["id"], endpoint="elsewhere.example.com:1")
    assert tofu.plan() == {}

    # Every route is a 404 under a wrong URL. That is an error, and not a deletion.
    tofu.env["EVENWIRE_URL"] += "/v1"
    assert "check the provider's url" in tofu.refused("plan")
    tofu.env["EVENWIRE_URL"] = server.url
    tofu.destroy()


def test_a_public_service_has_an_address_and_its_spending_is_no_drift(tmp_path):
    with ControlServer(
        tmp_path / "state", {"EVENWIRE_GATEWAY_URL": "https://sites.test"}
    ) as server:
        settings = {"EVENWIRE_URL": server.url, "EVENWIRE_TOKEN": server.operator_token}
        tofu = Tofu(tmp_path / "tofu", settings)
        tofu.write("""
            variable "public" {}
            resource "evenwire_token" "it" { role = "gateway" }
            resource "evenwire_tenant" "it" {
              name    = "acme"
              domains = ["acme.test"]
            }
            resource "evenwire_service" "it" {
              tenant_id       = evenwire_tenant.it.id
              name            = "shop"
              public          = var.public
              daily_budget_mb = 1
              domains         = ["www.acme.test", "acme.test"]
            }
        """)
        tofu.apply(public="true")
        service, gateway = tofu.state()[address("service")], Gateway(Operator(server))
        given = service["url"].removeprefix("https://")
        assert gateway.route(service)["names"] == [given, "acme.test", "www.acme.test"]
        assert gateway.route(service)["public"]["daily_bytes"] == 1 << 20
        gateway.sync({service["id"]: 1 << 20})
        assert tofu.plan() == {}
        tofu.apply(public="false")
        assert gateway.route(service)["public"] is None
        assert tofu.state()[address("service")]["url"] == service["url"]
        tofu.destroy()


def test_a_saved_plan_does_not_undo_a_later_change(cloud, tofu):
    tofu.env["EVENWIRE_TOKEN"] = cloud.token
    tofu.write("""
        variable "share" {}
        resource "evenwire_service" "it" {
          name  = "shop"
          share = var.share
        }
    """)
    tofu.apply(share=10)
    assert tofu.plan(share=20) == {address("service"): "update"}
    (service,) = cloud.tenant.services.list()
    cloud.tenant.services.update(service.id, share=30)

    assert "stale_version" in tofu.refused("apply", "saved")
    assert cloud.tenant.services.get(service.id).share == 30


def test_a_token_cannot_outlive_the_providers(cloud, tofu):
    soon = datetime.now(UTC) + timedelta(hours=1)
    tofu.env["EVENWIRE_TOKEN"] = cloud.tenant.tokens.create(expires_at=soon).token
    before = [*cloud.tenant.tokens.list()]
    tofu.write('resource "evenwire_token" "it" { expires_at = "2999-01-01T00:00:00Z" }')

    assert "expires_at cannot be after" in tofu.refused("apply")
    assert [*cloud.tenant.tokens.list()] == before


def test_jobs_over_tls_with_no_worker_time_out_and_are_cancelled(tmp_path):
    with ExitStack() as stack:
        stores = stack.enter_context(Postgres()), stack.enter_context(Redis(tmp_path))
        server = ControlServer(
            tmp_path / "state", production_settings(*stores), ["--private-ca", "127.0.0.1"]
        )
        stack.enter_context(server)
        settings = {"EVENWIRE_URL": server.url}
        settings["EVENWIRE_TOKEN_FILE"] = str(server.state / "operator-token")
        tofu = Tofu(tmp_path / "tofu", settings)
        (tofu.folder / "site.csv").write_text("name,size\na,1\n")
        tofu.write("""
            resource "evenwire_tenant" "it" { name = "acme" }
            resource "evenwire_corpus" "it" {
              tenant_id = evenwire_tenant.it.id
              source    = "site.csv"
              timeouts { create = "5s" }
            }
        """)
        assert "certificate" in tofu.refused("apply")

        tofu.env["EVENWIRE_CA_FILE"] = server.ready["ca_file"]
        refusal = tofu.refused("apply")
        with server.client() as operator:
            (job,) = operator.get("/v1/jobs").json()["items"]
        assert f"timed out while job {job['id']} was queued, and cancelled it" in refusal
        assert job["state"] == "cancelled"
        assert [*tofu.state()] == [address("tenant")]
