"""The three ways in which a guest's ring reaches HyPace. Equal rings are the same memory."""

import fcntl
import os
import re
import stat
import struct
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, Self

from evenwire_host.core.errors import GuestError
from evenwire_host.shaping import hypace

FILE_BYTES = 4 << 20
GRANT_DEVICE = Path("/dev/xen/gntdev")

_FILE_FOLDER = Path("/dev/shm")
_PAGE_BYTES = 4096
_GRANT_COUNTS = (64, 128, 256)
_GRANT_LIST = re.compile(rb"[0-9]{1,9}( [0-9]{1,9})*")
_IOCTL_GNTDEV_MAP_GRANT_REF = 0x184700

RingState = Literal["unopened", "opened", "refused", "unserved"]
"""Whether HyPace has seen a guest open the ring, could not map it, or is not running."""


@dataclass(frozen=True)
class RingReport:
    state: RingState
    silent_s: float = 0.0
    """How long the guest that opened the ring has shown no life."""


class Ring(Protocol):
    @property
    def size(self) -> int: ...

    def open(self) -> int:
        """A new descriptor, which HyPace can map once. The caller closes it."""


class MemoryRing:
    """A memfd, for a process."""

    def __init__(self) -> None:
        self.fd = hypace.new_ring()
        self.size = os.fstat(self.fd).st_size
        # The keeper and the main thread both hold the ring, so it closes when the last lets go.
        weakref.finalize(self, os.close, self.fd)

    def open(self) -> int:
        return os.dup(self.fd)


@dataclass(frozen=True)
class FileRing:
    """The file behind an ivshmem device. libvirt keeps those in a folder that anyone can write."""

    path: Path
    inode: int
    size: int = FILE_BYTES

    @staticmethod
    def path_of(name: str) -> Path:
        return _FILE_FOLDER / name

    @classmethod
    def create(cls, name: str, user: int) -> None:
        """QEMU would make a missing file readable by all, and reuse an old one's contents."""
        cls.remove(name)
        fd = os.open(cls.path_of(name), os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            # Allocated now, since a page that cannot be had later would be a SIGBUS in HyPace.
            os.posix_fallocate(fd, 0, FILE_BYTES)
            os.fchown(fd, user, -1)
        finally:
            os.close(fd)

    @classmethod
    def remove(cls, name: str) -> None:
        cls.path_of(name).unlink(missing_ok=True)

    @classmethod
    def find(cls, name: str) -> Self | None:
        """None until the file is there and has its size."""
        try:
            status = cls.path_of(name).lstat()
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode) or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise GuestError("The guest's ring is not a private file, so the host does not use it.")
        return cls(cls.path_of(name), status.st_ino) if status.st_size == FILE_BYTES else None

    def open(self) -> int:
        fd = os.open(self.path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
        if os.fstat(fd).st_ino != self.inode:
            os.close(fd)
            raise FileNotFoundError(f"{self.path} has been replaced")
        return fd


@dataclass(frozen=True)
class GrantRing:
    """Pages of a Xen guest. The host supplies `domid`, so a guest can name only its own."""

    domid: int
    references: tuple[int, ...]

    @classmethod
    def parse(cls, domid: int, published: bytes) -> Self:
        words = published.split() if _GRANT_LIST.fullmatch(published) else []
        references = tuple(map(int, words))
        if len(references) not in _GRANT_COUNTS or len(set(references)) != len(references):
            raise GuestError(
                "The guest published a ring that is not 64, 128 or 256 distinct grant references."
            )
        return cls(domid, references)

    @property
    def size(self) -> int:
        return len(self.references) * _PAGE_BYTES

    def open(self) -> int:
        """The pages lie at offset 0 of a fresh descriptor. Xen checks the grants at mmap."""
        request = bytearray(struct.pack("=I4x8x", len(self.references)))
        for reference in self.references:
            request += struct.pack("=II", self.domid, reference)
        fd = os.open(GRANT_DEVICE, os.O_RDWR)
        try:
            fcntl.ioctl(fd, _IOCTL_GNTDEV_MAP_GRANT_REF, request)
        except OSError:
            os.close(fd)
            raise
        return fd
