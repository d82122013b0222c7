"""What deploys do and say when a corpus has a site."""

from itertools import combinations

import pytest

from tests.control.deploys.test_deploys import groups
from tests.control.deploys.test_resource import Shop
from tests.support.control import listing, ok
from tests.support.guests import PAGES, site_listing

FONTS, VIDEOS = "https://fonts.example", "https://videos.example"


class Site(Shop):
    def corpus(self, content):
        return self.tenant.result(self.tenant.upload(content))["id"]

    def together(self, deploy):
        clusters = groups(self.tenant, f"/v1/clusterings/{deploy['clustering_id']}", "cluster")
        return {pair for names in clusters for pair in combinations(sorted(names & {*PAGES}), 2)}

    def set_of(self, deploy):
        return self.tenant.get(f"/v1/schedule-sets/{deploy['schedule_set_id']}")


@pytest.fixture
def site(tenant):
    return Site(tenant, tenant.service())


def test_a_deploy_describes_the_site_and_later_ones_inherit_allowed_origins(site, tenant):
    foreign = [VIDEOS, VIDEOS, FONTS]
    first = site.deploy(site_listing(foreign=foreign))
    facts = ("site", "objective", "page_count", "download_count", "shell_resources")
    assert [first[name] for name in facts] == ["folder", "bytes", 24, 1, 1]
    assert 30_000 < first["shell_bytes"] < 31_000
    assert first["blocked_origins"] == [VIDEOS, FONTS]
    assert any("download" in note for note in first["notes"])
    plan = tenant.make("plans", corpus_id=first["corpus_id"], min_sizes=[8])
    assert 1 < plan["result"]["rows"][0]["visit_cost"] == first["visit_cost"] < 2

    site.deploy(allowed_origins=["HTTPS://Fonts.example/"])
    later = site.deploy(site_listing(PAGES | {"new.html": 10}, foreign=foreign))
    assert (later["allowed_origins"], later["blocked_origins"]) == ([FONTS], [VIDEOS])
    database = tenant.http.get(f"/v1/schedule-sets/{later['schedule_set_id']}/database")
    assert f"allow {FONTS}\n".encode() in database.content


def test_only_a_deploy_that_is_afresh_separates_pages_and_it_says_so(site):
    together = site.together(site.deploy(site_listing()))
    changed = site_listing(PAGES | {"page-00.html": 900_000})
    for spec in ({}, {"min_size": 4}, {"objective": "relative"}):
        deploy = site.deploy(changed, **spec)
        assert (together <= site.together(deploy), deploy["afresh"]) == (True, False)
    assert "deploy afresh" in deploy["notes"][-1]

    afresh = site.deploy(afresh=True)
    assert not together <= site.together(afresh)
    assert (afresh["afresh"], afresh["exposed_pages"] > 0) == (True, True)
    assert site.deploy(afresh=True) == afresh


def test_files_become_pages_with_the_tenants_choices_and_the_sites_defaults(site, tenant):
    chosen = tenant.schedule_set(PAGES, growth=0.5)["id"]
    tenant.patch(f"/v1/services/{site.id}", schedule_set_id=chosen, request_bytes=20_000)
    deploy = site.deploy(site_listing())
    assert (deploy["objective"], deploy["afresh"]) == ("bytes", True)
    made = site.set_of(deploy)
    assert (made["growth"], made["header_bytes"], made["view_bytes"]) == (0.5, 512, 20_000)
    assert any("not pages" in note for note in site.deploy(listing(PAGES))["notes"])


def test_a_crawled_site_needs_no_finish_and_brings_its_origin(tenant, host):
    site = Site(tenant, tenant.run(host, origins=["https://wiki.example"])[0])
    crawled = {"crawled": True, "origins": ("http://10.0.0.1:8080",)}
    site.deploy(site_listing(**crawled))
    fewer = site.deploy(site_listing(dict([*PAGES.items()][1:]), **crawled))
    assert (fewer["site"], fewer["fits_old_sizes"], fewer["removed"]) == ("crawled", False, 1)
    assert any("page-00.html" in note for note in fewer["notes"])
    assert ok(site.ask(finish=True))["resource_id"] == fewer["id"]
    assert host.state()["services"][0]["origins"] == ["https://wiki.example", *crawled["origins"]]
