"""The ways round a service worker. The control is a worker that only answers every request."""

import json
import time

import pytest

from tests.browser.playground import PIXEL, let_loading_end, page, shows
from tests.browser.recorder import Recorder
from tests.tunnel.bundles import answer

# Each is a script that asks for /secret, or for the origin OTHER.
ADD = "document.body.insertAdjacentHTML('beforeend', `%s`)"
CLICK = ADD + "; document.body.lastChild.click()"
MAKE = "document.body.append(Object.assign(document.createElement('%s'), {%s}))"
WAYS = {
    "download": CLICK % "<a href=/secret download>Save</a>",
    "detached download": """
        Object.assign(document.createElement("a"), {href: "/secret", download: ""}).click()""",
    "object": ADD % "<object data=/secret type=image/gif></object>",
    "embed": ADD % "<embed src=/secret type=text/html>",
    "sandboxed frame": ADD % "<iframe sandbox src=/secret></iframe>",
    "sandboxed text": ADD % "<iframe sandbox srcdoc='<img src=/secret>'></iframe>",
    "data frame": ADD % "<iframe src='data:text/html,<img src=${origin}/secret>'></iframe>",
    "foreign frame": MAKE % ("iframe", "src: 'OTHER'"),
    "foreign image": ADD % "<img src=OTHER>",
    "websocket": "new WebSocket(`ws://${location.host}/secret`)",
    "service worker": "navigator.serviceWorker.register('/secret', {scope: '/own/'})",
    "data worker": "new Worker(`data:text/javascript,fetch('${origin}/secret')`)",
    "blob worker": "new Worker(URL.createObjectURL(new Blob([`fetch('${origin}/secret')`])))",
    "preconnect": MAKE % ("link", "rel: 'preconnect', href: 'OTHER'"),
    "prefetch": MAKE % ("link", "rel: 'prefetch', href: '/secret'"),
    "manifest": MAKE % ("link", "rel: 'manifest', href: '/secret'"),
    "icon": MAKE % ("link", "rel: 'icon', href: '/secret'"),
    "speculation": """document.head.append(Object.assign(document.createElement("script"), {
        type: "speculationrules",
        text: JSON.stringify({prefetch: [{urls: ["/secret"]}], prerender: [{urls: ["/secret2"]}]}),
    }))""",
    "beacon": "navigator.sendBeacon('/secret')",
    "ping": CLICK % "<a href=#x ping=/secret>Ping</a>",
    "keepalive": "fetch('/secret', {keepalive: true})",
    "synchronous": "with (new XMLHttpRequest()) open('GET', '/secret', false), send()",
    "events": "new EventSource('/secret')",
    "video": ADD % "<video src=/secret autoplay muted></video>",
}
# Without the client's measures, these escape in both browsers, and the others in one or none.
KNOWN = {"sandboxed frame", "foreign frame", "foreign image", "websocket", "service worker"}
ONLY_IN = {
    "chromium": {"download", "detached download", "object", "data worker", "synchronous"},
    "firefox": {"keepalive"},
}
NAIVE_WORKER = """
onmessage = ({ports}) => ports[0].postMessage(location.origin + "/?naive");
onfetch = (event) => {
    const page = new Response("<title>Home</title><p>", {headers: {"content-type": "text/html"}});
    if (event.request.url.startsWith(location.origin + "/")) event.respondWith(page);
};
"""


def escapes(tab, gateway, site):
    """Try every way, each to an address of its own, and return those that got out."""
    others = {name: Recorder(site.url) for name, script in WAYS.items() if "OTHER" in script}
    numbers = {name: f"/secret-{number:02}" for number, name in enumerate(WAYS)}
    site.routes |= dict.fromkeys(numbers.values(), answer(PIXEL, "image/gif"))
    for name, script in WAYS.items():
        script = script.replace("/secret", numbers[name])
        script = script.replace("OTHER", others[name].url if name in others else "")
        tab.evaluate(f"try {{ {script} }} catch {{}}; 0")
        time.sleep(0.1)
    time.sleep(3)
    assert tab.evaluate("document.title") == "Home"
    gateway.received()
    found = {name for name in WAYS if any(numbers[name] in target for target in gateway.escaped)}
    for name, other in others.items():
        with other:
            found |= {name} if other.flows else set()
    return found


@pytest.mark.parametrize("is_loading", [True, False], ids=["loading", "loaded"])
def test_nothing_that_a_page_asks_for_escapes(reader, gateway, site, is_loading):
    if not is_loading:
        let_loading_end()
    assert escapes(reader, gateway, site) == set()


def test_the_control_is_caught(tab, gateway, site, browser_name):
    allowed = "Service-Worker-Allowed: /"
    gateway.replaced["/.evenwire/worker.js"] = answer(NAIVE_WORKER, "text/javascript", allowed)
    tab.go(gateway.url)
    shows(tab, "Home")
    assert escapes(tab, gateway, site) >= KNOWN | ONLY_IN[browser_name]


def test_the_same_ways_are_closed_when_the_markup_has_them(reader, gateway, site):
    with Recorder(site.url) as other:
        tags = [
            f'<link rel="preconnect" href="{other.url}"><img src="{other.url}/a">',
            f'<iframe src="{other.url}/b"></iframe><iframe sandbox src="/1"></iframe>',
            '<iframe sandbox srcdoc="<img src=/1.gif>"></iframe>',
            '<object data="/2.gif"></object><embed src="/3.gif">',
        ]
        fields = [
            f"Link: <{other.url}>; rel=preconnect",
            "Content-Security-Policy: img-src 'none'; report-uri /report",
            "Content-Security-Policy-Report-Only: style-src 'none'; report-uri /report",
        ]
        site.routes["/markup"] = page("Markup", "".join(tags), *fields)
        reader.go(f"{gateway.url}/markup")
        shows(reader, "Markup")
        time.sleep(2)
        assert other.flows == []


@pytest.mark.parametrize(
    ("response", "ready"),
    [
        (
            answer(
                '<svg xmlns="http://www.w3.org/2000/svg"><script>'
                "navigator.serviceWorker.register('/secret'); "
                "new WebSocket(`ws://${location.host}/secret`)</script></svg>",
                "image/svg+xml",
            ),
            "document.rootElement?.tagName",
        ),
        (
            page("Boxed", '<img src="/secret">', "Content-Security-Policy: sandbox allow-scripts"),
            "document.title === 'Boxed'",
        ),
    ],
    ids=["svg", "sandboxed page"],
)
def test_a_document_that_has_no_guard_cannot_escape(reader, gateway, site, response, ready):
    site.routes |= {"/unguarded": response, "/secret": answer(PIXEL, "image/gif")}
    reader.go(f"{gateway.url}/unguarded")
    reader.wait(ready)
    time.sleep(2)
    assert gateway.escaped == ["/"]


def test_a_new_window_stays_in_the_tunnel(reader, gateway, site):
    script = f"void (window.opened = open({json.dumps('/4')}))"
    reader.evaluate(f"document.body.onclick = () => {script}")
    reader.evaluate("document.body.insertAdjacentHTML('beforeend', '<p>Open')")
    reader.click("p")
    reader.wait("opened.document.title === '4'")
    reader.evaluate("opened.close()")


def test_no_navigation_asks_for_the_worker_again(reader, gateway):
    for number in range(4):
        reader.click(f"#to-{number}")
        shows(reader, number)
    time.sleep(3)
    assert gateway.targets.count("/.evenwire/worker.js") == 1
