"""Sends this host's status, usage and heartbeat, and keeps its credential fresh."""

import logging
import threading
import time
from collections.abc import Callable

from evenwire_host.control_link.uplink import RejectedError, UnavailableError, Uplink
from evenwire_host.core import watchdog
from evenwire_host.core.errors import HostError
from evenwire_host.core.faults import Faults
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import HostStatus
from evenwire_host.core.waiting import Backoff, Bell
from evenwire_host.shaping.usage import Spool

log = logging.getLogger(__name__)

HEARTBEAT_S = 7.0
_HEARTBEAT_RETRY_S = 3.0
_LAST_REPORT_S = 3.0


class Reporter:
    def __init__(self, options: Options, uplink: Uplink, faults: Faults, spool: Spool) -> None:
        self._options = options
        self._uplink = uplink
        self._faults = faults
        self._spool = spool
        self._bell = Bell()
        self._status: HostStatus | None = None
        self._status_due = False
        self._usage_due_at = 0.0
        self._rotation_due = False
        self._closing = False
        self._closed = threading.Event()

    def offer(self, status: HostStatus) -> None:
        if status != self._status:
            self._status, self._status_due = status, True
            self._bell.ring()

    def reconnected(self) -> None:
        self._status_due, self._usage_due_at = True, 0.0
        self._bell.ring()

    def rotate_soon(self) -> None:
        self._rotation_due = True
        self._bell.ring()

    def close(self) -> None:
        """Try once more to send the usage. What cannot be sent is in the spool for next time."""
        self._closing = True
        self._bell.ring()
        with watchdog.waiting(_LAST_REPORT_S):
            self._closed.wait(_LAST_REPORT_S)

    def run(self) -> None:
        backoff = Backoff()
        while not self._closing:
            # Usage is sent before status, so that a guest's last usage arrives before its removal
            # does.
            done = [
                self._attempt("Reporting usage", self._send_usage),
                self._attempt("Reporting status", self._send_status),
                self._attempt("Rotating the credential", self._rotate),
            ]
            if all(done):
                backoff.succeeded()
            pause = self._usage_due_at - time.monotonic() if all(done) else backoff.failed()
            self._bell.wait(max(0.0, pause))
        self._usage_due_at = 0.0
        self._attempt("Reporting usage", self._send_usage)
        self._closed.set()

    def beat(self, all_progressing: Callable[[], bool]) -> None:
        """Send heartbeats for ever, except while `all_progressing` says that a thread is stuck."""
        while True:
            due = time.monotonic() + HEARTBEAT_S
            sent = all_progressing() and self._attempt("Heartbeat", self._send_heartbeat)
            watchdog.sleep(max(0.0, due - time.monotonic()) if sent else _HEARTBEAT_RETRY_S)

    def _attempt(self, subject: str, action: Callable[[], None]) -> bool:
        try:
            action()
        except UnavailableError:
            return False  # The watch thread already reports an outage.
        except (HostError, OSError) as error:
            self._faults.note(subject, error)
            return False
        self._faults.clear(subject)
        return True

    def _send_heartbeat(self) -> None:
        try:
            self._uplink.heartbeat()
        except RejectedError as error:
            if error.status in (404, 405):
                raise HostError(
                    "The control plane takes no heartbeats, so it would not notice if this host "
                    "hung. It is older than this agent. Upgrade it."
                ) from error
            raise

    def _send_usage(self) -> None:
        if self._status_due or time.monotonic() >= self._usage_due_at:
            self._spool.send(self._uplink.report_usage)
            self._usage_due_at = time.monotonic() + self._options.report_seconds

    def _send_status(self) -> None:
        if not self._status_due or self._status is None:
            return
        self._status_due = False
        try:
            self._uplink.put_status(self._status)
        except HostError:
            self._status_due = True
            raise

    def _rotate(self) -> None:
        too_old = self._uplink.credential_age_s() > self._options.rotate_days * 24 * 3600
        if self._rotation_due or too_old:
            self._uplink.rotate()
            self._rotation_due = False
            log.info("Rotated the credential")
