"""A tenant's pages never reassure falsely: audits, updates, rollbacks and look-ups."""

import ast
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from evenwire_clustering.core.publishable import Selection
from tests.console.test_tenant import active
from tests.control.analyses.test_verdicts import audited
from tests.support.control import FILES, SITE, listing
from tests.support.untidy_site import make_untidy_site

CHECKOUT = Path(__file__).parents[2]
FLAG_OR_ROUTE = re.compile(r"(^|[\s(`])(--[a-z]|/v1/)")
LARGE = {f"file-{n:03}.bin": 1000 + 37 * n for n in range(120)}


@pytest.fixture
def tenant(operator):
    return operator.tenant()


def test_an_audit_is_never_green_without_cause(open_console, operator, tenant):
    sizes = dict([*SITE.items()][:6])
    console = open_console(tenant.token)
    _, failed = audited(tenant, operator.host(), sizes, dict.fromkeys([*sizes][:2], 90_000))
    console.visit(f"audits/{failed['id']}")
    expect(console.page.locator("main .notice").first).to_contain_text("The audit failed.")
    console.shows("did not serve 4 of the 6 sampled names")
    assert len(console.rows("Overruns")) == 2
    assert len(console.rows("Not served")) == 4
    assert console.value("Fetched").startswith("2 of 6 objects, from 1 of 1 cluster")
    console.shows("Never hidden: who talks to this service")
    console.shows("no shaped traffic is drawn")
    expect(console.card("What an observer sees").get_by_role("img")).to_have_count(1)
    expect(console.page.locator("main .good")).to_have_count(0)

    service, found = audited(tenant, operator.host(), sizes, sizes)
    console.visit(f"audits/{found['id']}")
    console.shows("The audit is incomplete")
    console.shows("hide single files and not pages")
    tenant.patch(f"/v1/services/{service['id']}", schedule_set_id=tenant.schedule_set()["id"])
    console.tick()
    console.shows("This audit is out of date.")
    console.visit("audits")
    assert [row["Verdict"] for row in console.rows("Audits")] == ["outdated", "failed"]


def test_an_update_keeps_the_size_and_names_what_changes(open_console, tenant):
    service, corpus = tenant.service(), tenant.result(tenant.upload(listing(LARGE)))
    tenant.make("deploys", service_id=service["id"], corpus_id=corpus["id"], min_size=20)
    kept = dict([*LARGE.items()][::2])
    console = open_console(tenant.token)
    console.visit("corpora")
    console.drop("new.csv", listing(kept | {"new.bin": 2000}).decode())
    console.shows("now hides each object among 20.")
    size = console.page.get_by_label("Fewest in a cluster")
    expect(size).to_have_value("20")
    size.fill("8")
    console.shows("This weakens the service, from clusters of at least 20 to 8.")
    size.fill("20")
    console.button("Preview these clusters").click()
    console.arrive("Clusters of at least 20")
    [trial] = tenant.all("/v1/deploys", dry_run=True)
    shown = [console.value(each) for each in ("Added", "Removed", "Exposed")]
    assert shown == ["1", "60", str(trial["exposed"])]
    assert trial["exposed"] > 0
    predicted = console.value("Billed traffic")
    console.button("Roll out").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("60 of the 120 names")
    console.confirm("Roll out all the same")
    console.arrive(service["name"])
    assert console.value("Billed traffic") == predicted

    history = [(row["Added"], row["Removed"], row["Exposed"]) for row in console.rows("History")]
    assert history == [tuple(shown), ("120", "0", "\N{EN DASH}")]
    console.card("History").get_by_role("link").first.click()
    console.arrive("Deploy")
    for kind, first in {"Added": "new.bin", "Removed": "file-001.bin"}.items():
        console.page.get_by_text(f"{kind} names").click()
        assert console.rows(f"{kind} names")[0]["Name"] == first

    console.visit(f"services/{service['id']}")
    before = active(tenant, service)[0]
    console.button("Roll back").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("for 120 objects in clusters of")
    tenant.patch(f"/v1/services/{service['id']}", share=7)
    console.confirm("Roll back")
    console.shows("has changed since this page was drawn")
    assert active(tenant, service)[0] == before


def test_a_release_is_restored_only_from_a_current_page(open_console, tenant):
    service = tenant.service()
    first = tenant.publish(service, FILES)
    tenant.publish(service, FILES | {"more.txt": b"more"})
    console = open_console(tenant.token)
    console.visit(f"services/{service['id']}")
    console.button("Roll back").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("with its 8 files")
    third = tenant.publish(service, FILES | {"other.txt": b"other"})
    console.confirm("Roll back")
    console.shows("has changed since this page was drawn")
    assert active(tenant, service)[0]["id"] == third["schedule_set_id"]

    console.visit(f"services/{service['id']}")
    console.button("Restore").click()
    console.confirm("Restore")
    expect(console.card("History")).to_contain_text("Rollback")
    assert active(tenant, service)[0]["id"] == first["schedule_set_id"]
    console.card("Releases").get_by_role("button", name="Delete the release").first.click()
    console.confirm("Delete")
    expect(console.card("Releases").get_by_role("row")).to_have_count(1 + 2)
    assert len(console.rows("History")) == 4


