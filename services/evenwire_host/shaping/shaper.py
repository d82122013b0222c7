"""Keeps HyPace running, and keeps it told of each service's settings, schedules, keys and ring."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from evenwire_host.core import storage, watchdog
from evenwire_host.core.faults import REMEMBERED_S, Faults, time_of_day
from evenwire_host.core.protocol import Service, Settings
from evenwire_host.core.waiting import Backoff, Bell
from evenwire_host.core.workload import Workload, release_tag
from evenwire_host.shaping.databases import Databases
from evenwire_host.shaping.hypace import (
    Daemon,
    HungError,
    HyPaceError,
    PublicKeys,
    RefusedError,
    UnreachableError,
)
from evenwire_host.shaping.keys import Identity, KeySet, KeyStore
from evenwire_host.shaping.rings import Ring, RingReport, RingState
from evenwire_host.shaping.usage import Spool

log = logging.getLogger(__name__)

_RING_RETRY_S = 5.0
_PROBE_S = 1.0
_SAVE_RETRY_S = 1.0


class Content(TypedDict):
    release_id: str
    tag: str


class Shape(TypedDict):
    """A service's settings, schedules and content, which are accepted or rolled back together."""

    settings: Settings
    schedules: str | None
    content: NotRequired[Content]


@dataclass
class _Told:
    """What the running HyPace has accepted for one service."""

    settings: Settings
    schedules: str | None = None
    content: Content | None = None
    identity: Identity | None = None
    public: PublicKeys | None = None
    keys: KeySet | None = None
    keys_expire: float = 0.0
    ring: Ring | None = None
    ring_state: RingState = "unopened"
    ring_retry_at: float = 0.0
    silent_s: float = 0.0
    busy: bool | None = None


@dataclass
class _Refusal:
    """A change that HyPace refused.

    It is tried again when the generation or the stored databases change.
    """

    circumstances: tuple[int, int]
    message: str


