"""Readers in one Chromium, which load whole pages while an observer records the wire."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from anyio.from_thread import BlockingPortal, start_blocking_portal
from playwright.async_api import Browser, Error, Page, Request, Response, async_playwright

from evenwire.audit.paths import QUIET_S, Watched
from evenwire.errors import EvenwireError
from evenwire.observer import Packet
from evenwire.survey.browser import find_browser, launch

_ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
_PATIENCE_S = 120
_SETTLED_S = 0.1
# The client stops refusing what a page asks for after two seconds without a request.
_LINGER_S = 2.5
_READ_TO_THE_END = """async withIcon => {
    for (const lazy of document.querySelectorAll("[loading=lazy]")) lazy.loading = "eager";
    scrollTo(0, document.documentElement.scrollHeight);
    if (!withIcon) return;
    const icon = new Image();
    icon.src = document.querySelector("link[rel~=icon i]")?.href ?? "/favicon.ico";
    await icon.decode().catch(() => {});
}"""


@dataclass
class Load:
    """One page load. The site's own URLs are given as request targets."""

    target: str
    status: int = 0
    """It is 0 if the browser did not get a page."""
    cause: str | None = None
    """Why the tunnel or the browser failed to bring the page."""
    requests: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """The resources that the client answered with an error of its own, and its cause."""
    late: list[str] = field(default_factory=list)
    """What the page asked for by itself after it had loaded, if that reached the wire."""
    outside: dict[str, bool] = field(default_factory=dict)
    """The URLs on other sites, and whether the page's security policy blocked each."""
    packets: list[Packet] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        return self.cause or (None if 200 <= self.status < 400 else f"status {self.status}")

    def cells(self, cell_size: int) -> tuple[int, int]:
        """The cells towards the host, and from it."""
        ways = [packet.direction for packet in self.packets if packet.size == cell_size]
        return ways.count("in"), ways.count("out")


class Readers:
    """Any number of threads may make visits at once. Each then has a tab of its own."""

    def __init__(
        self, portal: BlockingPortal, browser: Browser, headers: Mapping[str, str], icons: bool
    ) -> None:
        self._portal, self._browser, self._icons = portal, browser, icons
        self._headers = {name: value for name, value in headers.items() if name != "host"}
        self._idle: SimpleQueue[_Tab] = SimpleQueue()

    def visit(self, path: Watched, targets: Sequence[str], *, linger: bool = False) -> list[Load]:
        """Open pages in turn, as a reader who has never been to the site.

        With `linger`, the reader stays on the last one, to see what its timers fetch.
        """
        tab = self._tab()
        self._portal.call(tab.forget, path.url)
        loads = []
        for target in targets:
            loads.append(self._portal.call(tab.open, target, self._icons))
            loads[-1].packets = path.observer.take(QUIET_S)
        if linger:
            asked = self._portal.call(tab.linger)
            loads[-1].late = asked if path.observer.take(QUIET_S) else []
        self._portal.call(tab.leave)
        self._idle.put(tab)
        return loads

    def _tab(self) -> "_Tab":
        try:
            return self._idle.get_nowait()
        except Empty:
            return self._portal.call(_Tab.make, self._browser, self._headers)


@contextmanager
def open_readers(headers: Mapping[str, str] = {}, *, icons: bool = True) -> Iterator[Readers]:
    """A browser with no window asks for no favicon. With `icons`, each load asks in its place."""
    if not (program := find_browser()):
        raise EvenwireError(
            "Loading pages needs Chromium. Install it (Debian's package is "
            "chromium-headless-shell), or name it in EVENWIRE_BROWSER. --loads 0 audits without it."
        )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(async_playwright()) as playwright,
    ):
        try:
            browser = portal.call(launch, playwright, program, _ONLY_LOOPBACK)
            yield Readers(portal, browser, headers, icons)
        except Error as error:
            raise EvenwireError(f"The browser {program} failed: {_cause(error)}") from error


class _Tab:
    """It serves one visit after another, because a new tab costs more than a page load does."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._origin = ""
        self._load = Load("")
        self._pending: set[Request] = set()
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", lambda request: self._pending.discard(request))
        page.on("requestfailed", self._on_failure)

    @classmethod
    async def make(cls, browser: Browser, headers: dict[str, str]) -> "_Tab":
        return cls(await browser.new_page(extra_http_headers=headers))

    async def forget(self, origin: str) -> None:
        self._origin = origin
        session = await self._page.context.new_cdp_session(self._page)
        await session.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
        await session.send("Network.clearBrowserCache")
        await session.detach()

    async def open(self, target: str, with_icon: bool) -> Load:
        load = self._load = Load(target)
        self._pending.clear()
        try:
            answer = await self._page.goto(self._origin + target, timeout=_PATIENCE_S * 1000)
        except Error as error:
            load.cause = _cause(error)
            return load
        if answer:
            load.status, load.cause = answer.status, answer.headers.get("x-evenwire-error")
        # A page that sends its reader elsewhere ends the script.
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                await self._page.evaluate(_READ_TO_THE_END, with_icon and not load.cause)
                await self._settle()
        return load

    async def linger(self) -> list[str]:
        before = len(self._load.requests)
        await asyncio.sleep(_LINGER_S)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settle(), _PATIENCE_S)
        return self._load.requests[before:]

    async def leave(self) -> None:
        """The page must not go on asking once its path has closed."""
        self._load = Load("")
        with suppress(Error):
            await self._page.goto("about:blank")

    async def _settle(self) -> None:
        before = None
        while self._pending or before != len(self._load.requests):
            before = len(self._load.requests)
            await asyncio.sleep(_SETTLED_S)

    def _target(self, url: str) -> str | None:
        return url.removeprefix(self._origin) if url.startswith(f"{self._origin}/") else None

    def _on_request(self, request: Request) -> None:
        if target := self._target(request.url):
            self._load.requests.append(target)
            self._pending.add(request)
        elif request.url.startswith(("http:", "https:")):
            self._load.outside[request.url] = False

    def _on_response(self, response: Response) -> None:
        """An answer leaves the client only when it is whole, so the wire has finished with it."""
        request, cause = response.request, response.headers.get("x-evenwire-error")
        self._pending.discard(request)
        is_page = request.is_navigation_request() and request.frame == self._page.main_frame
        if cause and not is_page and (target := self._target(response.url)):
            self._load.refused[target] = cause

    def _on_failure(self, request: Request) -> None:
        self._pending.discard(request)
        if request.url in self._load.outside:
            self._load.outside[request.url] = "csp" in (request.failure or "").lower()


def _cause(error: Error) -> str:
    return error.message.partition("\n")[0]