def test_a_published_sites_rollback_is_in_its_history(open_console, tenant):
    service = tenant.service()
    first = tenant.publish(service, FILES)
    tenant.publish(service, FILES | {"more.txt": b"more"})
    console = open_console(tenant.token)
    console.visit(f"services/{service['id']}")
    console.button("Roll back").click()
    console.confirm("Roll back")
    expect(console.card("History")).to_contain_text("Rollback")
    history = [(row["What"], row["Removed"]) for row in console.rows("History")]
    assert history == [("Rollback", "1"), ("Publish", "0"), ("Publish", "0")]
    assert active(tenant, service)[0]["id"] == first["schedule_set_id"]


def test_a_published_site_rolls_back_although_no_job_can_run(open_console, operator):
    tenant = operator.tenant(unfinished_jobs=1)
    service = tenant.service()
    first = tenant.publish(service, FILES)
    second = tenant.publish(service, FILES | {"more.txt": b"more"})
    other, _ = tenant.run(operator.host(), schedule_set_id=tenant.schedule_set()["id"])
    tenant.post("/v1/audits", crawl={"service_id": other["id"]})
    console = open_console(tenant.token)
    console.visit(f"services/{service['id']}")
    console.button("Roll back").click()
    console.confirm("Roll back")
    expect(console.page.get_by_role("dialog")).to_contain_text("History will not list")
    assert active(tenant, service)[0]["id"] == second["schedule_set_id"]
    console.confirm("Roll back at once")
    expect(console.card("Releases").get_by_role("row").last).to_contain_text("live")
    assert active(tenant, service)[0]["id"] == first["schedule_set_id"]


def test_a_folder_loses_the_files_that_the_command_leaves_out(open_console, tenant, tmp_path):
    site = make_untidy_site(tmp_path / "site")
    (site / "notes.txt").write_text(f"use evw_{'0' * 64} to deploy")
    (site / "reader.txt").write_text(f"version = 1\nkey_id = 01\nkey = {'0' * 64}\n")
    include, exclude = [".env"], ["page-1[!0-3].html", "deep.t?t"]
    selection = Selection(include, exclude)
    paths = {str(each.relative_to(site)) for each in site.rglob("*") if each.is_file()}
    wanted = {
        path
        for path in paths
        if selection.admits(path) and selection.admits_content(path, (site / path).read_bytes())
    }
    assert {".env", "page-13.html"} <= wanted
    assert not {"notes.txt", "reader.txt", "page-14.html", "deep.txt"} & wanted

    console = open_console(tenant.token)
    console.visit("publish?name=docs")
    console.shows("It takes a static site's folder, or a zip or tar of it")
    console.page.get_by_text("More options").click()
    console.page.get_by_label("Include").fill("\n".join(include))
    console.page.get_by_label("Exclude").fill("\n".join(exclude))
    console.page.get_by_label("choose its folder").set_input_files(site)
    expect(console.card("What would change")).to_contain_text("Billed traffic")
    assert tenant.all("/v1/releases") == []
    console.button("Publish").click()
    console.link("See the service").click()
    console.arrive("docs")
    lines = console.download("List files").splitlines()
    assert {json.loads(line)["path"] for line in lines} == wanted


def test_a_folder_is_looked_up_as_its_index_page(open_console, tenant):
    schedule_set = tenant.schedule_set(SITE | {"index.html": 1234})
    console = open_console(tenant.token)
    console.visit(f"schedule-sets/{schedule_set['id']}")
    console.page.get_by_label("An object's name").fill("/")
    console.button("Show its schedule").click()
    console.shows("index.html has 1,234 B.")

    path = f"assignments/{schedule_set['clustering_id']}"
    everything = tenant.all(f"/v1/clusterings/{schedule_set['clustering_id']}/assignments")
    console.visit(path)
    console.page.get_by_label("A name or an address").fill("https://example.org/?from=here")
    console.button("Show its cluster").click()
    console.shows("index.html is one of these.")
    assert [row["Name"] for row in console.rows("Members")] == [
        each["name"] for each in everything if each["cluster"] == everything[0]["cluster"]
    ]


def sentences(file):
    """The strings of a source file that have several words, and are not documentation."""
    nodes = [*ast.walk(ast.parse(file.read_text()))]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = (
        node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
    )
    return [value for value in values if isinstance(value, str) and " " in value]


def test_no_message_about_a_tenants_content_keeps_a_flag(open_console):
    """Crawls of a running server are left out, because only the command makes them."""
    features = ("analyses", "content", "deploys", "releases", "services", "store", "images")
    folders = [CHECKOUT / "services" / "evenwire_control" / each for each in features]
    files = [file for each in (*folders, CHECKOUT / "clustering") for file in each.rglob("*.py")]
    files = [file for file in files if file.name not in ("crawl.py", "sandbox.py")]
    messages = [text for file in files for text in sentences(file) if FLAG_OR_ROUTE.search(text)]
    assert len(messages) > 5
    script = "async all => all.map((await import('./lib/wording.js')).plain)"
    shown = open_console().page.evaluate(script, messages)
    assert [each for each in shown if FLAG_OR_ROUTE.search(each)] == []
