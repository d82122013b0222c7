"""What a preview or a question says is what then happens."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.cloud import make_site
from tests.support.control import FILES


@pytest.fixture
def tenant(operator):
    return operator.tenant()


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path / "site", pages=8)


def choose(console, site):
    console.page.get_by_label("choose its folder").set_input_files(site)


def test_a_publish_follows_the_form_and_costs_what_it_said(open_console, operator, tenant, site):
    prices = {"wire_gb_out": "100", "wire_gb_in": "1", "instance_hour": "0.01"}
    operator.post("/v1/prices", currency="EUR", **prices)
    console = open_console(tenant.token)
    console.visit("publish?name=docs")
    console.page.get_by_label("Open it to the public").check()
    choose(console, site)
    expect(console.button("Publish")).to_be_visible()
    console.page.get_by_text("More options").click()
    console.page.get_by_label("Instances").fill("5")
    console.button("Publish").click()
    console.shows("have changed since this preview, so nothing was published")
    assert tenant.all("/v1/releases") == []

    choose(console, site)
    console.shows("36.50 EUR")
    foreseen = console.rows("Estimate")
    console.page.get_by_label("Open it to the public").uncheck()
    console.button("Publish").click()
    console.link("See the service").click()
    console.arrive("docs")
    [service] = tenant.all("/v1/services")
    assert (service["public"], service["instances"]) == (False, 5)
    traffic = [row for row in console.rows("Estimate") if row["Price"] in ("100", "1")]
    assert len(traffic) == 2
    assert [row for row in traffic if row not in foreseen] == []


def test_a_deploy_token_is_offered_only_what_it_may_do(open_console, tenant, site):
    tenant.post("/v1/services", name="open", public=True)
    console = open_console(tenant.post("/v1/tokens", role="deploy")["token"])
    expect(console.link("Storage")).to_be_visible()
    expect(console.link("Images")).to_have_count(0)
    console.visit("publish?name=new")
    for label in ("Open it to the public", "Instances"):
        expect(console.page.get_by_label(label)).to_have_count(0)
    choose(console, site)
    console.shows("this token cannot make one")
    assert [url for url in console.requests if "/v1/blobs" in url] == []
    console.page.get_by_label("Service's name").fill("open")
    choose(console, site)
    console.shows("The service is public already")


def test_a_published_sites_clusters_are_offered_to_no_other_service(open_console, tenant):
    published, _ = tenant.service(), tenant.service()
    deploy = tenant.publish(published, FILES)
    console = open_console(tenant.token)
    console.visit(f"clusterings/{deploy['clustering_id']}?service={published['id']}")
    console.shows("gets new clusters when it is published again")
    expect(console.button("Roll out")).to_have_count(0)


def test_a_check_that_reached_no_guest_says_so(open_console, operator, tenant):
    service, _ = tenant.run(operator.host())
    path = f"/v1/schedule-sets/{tenant.schedule_set()['id']}/check"
    job = tenant.post(path, service_id=service["id"])
    console = open_console(tenant.token)
    console.visit(f"jobs/{job['id']}")
    console.shows("were not compared with what it serves")
    expect(console.page.locator("main .good")).to_have_count(0)


def test_new_prices_name_the_planned_ones_that_they_delete(open_console, server, operator):
    operator.post("/v1/prices", currency="EUR")
    later = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(days=40)
    planned = operator.post("/v1/prices", instance_hour="9", starts_at=later.isoformat())
    console = open_console(server.operator_token)
    console.visit("prices")
    console.button("Set prices").click()
    expect(console.page.get_by_role("dialog").get_by_text("This deletes")).to_have_count(1)
    console.confirm("Cancel")
    console.page.get_by_label("From, in UTC").fill(f"{later + timedelta(days=1):%FT%R}")
    console.button("Set prices").click()
    expect(console.page.get_by_role("dialog")).to_have_text(
        "Charge every tenant these prices?CancelSet prices"
    )
    console.confirm("Set prices")
    expect(console.card("History")).to_contain_text(f"{later + timedelta(days=1):%F}")
    assert planned["id"] in {each["id"] for each in operator.all("/v1/prices")}
