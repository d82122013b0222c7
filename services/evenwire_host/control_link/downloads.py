"""Downloads schedule databases. It has its own thread, so that no other change waits for one."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import IO

from evenwire_host.control_link.uplink import UnavailableError, Uplink, UplinkError
from evenwire_host.core.faults import Faults
from evenwire_host.core.waiting import Backoff, Bell
from evenwire_host.shaping.databases import CorruptDatabaseError, Databases

RECHECK_S = 2.0
# A download may fail for this long before it is reported, so that a brief outage fails no rollout.
_PATIENCE_S = 12.0


@dataclass(frozen=True)
class Failure:
    error: Exception
    since: float
    """When the first of the tries that have failed in a row began."""

    def may_pass(self) -> bool:
        passing = isinstance(self.error, UnavailableError)
        return passing and time.monotonic() - self.since < _PATIENCE_S


class _UnwantedError(Exception):
    pass


class Downloads:
    """Other threads read `ready` and `failures`, which are replaced and never edited."""

    def __init__(
        self,
        uplink: Uplink,
        faults: Faults,
        databases: Databases,
        on_change: Callable[[], None],
    ) -> None:
        self.ready: frozenset[str] = frozenset()
        self.failures: dict[str, Failure] = {}
        self._uplink = uplink
        self._faults = faults
        self._databases = databases
        self._on_change = on_change
        self._bell = Bell()
        self._wanted: frozenset[str] | None = None

    def want(self, checksums: frozenset[str]) -> None:
        """Have these on disk, and give up the download of any other."""
        if checksums != self._wanted:
            self._wanted = checksums
            self._bell.ring()

    def run(self, in_use: Callable[[], Collection[str | None]]) -> None:
        """Work for ever. `in_use` names the databases that must stay, though none wants them."""
        backoff = Backoff(longest=5.0)
        while True:
            if (wanted := self._wanted) is not None:
                self._step(wanted, in_use())
            if not self.failures:
                backoff.succeeded()
            self._bell.wait(backoff.failed() if self.failures else RECHECK_S)

    def _step(self, wanted: frozenset[str], in_use: Collection[str | None]) -> None:
        self.ready &= wanted
        self.failures = {k: v for k, v in self.failures.items() if k in wanted}
        with self._faults.reporting("Removing databases"):
            self._databases.keep_only({*wanted, *in_use})
        # Downloads that failed before go last, so that another stall does not delay the rest.
        for checksum in sorted(wanted, key=lambda each: each in self.failures):
            self._obtain(checksum)

    def _obtain(self, checksum: str) -> None:
        began, earlier = time.monotonic(), self.failures.get(checksum)
        try:
            if self._databases.has(checksum):
                if checksum in self.ready:
                    return
            else:
                self.ready -= {checksum}
                self._databases.add(checksum, self._download)
        except _UnwantedError:
            return
        except (UplinkError, CorruptDatabaseError, OSError) as error:
            self.ready -= {checksum}
            failure = Failure(error, earlier.since if earlier else began)
            self.failures = self.failures | {checksum: failure}
        else:
            self.ready |= {checksum}
            self.failures = {k: v for k, v in self.failures.items() if k != checksum}
        self._on_change()

    def _download(self, checksum: str, file: IO[bytes]) -> None:
        def write(chunk: bytes) -> None:
            if checksum not in (self._wanted or ()):
                raise _UnwantedError
            file.write(chunk)

        self._uplink.download_schedules(checksum, write)
