"""The client outlives its worker, its socket, a release of the site and a release of itself."""

import re
import time

import pytest

from evenwire.client import Client
from tests.browser.playground import COLOUR, PIXEL, page, shows
from tests.support.servers import evenwire, wait_until
from tests.tunnel.bundles import answer

WORKER = "/.evenwire/worker.js"
# After this long, a bundle is kept only if the worker finds its page among those that are open.
SHELF_GRACE_S = 31
SHOWN = "document.body?.innerText.includes(%r)"


def test_a_stopped_worker_starts_again_and_sends_no_address(reader, shared_browser):
    for number in (1, 2, 3):
        shared_browser.stop_workers()
        reader.click(f"#to-{number}")
        shows(reader, number)
        assert reader.evaluate("document.images[0].naturalWidth") == 1


def test_a_lazy_image_costs_nothing_after_the_worker_was_stopped(
    reader, shared_browser, site, gateway
):
    lazy = '<p style="height: 2000vh"><p><img loading="lazy" src="/lazy.gif" width="9" height="9">'
    site.routes |= {"/lazy": page("Lazy", lazy), "/lazy.gif": answer(PIXEL, "image/gif")}
    reader.go(f"{gateway.url}/lazy")
    shows(reader, "Lazy")
    time.sleep(SHELF_GRACE_S)
    shared_browser.stop_workers()
    before = (gateway.received(), len(gateway.flows))
    assert reader.evaluate("document.images[0].naturalWidth") == 0
    reader.evaluate("document.images[0].scrollIntoView()")
    reader.wait("document.images[0].naturalWidth")
    assert (gateway.received(), len(gateway.flows)) == before


def test_a_closed_page_leaves_nothing_of_itself_in_storage(reader, shared_browser, site, gateway):
    site.routes["/private"] = page("Private", "<p>my diagnosis")
    stored = """caches.open("evenwire-bundles").then(async (cache) => Promise.all(
        (await cache.matchAll()).map((each) => each.text())))"""
    other = shared_browser.tab(f"{gateway.url}/private")
    shows(other, "Private")
    # The shell, and a bundle for each of the two pages.
    reader.wait(f"{stored}.then((all) => all.length === 3)")
    assert "diagnosis" not in "".join(reader.evaluate(stored))
    other.go("about:blank")
    reader.wait(f"{stored}.then((all) => all.length === 2)")
    other.close()


def test_a_hard_reload_sends_the_padded_address_and_recovers(tab, gateway):
    tab.go(f"{gateway.url}/")
    for number in (1, 2):
        tab.click(f"#to-{number}")
        shows(tab, number)
        tab.reload(hard=True)
        shows(tab, number)
    _, *reloads = sorted(gateway.escaped)
    assert [(target[:2], len(target)) for target in reloads] == [("/1", 256), ("/2", 256)]


def test_a_first_visit_by_an_address_that_is_not_listed_is_padded_to_every_page(tab, gateway, demo):
    def cost(address):
        with type(gateway)(demo["gateway_url"]) as fresh:
            tab.go(fresh.url + address)
            shows(tab, 1)
            padded = tab.evaluate("location.pathname + location.search")
            fresh.received()
            return padded, sum(flow.received for flow in fresh.flows if b"/cells" in flow.sent)

    padded, unlisted = cost("/1?from=mail")
    assert unlisted > 256 * 1024 > max(cost(padded)[1], cost("/1")[1])


def test_a_socket_that_was_cut_is_opened_again(reader, gateway):
    gateway.cut()
    reader.click("#to-1")
    shows(reader, 1)


def test_a_gateway_that_is_down_is_reported_and_then_recovered_from(reader, gateway):
    gateway.is_down = True
    gateway.cut()
    reader.click("#to-1")
    reader.wait(SHOWN % "The site does not answer")
    gateway.is_down = False
    reader.reload()
    shows(reader, 1)


