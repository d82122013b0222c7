"""In Chromium, pages that load different things draw the same cells, cold and warm."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.tunnel.rig import PATIENCE_S, VIEW_CELLS, Site, database, schedule

PAGE_CELLS, SHELL_CELLS = 12, 5
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
HEAD = '<!doctype html><link rel="stylesheet" href="/style.css">'
SCRIPT = """
const reply = worker => new Promise(done => worker.onmessage = event => done(event.data));
const blob = new Blob(["postMessage(eval('1 + 1'))"], {type: "text/javascript"});
const cause = response => response.headers.get("X-Evenwire-Error");
window.results = Promise.all([
    fetch("/data.json?" + Date.now()).then(response => response.json()),
    reply(new Worker(URL.createObjectURL(blob))),
    reply(new Worker("/worker.js")),
    fetch("/unforeseen.json").then(cause),
    fetch(`http://localhost:${location.port}/data.json`, {mode: "no-cors"}).catch(() => "blocked"),
]);
"""
FILES = {
    "style.css": "body { color: rgb(1, 2, 3) }",
    "bare.html": f"{HEAD}<p>Bare",
    "rich/index.html": f"""{HEAD}<script>{SCRIPT}</script><link rel="prefetch" href="/bare.html">
        <img src="/a.svg"><img src="/missing.svg"><img src='data:image/svg+xml,{SVG}'>
        <iframe src="/frame.html"></iframe>
        <img id="lazy" src="/lazy.svg" loading="lazy" style="display: block; margin-top: 999em">""",
    "frame.html": '<img src="/framed.svg">',
    "data.json": "[1]",
    "worker.js": "postMessage(3)",
    **dict.fromkeys(["a.svg", "framed.svg", "lazy.svg", "favicon.ico"], SVG),
}
RICH = "scan\nload /data.json\nload /worker.js\nload /framed.svg\n"
SITE = Site({"bare.html": "", "rich": RICH}, shell=["/style.css", "/favicon.ico"], shell_sid=2)
SCHEDULES = [schedule(PAGE_CELLS, first_ms=700), schedule(SHELL_CELLS, first_ms=700)]


@pytest.fixture(scope="module")
def browser():
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={rules}"],
        )


def serve(rig, site):
    for name, text in FILES.items():
        (path := rig.folder / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    upstream = rig.nginx(rig.folder / "site", "expires 1d;")
    return rig.service(database(SCHEDULES, site=site), upstream)


@contextmanager
def new_reader(rig, service, browser):
    """Give a tab, and a function that loads a page in it and returns the cells that this drew."""
    client = rig.connect(service, observed=True)
    with browser.new_context() as context:
        tab = context.new_page()
        tab.set_default_timeout(PATIENCE_S * 1000)

        def load(target):
            tab.goto(client.url + target)
            tab.evaluate(
                """async () => {
                    await window.results;
                    window.lazy?.scrollIntoView();
                    await window.lazy?.decode();
                }"""
            )
            return client.cells()

        yield tab, load


def test_a_page_view_is_one_exchange_whatever_it_loads(rig, browser):
    service = serve(rig, SITE)
    cold, warm = (2 * VIEW_CELLS, PAGE_CELLS + SHELL_CELLS), (VIEW_CELLS, PAGE_CELLS)
    # The server redirects /rich to /rich/.
    for targets in ["/bare.html", "/bare.html", "/rich"], ["/rich", "/bare.html", "/rich/"]:
        with new_reader(rig, service, browser) as (tab, load):
            assert [load(target) for target in targets] == [cold, warm, warm]
            assert tab.url.endswith("/rich/")
            assert tab.evaluate("results") == [[1], 2, 3, "not-in-bundle", "blocked"]
            assert tab.evaluate("[...document.images].map(i => i.naturalWidth)") == [7, 0, 7, 7]
            assert tab.evaluate("frames[0].document.images[0].naturalWidth") == 7
            assert tab.evaluate("getComputedStyle(document.body).color") == "rgb(1, 2, 3)"


def test_the_control_without_bundles_shows_the_page_and_the_cache(rig, browser):
    with new_reader(rig, serve(rig, None), browser) as (tab, load):
        bare, cold, warm = (load(target) for target in ("/bare.html", "/rich/", "/rich/"))
        assert bare < cold > warm
        assert tab.evaluate("results")[-1] != "blocked"
