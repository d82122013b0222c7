"""A corpus file that changes, on its way through clustering and schedule set to a live service."""

import shutil
from pathlib import Path

from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.export import write_corpus
from tests.support import traffic
from tests.support.cloud import Shop, make_site
from tests.support.control import unique

SHOP = """
variable "image" {}
variable "listing" { default = "site.csv" }
variable "min_size" { default = 8 }
variable "fit_previous" { default = true }
variable "force" { default = false }

resource "evenwire_corpus" "it" { source = var.listing }
resource "evenwire_clustering" "it" {
  corpus_id = evenwire_corpus.it.id
  min_size  = var.min_size
}
resource "evenwire_schedule_set" "it" {
  clustering_id = evenwire_clustering.it.id
  fit_previous  = var.fit_previous
  first_cell_us = 1500000 # Ample on a busy machine, so only a schedule that is too short fails.
}
resource "evenwire_service" "it" {
  name            = "shop"
  schedule_set_id = evenwire_schedule_set.it.id

  force_schedule_set = var.force
}
resource "evenwire_instance" "it" {
  count      = var.image == "" ? 0 : 1
  service_id = evenwire_service.it.id
  image      = var.image
}
"""
CORPUS, CLUSTERING, SET, SERVICE = (
    f"evenwire_{kind}.it" for kind in ("corpus", "clustering", "schedule_set", "service")
)
LARGEST = "page-23.html"


def scan(site: Path, listing: Path) -> None:
    with listing.open("w", newline="") as file:
        write_corpus(read_corpus(site, pages=False), file)


def holdings(tenant) -> list[int]:
    collections = (tenant.corpora, tenant.clusterings, tenant.schedule_sets)
    return [len([*collection.list()]) for collection in collections]


def test_new_content_reaches_a_live_service_and_no_request_fails(cloud, tofu, tmp_path):
    site, image = make_site(tmp_path / "site"), unique("image")
    agent = cloud.host({image: cloud.web_server(site)})
    tofu.env["EVENWIRE_TOKEN"] = cloud.token
    scan(site, tofu.folder / "site.csv")
    tofu.write(SHOP)
    tofu.apply(image=image)
    first = tofu.state()
    (service,) = cloud.tenant.services.list()
    key_id, config = cloud.key(service)
    url = cloud.connect(Shop(site, agent, service, None, None, config, key_id))
    traffic.await_service(url, site)

    # The largest pages shrink, so schedules for only the new sizes would not fit the old pages.
    build = shutil.copytree(site, tmp_path / "build")
    for number in range(18, 24):
        (build / f"page-{number}.html").write_bytes(b"x" * (20_000 + number))
    scan(build, tofu.folder / "site.csv")
    assert tofu.plan() == dict.fromkeys((CORPUS, CLUSTERING, SET, SERVICE), "update")

    def is_published(name, body):
        return body == (site / name).read_bytes()

    with traffic.Load(url, [LARGEST, "page-00.html"], is_published) as load:
        tofu.run("apply", "saved")
        second = tofu.state()
        assert agent.usage(service.id)["schedules"] == second[SET]["checksum"]
        load.await_a_round()
    assert load.failures == []
    assert second[CLUSTERING]["previous_id"] == first[CLUSTERING]["id"]
    assert (second[CLUSTERING]["moved"], second[CLUSTERING]["exposed"]) == (0, 0)
    assert second[SET]["also_fits_clustering_id"] == first[CLUSTERING]["id"]
    assert second[SERVICE]["previous_schedule_set_id"] == first[SET]["id"]
    assert tofu.plan() == {}

    # A rollback made elsewhere works, and is drift.
    assert cloud.tenant.services.rollback(service.id).schedule_set_id == first[SET]["id"]
    assert tofu.plan() == {SERVICE: "update"}

    # A second change, with nothing published yet, still fits the pages that are live.
    (build / "page-00.html").write_bytes(b"x" * 900)
    scan(build, tofu.folder / "site.csv")
    tofu.apply()
    assert tofu.state()[SET]["also_fits_clustering_id"] == second[CLUSTERING]["id"]
    assert traffic.arrives(url, site, LARGEST)

    # The control: without fit_previous, the old page no longer fits, and the new one does.
    refusal = " ".join(tofu.refused("apply", fit_previous=False).split())
    assert "502" in refusal
    assert "force_schedule_set" in refusal
    assert traffic.arrives(url, site, LARGEST)
    tofu.apply(fit_previous=False, force=True)
    assert traffic.get(url, LARGEST).status_code == 502
    shutil.copy(build / LARGEST, site)
    assert traffic.arrives(url, site, LARGEST)

    tofu.destroy()
    assert holdings(cloud.tenant) == [0, 0, 0]


def test_old_versions_are_deleted_and_a_bad_file_loses_nothing(cloud, tofu):
    listing = tofu.folder / "site.csv"

    def publish(objects):
        listing.write_text("name,size\n" + "".join(f"p{n},{100 + n}\n" for n in range(objects)))

    tofu.env["EVENWIRE_TOKEN"] = cloud.token
    tofu.write(SHOP)
    held = []
    for objects in range(16, 23):
        publish(objects)
        tofu.apply(image="")
        held.append(holdings(cloud.tenant))
    assert held[-2] == held[-1] == [5, 4, 2]
    good = tofu.state()

    listing.write_text("name,size\np0,1.2 MB\n")
    refusal = tofu.refused("apply")
    assert "bad_corpus" in refusal
    assert "1.2 MB" in refusal
    assert tofu.state() == good

    # Only the content counts.
    publish(22)
    listing.rename(tofu.folder / "moved.csv")
    assert tofu.plan(listing="moved.csv") == {}

    tofu.apply(min_size=2)
    afresh = tofu.state()
    assert afresh[CORPUS] == good[CORPUS]
    assert (afresh[CLUSTERING]["previous_id"], afresh[CLUSTERING]["clusters"]) == (None, 11)
    assert afresh[SET]["also_fits_clustering_id"] == good[SET]["also_fits_clustering_id"]

    tofu.destroy()
    assert holdings(cloud.tenant) == [0, 0, 0]
