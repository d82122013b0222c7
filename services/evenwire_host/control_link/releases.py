"""Keeps each published site's release on disk, and removes those that are no longer needed.

A few threads of their own do that, so no other change waits for a download. Sites take turns on
them, one short step at a time, so a large release does not hold up another tenant's small one.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from evenwire_host.control_link.downloads import RECHECK_S, Failure
from evenwire_host.control_link.release_files import ReleaseFiles, UnwantedError
from evenwire_host.control_link.uplink import Uplink
from evenwire_host.core import watchdog
from evenwire_host.core.errors import HostError
from evenwire_host.core.waiting import Backoff
from evenwire_host.guests.sites.building import Builder, Order, Steps
from evenwire_host.guests.sites.folder import SiteFolder, sites_in
from evenwire_host.guests.sites.manifest import ReleaseError

THREADS = 3
# A release stays this long after its schedules have gone, for the requests that drew them. A guest
# that leaves a request unread for half as long is restarted.
KEPT_S = 30.0

InUse = Callable[[str], Collection[str]]
"""Gives the tags of the releases that a service runs, or is about to."""


class Site:
    """Only the thread whose turn it is changes it, except for `order`."""

    def __init__(self, folder: SiteFolder, uplink: Uplink) -> None:
        self.order: Order | None = None
        self.ready: str | None = None
        """The tag of the order that it has carried out."""
        self.failure: tuple[str, Failure] | None = None
        self.gone = False
        self._folder = folder
        self._uplink = uplink
        self._builder = Builder(folder)
        self._backoff = Backoff(longest=10.0)
        self._steps: Steps | None = None
        self._working_on: Order | None = None
        self._due = 0.0
        self._unchecked = bool(folder.tags())
        self._unswept = True
        self._unused_since: dict[str, float] = {}

    def due_in(self, now: float) -> float:
        return 0.0 if self.order != self._working_on else self._due - now

    def step(self, in_use: InUse, now: float) -> None:
        order, self.gone = self.order, False
        if self._steps is None or order != self._working_on:
            self._steps, self._working_on = self._work(order, in_use, now), order
        try:
            with watchdog.waiting(watchdog.DISK_S):
                next(self._steps)
            self._due = now
        except (StopIteration, UnwantedError):
            self._steps, self._due = None, now + RECHECK_S
        except (HostError, OSError) as error:
            tag = order.tag if order else ""
            since = self.failure[1].since if self.failure and self.failure[0] == tag else now
            self.failure = tag, Failure(_explained(error), since)
            self._steps, self._due = None, time.monotonic() + self._backoff.failed()

    def _work(self, order: Order | None, in_use: InUse, now: float) -> Steps:
        if self.ready and not (order and self.ready == order.tag):
            self.ready = None
        # This comes first, because a full disk may be what stops the next release.
        yield from self._discard_unused(order, in_use(self._folder.service_id), now)
        if order:
            yield from self._carry_out(order)
        elif not in_use(self._folder.service_id):
            self._folder.destroy()
            self.gone = True
        self.failure = None
        self._backoff.succeeded()

    def _carry_out(self, order: Order) -> Steps:
        source = ReleaseFiles(self._uplink, order.release["id"], lambda: self.order == order)
        if order.tag not in self._folder.tags():
            self.ready, self._unswept = None, True
            yield from self._builder.build(order, source)
        self.ready = order.tag
        if self._unchecked:
            # What an earlier agent left is served at once, and checked meanwhile.
            damaged: list[Path] = []
            yield from self._builder.find_damage(order.tag, damaged)
            if damaged:
                self._unswept = True
                yield from self._builder.build(order, source)
            self._unchecked = False
        if self._unswept:
            yield
            self._folder.sweep(self._folder.blobs)
            self._folder.sweep(self._folder.packed)
            self._unswept = False

    def _discard_unused(self, order: Order | None, used: Collection[str], now: float) -> Steps:
        unused = self._folder.tags().difference(used, [order.tag] if order else [])
        self._unused_since = {tag: self._unused_since.get(tag, now) for tag in unused}
        for tag, since in self._unused_since.items():
            if now - since >= KEPT_S:
                self._folder.discard(tag)
                self._unswept = True
                yield


def _explained(error: Exception) -> Exception:
    if isinstance(error, OSError):
        return ReleaseError(f"The host cannot store the release: {error.strerror}.")
    return error


class Releases:
    def __init__(self, state: Path, uplink: Uplink, on_change: Callable[[], None]) -> None:
        self._state = state
        self._uplink = uplink
        self._on_change = on_change
        self._sites = {each.service_id: Site(each, uplink) for each in sites_in(state)}
        self._line: list[str] = []
        """The sites that no thread is working on, the next first."""
        self._told = False
        self._changed = threading.Condition()

    def want(self, orders: Mapping[str, Order]) -> None:
        """Have these services' releases on disk, and give up the download of any other."""
        with self._changed:
            # Nothing is removed until the control plane has said what is wanted.
            if not self._told:
                self._line, self._told = [*self._sites], True
            for service_id in orders.keys() - self._sites.keys():
                self._sites[service_id] = Site(SiteFolder(self._state, service_id), self._uplink)
                self._line.append(service_id)
            for service_id, site in self._sites.items():
                site.order = orders.get(service_id)
            self._changed.notify_all()

    def is_ready(self, service_id: str, tag: str) -> bool:
        site = self._sites.get(service_id)
        return site is not None and site.ready == tag

    def failure(self, service_id: str, tag: str | None) -> Failure | None:
        site = self._sites.get(service_id)
        failed = site.failure if site else None
        return failed[1] if failed and failed[0] == tag else None

    def run(self, in_use: InUse) -> None:
        """Work for ever. `THREADS` threads call this."""
        while True:
            service_id, site = self._next()
            before = site.ready, site.failure
            site.step(in_use, time.monotonic())
            with self._changed:
                if site.gone and site.order is None:
                    del self._sites[service_id]
                else:
                    self._line.append(service_id)
            if (site.ready, site.failure) != before:
                self._on_change()

    def _next(self) -> tuple[str, Site]:
        with self._changed:
            while True:
                now, pause = time.monotonic(), RECHECK_S
                for service_id in self._line:
                    if (due_in := self._sites[service_id].due_in(now)) <= 0:
                        self._line.remove(service_id)
                        return service_id, self._sites[service_id]
                    pause = min(pause, due_in)
                with watchdog.waiting(pause):
                    self._changed.wait(pause)
