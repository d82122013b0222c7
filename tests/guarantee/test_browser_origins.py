"""Chromium logs in to a site that knows only its public name, and never leaves the tunnel."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, sync_playwright

from evenwire_host.core import programs
from tests.tunnel.rig import PATIENCE_S, database, schedule

PUBLIC = "https://health.example.org"
COOKIES = {
    "domain=1": "Domain=example.org; Secure; HttpOnly",
    "__Host-a=2": "Secure",
    "__Secure-b=3": "Domain=health.example.org; Secure",
    "embedded=4": "Secure; SameSite=None",
}
SET_COOKIES = "".join(f'add_header Set-Cookie "{c}; Path=/; {a}";' for c, a in COOKIES.items())
WIKI = f"""
    default_type text/html;
    if ($http_host != health.example.org) {{ return 404; }}
    if ($http_x_forwarded_proto != https) {{ return 301 {PUBLIC}$request_uri; }}
    location = / {{ return 200 "<form method=post action=/login><button>Log in</button></form>"; }}
    location = /login {{
        if ($http_origin != {PUBLIC}) {{ return 403; }}
        {SET_COOKIES}
        return 303 {PUBLIC}/welcome;
    }}
    location = /welcome {{ add_header Refresh "0; url={PUBLIC}/doku.php?id=hiv"; return 200 Hi; }}
    location = /doku.php {{ return 200 "<p>$http_cookie</p>"; }}
"""


@pytest.fixture
def page():
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={rules}"],
        )
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.hosts = set()
        page.on("request", lambda request: page.hosts.add(urlsplit(request.url).hostname))
        yield page


def connect(rig, server, **settings):
    upstream = rig.nginx(rig.folder, server)
    client = rig.connect(rig.service(database([schedule(8, first_ms=500)]), upstream, **settings))
    return client.url, programs.first_line(client.process, PATIENCE_S).split()[-1]


def log_in(page, url):
    page.goto(url)
    page.get_by_role("button").click()
    page.wait_for_url("**/doku.php?id=hiv")
    return set(page.inner_text("p").split("; "))


def test_a_login_works_at_either_address_and_its_cookies_stay_with_the_service(rig, page):
    by_address, by_name = connect(rig, WIKI, name="wiki", origins=PUBLIC)
    other = connect(rig, 'default_type text/html; return 200 "<p>[$http_cookie]";', name="shop")

    assert log_in(page, by_name) == set(COOKIES)
    assert page.hosts == {"wiki.localhost"}
    assert [page.goto(url).text() for url in other] == ["<p>[]"] * 2

    assert log_in(page, by_address) == set(COOKIES)
    assert page.hosts == {"wiki.localhost", "shop.localhost", "127.0.0.1"}
    # The control: a browser keeps cookies by host, so services at 127.0.0.1 do share them.
    assert "domain=1" in page.goto(other[0]).text()


def test_the_control_leaves_the_tunnel_when_the_service_has_no_origins(rig, page):
    with pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
        page.goto(connect(rig, WIKI.replace("return 404;", ""), name="wiki")[1])
    assert "health.example.org" in page.hosts
