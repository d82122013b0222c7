"""DokuWiki under many readers at once, through the tunnel and then straight from the server.

A reader asks for its next page as soon as it has the last. It is an HTTP client that navigates as a
browser does, with its own cookies and tunnel, because so many browsers would starve the server.
"""

import random
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from tests.pages.fixtures.dokuwiki import PAGES, DokuWiki
from tests.pages.fixtures.served import read, serve
from tests.support.servers import PATIENCE_S

NAVIGATION = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate", "Accept": "text/html"}
# DokuWiki's pages load this each time. A warm browser has all their other resources.
UNCACHED = "/lib/exe/taskrunner.php"


@dataclass(frozen=True)
class View:
    page_s: float
    whole_s: float
    failure: str | None


def view(http: httpx.Client, page: str) -> View:
    start = time.monotonic()
    try:
        answer = http.get("/doku.php", params={"id": page}, headers=NAVIGATION)
        page_s = time.monotonic() - start
        if answer.is_success:
            answer = http.get(UNCACHED, params={"id": page}, headers={"Sec-Fetch-Dest": "image"})
    except httpx.TransportError as error:
        return View(time.monotonic() - start, time.monotonic() - start, type(error).__name__)
    cause = answer.headers.get("X-Evenwire-Error", f"status {answer.status_code}")
    return View(page_s, time.monotonic() - start, None if answer.is_success else cause)


def run(urls: Sequence[str], views: int) -> dict[str, float | dict[str, int]]:
    """There is a reader for each of `urls`. Every view counts, from each reader's first."""
    pages = iter(random.Random(0).choices(PAGES, k=views))

    def reader(url: str) -> list[View]:
        with httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False, verify=False) as http:
            return [view(http, page) for page in pages]

    start = time.monotonic()
    with ThreadPoolExecutor(len(urls)) as pool:
        seen = [each for own in pool.map(reader, urls) for each in own]
    failures = Counter(each.failure for each in seen if each.failure)
    return {
        "views_per_s": round(len(seen) / (time.monotonic() - start), 1),
        "failures": dict(failures),
        "failed_share": failures.total() / len(seen),
        "median_ms": round(1000 * np.median([each.whole_s for each in seen])),
        "p99_ms": round(1000 * np.quantile([each.whole_s for each in seen], 0.99)),
        "html_alone_p99_ms": round(1000 * np.quantile([each.page_s for each in seen], 0.99)),
    }


def measure(readers: int, views: int) -> dict[str, object]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        DokuWiki(Path(scratch, "wiki")) as wiki,
        serve(read(wiki.url)) as served,
        Processes(Path(scratch)) as clients,
    ):
        stack = served.stack
        urls = [connect(clients, stack.client_config, stack.endpoint) for _ in range(readers)]
        shaped, direct = run(urls, views), run([wiki.url] * readers, views)
        in_force = served.in_force()
    return {
        "readers": readers,
        "views": views,
        "wait_ms": in_force.wait_us / 1000,
        "admits": in_force.admits,
        "direct": direct,
        "shaped": shaped,
        "shaped_median_over_direct_p99": round(shaped["median_ms"] / direct["p99_ms"], 2),
        "aims": {"failed_share": 0.001, "shaped_median_over_direct_p99": 2},
    }
