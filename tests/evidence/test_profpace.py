"""ProfPace through the real programs: crawl, tighten, roll out, and fetch from every cluster."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from evenwire.commands.session import Session
from tests.support.cloud import MANUAL, make_site
from tests.support.control import unique
from tests.support.traffic import get
from tests.support.web_server import WebServer

# A profile promises far more, but only at the load of its crawl, and other tests share the machine.
LEAST_SHARE = 0.75

PAGES = [f"page-{number:02}.html" for number in range(96)]
SLOW_PAGES = PAGES[:64:8]
USUAL_S, SLOW_S = 0.03, 0.3


class Thinking(SimpleHTTPRequestHandler):
    """A server that takes time over each page, and longer than a first schedule over some."""

    def do_GET(self):
        time.sleep(SLOW_S if self.path[1:] in SLOW_PAGES else USUAL_S)
        super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def thinking_shop(cloud, tmp_path):
    site, image = make_site(tmp_path / "site", len(PAGES)), unique("image")
    with WebServer(("127.0.0.1", 0), partial(Thinking, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield cloud.shop_on(cloud.host({image: f"127.0.0.1:{server.server_port}"}), image, site)
        server.shutdown()


def roll_out(cloud, shop, schedule_set_id):
    cloud.tenant.services.update(shop.service.id, schedule_set_id=schedule_set_id)
    cloud.settle(shop.service)


def profiled(cloud, shop, **crawl):
    tenant = cloud.tenant
    job = Session(tenant).finish(tenant.profiles.create(shop.service.id, **crawl))
    result = tenant.profiles.get(job.resource_id).result
    assert tenant.schedule_sets.get(result.schedule_set_id).profile_id == job.resource_id
    roll_out(cloud, shop, result.schedule_set_id)
    return result


def served(url, shop, names, at_once):
    """Fetch each page once, and return those that came whole. Any other must have been too slow."""
    with ThreadPoolExecutor(at_once) as pool:
        responses = dict(zip(names, pool.map(partial(get, url), names), strict=True))
    whole = {name for name in names if responses[name].content == (shop.site / name).read_bytes()}
    late = {name for name in names if responses[name].headers.get("X-Evenwire-Error") == "too-slow"}
    assert whole | late == set(names)
    return whole


def most_of(names, whole):
    return len(whole.intersection(names)) >= LEAST_SHARE * len(names)


def clusters(cloud, shop):
    members = defaultdict(list)
    for each in cloud.tenant.schedule_sets.assignments(shop.schedule_set.id):
        members[each.sid].append(each.name)
    return list(members.values())


def test_a_crawl_of_nginx_gives_schedules_that_serve_every_cluster_of_a_manual(cloud):
    shop = cloud.shop(MANUAL)
    result = profiled(cloud, shop, requests=2000)
    assert result.held_out.traces == 500
    assert result.held_out.mean_cells == result.unprofiled.mean_cells
    assert result.profiled_schedules > 100

    pages = [members[0] for members in clusters(cloud, shop)]
    assert len(pages) > 100
    assert most_of(pages, served(cloud.connect(shop), shop, pages, at_once=3))


def test_a_profile_tightens_schedules_and_still_waits_for_each_slow_page(cloud, thinking_shop):
    shop, url = thinking_shop, cloud.connect(thinking_shop)
    assert sum(not set(each).isdisjoint(SLOW_PAGES) for each in clusters(cloud, shop)) >= 6

    # The control: schedules that start before the server has answered fail the same checks.
    roll_out(cloud, shop, cloud.schedule_set(shop.site, first_cell_us=1000).id)
    whole = served(url, shop, PAGES, at_once=4)
    assert not most_of(PAGES, whole)
    assert not most_of(SLOW_PAGES, whole)

    roll_out(cloud, shop, cloud.schedule_set(shop.site, first_cell_us=20_000_000).id)
    result = profiled(cloud, shop, requests=4 * len(PAGES), concurrency=16)
    assert USUAL_S * 1e6 < result.held_out.median_latency_us < result.unprofiled.median_latency_us
    whole = served(url, shop, PAGES, at_once=8)
    assert most_of(PAGES, whole)
    assert most_of(SLOW_PAGES, whole)
