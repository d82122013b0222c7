"""The worker's jar. Each case also runs straight against the server, with the browser's own jar."""

import json
import time
from itertools import count

import pytest

from tests.browser.playground import let_loading_end, page, shows
from tests.browser.recorder import Recorder
from tests.support.servers import wait_until
from tests.tunnel.bundles import answer, redirect

_numbers = count()


class Visitor:
    def __init__(self, tab, site, url):
        self.tab, self.site, self.url = tab, site, url
        self.open("/")

    def open(self, path, *lines, body=""):
        """Return the names of the cookies that the server got."""
        title = f"Step {next(_numbers)}"
        self.site.routes[path] = page(title, body, *(f"Set-Cookie: {line}" for line in lines))
        self.tab.evaluate(f"void setTimeout(() => location.assign({json.dumps(self.url + path)}))")
        shows(self.tab, title)
        return self.sent(path)

    def sent(self, path):
        pairs = self.site.last(path).fields.get("Cookie", "").split("; ")
        return {pair.split("=")[0] for pair in pairs if pair}


@pytest.fixture(params=["shaped", "direct"])
def visitor(request, tab, site, gateway):
    if request.param == "shaped":
        yield Visitor(tab, site, gateway.url)
        assert gateway.escaped == ["/"]
        assert not [head for head in gateway.heads if b"secret" in head[0]]
        return
    # The browser's own jar ignores ports, so this needs a name that is new.
    with Recorder(site.url.replace("127.0.0.1", f"site{next(_numbers)}.localhost")) as direct:
        yield Visitor(tab, site, direct.url)


def test_a_login_s_cookie_is_sent_from_its_redirect_on(visitor, site):
    site.routes["/login"] = redirect(303, "/2", "Set-Cookie: user=secret; HttpOnly")
    visitor.open("/form", body='<form method="post" action="/login"><button>Log in')
    visitor.tab.click("button")
    shows(visitor.tab, 2)
    assert visitor.sent("/2") == visitor.open("/next") == {"user"}
    visitor.open("/logout", "user=; Max-Age=0")
    assert visitor.open("/after") == set()


def test_the_path_is_enforced(visitor):
    visitor.open("/blog/post", "all=secret; Path=/", "shop=secret; Path=/shop", "here=secret")
    assert visitor.open("/blog/other") == {"all", "here"}
    assert visitor.open("/shop/cart") == {"all", "shop"}
    assert visitor.open("/shopping") == {"all"}


def test_cookies_expire(visitor):
    past = "old=secret; Expires=Thu, 01 Jan 2015 00:00:00 GMT"
    visitor.open("/set", "brief=secret; Max-Age=2", "long=secret; Max-Age=3600", past)
    time.sleep(2.1)
    assert visitor.open("/later") == {"long"}


def test_a_prefix_needs_its_attributes(visitor):
    good = ["__Secure-a=secret; Secure", "__Host-b=secret; Secure; Path=/"]
    bad = ["__Secure-c=secret", "__Host-d=secret; Secure; Path=/d", "e=secret; SameSite=None"]
    visitor.open("/set", *good, *bad)
    assert visitor.open("/d") == {"__Secure-a", "__Host-b"}


def test_a_script_shares_the_jar_but_for_http_only_cookies(visitor):
    visitor.open("/set", "hidden=secret; HttpOnly", "shown=secret")
    script = """document.cookie = "own=secret"; document.cookie = "gone=1";
        document.cookie = "gone=; max-age=0"; document.cookie.split("; ").sort()"""
    assert visitor.tab.evaluate(script) == ["own=secret", "shown=secret"]
    visitor.tab.evaluate("document.cookie = 'hidden=forged'")
    assert visitor.open("/next") == {"hidden", "own", "shown"}
    assert "hidden=secret" in visitor.site.last("/next").fields["Cookie"]


def test_a_script_s_cookies_and_its_requests_keep_their_order(visitor, site):
    site.routes["/swap"] = lambda asked: answer(
        asked.fields["Cookie"], "text/plain", "Set-Cookie: reply=secret"
    )
    let_loading_end()
    script = """document.cookie = "ask=secret";
        fetch("/swap").then(async (answer) => [document.cookie, await answer.text()])"""
    assert visitor.tab.evaluate(script) == ["ask=secret; reply=secret", "ask=secret"]
    visitor.tab.evaluate("void setTimeout(() => { document.cookie = 'last=1'; location = '/5' })")
    shows(visitor.tab, 5)
    assert "last" in visitor.sent("/5")


@pytest.mark.parametrize("policy", ["strict-origin", "no-referrer"])
@pytest.mark.parametrize(("method", "expected"), [("get", {"lax", "none"}), ("post", {"none"})])
def test_another_site_gets_only_the_cookies_that_same_site_allows(
    visitor, site, method, expected, policy
):
    kinds = ["strict=secret; SameSite=Strict", "lax=secret; SameSite=Lax"]
    visitor.open("/set", *kinds, "none=secret; SameSite=None; Secure")
    assert visitor.open("/own") == {"strict", "lax", "none"}
    form = f'<form method="{method}" action="{visitor.url}/3"><button>Go'
    site.routes["/forged"] = answer(form, "text/html", f"Referrer-Policy: {policy}")
    visitor.tab.go(f"{site.url}/forged")
    visitor.tab.click("button")
    shows(visitor.tab, 3)
    assert visitor.sent("/3") == expected
    assert site.last("/3").fields["Sec-Fetch-Site"] != "same-origin"


def test_a_session_outlives_the_worker_but_not_the_browser(browser, site, gateway):
    visitor = Visitor(browser.tab(), site, gateway.url)
    lines = ["session=secret", "strict=secret; SameSite=Strict", "kept=secret; Max-Age=3600"]
    visitor.open("/set", *lines)
    visitor.tab.go(f"{site.url}/1")
    shows(visitor.tab, 1)
    browser.stop_workers()
    assert visitor.open("/stopped") == {"session", "kept"}
    assert visitor.open("/next") == {"session", "strict", "kept"}
    browser.restart()
    assert Visitor(browser.tab(), site, gateway.url).open("/restarted") == {"kept"}
    assert gateway.escaped == ["/"]


def test_two_tabs_that_another_site_opens_at_once_get_no_strict_cookies(browser, site, gateway):
    """With its worker stopped, Firefox shows the fixed page in both, and each asks again."""
    visitor = Visitor(browser.tab(), site, gateway.url)
    visitor.open("/set", "strict=secret; SameSite=Strict", "lax=secret")
    both = f"window.open('{gateway.url}/4'); location = '{gateway.url}/3'"
    site.routes["/forged"] = page("Forged", f'<button onclick="{both}">Go')
    visitor.tab.go(f"{site.url}/forged")
    shows(visitor.tab, "Forged")
    browser.stop_workers()
    site.asked.clear()
    visitor.tab.click("button")
    wait_until(lambda: {"/3", "/4"} <= {asked.target for asked in site.asked}, "both pages")
    assert "strict" not in visitor.sent("/3") | visitor.sent("/4")
    assert "same-origin" not in {site.last(path).fields["Sec-Fetch-Site"] for path in ("/3", "/4")}
