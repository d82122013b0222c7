"""Opening a site's pages in a stock browser, directly or past the page that installs the client."""

import json
import time
from urllib.parse import urlsplit

from tests.support.stock_browsers import Tab

_LOADED = """(() => {
    const [timing] = performance.getEntriesByType("navigation");
    const at = performance.timeOrigin + timing.loadEventStart;
    const isThere = location.pathname === %s && document.title !== "Connecting";
    const isLoaded = document.readyState === "complete" && timing.loadEventStart;
    return isThere && isLoaded && at > %f && [at, timing.responseStatus];
})()"""


def await_page(tab: Tab, path: str, since: float = 0.0) -> float:
    """Return the time of the page's load event, which must be after `since`."""
    at_ms, status = tab.wait(_LOADED % (json.dumps(path), since * 1000))
    assert status == 200, f"{path} gave {status}: {tab.evaluate('document.body.innerText')}"
    return at_ms / 1000


def open_page(tab: Tab, url: str) -> float:
    """Enter an address, and return the seconds until its page had loaded."""
    began = time.time()
    tab.go(url)
    return await_page(tab, urlsplit(url).path or "/", began) - began


def shown_target(tab: Tab) -> str:
    """Return the path and query in the address bar, which the client keeps in the padded form."""
    return tab.evaluate("location.pathname + location.search")
