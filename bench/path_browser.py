"""A reader with only a stock browser, through a gateway under TLS, beside nginx with HTTP/2."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.mirror import Mirror, Route, mirror
from bench.parts import Row
from bench.path_times import FILES, NGINX_PORT, VISIT_PAGES, compare, write_cluster
from evenwire.client import Client
from evenwire_host.core.programs import find_program
from tests.pages.fixtures.sites import folder
from tests.support.demo import kept_demo
from tests.support.https import Https
from tests.support.reading import open_page, shown_target
from tests.support.servers import EVENWIRE, environment
from tests.support.stock_browsers import BROWSERS, Browser, Tab

ROUTE = Route(rtt_ms=80)
GATEWAY_PORT = 8444
_DOWNLOAD, _DOWNLOADS = "50_mb", 3
# A browser is busy for this long after it has started, and a reader for longer after a page.
_STARTING_S, _READING_S = 3.0, 0.5


@dataclass(frozen=True)
class Ends:
    demo: dict[str, Any]
    https: Https

    def url(self, shaped: bool) -> str:
        return self.https.url(GATEWAY_PORT if shaped else NGINX_PORT)

    def wait_ms(self) -> float:
        """How long each response waits for its first slot."""
        with Client(self.demo["api_url"], self.demo["tenant_token"]) as tenant:
            (service,) = (s for s in tenant.services.list() if s.url == self.demo["gateway_url"])
            in_force = tenant.schedule_sets.get(service.schedule_set_id)
        return (in_force.wait_us or in_force.first_cell_us) / 1000

    @contextmanager
    def browser(self, name: str, address: str | None = None) -> Iterator[Browser]:
        with (
            tempfile.TemporaryDirectory() as scratch,
            BROWSERS[name](Path(scratch), self.https.trust, address) as browser,
        ):
            yield browser


@contextmanager
def _demo(log: Path, site: Path, published: bool) -> Iterator[dict[str, Any]]:
    """A demo whose `gateway_url` has the site, either published or on a server of its own."""
    with kept_demo(log, *([] if published else ["--site", site])) as demo:
        if published:
            command = [EVENWIRE, "publish", site, "--service", "bench", "--public", "--json"]
            tenant = {"EVENWIRE_URL": demo["api_url"], "EVENWIRE_TOKEN": demo["tenant_token"]}
            said = subprocess.check_output(command, env=environment(tenant))
            demo["gateway_url"] = json.loads(said)["url"]
        yield demo


@contextmanager
def _ends(site: Path, published: bool = False) -> Iterator[Ends]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        _demo(Path(scratch, "log"), site, published) as demo,
        (https := Https.for_demo(Path(scratch), demo)).nginx(site, f"0.0.0.0:{NGINX_PORT}"),
        https.gateway(demo, f"0.0.0.0:{GATEWAY_PORT}"),
    ):
        yield Ends(demo, https)


def _settled_tab(browser: Browser) -> Tab:
    tab = browser.tab()
    time.sleep(_STARTING_S)
    return tab


def _read(tab: Tab, url: str) -> float:
    seconds = open_page(tab, url)
    time.sleep(_READING_S)
    return seconds


def _visit(browser: Browser, url: str, targets: Sequence[str]) -> Iterator[tuple[str, float]]:
    """The last page is read after a restart, with the profile's caches but no connection."""
    tab = _settled_tab(browser)
    yield "first", _read(tab, url + targets[0])
    for target in targets[1:-1]:
        yield "later", _read(tab, url + target)
    browser.restart()
    yield "after_restart", _read(_settled_tab(browser), url + targets[-1])


def _pages_in(name: str, ends: Ends, path: Mirror, visits: int) -> Row:
    site, chance = folder("gimp"), random.Random(0)
    targets = sorted(f"/{page.relative_to(site)}" for page in site.rglob("*.html"))
    times: dict[str, dict[bool, list[float]]] = defaultdict(lambda: {False: [], True: []})
    for _ in range(visits):
        landing, *others = chance.sample(targets, VISIT_PAGES + 1)
        with ends.browser(name, path.new_address()) as browser:
            tab = _settled_tab(browser)
            times["first_unpadded"][True].append(_read(tab, ends.url(True) + landing))
            padded = shown_target(tab)
        for shaped, link in ((False, landing), (True, padded)):
            with ends.browser(name, path.new_address()) as browser:
                for role, seconds in _visit(browser, ends.url(shaped), [link, *others]):
                    times[role][shaped].append(seconds)
    times["first_unpadded"][False] = times["first"][False]
    return {"browser": name} | vars(ROUTE) | {role: compare(own) for role, own in times.items()}


def pages(browsers: Sequence[str], visits: int, published: bool) -> Iterator[Row]:
    """The GIMP manual. Both ways load the same random pages, and each visit has a new profile."""
    with _ends(folder("gimp"), published) as ends, mirror(ROUTE) as path:
        for name in browsers:
            yield _pages_in(name, ends, path, visits) | {"wait_ms": ends.wait_ms()}


def _compressed_sizes() -> Row:
    files = Path(find_program("evenwire-gateway")).parents[1] / "share/evenwire/client"
    fetched = [files / "boot.html", files / "worker.js", *files.glob("*.wasm")]
    return {
        f"{coding}_bytes": sum(Path(f"{file}.{suffix}").stat().st_size for file in fetched)
        for coding, suffix in (("brotli", "br"), ("gzip", "gz"))
    }


def _download_mbit(browser: Browser, tab: Tab, url: str, site: Path, name: str) -> float:
    began = time.time()
    tab.evaluate(f"void location.assign('{url}/{name}')")
    content = browser.downloaded(name)
    seconds = (browser.downloads / name).stat().st_mtime - began
    if content != (site / name).read_bytes():
        raise RuntimeError(f"{name} did not arrive whole.")
    return len(content) * 8 / seconds / 1e6


def client(browsers: Sequence[str]) -> Iterator[Row]:
    """The client's size, and a download's rate on loopback, from the click to the last write."""
    yield _compressed_sizes()
    with tempfile.TemporaryDirectory() as scratch:
        write_cluster(site := Path(scratch), _DOWNLOAD, FILES[_DOWNLOAD])
        (site / "index.html").write_text("<title>Downloads</title>")
        with _ends(site) as ends:
            for name in browsers:
                yield {"browser": name} | {
                    way: _download_rate(ends, name, ends.url(shaped), site)
                    for way, shaped in (("direct_mbit", False), ("shaped_mbit", True))
                }


def _download_rate(ends: Ends, name: str, url: str, site: Path) -> float:
    with ends.browser(name) as browser:
        _read(tab := _settled_tab(browser), url)
        files = [f"{_DOWNLOAD}-{copy}.bin" for copy in range(_DOWNLOADS)]
        return round(statistics.median(_download_mbit(browser, tab, url, site, f) for f in files))
