"""What the driver of virtual machines asks of the control plane, which holds images and disks.

A call that fails raises HostError.
"""

from collections.abc import Iterable
from typing import Protocol

from evenwire_host.core.protocol import DiskProgress, DiskSummary


class Depot(Protocol):
    def image(self, image_id: str, start: int) -> Iterable[bytes]:
        """The file of a tenant's image, from the byte `start`."""

    def user_data(self, image_id: str) -> bytes: ...

    def progress(self, copy_id: str) -> DiskProgress: ...

    def put_piece(self, copy_id: str, number: int, piece: bytes) -> None: ...

    def put_summary(self, copy_id: str, summary: DiskSummary) -> None: ...

    def piece(self, copy_id: str, number: int) -> bytes: ...
