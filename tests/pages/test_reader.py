"""What a reader does in Chromium beside opening pages: a video, a retry, a download, a deploy."""

import threading

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.schedule_db import write_schedule_db
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from tests.evidence.titles import HLS_JS, make_title
from tests.support.browser import chromium
from tests.tunnel.bundles import Pages, answer, redirect
from tests.tunnel.conftest import rig, serve_tcp
from tests.tunnel.rig import PATIENCE_S, Site, database, schedule

__all__ = ["rig", "serve_tcp"]

SECONDS = {"short": 6, "long": 9}
PLAYER = """<!doctype html><video autoplay muted></video><script src="/hls.js"></script><script>
const hls = new Hls();
hls.loadSource("/{title}");
hls.attachMedia(document.querySelector("video"));
</script>"""
SLOTS = [schedule(20, first_ms=700)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()


def test_pages_that_play_titles_of_one_cluster_draw_the_same_cells(rig, tab):
    root = rig.folder / "site"
    for name, seconds in SECONDS.items():
        title = make_title(root / name, "hls-ladder", seconds, 300)
        (root / f"{name}.html").write_text(PLAYER.format(title=title))
    (root / "hls.js").write_bytes(HLS_JS.read_bytes())
    corpus = read_corpus(root, pages=True)
    clustering = cluster_corpus(corpus, 2, effort=0.01)
    made = first_schedule_set(corpus, clustering, ScheduleSettings(first_cell_us=750_000))
    sids = range(1, len(made.schedules) + 1)
    service = rig.service(write_schedule_db(made, corpus.names, sids), rig.nginx(root))
    assert made.bundling

    def watch(name):
        client = rig.connect(service, observed=True)
        tab.goto(f"{client.url}/{name}.html")
        tab.wait_for_function("document.querySelector('video').ended")
        played = tab.evaluate("document.querySelector('video').currentTime")
        assert played == pytest.approx(SECONDS[name], abs=0.3)
        return client.cells(quiet=3)

    assert watch("short") == watch("long")
    assert rig.counters(service)["default_schedules"] == 0


def test_a_reload_collects_a_late_form_and_follows_its_redirect(rig, serve_tcp, tab):
    released = threading.Event()
    rig.callback(released.set)

    def save(_):
        released.wait(PATIENCE_S)
        return redirect(303, "/saved", "Set-Cookie: saved=1")

    form = '<form method=post action=/save enctype="multipart/form-data"><input name=a><button>'
    routes = {"/": answer(form), "/save": save, "/saved": answer("Saved")}
    pages = Pages(rig, routes=routes).start(serve_tcp)
    rig.swap(pages.service, database(SLOTS, site=Site()))
    tab.goto(rig.connect(pages.service).url)
    with tab.expect_navigation() as navigation:
        tab.get_by_role("button").click()
    assert navigation.value.header_value("X-Evenwire-Error") == "too-slow"
    released.set()
    tab.reload()
    assert (tab.inner_text("body"), tab.evaluate("document.cookie")) == ("Saved", "saved=1")
    assert pages.targets == ["/", "/save", "/saved"]
    assert rig.counters(pages.service)["exchanges"] == 4


def test_an_open_browser_follows_deploys(rig, serve_tcp, tab):
    """The service gains a site, then another shell, and then goes back to files."""
    page = answer('<link rel="stylesheet" href="/style.css"><a href="/big.zip">Save</a>')
    style = answer("body { color: rgb(1, 2, 3) }", "text/css")
    routes = {"/": page, "/style.css": style, "/big.zip": answer("PK", "application/zip")}
    pages = Pages(rig, routes=routes).start(serve_tcp)
    url = rig.connect(pages.service).url

    def exchanges_of(action):
        before = rig.counters(pages.service)["exchanges"]
        action()
        assert tab.evaluate("getComputedStyle(document.body).color") == "rgb(1, 2, 3)"
        return rig.counters(pages.service)["exchanges"] - before

    def views_under(site):
        rig.swap(pages.service, database(SLOTS, {"big.zip": 1}, site=site))
        return [exchanges_of(lambda: tab.goto(url)) for _ in range(2)]

    def download():
        with tab.expect_download() as saved:
            tab.get_by_role("link").click()
        assert saved.value.path().read_bytes() == b"PK"

    assert views_under(Site()) == [2, 1]
    assert sum(views_under(Site(shell=["/style.css"]))) == 3
    assert exchanges_of(download) == 1
    assert views_under(None) == [2, 2]
