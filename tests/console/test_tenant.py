"""A tenant's job: from a size list to a shaped site, and the evidence that it is shaped."""

import json
import re

import pytest
from playwright.sync_api import expect

from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from tests.support.cloud import Cloud, make_site
from tests.support.control import SITE, listing, ok, traffic
from tests.support.defences import defended
from tests.support.scenery import hours_ago
from tests.support.servers import wait_until
from tests.support.traffic import arrives

SIDES = ("From the guest", "On the wire")


@pytest.fixture
def tenant(operator):
    return operator.tenant()


def active(tenant, service):
    """The service's schedule set, and that set's clustering."""
    set_id = tenant.get(f"/v1/services/{service['id']}")["schedule_set_id"]
    schedule_set = tenant.get(f"/v1/schedule-sets/{set_id}")
    return schedule_set, tenant.get(f"/v1/clusterings/{schedule_set['clustering_id']}")


def roll_out_by_keyboard(console, tenant, sizes_file):
    page = console.page
    console.shows("No service yet")
    console.press_on(console.link("dropping in a size list"), "Enter")
    with page.expect_file_chooser() as chooser:
        console.press_on(page.get_by_label("Drop a size list"), "Space")
    chooser.value.set_files(sizes_file)

    expect(page.get_by_label("Fewest in a cluster")).to_have_value("8")
    console.press_on(page.get_by_role("slider"), "ArrowLeft")
    [plan] = tenant.all("/v1/plans")
    [cost] = [row for row in plan["result"]["rows"] if row["min_size"] == 4]
    assert console.value("Hides among") == "4"
    predicted = f"{cost['wire_cost']:.3g} times the content"
    assert console.value("Billed traffic") == predicted
    console.press_on(console.button("Preview these clusters"), "Enter")
    console.arrive("Clusters of at least 4")
    expect(page.locator("line.ceiling")).to_have_count(cost["clusters"])
    bars = page.locator("rect.objects title").all_text_contents()
    assert sum(int(bar.rpartition(": ")[2]) for bar in bars) == 24

    console.press_on(page.get_by_label("New service's name"), *"shop", "Enter")
    console.press_on(console.button("Roll out"), "Enter")
    console.arrive("shop")
    console.shows("It needs an instance")
    assert console.value("Billed traffic") == predicted
    console.press_on(console.button("Create instance"), "Enter")
    console.shows("In force.")
    expect(console.card("Instances")).to_contain_text("running")


def read_the_time_line(console, tenant, service):
    path = f"/v1/schedule-sets/{active(tenant, service)[0]['id']}"
    [assigned] = tenant.all(f"{path}/assignments", name="page-23.html")
    [schedule] = tenant.all(f"{path}/schedules", sid=assigned["sid"])
    console.press_on(console.page.get_by_role("link", name="on a time line"), "Enter")
    console.press_on(console.page.get_by_label("An object's name"), *"page-23.htm", "Enter")
    console.shows("so it gets the default schedule")
    console.press_on(console.page.get_by_label("An object's name"), "l", "Enter")
    console.shows(f"Schedule {assigned['sid']}")
    expect(console.page.locator("line.first")).to_have_count(schedule["cells"])


def audit(console, tenant, site):
    console.press_on(console.link("Audits"), "Enter")
    console.press_on(console.page.get_by_text("More options"), "Enter")
    console.press_on(console.page.get_by_label("Clusters", exact=True), "Control+a", "1", "Enter")
    console.arrive("Audit")
    [found] = tenant.all("/v1/audits")
    # The wire's timing is real, so one audit in a hundred fails by chance. The page must say which.
    console.shows(" ".join(found["summary"]))
    assert (found["result"]["direct"]["leaks"], found["result"]["failures"]) == (True, [])
    assert not found["result"]["replayed"]["leaks"]
    assert console.value("Recorded on the wire") == "4 objects"
    console.shows("From the guest: 4 objects, 4 different sizes")
    path = f"/v1/schedule-sets/{found['result']['schedule_set_id']}"
    for row in console.rows("Bytes from the host"):
        [assigned] = tenant.all(f"{path}/assignments", name=row["Object"])
        [schedule] = tenant.all(f"{path}/schedules", sid=assigned["sid"])
        direct, wire = (int(re.sub(r"\D", "", row[side])) for side in SIDES)
        assert (site / row["Object"]).stat().st_size < direct < schedule["cells"] * 1232 <= wire
    keys = tenant.all(f"/v1/services/{found['spec']['crawl']['service_id']}/keys", name="audit")
    assert [bool(key["revoked_at"]) for key in keys] == [True]
    charts = console.card("What an observer sees").get_by_role("img")
    left, right = (chart.bounding_box() for chart in charts.all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]


