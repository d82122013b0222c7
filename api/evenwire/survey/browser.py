"""Opens pages in Chromium, with no network: each request is answered by the caller, or refused."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from playwright.async_api import Browser, Error, Page, Playwright, Request, Route, async_playwright

from evenwire.errors import EvenwireError
from evenwire_clustering.corpus.sites.html import html_references
from evenwire_clustering.corpus.sites.scripts import Serve, Visit

_PROGRAMS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
)
# Requests are answered before they reach the network. These close the ways around that.
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_DEVICES: list[dict[str, Any]] = [
    {"viewport": {"width": 1920, "height": 1080}, "color_scheme": "light"},
    {
        "viewport": {"width": 390, "height": 844},
        "color_scheme": "dark",
        "device_scale_factor": 3,
        "is_mobile": True,
        "has_touch": True,
    },
]
_NEVER_BUNDLED = ("media", "ping", "eventsource", "prefetch", "cspviolationreport")
_PATIENCE_S = 60
_QUIET_S = 0.25
_TIMERS_MS = 3000
_MOST_ROUNDS = 20


def find_browser() -> str | None:
    """Return the path of the Chromium that `EVENWIRE_BROWSER` names, or else of any."""
    chosen = os.environ.get("EVENWIRE_BROWSER")
    programs = _PROGRAMS if not chosen else () if chosen == "none" else (chosen,)
    return next(filter(None, map(shutil.which, programs)), None)


async def launch(playwright: Playwright, program: str, args: Sequence[str]) -> Browser:
    """Start Chromium. Its sandbox is used unless it cannot start, as for root or in a container."""
    start = partial(
        playwright.chromium.launch, executable_path=program, args=["--disable-gpu", *args]
    )
    if os.geteuid():
        with suppress(Error):
            return await start(chromium_sandbox=True)
    return await start()


def browse(urls: Sequence[str], serve: Serve) -> list[Visit]:
    """It has a thread of its own, because the caller's may already run an event loop."""
    if not (program := find_browser()):
        raise EvenwireError(
            "Pages of this site run scripts, and Chromium was not found to see what they load. "
            "Install it (Debian's package is chromium-headless-shell), or name the program in "
            "EVENWIRE_BROWSER. With EVENWIRE_BROWSER=none, readers are refused what scripts load."
        )
    browsing = _Browsing(program, serve)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, browsing.run(urls)).result()
        finally:
            browsing.stopped = True


class _Browsing:
    def __init__(self, program: str, serve: Serve) -> None:
        self._program = program
        self._serve = serve
        self.stopped = False

    async def run(self, urls: Sequence[str]) -> list[Visit]:
        async with async_playwright() as playwright:
            try:
                browser = await launch(playwright, self._program, _NO_NETWORK)
                return [await self._visit(browser, url) for url in urls if not self.stopped]
            except Error as error:
                cause = error.message.partition("\n")[0]
                raise EvenwireError(
                    f"The browser {self._program} failed: {cause}. Name another Chromium in "
                    "EVENWIRE_BROWSER."
                ) from error

    async def _visit(self, browser: Browser, url: str) -> Visit:
        visit = Visit()
        tabs = [_Tab(self._serve, url, visit) for _ in _DEVICES]
        await asyncio.gather(
            *(tab.run(browser, each) for tab, each in zip(tabs, _DEVICES, strict=True))
        )
        for failure in filter(None, (tab.failure for tab in tabs)):
            raise failure
        return visit


class _Tab:
    """One page on one device, with nothing cached or stored."""

    def __init__(self, serve: Serve, url: str, visit: Visit) -> None:
        self._serve = serve
        self._url = url
        self._visit = visit
        self._requests = 0
        self.failure: Exception | None = None

    async def run(self, browser: Browser, device: dict[str, Any]) -> None:
        context = await browser.new_context(service_workers="block", **device)
        await context.route("**", self._route)
        await context.clock.install()
        try:
            await asyncio.wait_for(self._read(await context.new_page()), _PATIENCE_S)
        except (Error, TimeoutError):
            self._visit.finished = False
        await context.close()

    async def _read(self, page: Page) -> None:
        await page.goto(self._url, timeout=0)
        await page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
        for _ in range(_MOST_ROUNDS):
            before = self._requests
            await page.clock.fast_forward(_TIMERS_MS)
            await asyncio.sleep(_QUIET_S)
            if self._requests == before:
                break
        self._visit.outlines.append(html_references(await page.content()))

    async def _route(self, route: Route, request: Request) -> None:
        try:
            await self._answer(route, request)
        except Error:
            return  # The page has been closed.
        except Exception as failure:
            self.failure = failure
            await route.abort()

    async def _answer(self, route: Route, request: Request) -> None:
        leaves = request.is_navigation_request() and request.frame.parent_frame is None
        if leaves and self._requests:
            return await route.fulfill(status=204)
        if request.resource_type in _NEVER_BUNDLED or "sec-purpose" in request.headers:
            return await route.abort()
        if request.method != "GET":
            self._visit.posts = True
            return await route.abort()
        self._requests += 1
        if not leaves:
            self._visit.requests.add(request.url)
        answer = self._serve(request.url)
        if answer is None or answer.is_played or answer.location:
            return await route.abort()
        await route.fulfill(status=answer.status, content_type=answer.media_type, body=answer.body)
        return None
