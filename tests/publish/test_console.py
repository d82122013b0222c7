"""Publishing, releases and prices in the console, in Chromium, with real hosts."""

import csv
import io
import random
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import Console, chromium
from tests.support.cloud import make_site
from tests.support.control import Operator, traffic
from tests.support.leaks import SURELY_A_LEAK
from tests.support.scenery import hours_ago, named_host, named_tenant, run
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.untidy_site import FILES, make_untidy_site, serves


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def open_console(browser, cloud):
    opened = []

    def open_console(token):
        opened.append(console := Console(browser, cloud.server.url))
        console.sign_in(token)
        return console

    yield open_console
    for console in opened:
        console.page.context.close()
        assert console.faults == []


def drop(console, path):
    """Drop a real folder, as a file manager does."""
    zone = console.page.locator(".drop")
    zone.scroll_into_view_if_needed()
    box = zone.bounding_box()
    event = {"x": box["x"] + 8, "y": box["y"] + 8}
    event["data"] = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    session = console.page.context.new_cdp_session(console.page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", event | {"type": kind})


def test_a_folder_is_published_changed_and_rolled_back(cloud, open_console, tmp_path):
    cloud.operator.prices.create(currency="EUR", wire_gb_out="0.09", instance_hour="0.01")
    site = make_untidy_site(tmp_path / "site")
    (site / "large.bin").write_bytes(random.Random(0).randbytes(9 << 20))
    console = open_console(cloud.token)
    console.link("Publish a site").click()
    console.page.get_by_label("Service's name").fill("docs")
    console.page.get_by_label("Open it to the public").check()
    console.page.get_by_label("choose its folder").set_input_files(site)
    console.shows(f"Uploaded {FILES + 1} files")
    console.shows("Left out as a key or a token: ")
    console.page.get_by_label("Visits a month").fill("0")
    console.button("Estimate").click()
    console.shows("14.60 EUR")
    console.button("Publish").click()
    service = cloud.tenant.services.find("docs")
    expect(console.link("Open the site")).to_have_attribute("href", service.url)
    assert cloud.publish(site, "docs")["changed"] is False

    old = shutil.copytree(site, tmp_path / "old")
    (site / "page-5.html").write_text("<!doctype html><p>new")
    drop(console, site)
    console.shows("Uploaded 1 file, of 21 B")
    console.button("Publish").click()
    console.shows("Published.")
    reader = cloud.reader(service)
    assert serves(reader, site, "page-5.html")

    cloud.await_instances(service, 2)
    console.link("See the service").click()
    console.arrive("docs")
    assert [row["State"] for row in console.rows("Instances")] == ["running"] * 2
    assert [row["State"] for row in console.rows("Releases")] == ["live", "Roll back"]
    console.button("Roll back").click()
    console.confirm("Roll back")
    expect(console.card("Releases").get_by_role("row").last).to_contain_text("live")
    cloud.settle(service)
    assert serves(reader, old, "page-5.html")

    console.page.get_by_label("Instances, each on").fill("1")
    console.button("Set instances").click()
    cloud.await_instances(service, 1)
    console.page.set_viewport_size({"width": 360, "height": 720})
    assert console.page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_archive_is_published_and_a_broken_one_is_refused(cloud, open_console, tmp_path):
    site = make_untidy_site(tmp_path / "site")
    console = open_console(cloud.token)
    console.visit("publish?name=zipped")
    console.drop("site.zip", "not an archive")
    expect(console.page.get_by_role("alert")).to_contain_text("neither a zip nor a tar")
    archive = shutil.make_archive(tmp_path / "site", "gztar", site)
    console.page.get_by_label("choose an archive").set_input_files(archive)
    console.button("Publish").click()
    console.shows("Published. Readers need a client key")
    assert serves(cloud.reader(cloud.tenant.services.find("zipped")), site, "page-2.html")


def test_a_published_site_passes_an_audit_of_its_captured_traffic(cloud, open_console, tmp_path):
    cloud.publish(make_site(tmp_path / "site", pages=8), "audited")
    cloud.await_instances(service := cloud.tenant.services.find("audited"), 2)
    console = open_console(cloud.token)
    console.visit(f"audits?service={service.id}")
    console.button("Run audit").click()
    [audit] = wait_until(lambda: [*cloud.tenant.audits.list()], "the audit", 5 * PATIENCE_S)
    assert (audit.result.failures, audit.result.gaps) == ([], [])
    assert audit.result.recorded.p_value > SURELY_A_LEAK
    console.arrive("Audit")
    green = console.page.locator("main .notice.good").filter(has_text="No leak found.")
    expect(green).to_have_count(0 if audit.result.recorded.leaks else 1)
    assert console.value("Whole pages") == "all 8, checked against the schedules"
    console.shows("From the guest: 8 objects, 8 different sizes")
    console.shows("On the wire: 8 objects, all of one size")


def test_an_operator_sets_prices_and_billing_shows_names_and_money(cloud, open_console):
    operator = Operator(cloud.server)
    console = open_console(cloud.server.operator_token)
    console.link("Billing").click()
    console.link("Prices").click()
    console.page.get_by_label("Currency").fill("EUR")
    console.page.get_by_label("A GB from the host").fill("100")
    console.button("Set prices").click()
    console.confirm("Set prices")
    expect(console.card("In force")).to_contain_text("100 EUR")

    host, tenant = named_host(operator, "meter"), named_tenant(operator, "acme")
    host.meter(run(tenant, "shop")[0], {hours_ago(0): traffic(1000, 5)})
    console = open_console(operator.post("/v1/tokens", role="billing")["token"])
    [acme] = (row for row in console.rows("Cost by tenant") if row["Tenant"] == "acme")
    assert (acme["Traffic"], acme["Total"]) == ("1.23 EUR", "1.23 EUR")
    rows = csv.DictReader(io.StringIO(console.download("Download FOCUS").decode()))
    costs = [row["BilledCost"] for row in rows if row["BillingAccountName"] == "acme"]
    assert costs == ["1.232", "0"]
    console.link("Prices").click()
    console.arrive("Prices")
    expect(console.button("Set prices")).to_have_count(0)
