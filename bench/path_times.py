"""Times pages and files in Chromium on a far path: through the tunnel, and from nginx over HTTP/2.

Every visit starts cold on both sides, with a new browser profile and a new client address. The
tunnel's first time includes its handshake, as nginx's includes TCP's and TLS's.
"""

import asyncio
import base64
import hashlib
import os
import random
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.async_api import Browser, Error, Page, async_playwright

from bench.mirror import Mirror, Route, mirror
from evenwire.demo.processes import Processes
from evenwire.survey.browser import find_browser, launch
from evenwire_host.core.programs import find_program
from tests.pages.fixtures.served import MIN_SIZE, Served, read, serve
from tests.pages.fixtures.sites import folder
from tests.support.https import Https

HYPACE_PORT, NGINX_PORT = 4790, 8443
STOCK_BUFFER = 212_992
VISIT_PAGES = 5
FILES = {"4_mb": 4_000_000, "50_mb": 50_000_000}
_PATIENCE_MS = 300_000


@dataclass(frozen=True)
class Ends:
    served: Served
    https: Https


@dataclass(frozen=True)
class Way:
    page: Page
    url: str
    opening_s: float


@contextmanager
def _ends(site: Path) -> Iterator[Ends]:
    with (
        serve(read(site), listen=f"0.0.0.0:{HYPACE_PORT}") as served,
        tempfile.TemporaryDirectory() as scratch,
        (https := Https(Path(scratch))).nginx(site, f"0.0.0.0:{NGINX_PORT}"),
    ):
        yield Ends(served, https)


@asynccontextmanager
async def _chromium(ends: Ends) -> AsyncIterator[Browser]:
    # Chromium caches nothing from a server whose certificate errors it merely ignores.
    key = x509.load_pem_x509_certificate(ends.https.certificate.read_bytes()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
    trust = f"--ignore-certificate-errors-spki-list={base64.b64encode(digest.digest()).decode()}"
    async with async_playwright() as playwright:
        yield await launch(playwright, find_browser() or "chromium", [trust, "--no-proxy-server"])


@asynccontextmanager
async def _way(
    browser: Browser, ends: Ends, path: Mirror, shaped: bool, options: Sequence[str] = ()
) -> AsyncIterator[Way]:
    async with await browser.new_context() as profile:
        page, address = await profile.new_page(), path.new_address()
        page.set_default_timeout(_PATIENCE_MS)
        if not shaped:
            yield Way(page, f"https://{address}:{NGINX_PORT}", 0)
            return
        with tempfile.TemporaryDirectory() as scratch, Processes(Path(scratch)) as processes:
            command = [find_program("gpace"), "connect", "--listen", "127.0.0.1:0", *options]
            command += ["--config", str(ends.served.stack.client_config)]
            began = time.monotonic()
            client = processes.start("gpace", [*command, "--endpoint", f"{address}:{HYPACE_PORT}"])
            line = await asyncio.to_thread(client.ready_line)
            yield Way(page, f"http://{line.split()[-1]}", time.monotonic() - began)


async def _load(way: Way, target: str) -> float:
    answer = await way.page.goto(way.url + target)
    if not answer or not answer.ok:
        raise RuntimeError(f"{way.url}{target} did not load: {answer and answer.headers}")
    timing = "performance.getEntriesByType('navigation')[0].loadEventStart"
    return float(await way.page.evaluate(timing)) / 1000


async def _download(way: Way, name: str) -> float:
    began = time.monotonic()
    async with way.page.expect_download() as started:
        with suppress(Error):  # A navigation that becomes a download ends in an error.
            await way.page.goto(f"{way.url}/{name}-0.bin")
    size = (await (await started.value).path()).stat().st_size
    if size != FILES[name]:
        raise RuntimeError(f"{name} arrived with {size} bytes.")
    return way.opening_s + time.monotonic() - began


def compare(times: dict[bool, list[float]]) -> dict[str, float]:
    direct, shaped = statistics.mean(times[False]), statistics.mean(times[True])
    figures = {"direct_s": direct, "shaped_s": shaped, "ratio": shaped / direct}
    return {name: round(value, 3) for name, value in figures.items()}


async def _pages_on(browser: Browser, ends: Ends, route: Route, visits: int) -> dict[str, object]:
    targets, chance = [page.target for page in ends.served.site.pages()], random.Random(0)
    first: dict[bool, list[float]] = {False: [], True: []}
    later: dict[bool, list[float]] = {False: [], True: []}
    with mirror(route) as path:
        for _ in range(visits):
            landing, *others = chance.sample(targets, VISIT_PAGES)
            for shaped in (False, True):
                async with _way(browser, ends, path, shaped) as way:
                    first[shaped].append(way.opening_s + await _load(way, landing))
                    later[shaped] += [await _load(way, target) for target in others]
    wait_ms = ends.served.in_force().wait_us / 1000
    return vars(route) | {"first": compare(first), "later": compare(later), "wait_ms": wait_ms}


def pages(routes: Sequence[Route], visits: int) -> list[dict[str, object]]:
    """The GIMP manual, on one path at a time. Both ways load the same random pages."""

    async def run(ends: Ends) -> list[dict[str, object]]:
        async with _chromium(ends) as browser:
            return [await _pages_on(browser, ends, route, visits) for route in routes]

    with _ends(folder("gimp")) as ends:
        return asyncio.run(run(ends))


def write_cluster(site: Path, name: str, size: int) -> None:
    """Files of one size, so that the times show the transport and not the padding."""
    (first := site / f"{name}-0.bin").write_bytes(os.urandom(size))
    for copy in range(1, MIN_SIZE):
        (site / f"{name}-{copy}.bin").hardlink_to(first)


async def _files_on(
    browser: Browser, ends: Ends, route: Route, path: Mirror, stock: bool
) -> dict[str, object]:
    row: dict[str, object] = vars(route) | {"stock_buffers": stock}
    options = ["--socket-buffer", str(STOCK_BUFFER)] if stock else []
    for name, rounds in zip(FILES, (3, 1), strict=True):
        times: dict[bool, list[float]] = {False: [], True: []}
        for shaped in (False, True) * rounds:
            async with _way(browser, ends, path, shaped, options) as way:
                times[shaped].append(await _download(way, name))
        row[name] = compare(times)
    return row


def files(groups: Sequence[tuple[Sequence[Route], bool]]) -> list[dict[str, object]]:
    """Each group is routes that run at once, and whether the client has stock socket buffers."""

    async def run(ends: Ends) -> list[dict[str, object]]:
        rows = []
        async with _chromium(ends) as browser:
            for routes, stock in groups:
                with ExitStack() as stack:
                    paths = {route: stack.enter_context(mirror(route)) for route in routes}
                    runs = (_files_on(browser, ends, *each, stock) for each in paths.items())
                    rows += await asyncio.gather(*runs)
        return rows

    with tempfile.TemporaryDirectory() as scratch:
        for name, size in FILES.items():
            write_cluster(Path(scratch), name, size)
        with _ends(Path(scratch)) as ends:
            return asyncio.run(run(ends))