def test_a_new_version_of_the_client_takes_over_once_the_site_has_been_left(
    tab, shared_browser, gateway, site
):
    current = gateway.get(WORKER).text
    old = re.sub(r'"[0-9a-f]{16}"', '"0000000000000000"', current)
    fields = ["Service-Worker-Allowed: /", "Cache-Control: max-age=86400"]
    gateway.replaced[WORKER] = answer(old, "text/javascript", *fields)
    link = '<a href="/2">Next</a>'
    site.routes["/set"] = page("Set", link, "Set-Cookie: user=1; Max-Age=600")
    is_old = "caches.has('evenwire-client-0000000000000000')"

    tab.go(f"{gateway.url}/set")
    shows(tab, "Set")
    site.routes["/set"] = page("Set", link)
    gateway.received()
    gateway.replaced.clear()
    shared_browser.stop_workers()
    tab.reload()
    tab.wait(
        "caches.keys().then((names) => names.filter((n) => n.includes('client')).length === 2)"
    )
    shows(tab, "Set")
    assert tab.evaluate(is_old)

    def is_replaced():
        tab.go(site.url)
        shared_browser.stop_workers()
        tab.go(f"{gateway.url}/set")
        shows(tab, "Set")
        return not tab.evaluate(is_old)

    wait_until(is_replaced, "the new version")
    tab.click("a")
    shows(tab, 2)
    assert site.last("/2").fields["Cookie"] == "user=1"
    assert gateway.escaped == ["/set"]


def comes_to_have(tab, colour):
    """The guest fetches its shell again in the background, so a view may still get the old one."""

    def has_it():
        tab.reload()
        shows(tab, "Home")
        return tab.evaluate(COLOUR) == colour

    wait_until(has_it, f"a stylesheet with {colour}")


def test_an_open_browser_follows_a_new_release(reader, shared_browser, gateway, site, demo):
    assert reader.evaluate(COLOUR) == "rgb(1, 2, 3)"
    site.routes["/style.css"] = answer("body { color: rgb(4, 5, 6) }", "text/css")
    with Client(demo["api_url"], demo["tenant_token"]) as client:
        (service,) = client.services.list()
    env = {"EVENWIRE_URL": demo["api_url"], "EVENWIRE_TOKEN": demo["tenant_token"]}
    result = evenwire("deploy", site.url, "--service", service.name, env=env)
    assert result.returncode == 0, result.stderr
    # A reader at another origin shares no worker with the first, which still holds the old shell.
    with type(gateway)(demo["gateway_url"]) as elsewhere:
        other = shared_browser.tab(elsewhere.url)
        shows(other, "Home")
        comes_to_have(other, "rgb(4, 5, 6)")
        other.close()
    reader.click("#to-1")
    shows(reader, 1)
    assert reader.evaluate(COLOUR) == "rgb(4, 5, 6)"

    # Later tests share this guest, and its shell.
    site.reset()
    reader.go(gateway.url)
    comes_to_have(reader, "rgb(1, 2, 3)")


def test_a_service_that_has_been_closed_says_so(reader, gateway, demo):
    def reload_shows(text):
        reader.reload()
        return text in reader.wait("document.readyState === 'complete' && document.body.innerText")

    with Client(demo["api_url"], demo["tenant_token"]) as client:
        (service,) = client.services.list()
        client.services.update(service.id, public=False)
        try:
            wait_until(lambda: reload_shows("not open"), "a refusal")
        finally:
            client.services.update(service.id, public=True)
    wait_until(lambda: reload_shows("Page 1"), "the page")


@pytest.mark.parametrize("missing", ["Navigator.prototype.serviceWorker", "window.WebAssembly"])
def test_a_browser_that_cannot_run_the_client_is_told_and_gets_nothing(tab, gateway, site, missing):
    boot = gateway.get("/").text
    gateway.replaced["/1"] = answer(boot.replace("<script>", f"<script>delete {missing};"))
    tab.go(f"{gateway.url}/1")
    tab.wait(SHOWN % "this browser cannot do that")
    assert not [asked for asked in site.asked if asked.target == "/1"]
