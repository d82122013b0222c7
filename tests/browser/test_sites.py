"""Real sites work from the demo's `gateway_url`, in a browser that has never seen them."""

import json
import random
import time
from collections import Counter

import pytest

from evenwire.client import Client
from tests.browser.recorder import Recorder
from tests.evidence.titles import HLS_JS, make_title
from tests.pages.fixtures.dokuwiki import PAGES, PASSWORD, USER, DokuWiki
from tests.pages.fixtures.prose import paragraphs
from tests.pages.fixtures.sites import folder
from tests.support.demo import kept_demo
from tests.support.reading import await_page, open_page
from tests.support.stock_browsers import PHONE

# Each title's seconds and kilobits a second. The first two share a cluster, and so do the others.
TITLES = {"short": (4, 300), "long": (7, 200), "rich": (3, 3000), "richer": (3, 3300)}
PLAYER = """<!doctype html><video autoplay muted></video><script src="/hls.js"></script><script>
const hls = new Hls();
hls.loadSource("/{title}");
hls.attachMedia(document.querySelector("video"));
</script>"""
# A video's session has ended when three of its one-second periods have passed in silence.
QUIET_S = 3
# The demo's host reports its usage twice a second.
REPORTED_S = 1.5
APPEARANCE = """({
    text: document.body.innerText,
    height: document.documentElement.scrollHeight,
    pictures: [...document.images].map((each) => each.naturalWidth),
})"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="session")
def manual(tmp_path_factory):
    with kept_demo(tmp_path_factory.mktemp("manual") / "log", "--site", folder("gimp")) as demo:
        yield demo


@pytest.fixture(scope="session")
def wiki(tmp_path_factory):
    with DokuWiki(tmp_path_factory.mktemp("wiki")) as wiki:
        yield wiki


@pytest.fixture(scope="session")
def shaped_wiki(wiki):
    with kept_demo(wiki.folder / "demo.log", "--upstream", wiki.url, "--rate", 1000) as demo:
        yield demo


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    site = tmp_path_factory.mktemp("films") / "site"
    for name, (seconds, kilobits) in TITLES.items():
        title = make_title(site / name, "hls", seconds, kilobits)
        (site / f"{name}.html").write_text(PLAYER.format(title=title))
    (site / "hls.js").write_bytes(HLS_JS.read_bytes())
    with kept_demo(site.with_name("log"), "--site", site, "--min-size", 2) as demo:
        yield demo


@pytest.fixture(params=["desktop", "phone"])
def new_tab(request, browser):
    def new_tab():
        tab = browser.tab()
        if request.param == "phone":
            tab.as_phone()
            assert tab.evaluate("devicePixelRatio * outerWidth") >= 3 * PHONE["width"]
        return tab

    return new_tab


def follow(tab, selector, path):
    began = time.time()
    tab.click(selector)
    await_page(tab, path, began)


def test_a_manual_looks_as_it_does_directly(manual, new_tab):
    def read(url):
        tab = new_tab()
        open_page(tab, url)
        seen = [tab.evaluate(APPEARANCE)]
        follow(tab, "a[href='gimp-tool-crop.html']", "/gimp-tool-crop.html")
        seen.append(tab.evaluate(APPEARANCE))
        for _ in range(3):
            onward = "a[accesskey=n]"
            follow(tab, onward, tab.evaluate(f"document.querySelector('{onward}').pathname"))
            seen.append(tab.evaluate(APPEARANCE))
        tab.close()
        return seen

    direct = read(manual["direct_url"])
    assert len({page["text"] for page in direct}) == len(direct)
    assert sum(width > 0 for page in direct for width in page["pictures"]) > 30
    assert read(manual["gateway_url"]) == direct


def shows(tab, text):
    tab.wait(f"document.querySelector('#dokuwiki__site').textContent.includes({json.dumps(text)})")


def choose(tab, action):
    """A narrow screen has a list of actions in place of the links."""
    if not tab.evaluate("document.querySelector('.mobileTools').offsetParent !== null"):
        return follow(tab, f"li.{action} a", "/doku.php")
    began = time.time()
    tab.evaluate(f"void jQuery('.mobileTools select').val('{action}').change()")
    return await_page(tab, "/doku.php", began)


def test_a_wiki_takes_a_login_and_saves_a_page(wiki, shaped_wiki, new_tab, request):
    page, tab = PAGES[7], new_tab()
    text = "\n\n".join(paragraphs(random.Random(request.node.name), 4000)) + "\n\n"
    url = f"{shaped_wiki['gateway_url']}/doku.php?id={page}"
    open_page(tab, url)
    choose(tab, "login")
    tab.type("#dw__login [name=u]", USER)
    tab.type("#dw__login [name=p]", PASSWORD)
    follow(tab, "#dw__login button[type=submit]", "/doku.php")
    shows(tab, "Logged in as: Ada")

    choose(tab, "edit")
    tab.evaluate(f"document.querySelector('#wiki__text').value = {json.dumps(text)}")
    tab.type("#edit__summary", "From a browser")
    follow(tab, "#edbtn__save", "/doku.php")
    assert wiki.source(page).read_text().strip() == text.strip()
    shows(tab, " ".join(text.split()[:3]))

    open_page(other := new_tab(), url)
    shows(other, "Logged in as: Ada")
    choose(other, "logout")
    shows(other, "Log In")


def billed_cells(demo):
    """The bytes of cells each way, less any that a busy machine made either end resend."""
    time.sleep(REPORTED_S)
    with Client(demo["api_url"], demo["tenant_token"]) as tenant:
        rows = [row.model_dump() for row in tenant.usage.list(period="hour")]

    def total(kind, way):
        return sum(row[f"{kind}_bytes_{way}"] for row in rows)

    return Counter(
        {w: total("wire", w) - total("resent", w) - total("protocol", w) for w in ("in", "out")}
    )


def test_hls_js_plays_two_titles_of_a_cluster_with_equal_cells(films, browser):
    def watch(name):
        before = billed_cells(films)
        with Recorder(films["gateway_url"]) as gateway:
            open_page(tab := browser.tab(), f"{gateway.url}/{name}.html")
            tab.wait("document.querySelector('video').ended")
            played = tab.evaluate("document.querySelector('video').currentTime")
            assert played == pytest.approx(TITLES[name][0], abs=0.3)
            received = gateway.received(QUIET_S)
            assert gateway.escaped == [f"/{name}.html"]
            tab.close()
        cells = billed_cells(films) - before
        assert received > cells["out"] > 0
        return cells

    short, long, of_another_cluster = map(watch, ("short", "long", "rich"))
    assert short == long != of_another_cluster
