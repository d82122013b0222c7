"""Any ordinary spelling of a URL reaches its object's cluster."""

import http.client

import pytest

from evenwire.observer import Observer
from tests.support.cloud import make_site
from tests.support.servers import wait_until
from tests.support.traffic import arrives

CELL = 1232
FILES = {
    "index.html": 50_000,
    "docs/index.html": 60_000,
    "docs/a b+c.html": 70_000,
    "docs/é☃.html": 80_000,
    "docs/100%.html": 90_000,
    "empty": 0,
}
SPELLINGS = [
    ("/", "index.html"),
    ("/?utm_source=mail", "index.html"),
    ("/index.html", "index.html"),
    ("/docs/", "docs/index.html"),
    ("//docs//index.html", "docs/index.html"),
    ("/docs/./index.html?a=/b/../c", "docs/index.html"),
    ("/other/../docs/index.html", "docs/index.html"),
    ("/%64ocs/index%2ehtml", "docs/index.html"),
    ("http://localhost/docs/index.html", "docs/index.html"),
    ("/docs/a%20b+c.html", "docs/a b+c.html"),
    ("/docs/a%20b%2Bc.html", "docs/a b+c.html"),
    ("/docs/%C3%A9%E2%98%83.html", "docs/é☃.html"),
    ("/docs/%c3%a9%e2%98%83.html", "docs/é☃.html"),
    ("/docs/100%25.html", "docs/100%.html"),
    ("/empty", "empty"),
]


@pytest.fixture(scope="module")
def shop(shared_cloud):
    site = make_site(shared_cloud.folder / "site", pages=2)
    (site / "docs").mkdir()
    for name, size in FILES.items():
        (site / name).write_bytes(name.encode().ljust(size)[:size])
    # With clusters of one, every object has a count of its own, so the count names the schedule.
    return shared_cloud.shop(site, min_size=1)


@pytest.fixture(scope="module")
def cells_of(shared_cloud, shop):
    api, set_id = shared_cloud.tenant.schedule_sets, shop.schedule_set.id
    by_sid = {schedule.sid: schedule.cells for schedule in api.schedules(set_id)}
    named = {each.name: by_sid[each.sid] for each in api.assignments(set_id)}
    return named | {None: by_sid[shop.schedule_set.default_sid]}


@pytest.fixture(scope="module")
def request_(shared_cloud, shop):
    observer = shared_cloud.enter_context(Observer(shop.agent.endpoint))
    address = shared_cloud.connect(shop, observer.endpoint).removeprefix("http://")
    sizes = []

    def first_copies():
        """The cells from the host so far, less those that a stall made it send again."""

        def agreed_counters():
            sizes.extend(packet.size for packet in observer.take() if packet.direction == "out")
            counters = shop.agent.usage(shop.service.id)["counters"]
            return counters["wire_bytes_out"] == sum(sizes) and counters

        counters = wait_until(agreed_counters, "the observer to see all that HyPace sent")
        return sizes.count(CELL) - counters["resent_bytes_out"] // CELL

    def request(expected_cells, target, method="GET", **headers):
        """Send the target exactly as it is spelled."""
        before = first_copies()
        connection = http.client.HTTPConnection(address)
        connection.request(method, target, headers=headers)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        assert first_copies() - before == expected_cells
        return response.status, body

    # This exchange comes after the tunnel's opening ping, which must not count for any request.
    assert arrives(f"http://{address}", shop.site, "empty")
    return request


@pytest.mark.parametrize(("target", "name"), SPELLINGS)
def test_a_spelling_gets_its_objects_schedule(request_, cells_of, shop, target, name):
    assert request_(cells_of[name], target) == (200, (shop.site / name).read_bytes())


def test_method_status_and_range_do_not_change_the_schedule(request_, cells_of):
    expected = cells_of["docs/index.html"]
    assert request_(expected, "/docs/", "HEAD") == (200, b"")
    assert request_(expected, "/docs/", Range="bytes=0-3") == (206, b"docs")
    assert request_(expected, "/docs")[0] == 301


def test_an_unknown_name_gets_the_default_schedule(request_, cells_of):
    assert request_(cells_of[None], "/docs/missing.html")[0] == 404
