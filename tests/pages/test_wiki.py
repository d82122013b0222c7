"""A reader of DokuWiki logs in, searches and saves through the tunnel, with no setting changed.

The wiki takes a second over each post and search, and the reader carries 6 KB of cookies.
"""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.pages.fixtures.dokuwiki import PAGES, PASSWORD, USER, DokuWiki
from tests.pages.fixtures.prose import paragraphs
from tests.pages.fixtures.served import read, serve
from tests.support.browser import chromium

POST_BYTES = 16 * 1024
# A missing icon and a prefetch are answered locally, and are no fault of the site or the tunnel.
HARMLESS = {None, "no-icon", "unasked"}
# No crawl opens the editor, so no bundle has the icons that its script loads, and they are refused.
EDITOR_ICON = re.compile(r"/lib/images/(toolbar/|smileys/|larger|smaller|wrap)")

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def wiki(tmp_path_factory):
    with DokuWiki(tmp_path_factory.mktemp("wiki"), delay_s=1.0) as wiki:
        yield wiki


@pytest.fixture(scope="module")
def served(wiki):
    with serve(read(wiki.url)) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Reader:
    def __init__(self, browser, url):
        self.url, self.errors, self.urls, self.posts = url, [], [], []
        self.tab = browser.new_page(base_url=url)
        ballast = [{"name": f"ballast{n}", "value": "x" * 2040, "url": url} for n in range(3)]
        self.tab.context.add_cookies(ballast)
        self.tab.on("request", lambda request: self.urls.append(request.url))
        self.tab.on("response", self._note)

    def open(self, page):
        assert self.tab.goto(f"/doku.php?id={page}").status == 200

    def press(self, selector):
        with self.tab.expect_navigation():
            self.tab.locator(selector).first.click()

    def log_in(self):
        self.open("start")
        self.press("li.login a")
        self.tab.fill("#dw__login [name=u]", USER)
        self.tab.fill("#dw__login [name=p]", PASSWORD)
        self.press("#dw__login button[type=submit]")

    def save(self, page, text):
        self.tab.goto(f"/doku.php?id={page}")
        self.press("#dokuwiki__pagetools li.edit a, #dokuwiki__pagetools li.create a")
        self.tab.fill("#wiki__text", text)
        self.press("#edbtn__save")

    def shows(self, text):
        expect(self.tab.locator("#dokuwiki__site")).to_contain_text(text)

    def _note(self, response):
        request = response.request
        if request.method == "POST" and request.is_navigation_request():
            self.posts.append(len(request.post_data_buffer or b""))
        if (cause := response.headers.get("x-evenwire-error")) not in HARMLESS:
            self.errors.append((response.url, cause))


@pytest.fixture
def reader(served, browser):
    """Whatever a test does, nothing else is refused, and nothing leaves the tunnel."""
    with served.tunnel() as path:
        reader = Reader(browser, path.url)
        yield reader
        reader.tab.close()
    assert reader.errors == []
    assert [url for url in reader.urls if not url.startswith((path.url, "data:"))] == []


def test_logging_in_and_out(reader):
    reader.log_in()
    reader.shows("Logged in as: Ada")
    for page in PAGES[1:9]:
        reader.open(page)
        reader.shows("Logged in as: Ada")
    reader.press("li.logout a")
    reader.shows("Log In")


def test_searching(reader):
    reader.open("start")
    reader.tab.fill("#qsearch__in", "exception")
    reader.press("#dw__search button[type=submit]")
    assert reader.tab.locator(".search_fullpage_result").count() > 8
    reader.press(".search_fullpage_result a.wikilink1")
    reader.shows("exception")


@pytest.mark.parametrize("page", [PAGES[7], "notes:brand_new"])
def test_a_saved_page_is_read_at_once(reader, served, browser, wiki, page):
    text = "\n\n".join([*paragraphs(random.Random(page), POST_BYTES), "The very end."])
    reader.log_in()
    reader.save(page, text)
    reader.shows("The very end.")
    assert reader.posts[-1] > POST_BYTES
    assert {cause for _, cause in reader.errors} == {"not-in-bundle"}
    reader.errors = [(url, cause) for url, cause in reader.errors if not EDITOR_ICON.search(url)]
    assert wiki.source(page).read_text().strip() == text
    with served.tunnel() as path:
        stranger = Reader(browser, path.url)
        stranger.open(page)
        stranger.shows("The very end.")
    assert stranger.errors == []
