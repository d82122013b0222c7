"""An operator's job: reading the fleet, seeing where replicas are, and draining a host."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support import scenery
from tests.support.control import PROBE
from tests.support.defences import defended
from tests.support.servers import wait_until

MATRIX = """table => [...table.tBodies[0].rows].map(row => [
    row.cells[0].textContent,
    [...row.querySelectorAll("[role=img]")].map(dot =>
        table.tHead.rows[0].cells[dot.parentElement.cellIndex].textContent),
])"""


@pytest.fixture(scope="module")
def fleet(operator):
    """Seven hosts. The first is masked and defended, and the last has never connected."""
    special = defended(scenery.IMAGE, "time-blurring", probe=PROBE | {"grade": "masked"})
    hosts = [scenery.named_host(operator, "host-1", **special)]
    hosts += [scenery.named_host(operator, f"host-{n}", rack=f"r{n % 2}") for n in range(2, 8)]
    tenant = scenery.named_tenant(operator, "acme")
    guests = {name: scenery.run(tenant, name, replicas=3, cpus=2) for name in ("a", "b", "c")}
    with ExitStack() as streams:
        for host in hosts[:-1]:
            host.obey(next(streams.enter_context(host.watch())))
        yield SimpleNamespace(hosts=hosts, tenant=tenant, guests=guests)


def placement(operator, fleet):
    """The names of each instance's hosts."""
    names = {host.id: host.name for host in fleet.hosts}
    return {
        f"acme/{name}": sorted(
            names[replica["host_id"]]
            for replica in operator.all("/v1/replicas", instance_id=instance["id"])
        )
        for name, (_, instance) in fleet.guests.items()
    }


def drawn(console):
    console.settle()
    return dict(console.page.get_by_role("table", name="Replicas").evaluate(MATRIX))


def test_hosts_show_grade_defences_capacity_and_lag(open_console, server, operator, fleet):
    console = open_console(server.operator_token)
    rows = {row["Host"]: row for row in console.rows("Hosts")}
    held = [name for names in placement(operator, fleet).values() for name in names]
    for host in operator.all("/v1/hosts"):
        row = rows.pop(host["name"])
        assert row["Grade"] == host["facts"]["probe"]["grade"]
        assert row["Status"] == ("online" if host["online"] else "offline")
        assert row["Generation lag"] == str(host["generation_lag"])
        assert row["CPUs"] == f"{2 * held.count(host['name'])} of 16"
    assert rows == {}

    console.press_on(console.page.get_by_role("searchbox"), *"blur")
    console.settle()
    assert [(row["Host"], row["Defences and capabilities"]) for row in console.rows("Hosts")] == [
        ("host-1", "time-blurring")
    ]
    console.page.get_by_label("Show").select_option("Lagging")
    console.shows("No host matches.")
    console.page.get_by_role("searchbox").clear()
    console.settle()
    assert [row["Host"] for row in console.rows("Hosts")] == ["host-7"]


def test_the_picture_joins_each_instances_hosts(open_console, server, operator, fleet):
    console, expected = open_console(server.operator_token), placement(operator, fleet)
    console.press_on(console.link("Placement"), "Enter")
    console.arrive("Placement")
    assert drawn(console) == expected

    console.press_on(console.page.get_by_role("radio").first, "Space")
    seen = set()
    for _ in fleet.hosts:
        console.settle()
        name = console.page.get_by_role("radio", checked=True).get_attribute("title").split(",")[0]
        seen.add(name)
        own = {instance: hosts for instance, hosts in expected.items() if name in hosts}
        peers = {host for hosts in own.values() for host in hosts} - {name}
        marked = console.page.locator(".tile.peer").all()
        assert {tile.get_attribute("title").split(",")[0] for tile in marked} == peers
        assert not own or drawn(console) == own
        console.page.keyboard.press("ArrowRight")
    assert seen == {host.name for host in fleet.hosts}


def test_an_operator_acts_for_one_tenant_at_a_time(open_console, server, operator, fleet):
    other = scenery.named_tenant(operator, "zenith")
    console = open_console(server.operator_token)
    console.link("Services").click()
    console.button("Open").click()
    console.arrive("Services")
    assert [row["Name"] for row in console.rows("Services")] == [*fleet.guests]
    console.page.get_by_label("Acting for").select_option(label="zenith")
    console.button("Switch").click()
    console.shows("No service yet")
    console.page.get_by_label("New service's name").fill("made-for-them")
    console.button("Create service").click()
    console.arrive("made-for-them")
    assert [service["name"] for service in other.all("/v1/services")] == ["made-for-them"]
    console.link("Placement").click()
    console.arrive("Placement")
    assert drawn(console) == placement(operator, fleet)


def test_a_drain_is_previewed_before_anything_changes(open_console, server, operator, fleet):
    service, instance = fleet.guests["a"]
    host = scenery.serving(operator, fleet.hosts, instance)
    fleet.tenant.post(f"/v1/services/{service['id']}/keys")
    before = operator.all("/v1/replicas")
    console = open_console(server.operator_token)
    console.press_on(console.link(host.name), "Enter")
    console.arrive(host.name)
    drain = console.button(f"Drain {host.name}")
    expect(drain).to_have_count(0)

    console.press_on(console.button("Preview drain"), "Enter")
    console.shows("and 1 would be stuck")
    console.shows("would not follow the service")
    console.press_on(console.page.get_by_label("clients cannot follow"), "Space")
    expect(drain).to_have_count(0)
    console.press_on(console.button("Preview drain"), "Enter")
    console.shows("none would be stuck")
    console.settle()
    promised = {row["Instance"]: row["To"] for row in console.rows("Preview")}
    assert "acme/a" in promised
    assert operator.all("/v1/replicas") == before
    assert not operator.get(f"/v1/hosts/{host.id}")["cordoned"]

    console.press_on(drain, "Enter")
    console.shows("Draining.")

    def carried_out():
        for each in fleet.hosts:
            each.obey(each.state())
        return operator.get(f"/v1/hosts/{host.id}/drain")["done"]

    wait_until(carried_out, "the hosts to move the guests")
    console.shows("Nothing is left on it.")
    console.shows("It holds no instance.")
    after = placement(operator, fleet)
    assert all(target in after[name] for name, target in promised.items())
    assert not any(host.name in names for names in after.values())

    console.button("Uncordon").click()
    expect(console.button("Cordon")).to_be_visible()
    assert not operator.get(f"/v1/hosts/{host.id}")["cordoned"]


def test_a_drain_names_each_disk_before_it_deletes_one(open_console, server, operator):
    disks = {"image_disk_mb": {"wiki": 2048}, "disk_mb": 10_000}
    host = operator.host("wiki", **disks)
    scenery.named_tenant(operator, "clinic").run(host)
    operator.host("wiki", **disks)
    console = open_console(server.operator_token)
    console.visit(f"hosts/{host.id}")
    console.button("Preview drain").click()
    console.shows("has a disk of 2,048 MB, which its host cannot copy")
    console.page.get_by_label("delete those disks").check()
    console.button("Preview drain").click()
    console.shows("These disks would be deleted: clinic/service-")