class Shaper:
    def __init__(
        self,
        state: Path,
        faults: Faults,
        databases: Databases,
        key_store: KeyStore,
        spool: Spool,
        on_hang: Callable[[], None],
    ) -> None:
        self.control_path = state / "hypace.sock"
        self._faults = faults
        self._databases = databases
        self._key_store = key_store
        self._spool = spool
        self._on_hang = on_hang
        self._good_path = state / "last-good.json"
        self._good: dict[str, Shape] = storage.read_json(self._good_path) or {}
        self._good_on_disk = self._good_being_saved = self._good
        self._saving = threading.Lock()
        self._save_bell = Bell()
        self._told: dict[str, _Told] = {}
        self._refusals: dict[str, _Refusal] = {}
        self._backoff = Backoff(longest=5.0)
        self._restart_at = 0.0
        self._probe_at = 0.0

    def start(self, listen: str, options: Sequence[str]) -> str:
        """Start HyPace, and return its endpoint, which a restart keeps."""
        self._options = options
        self._daemon = Daemon(self.control_path, listen, options)
        return self._daemon.endpoint

    def stop(self) -> None:
        with suppress(HyPaceError):
            for service_id in list(self._told):
                self._remove(service_id)
        self._daemon.stop()

    def run_saver(self) -> None:
        """Save on a thread of its own, so that a slow disk never delays a revocation."""
        while True:
            self.save_good()
            self._save_bell.wait(_SAVE_RETRY_S)

    def save_good(self) -> None:
        with watchdog.waiting(watchdog.DISK_S), self._saving:
            good = self._good_being_saved = self._good
            if good != self._good_on_disk:
                with self._faults.reporting("Saving what is in force"):
                    storage.write_json(self._good_path, good)
                    self._good_on_disk = good

    def databases_in_force(self) -> set[str | None]:
        versions = self._good, self._good_being_saved, self._good_on_disk
        return {shape["schedules"] for good in versions for shape in good.values()}

    def tags_in_force(self, service_id: str) -> set[str]:
        versions = self._good, self._good_being_saved, self._good_on_disk
        shapes = (good[service_id] for good in versions if service_id in good)
        return {shape["content"]["tag"] for shape in shapes if "content" in shape}

    def release(self, service_id: str) -> str | None:
        """The ID of the release whose schedules HyPace has."""
        told = self._told.get(service_id)
        return told.content["release_id"] if told and told.content else None

    def busy(self, service_id: str) -> bool | None:
        """Whether a service that is leaving still has an exchange."""
        told = self._told.get(service_id)
        return told.busy if told else None

    def error(self, service_id: str) -> str | None:
        refusal = self._refusals.get(service_id)
        return refusal.message if refusal else None

    def ring_report(self, service_id: str, ring: Ring) -> RingReport:
        if not self._daemon.running():
            return RingReport("unserved")
        if (told := self._told.get(service_id)) and told.ring == ring:
            return RingReport(told.ring_state, told.silent_s)
        return RingReport("unopened")

    def converge(self, workload: Workload, rings: Mapping[str, Ring]) -> bool:
        """Bring HyPace into line with the workload, and return whether it is running."""
        if not self._daemon.running() and not self._restart():
            return False
        try:
            for service_id in self._told.keys() - workload.services.keys():
                self._remove(service_id)
            for service_id, service in workload.services.items():
                self._converge_service(workload, service, rings.get(service_id))
            self._probe()
        except UnreachableError as error:
            self._faults.note("HyPace", error)
            if isinstance(error, HungError):
                self._kill_hung()
            self._daemon.stop()
            self._told.clear()
            return False
        self._forget_all_but(workload)
        if self._good != self._good_being_saved:
            self._save_bell.ring()
        self._backoff.succeeded()
        return True

    def _probe(self) -> None:
        """Ask each release thread and each guest for a sign of life, about once a second."""
        if time.monotonic() < self._probe_at:
            return
        self._daemon.control.status()
        for service_id, told in self._told.items():
            if told.ring_state == "opened":
                told.silent_s = self._daemon.control.usage(service_id)["guest_silent_ms"] / 1000
        self._probe_at = time.monotonic() + _PROBE_S

    def _kill_hung(self) -> None:
        self._daemon.process.kill()
        incident = f"It stopped answering, so the agent restarted it at {time_of_day()}."
        self._faults.note("HyPace hung", incident, REMEMBERED_S)
        self._on_hang()

    def _restart(self) -> bool:
        if time.monotonic() < self._restart_at:
            return False
        self._restart_at = time.monotonic() + self._backoff.failed()
        log.warning("HyPace ended with status %s; starting it again", self._daemon.process.poll())
        self._daemon.stop()
        self._told.clear()
        self._refusals.clear()
        try:
            self.start(self._daemon.endpoint, self._options)
        except (HyPaceError, OSError) as error:
            self._faults.note("HyPace", error)
            return False
        self._faults.clear("HyPace")
        return True

    def _converge_service(self, workload: Workload, service: Service, ring: Ring | None) -> None:
        service_id = service["id"]
        circumstances = workload.generation, self._databases.downloads
        refusal = self._refusals.get(service_id)
        if refusal and refusal.circumstances != circumstances:
            del self._refusals[service_id]
        try:
            if service_id not in self._refusals:
                self._shape(service, fetched=service_id not in workload.unfetched)
        except (RefusedError, OSError) as error:
            self._refuse(service_id, circumstances, error)
            self._fall_back(service_id)
        if told := self._told.get(service_id):
            try:
                self._connect(service_id, told, ring)
                self._admit(service_id, told)
                usage = self._daemon.control.usage(service_id) if service.get("leaving") else None
                told.busy = usage["exchanges"] > 0 if usage else None
            except RefusedError as error:
                self._refuse(service_id, circumstances, error)

    def _shape(self, service: Service, fetched: bool) -> None:
        if not fetched:
            self._fall_back(service["id"])
            return
        site = {"name": service.get("name", ""), "origins": ",".join(service.get("origins", []))}
        shape = Shape(settings={**service["settings"], **site}, schedules=service["schedules"])
        if (release := service.get("release")) and (tag := release_tag(service)):
            shape["content"] = Content(release_id=release["id"], tag=tag)
        self._tell(service["id"], shape)
        if self._good.get(service["id"]) != shape:
            self._good = self._good | {service["id"]: shape}

    def _fall_back(self, service_id: str) -> None:
        if good := self._good.get(service_id):
            with suppress(RefusedError, OSError):
                self._tell(service_id, good)

    def _tell(self, service_id: str, shape: Shape) -> None:
        control = self._daemon.control
        if service_id in self._told and _needs_fresh_start(self._told[service_id], shape):
            self._remove(service_id)
        told = self._told.get(service_id)
        if told is None or told.settings != shape["settings"]:
            control.set_service(service_id, **shape["settings"])
            told = self._told.setdefault(service_id, _Told(shape["settings"]))
            told.settings = shape["settings"]
        schedules, content = shape["schedules"], shape.get("content")
        if schedules and (told.schedules, told.content) != (schedules, content):
            tag = content["tag"] if content else None
            control.set_schedules(service_id, self._databases.path(schedules), tag)
            told.schedules, told.content = schedules, content

    def _connect(self, service_id: str, told: _Told, ring: Ring | None) -> None:
        control = self._daemon.control
        if told.ring != ring:
            # Detach first, because HyPace's mapping would keep a dead guest's memory allocated.
            control.detach_ring(service_id)
            told.ring = ring
            self._attach(service_id, told)
        elif told.ring_state == "refused" and time.monotonic() >= told.ring_retry_at:
            self._attach(service_id, told)
        if ring and told.ring_state == "unopened" and control.usage(service_id)["guest_seen"]:
            told.ring_state = "opened"

    def _attach(self, service_id: str, told: _Told) -> None:
        """Give HyPace the ring.

        A refusal raises nothing, so that a guest cannot block its service's changes with a bad
        ring.
        """
        was_refused, told.ring_state = told.ring_state == "refused", "unopened"
        told.silent_s = 0.0
        if told.ring is None:
            return
        try:
            fd = told.ring.open()
            try:
                self._daemon.control.attach_ring(service_id, fd, told.ring.size)
            finally:
                os.close(fd)
        except (RefusedError, OSError) as error:
            if not was_refused:
                log.warning("%s: its guest's ring is refused: %s", service_id, error)
            told.ring_state, told.ring_retry_at = "refused", time.monotonic() + _RING_RETRY_S

    def _admit(self, service_id: str, told: _Told) -> None:
        """Give HyPace the keys. Call it last, because keys let clients in."""
        keys, now = self._key_store.of(service_id), time.time()
        if keys.identity and told.identity != keys.identity:
            self._daemon.control.set_identity(service_id, keys.identity.private)
            told.identity = keys.identity
        if told.public != keys.public:
            self._daemon.control.set_public(service_id, keys.public)
            told.public = keys.public
        if told.keys is not keys or now >= told.keys_expire:
            self._daemon.control.set_keys(service_id, keys.valid_at(now))
            told.keys, told.keys_expire = keys, keys.next_expiry(now)

    def _remove(self, service_id: str) -> None:
        self._spool.read_meter(service_id, self._daemon.control.remove, last=True)
        del self._told[service_id]

    def _refuse(self, service_id: str, circumstances: tuple[int, int], error: Exception) -> None:
        cause = error.strerror if isinstance(error, OSError) else error
        message = f"HyPace refused the change, and keeps what was in force: {cause}"
        if self.error(service_id) != message:
            log.warning("%s: %s", service_id, message)
        self._refusals[service_id] = _Refusal(circumstances, message)

    def _forget_all_but(self, workload: Workload) -> None:
        self._refusals = {k: v for k, v in self._refusals.items() if k in workload.services}
        self._good = {k: v for k, v in self._good.items() if k in workload.services}


def _needs_fresh_start(told: _Told, shape: Shape) -> bool:
    """Whether to remove the service first.

    HyPace can neither drop a loaded database nor change its cell size.
    """
    if told.schedules is None:
        return False
    resized = told.settings["cell_size"] != shape["settings"]["cell_size"]
    return resized or shape["schedules"] is None
