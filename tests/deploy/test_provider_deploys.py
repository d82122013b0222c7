"""`evenwire_deploy`: new content, a finish, a refusal, a rollback made elsewhere, and a destroy."""

import shutil

from tests.deploy.test_provider_content import LARGEST, holdings, scan
from tests.support import traffic
from tests.support.cloud import Shop, make_site
from tests.support.control import unique
from tests.support.tofu import Tofu

DEPLOYED = """
variable "finish" { default = false }
variable "max_overhead" { default = null }

resource "evenwire_service" "it" {
  name            = "shop"
  discard_deploys = true
}
resource "evenwire_deploy" "it" {
  service_id   = evenwire_service.it.id
  source       = "site.csv"
  finish       = var.finish
  max_overhead = var.max_overhead
}
"""
INSTANCE = """
variable "image" {}

resource "evenwire_instance" "it" {
  service_id = evenwire_service.it.id
  image      = var.image
}
"""
DEPLOY, SERVICE = "evenwire_deploy.it", "evenwire_service.it"


def test_a_deploy_keeps_clusters_and_is_checked_against_the_live_site(cloud, tofu, tmp_path):
    site, image = make_site(tmp_path / "site"), unique("image")
    agent = cloud.host({image: cloud.web_server(site)})
    tofu.env["EVENWIRE_TOKEN"] = cloud.token
    scan(site, tofu.folder / "site.csv")
    tofu.write(DEPLOYED + INSTANCE)
    tofu.apply(image=image)
    (service,) = cloud.tenant.services.list()
    key_id, config = cloud.key(service)
    url = cloud.connect(Shop(site, agent, service, None, None, config, key_id))
    traffic.await_service(url, site)
    assert tofu.plan() == {}

    build = shutil.copytree(site, tmp_path / "build")
    for number in range(16, 24):
        (build / f"page-{number}.html").write_bytes(b"x" * (20_000 + number))
    scan(build, tofu.folder / "site.csv")
    assert tofu.plan() == {DEPLOY: "update"}
    tofu.run("apply", "saved")
    second = tofu.state()[DEPLOY]
    assert (second["moved"], second["exposed"], second["fits_old_sizes"]) == (0, 0, True)
    in_force = cloud.tenant.schedule_sets.get(second["schedule_set_id"])
    assert agent.usage(service.id)["schedules"] == in_force.checksum

    # Until the build is published, a finish would cut off the larger pages that are still live.
    assert "mismatch" in tofu.refused("apply", finish=True)
    assert tofu.state()[DEPLOY] == second
    assert traffic.arrives(url, site, LARGEST)

    shutil.copytree(build, site, dirs_exist_ok=True)
    tofu.apply()
    assert not tofu.state()[DEPLOY]["fits_old_sizes"]
    assert traffic.arrives(url, site, LARGEST)
    assert tofu.plan() == {}

    tofu.destroy()
    assert holdings(cloud.tenant) == [0, 0, 0]


def test_a_refused_deploy_leaves_nothing_and_a_rollback_elsewhere_is_drift(cloud, tofu, tmp_path):
    def publish(objects):
        rows = "".join(f"p{n},{100 + n}\n" for n in range(objects))
        (tofu.folder / "site.csv").write_text("name,size\n" + rows)

    tofu.env["EVENWIRE_TOKEN"] = cloud.token
    tofu.write(DEPLOYED)
    publish(16)
    tofu.apply()
    publish(17)
    assert "over_budget" in tofu.refused("apply", max_overhead=0)
    assert holdings(cloud.tenant) == [1, 1, 1]

    tofu.apply(max_overhead=None)
    made = tofu.state()
    assert (made[DEPLOY]["added"], made[DEPLOY]["min_size"]) == (1, 8)

    cloud.tenant.services.rollback(made[SERVICE]["id"])
    assert tofu.plan() == {DEPLOY: "create"}
    tofu.run("apply", "saved")
    assert tofu.plan() == {}
    made, (service,) = tofu.state(), cloud.tenant.services.list()
    assert (made[DEPLOY]["objects"], service.schedule_set_id) == (
        17,
        made[DEPLOY]["schedule_set_id"],
    )
    assert holdings(cloud.tenant)[0] == 2

    other = Tofu(tmp_path / "other", tofu.env)
    other.write(DEPLOYED)
    for address in (SERVICE, DEPLOY):
        other.run("import", address, made[address]["id"])
    assert other.state()[DEPLOY] == made[DEPLOY] | {"source": "", "upload_sha256": None}

    tofu.destroy()
    assert holdings(cloud.tenant) == [0, 0, 0]
