"""What a reader does on a site, through the demo's gateway, in both browsers."""

import gzip
import json
import random
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.browser.playground import COLOUR, PIXEL, let_loading_end, page, shows
from tests.tunnel.bundles import answer, redirect

CYRILLIC = '<meta charset="koi8-r"><p>я'
FILE = random.Random(1).randbytes(100_000)


def test_a_page_arrives_with_its_resources(reader, site):
    reader.click("#to-3")
    shows(reader, 3)
    assert reader.evaluate(COLOUR) == "rgb(1, 2, 3)"
    assert reader.evaluate("document.images[0].naturalWidth") == 1
    assert reader.evaluate("[document.compatMode, document.scripts.length]") == ["CSS1Compat", 0]
    assert site.last("/3").target == "/3"
    assert reader.errors() == []


def test_every_page_has_an_address_of_one_length(reader, site):
    site.routes["/a/much/longer/NAME"] = page("Long")
    lengths = set()
    for target, title in [("/1", 1), ("/a/much/longer/NAME?with=a+query", "Long")]:
        reader.evaluate(f"void location.assign({json.dumps(target)})")
        shows(reader, title)
        lengths.add(reader.evaluate("location.href.length"))
        assert site.last(urlsplit(target).path).target == target
    reader.evaluate("history.pushState(null, '', '/elsewhere')")
    assert lengths == {reader.evaluate("location.href.length")}


def test_a_link_is_copied_in_that_form_too(reader):
    copied = reader.evaluate("""(() => {
        const link = document.getElementById("to-2");
        link.dispatchEvent(new MouseEvent("contextmenu", {bubbles: true}));
        return link.href;
    })()""")
    assert (urlsplit(copied).path, len(copied)) == ("/2", reader.evaluate("location.href.length"))


def test_a_link_to_a_part_of_a_page_goes_there(reader, site, gateway):
    links = '<a id="here" href="#end">End</a> <a id="named" href="/long#middle">Middle</a>'
    parts = '<p style="height: 300vh"><p id="middle">Middle<p style="height: 300vh"><p id="end">End'
    site.routes["/long"] = page("Long", links + parts)
    reader.go(f"{gateway.url}/long#middle")
    shows(reader, "Long")
    reader.wait("scrollY > 0 && document.querySelector(':target').id === 'middle'")
    before = gateway.received()
    for link, part in [("here", "end"), ("named", "middle")]:
        reader.click(f"#{link}")
        reader.wait(f"document.querySelector(':target').id === '{part}'")
    assert gateway.received() == before


def test_back_and_forward_each_draw_an_exchange(reader, gateway):
    for number in (1, 2):
        reader.click(f"#to-{number}")
        shows(reader, number)
    for step, title in [(reader.back, 1), (reader.back, "Home"), (reader.forward, 1)]:
        before = gateway.received()
        step()
        shows(reader, title)
        assert gateway.received() > before + 1000
        assert reader.evaluate(COLOUR) == "rgb(1, 2, 3)"


def test_several_tabs_share_one_socket(reader, shared_browser, gateway):
    others = {number: shared_browser.tab(f"{gateway.url}/{number}") for number in range(4)}
    for number, other in others.items():
        shows(other, number)
        assert other.evaluate("document.images[0].naturalWidth") == 1
        other.close()
    reader.click("#to-5")
    shows(reader, 5)
    assert gateway.targets.count("/.evenwire/cells") == 1


def test_a_search_form_sends_only_its_own_query(reader, site, gateway):
    site.routes["/ask"] = page("Ask", '<form action="/found"><input name="q"></form>')
    site.routes["/found"] = page("Found")
    reader.go(f"{gateway.url}/ask")
    reader.type("input", "two words\n")
    shows(reader, "Found")
    assert site.last("/found").target == "/found?q=two+words"
    assert "_ew" not in site.last("/found").fields["Referer"]


@pytest.mark.parametrize("action", ["/saved", ""])
def test_a_form_is_posted_once_and_its_redirect_is_followed(reader, site, gateway, action):
    text = "café " * 2000
    form = page("Form", f'<form method="post" action="{action}"><button name="a" value="{text}">Go')
    site.routes["/form"] = site.routes["/saved"] = lambda asked: (
        redirect(303, "/4") if asked.method == "POST" else form
    )
    reader.go(f"{gateway.url}/form")
    reader.click("button")
    shows(reader, 4)
    (post,) = (asked for asked in site.asked if asked.method == "POST")
    assert (post.target, parse_qs(post.body.decode())) == (action or "/form", {"a": [text]})
    assert post.fields["Origin"].split("://")[1] == post.fields["Host"]
    assert [asked.target for asked in site.asked].count("/4") == 1


def test_a_script_s_request_is_carried_once_the_page_has_loaded(reader, site):
    site.routes["/echo"] = lambda asked: answer(asked.body[::-1], "text/plain", "X-Own: 1")
    let_loading_end()
    script = """fetch("/echo", {method: "POST", body: "abc"})
        .then(async (answer) => [await answer.text(), answer.headers.get("x-own")])"""
    assert reader.evaluate(script) == ["cba", "1"]


