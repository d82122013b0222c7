"""One host's side of the move of an instance's disk, as its keeper carries it out."""

import time
from collections.abc import Callable

from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.core.protocol import GuestState, Instance
from evenwire_host.core.waiting import Backoff
from evenwire_host.guests.driver import Carrier, Driver, Guest, Orderly

_SHUTDOWN_S = 120.0
_TRIES_BEFORE_FAILED = 3
_IGNORES = (
    "The guest has not shut down, so its disk cannot move. The host keeps asking. Stopping the "
    "instance cuts its power."
)


class DiskMove:
    """Only `state` is called from another thread than the keeper's."""

    def __init__(
        self,
        driver: Driver,
        on_error: Callable[[Exception], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._driver, self._on_error, self._clock = driver, on_error, clock
        self._copy_id: str | None = None
        self._begin()

    def _begin(self) -> None:
        self._carried: Instance | None = None
        self._error: str | None = None
        self._backoff = Backoff(longest=30.0)
        self._began_at = self._try_at = self._clock()

    def holds(self, wanted: Instance) -> bool:
        """Whether the guest must not run, because its disk is leaving or has yet to arrive."""
        if _copy_of(wanted) != self._copy_id:
            self._begin()
            self._copy_id = _copy_of(wanted)
        return self._holds(wanted)

    def may_stop(self, guest: Guest, wanted: Instance) -> bool:
        """Ask the guest to shut down, and say if it has. Its power is cut only if that is asked."""
        if wanted["power"] == "stopped" or not (isinstance(guest, Orderly) and guest.running()):
            self._error = None
            return True
        guest.ask_to_stop()
        if self._clock() - self._began_at > _SHUTDOWN_S:
            self._error = _IGNORES
        return False

    def carry(self, wanted: Instance) -> bool:
        """Send or receive the disk if a try is due, and say whether that was just done."""
        if self._carried == wanted or self._clock() < self._try_at:
            return False
        try:
            self._carry(wanted)
        except (HostError, OSError) as error:
            self._on_error(error)
            self._try_at = self._clock() + self._backoff.failed()
            if self._backoff.failures >= _TRIES_BEFORE_FAILED:
                cause = error if isinstance(error, GuestError) else "The disk could not be moved."
                self._error = f"{cause} The host keeps trying."
            return False
        self._carried, self._error = wanted, None
        return True

    def state(self, instance: Instance, has_guest: bool) -> tuple[GuestState, str | None] | None:
        if not self._holds(instance):
            return None
        if self._copy_id == _copy_of(instance) and (error := self._error):
            return "failed", error
        if instance.get("send_disk"):
            return "running" if has_guest else "stopped", None
        return "starting", None

    def _holds(self, instance: Instance) -> bool:
        if arriving := instance.get("receive_disk"):
            carried = self._carried
            return carried is None or carried.get("receive_disk") != arriving
        return bool(instance.get("send_disk"))

    def _carry(self, wanted: Instance) -> None:
        assert self._copy_id is not None
        if not isinstance(self._driver, Carrier):
            raise GuestError("The host does not run this guest as a virtual machine.")
        if wanted.get("send_disk"):
            self._driver.send_disk(wanted, self._copy_id)
        else:
            self._driver.receive_disk(wanted, self._copy_id)


def _copy_of(instance: Instance) -> str | None:
    return instance.get("send_disk") or instance.get("receive_disk")
