"""Synthetic crawls of a guest, through its ring, for ProfPace and the audit."""

import logging
import math
import re
import secrets
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from evenwire_host.control_link.uplink import UnavailableError, Uplink, UplinkError
from evenwire_host.core.errors import HostError
from evenwire_host.core.protocol import (
    BundleTrace,
    Crawl,
    CrawlOrder,
    CrawlRequest,
    CrawlResult,
    CrawlTrace,
)
from evenwire_host.core.waiting import Backoff
from evenwire_host.shaping.hypace import Control, RefusedError, UnreachableError

log = logging.getLogger(__name__)

# Each request in flight takes one of HyPace's 320 control connections.
MOST_AT_ONCE = 128
# Few run at once, because each holds its traces in memory, and its load skews the others.
_CRAWLS_AT_ONCE = 2
_ONE_WORD = re.compile(r"[!-~]+")
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([1-9][0-9][0-9])")
_STATUSES = range(100, 1000)
_BUNDLE_MAGIC = b"EVWBNDL1"
_BUNDLE = struct.Struct("<8sHHI")


class BadOrderError(HostError):
    """A crawl's order cannot be written as HTTP requests."""


class _CancelledError(Exception):
    pass


class Crawls:
    """Runs each crawl on a thread of its own, for as long as the desired state lists it."""

    def __init__(self, uplink: Uplink, control_path: Path) -> None:
        self._uplink = uplink
        self._control_path = control_path
        self._slots = threading.Semaphore(_CRAWLS_AT_ONCE)
        self._service_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._cancellations: dict[str, threading.Event] = {}

    def converge(self, crawls: Collection[Crawl], starting: Collection[str] = ()) -> None:
        """`starting` names the services whose guests are not ready, so their crawls wait."""
        for crawl_id in self._cancellations.keys() - {crawl["id"] for crawl in crawls}:
            self._cancellations.pop(crawl_id).set()
        for crawl in crawls:
            if crawl["id"] not in self._cancellations and crawl["service_id"] not in starting:
                cancelled = self._cancellations[crawl["id"]] = threading.Event()
                arguments = crawl["id"], self._service_locks[crawl["service_id"]], cancelled
                threading.Thread(target=self._run_when_free, args=arguments, daemon=True).start()

    def _run_when_free(
        self, crawl_id: str, lock: threading.Lock, cancelled: threading.Event
    ) -> None:
        """A service has one crawl at a time, so no tenant can take every slot."""
        with lock, self._slots:
            self._run(crawl_id, cancelled)

    def _run(self, crawl_id: str, cancelled: threading.Event) -> None:
        backoff = Backoff()
        result = None
        while not cancelled.is_set():
            try:
                result = result or self._crawl(self._uplink.crawl_order(crawl_id), cancelled)
                self._uplink.put_crawl(crawl_id, result)
                return
            except (UnavailableError, UnreachableError):
                cancelled.wait(backoff.failed())
            except UplinkError as error:
                log.warning("Crawl %s: %s", crawl_id, error)
                if result is None or result["error"]:
                    return
                refusal = "The crawl's traces were refused. Ask for fewer requests."
                result = CrawlResult(traces=[], error=refusal)
            except _CancelledError:
                return

    def _crawl(self, order: CrawlOrder, cancelled: threading.Event) -> CrawlResult:
        requests, traces = enumerate(order["requests"]), {}
        seconds = order.get("seconds")
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        workers = min(order["concurrency"], MOST_AT_ONCE)

        def work(_: int) -> None:
            with Control(self._control_path) as control:
                for position, request in requests:
                    if cancelled.is_set():
                        raise _CancelledError
                    traces[position] = _trace(control, order, request)
                    if time.monotonic() >= deadline:
                        return

        try:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(work, range(workers)))
        except (RefusedError, BadOrderError) as error:
            return CrawlResult(traces=[], error=f"The crawl failed: {error}")
        in_order = [traces[position] for position in sorted(traces)]
        return CrawlResult(traces=in_order, error=None, most_at_once=MOST_AT_ONCE)


def _trace(control: Control, order: CrawlOrder, request: CrawlRequest) -> CrawlTrace:
    sample, recipe = request.get("sample", False), request.get("recipe")
    trace = control.crawl(
        order["service_id"],
        http_request(order["host_header"], request),
        sample=sample,
        recipe=None if recipe is None else order.get("site_recipe", "") + recipe,
    )
    start = bytes.fromhex(trace["head"])
    found = CrawlTrace(
        name=request["name"], outcome=trace["outcome"], status=None, ready=trace["ready"], text=""
    )
    if recipe is not None and start.startswith(_BUNDLE_MAGIC) and len(start) >= _BUNDLE.size:
        _, status, dropped, index_bytes = _BUNDLE.unpack_from(start)
        # The guest may be hostile, and the control plane would refuse a whole crawl for one status.
        found["status"] = status if status in _STATUSES else None
        found["bundle"] = BundleTrace(dropped=dropped, index_bytes=index_bytes)
        return found
    status_line = _STATUS_LINE.match(start)
    found["status"] = int(status_line[1]) if status_line else None
    found["text"] = _head_and_page(start) if sample else ""
    return found


def _head_and_page(start: bytes) -> str:
    """Keep a response's head, and its body only if that is a page, whose links are of use."""
    head, end, _ = start.partition(b"\r\n\r\n")
    return (start if b"text/html" in head.lower() else head + end).decode(errors="replace")


def http_request(host: str, request: CrawlRequest) -> bytes:
    headers = {"Host": host, "User-Agent": "evenwire-crawl"}
    if request["range"]:
        headers["Range"] = request["range"]
    if not all(map(_ONE_WORD.fullmatch, (request["target"], *headers.values()))):
        raise BadOrderError("A target or header holds a space or a control character.")
    if request.get("recipe") is not None:
        headers["Evenwire"] = f"{request.get('view', 'page')} {secrets.token_hex(16)}"
    lines = [f"GET {request['target']} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()