def test_a_site_is_shaped_and_audited_by_keyboard_alone(open_console, server, tenant, tmp_path):
    site = make_site(tmp_path / "site")
    sizes_file, config = tmp_path / "sizes.csv", tmp_path / "client.conf"
    sizes_file.write_bytes(listing({file.name: file.stat().st_size for file in site.iterdir()}))
    with Cloud(server, tmp_path) as cloud, Processes(tmp_path) as processes:
        agent = cloud.host({"a-site": cloud.web_server(site)})
        cloud.operator.image_grants.create("a-site", tenant_id=tenant.id)
        console = open_console(tenant.token)
        roll_out_by_keyboard(console, tenant, sizes_file)
        [service] = tenant.all("/v1/services")
        path = f"/v1/services/{service['id']}"

        with console.page.expect_download() as download:
            console.press_on(console.page.get_by_label("New client's name"), *"laptop", "Enter")
        download.value.save_as(config)
        config.chmod(0o600)
        assert config.read_text().split()[-1] not in console.page.content()
        assert tenant.get(f"{path}/rollout", wait=60)["state"] == "complete"
        shaped_url = connect(processes, config, agent.endpoint)
        assert arrives(shaped_url, site, "page-05.html")
        (site / "unlisted.html").write_text("new")
        assert arrives(shaped_url, site, "unlisted.html")

        def ledger():
            return tenant.get(f"{path}/ledger")["hours"]

        wait_until(lambda: any(hour["default_schedules"] for hour in ledger()), "the ledger")
        console.press_on(console.button("Refresh"), "Enter")
        console.settle()
        console.shows("a name that was not published or deployed")
        assert [(row["Counter"], row["Events"]) for row in console.rows("Ledger")] == [
            ("Default schedules", "1")
        ]

        console.press_on(console.button("Revoke"), "Enter", "Escape")
        assert [key["revoked_at"] for key in tenant.all(f"{path}/keys")] == [None]
        console.press_on(console.button("Revoke"), "Enter", "Tab", "Enter")
        expect(console.card("Client keys")).to_contain_text("revoked")
        assert all(key["revoked_at"] for key in tenant.all(f"{path}/keys", name="laptop"))

        read_the_time_line(console, tenant, service)
        audit(console, tenant, site)


def test_new_content_keeps_its_clusters_and_fits_the_old_until_finished(open_console, tenant):
    first = tenant.schedule_set(first_cell_us=40_000)
    service = tenant.service(schedule_set_id=first["id"])
    console = open_console(tenant.post("/v1/tokens", role="deploy")["token"])
    console.visit("corpora")
    console.drop("grown.csv", listing(SITE | {"page-03.html": 3200, "new.html": 9000}).decode())
    console.button("Preview these clusters").click()
    console.shows("had to change cluster")
    console.button("Roll out").click()
    console.shows("These schedules fit the old content too")
    both, clustering = active(tenant, service)
    assert clustering["previous_id"] == both["also_fits_clustering_id"] == first["clustering_id"]

    console.button("Finish the deploy").click()
    expect(console.button("Finish the deploy")).to_have_count(0)
    finished, _ = active(tenant, service)
    assert (finished["also_fits_clustering_id"], finished["first_cell_us"]) == (None, 40_000)

    console.button("Roll back").click()
    console.confirm("Roll back")
    console.shows("These schedules fit the old content too")
    assert active(tenant, service)[0] == both


def test_a_rollout_warns_of_fresh_clusters_and_loses_no_race(open_console, tenant):
    service = tenant.service(schedule_set_id=tenant.schedule_set()["id"])
    [corpus] = tenant.all("/v1/corpora")
    console = open_console(tenant.token)
    console.visit(f"corpora/{corpus['id']}")
    console.button("Work out the curve").click()
    console.page.locator("rect.target", has_text="At least 16:").click()
    console.button("Preview these clusters").click()
    console.shows("These clusters are made afresh")
    tenant.patch(f"/v1/services/{service['id']}", share=7)
    console.button("Roll out").click()
    console.shows("Press Refresh to see that change")
    assert active(tenant, service)[1]["min_size"] == 8

    console.button("Refresh").click()
    console.settle()
    console.button("Roll out").click()
    console.arrive(service["name"])
    assert active(tenant, service)[1]["min_size"] == 16
    assert len(tenant.all("/v1/schedule-sets")) == 2


