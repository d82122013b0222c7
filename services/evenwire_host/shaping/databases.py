"""Schedule databases on disk, each under its checksum."""

import hashlib
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO

from evenwire_host.core import storage, watchdog
from evenwire_host.core.errors import HostError

_CHECKSUM_BYTES = 32
_BLOCK_BYTES = 1 << 20


class CorruptDatabaseError(HostError):
    """A schedule database does not match its checksum."""


class Databases:
    def __init__(self, state: Path) -> None:
        self._folder = storage.subfolder(state, "schedules")
        self._verified_at: dict[str, int] = {}
        self.downloads = 0

    def path(self, checksum: str) -> Path:
        return self._folder / storage.safe_name(checksum)

    def has(self, checksum: str) -> bool:
        """Whether a sound copy is here. It is read again only if it has changed."""
        try:
            with self.path(checksum).open("rb") as file:
                changed_at = os.fstat(file.fileno()).st_ctime_ns
                if self._verified_at.get(checksum) != changed_at and not _sound(file, checksum):
                    return False
        except FileNotFoundError:
            return False
        self._verified_at[checksum] = changed_at
        return True

    def add(self, checksum: str, download: Callable[[str, IO[bytes]], None]) -> None:
        with storage.replacing(self.path(checksum)) as file:
            download(checksum, file)
            if not _sound(file, checksum):
                raise CorruptDatabaseError("The schedule database does not match its checksum.")
        self._verified_at[checksum] = self.path(checksum).stat().st_ctime_ns
        self.downloads += 1

    def keep_only(self, checksums: Collection[str | None]) -> None:
        for path in self._folder.iterdir():
            if path.name not in checksums:
                storage.remove(path)
                self._verified_at.pop(path.name, None)


def _sound(file: IO[bytes], checksum: str) -> bool:
    remaining = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES
    file.seek(0)
    digest = hashlib.sha256()
    with watchdog.waiting(watchdog.DISK_S):
        while remaining > 0 and (block := file.read(min(remaining, _BLOCK_BYTES))):
            digest.update(block)
            remaining -= len(block)
    return digest.hexdigest() == checksum == file.read().hex()