def test_a_request_that_is_too_large_is_refused_with_its_cause(reader, site):
    let_loading_end()
    script = """fetch("/echo", {method: "POST", body: new Uint8Array(%d)})
        .then((answer) => answer.status)"""
    assert [reader.evaluate(script % size) for size in (500_000, 5_000_000)] == [413, 413]
    assert not [asked for asked in site.asked if asked.method == "POST"]


@pytest.mark.parametrize(
    ("link", "fields", "name"),
    [
        ("download", [], "plain.bin"),
        ('download="named é.bin"', [], "named é.bin"),
        ("", ['Content-Disposition: attachment; filename="served.bin"'], "served.bin"),
    ],
)
def test_a_download_is_saved_whole(reader, shared_browser, site, gateway, link, fields, name):
    site.routes["/files"] = page("Files", f'<a href="/plain.bin" {link}>Save</a>')
    site.routes["/plain.bin"] = answer(FILE, "application/octet-stream", *fields)
    reader.go(f"{gateway.url}/files")
    reader.click("a")
    assert shared_browser.downloaded(name) == FILE
    shows(reader, "Files")


def test_a_download_follows_a_redirect_and_shows_an_error(reader, shared_browser, site, gateway):
    links = '<a href="/moved" download="moved.bin">A</a> <a id="lost" href="/lost" download>B</a>'
    site.routes |= {"/files": page("Files", links), "/moved": redirect(302, "/text")}
    site.routes["/text"] = answer("Words", "text/plain")
    reader.go(f"{gateway.url}/files")
    reader.click("a")
    assert shared_browser.downloaded("moved.bin") == b"Words"
    reader.click("#lost")
    reader.wait("document.body.innerText === 'Not here'")


def test_a_frame_is_shown_and_its_links_stay_inside_it(reader, site, gateway):
    site.routes["/framed"] = page("Framed", '<iframe src="/1"></iframe>')
    reader.go(f"{gateway.url}/framed")
    inner = "document.querySelector('iframe').contentDocument"
    reader.wait(f"{inner}.title === '1' && {inner}.images[0].naturalWidth")
    let_loading_end()
    reader.evaluate(f"{inner}.getElementById('to-2').click()")
    reader.wait(f"{inner}.title === '2'")
    shows(reader, "Framed")


def test_a_page_s_own_worker_runs(reader, site):
    site.routes["/work.js"] = answer("postMessage('worked')", "text/javascript")
    let_loading_end()
    script = "new Promise((done) => new Worker('/work.js').onmessage = ({data}) => done(data))"
    assert reader.evaluate(script) == "worked"


def test_a_link_to_another_site_is_followed_and_names_no_page(reader, site, gateway):
    site.routes["/links"] = page("Links", '<a href="/">Out</a>')
    reader.go(f"{gateway.url}/links")
    shows(reader, "Links")
    reader.evaluate(f"document.links[0].href = {json.dumps(site.url + '/6')}")
    reader.click("a")
    shows(reader, 6)
    assert site.last("/6").fields["Referer"] == f"{gateway.url}/"


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        (answer(gzip.compress(b"<p>Packed"), "text/html", "Content-Encoding: gzip"), "Packed"),
        (answer("<p>é".encode("latin-1"), "text/html; charset=latin1"), "é"),
        (answer("\ufeff<p>é".encode("utf-16-le"), "text/html"), "é"),
        (answer(CYRILLIC.encode("koi8-r"), "text/html", f"Set-Cookie: long={'x' * 2000}"), "я"),
        (answer("Just text", "text/plain"), "Just text"),
        (answer("<p>Gone", status=410), "Gone"),
    ],
    ids=["gzip", "latin-1", "utf-16", "meta", "text", "error"],
)
def test_other_kinds_of_page_are_shown(reader, site, gateway, response, shown):
    site.routes["/other"] = response
    reader.go(f"{gateway.url}/other")
    reader.wait(f"document.body.innerText.trim() === {json.dumps(shown)}")


def test_an_image_can_be_opened_by_itself(reader, site, gateway):
    site.routes["/alone.gif"] = answer(PIXEL, "image/gif")
    reader.go(f"{gateway.url}/alone.gif")
    reader.wait("location.pathname === '/alone.gif' && document.images[0].naturalWidth")


@pytest.mark.parametrize(
    "policy", ["default-src 'none'", "script-src 'nonce-abc' 'strict-dynamic'; connect-src 'self'"]
)
def test_a_site_s_own_policy_still_binds_it(reader, site, gateway, policy):
    script = "<script>document.title = 'Ran'</script>"
    site.routes["/strict"] = page("Strict", script, f"Content-Security-Policy: {policy}")
    reader.go(f"{gateway.url}/strict")
    shows(reader, "Strict")
    assert reader.evaluate("'serviceWorker' in navigator") is False