def test_a_bad_size_list_names_its_line_and_can_be_replaced(open_console, tenant):
    console = open_console(tenant.token)
    console.visit("corpora")
    console.drop("sizes.csv", "")
    console.shows("sizes.csv is empty")
    console.drop("sizes.csv", "name,size\na.html,10\nb.html,many\n")
    console.shows("Correct the file")
    assert "line 3" in console.page.get_by_role("alert").inner_text().lower()
    console.page.get_by_text("How to read it").click()
    console.page.get_by_label("Served folder").fill("public")
    console.drop("sizes.csv", "name,size\npublic/only.html,0\nprivate/notes.txt,7\n")
    console.button("Preview these clusters").click()
    console.arrive("Clusters of at least 1")
    expect(console.page.locator("rect.objects")).to_have_count(1)


def test_videos_are_drawn_by_title(open_console, tenant):
    rows = [f"film-{n},{at},{9000 * n + at}\n" for n in range(1, 17) for at in range(3)]
    console = open_console(tenant.token)
    console.visit("corpora")
    console.drop("films.csv", "name,segment,size\n" + "".join(rows))
    console.button("Preview these clusters").click()
    console.arrive("Clusters of at least 8")
    expect(console.page.locator("line.ceiling")).to_have_count(2)
    bars = console.page.locator("rect.objects title").all_text_contents()
    assert sum(int(bar.rpartition(": ")[2]) for bar in bars) == 16


def test_a_job_that_goes_on_elsewhere_can_be_watched_and_cancelled(open_console, operator, tenant):
    service, _ = tenant.run(operator.host(), schedule_set_id=tenant.schedule_set()["id"])
    job = tenant.post("/v1/audits", crawl={"service_id": service["id"]})
    console = open_console(tenant.token)
    console.visit("audits")
    console.card("Jobs in progress").get_by_role("link").click()
    console.shows("the host is crawling the guest")
    console.button("Cancel job").click()
    console.shows("The job was cancelled.")
    assert tenant.finished(job)["state"] == "cancelled"


def test_an_audit_that_finds_a_leak_says_so(open_console, tenant):
    sizes = dict([*SITE.items()][:8])
    recordings = [{"name": name, "packets": [[0, -90], [9, sizes[name]]]} for name in [*sizes] * 4]
    spec = {"schedule_set_id": tenant.schedule_set(sizes)["id"]}
    content = "\n".join(map(json.dumps, recordings))
    found = tenant.result(ok(tenant.http.post("/v1/audits/upload", params=spec, content=content)))
    console = open_console(tenant.token)
    console.visit(f"audits/{found['id']}")
    console.shows("The traffic leaks.")
    console.shows("On the wire: 8 objects, 8 different sizes")


def test_an_instance_shows_its_defence_and_can_be_stopped(open_console, operator, tenant):
    host = operator.host("gated", **defended("gated", "mitigation-domain"))
    speed = {"interval_us": 10_000, "instructions_per_second": 10**8}
    operator.post("/v1/mitigation-domains", name="slow", **speed)
    service = tenant.service()
    console = open_console(tenant.token)
    console.visit(f"services/{service['id']}")
    console.page.get_by_label("Image").select_option("gated")
    console.page.get_by_label("Mitigation domain").select_option("slow")
    console.button("Create instance").click()
    console.shows("Rolling out.")
    host.obey(host.state())
    expect(console.card("Instances")).to_contain_text("running")
    assert console.value("Timing defences") == "mitigation-domain"
    assert console.value("Mitigation domain") == "slow, which leaks at most 100 bits a second"

    state = host.state()
    lapse = {"defence": "mitigation-domain", "cause": "missed-deadlines"}
    guests = [{"id": state["instances"][0]["id"], "state": "running", "lapses": [lapse]}]
    host.report(generation=state["generation"], services=state["services"], instances=guests)
    console.tick()
    console.shows("mitigation-domain is not holding")
    console.shows(tenant.all("/v1/instances")[0]["defence_lapses"][0]["detail"])
    assert console.value("Mitigation domain") == "slow"

    counters = traffic(5, 900, gate_intervals=100, missed_deadlines=2, late_batches=1)
    host.meter(service, {hours_ago(30): counters})
    console.button("Stop").click()
    console.confirm("Stop")
    expect(console.button("Start")).to_be_visible()
    assert [guest["power"] for guest in host.state()["instances"]] == ["stopped"]
    console.button("Refresh").click()
    console.shows("A late batch is outside the guarantee")
    events = {row["Counter"]: row["Events"] for row in console.rows("Ledger")}
    assert events == {"Gate intervals": "100", "Missed deadlines": "2", "Leaked bits": "15"}

    console.button("Delete this instance").click()
    console.confirm("Delete")
    console.shows("No instance yet.")
