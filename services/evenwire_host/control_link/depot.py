"""The agent's calls about tenants' images, and about the disks that a drain moves."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from evenwire_host.control_link.uplink import UnavailableError, Uplink
from evenwire_host.core import watchdog
from evenwire_host.core.protocol import DiskProgress, DiskSummary
from evenwire_host.core.waiting import Backoff

Result = TypeVar("Result")

# A disk that is given up is fetched again from its start, so a piece waits out a short outage.
_PATIENCE_S = 120.0


class UplinkDepot:
    def __init__(self, uplink: Uplink) -> None:
        self._uplink = uplink

    def image(self, image_id: str, start: int) -> Iterator[bytes]:
        return self._uplink.stream("GET", f"images/{image_id}", params={"start": start})

    def user_data(self, image_id: str) -> bytes:
        return b"".join(self._uplink.stream("GET", f"images/{image_id}/user-data"))

    def progress(self, copy_id: str) -> DiskProgress:
        return cast(DiskProgress, self._uplink.call("GET", f"disk-copies/{copy_id}"))

    def put_piece(self, copy_id: str, number: int, piece: bytes) -> None:
        path = f"disk-copies/{copy_id}/pieces/{number}"
        _patiently(lambda: self._uplink.call("PUT", path, content=piece))

    def put_summary(self, copy_id: str, summary: DiskSummary) -> None:
        _patiently(lambda: self._uplink.call("PUT", f"disk-copies/{copy_id}", json=summary))

    def piece(self, copy_id: str, number: int) -> bytes:
        path = f"disk-copies/{copy_id}/pieces/{number}"
        return _patiently(lambda: b"".join(self._uplink.stream("GET", path)))


def _patiently(call: Callable[[], Result]) -> Result:
    deadline, backoff = time.monotonic() + _PATIENCE_S, Backoff(longest=5.0)
    while True:
        try:
            return call()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
        watchdog.sleep(backoff.failed())
