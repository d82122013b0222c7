"""Readers load pages without a pause, while their site is published and its hosts come and go.

A loader fails its test if any request fails, or if a page has another release's image or shell.
"""

import signal

import pytest

from tests.support.loaders import PAGES, Loader, browser_view, connect_view
from tests.support.read_site import ReadSite
from tests.support.servers import wait_until
from tests.support.stock_browsers import Chromium

PUBLISHES = 20
# The hosts share their cores with the browsers here, so a guest is given longer than usual.
FIRST_CELL_US = 800_000


@pytest.fixture
def site(new_cloud):
    with ReadSite(new_cloud(hosts=3), FIRST_CELL_US) as site:
        yield site


def start(site, *views):
    loaders = [site.enter_context(Loader(view)) for view in views]
    await_views(loaders)
    return loaders


def await_views(loaders):
    for loader in loaders:
        loader.await_views()


def await_replacement(site, host):
    def is_replaced():
        hosts = site.cloud.hosts_of(site.service)
        return len(hosts) == 2 and host not in hosts

    wait_until(is_replaced, "the second instance to be back")
    site.cloud.gateway.await_sync()


@pytest.mark.timeout(900)
def test_publishes_fail_no_request_and_mix_no_releases(site, tmp_path):
    shared, local = site.connect(), site.connect()
    tab = site.enter_context(Chromium(tmp_path / "browser")).tab()
    loaders = start(site, site.view("chromium"), site.view("websocket"), browser_view(tab, local))
    # These two are like tabs, whose views overlap in one client.
    for first in range(2):
        view = connect_view(site.http, shared)
        loaders.append(site.enter_context(Loader(view, range(first, PAGES, 2))))

    releases = range(1, PUBLISHES + 2)
    for release in releases[1:]:
        site.publish(release)
        for loader in loaders:
            loader.await_release(release)
    for loader in loaders:
        assert set(loader.releases) >= set(releases[1:])


def test_a_drain_fails_no_request_and_no_form(site):
    def form_view(url):
        def view(page):
            answer = site.http.post(f"{url}/{page}.html", content=b"a=1")
            assert answer.status_code == 405, answer.text
            return 1

        return view

    browser = site.view("chromium")
    host = site.host_of(browser)
    forms = (form_view(site.connect()) for _ in range(30))
    views = [browser, site.view_on(host, "udp"), site.view_on(host, "websocket")]
    views.append(next(view for view in forms if site.host_of(view) is host))
    idle = site.view_on(host, "udp")
    loaders = start(site, *views)

    site.cloud.operator.hosts.drain(host.host_id)
    wait_until(lambda: not host.usage(site.service.id), "the old instance to end")
    await_replacement(site, host)
    assert site.cloud.gateway.metric("moves_total") > len(views)
    host.stop()
    await_views(loaders)
    assert idle(0) == 1


@pytest.mark.parametrize(
    ("death", "browser"),
    [(signal.SIGKILL, "chromium"), (signal.SIGSTOP, "chromium"), (signal.SIGSTOP, "firefox")],
    ids=["kill", "stop", "stop-firefox"],
)
def test_pages_outlive_a_host_and_the_second_instance_comes_back(site, death, browser):
    cloud, view = site.cloud, site.view(browser)
    host = site.host_of(view)
    (survivor,) = set(cloud.hosts_of(site.service)) - {host}
    loaders = start(site, view, site.view_on(host, "udp"), site.view_on(host, "websocket"))

    site.strike(host, death)
    await_views(loaders)
    assert cloud.gateway.metric("failovers_total") >= len(loaders)
    assert [site.view(way)(0) for way in ("udp", "websocket") * 2] == [1] * 4

    await_replacement(site, host)
    # Only the new instance is left to answer.
    site.strike(survivor, signal.SIGKILL)
    await_views(loaders)
